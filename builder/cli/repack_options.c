#include "cli/repack_options.h"

#include "base/system.h"
#include "cli/shared_options.h"
#include "util/output.h"

const kb_option kb_repack_options[] = {
    KB_TRUST_OPTION(0),
    {"allow-unsigned", 0, NULL, "take inputs with no signature too; --trust is then not needed", 0},
    KB_KEY_OPTION,
    {"jobs", 'j', "N", "threads that compress (default: one for each core)", 0},
    {0}};

kb_status kb_repack_from_args(kb_args *args, kb_admission *out_admission, kb_write_options *out_write) {
    kb_strings keys = kb_arg_list(args, "key");
    uint64_t threads = kb_core_count();
    *out_write = (kb_write_options){0};
    out_admission->allow_unsigned = kb_arg(args, "allow-unsigned");
    if (!out_admission->allow_unsigned && !kb_arg(args, "trust"))
        return kb_usage_error(args, "missing --trust NAME.pub, or --allow-unsigned");
    KB_TRY(kb_arg_number(args, "jobs", 1, KB_MOST_THREADS, &threads));
    KB_TRY(kb_read_trust(args, &out_admission->trust));
    KB_TRY(kb_signers_load(&keys, args->arena, &out_write->signers));
    out_write->threads = (unsigned)threads;
    out_write->cancelled = kb_catch_interrupts();
    return KBAKE_OK;
}
