#include "release/merge.h"
#include "cli/repack_options.h"
#include "cli/shared_options.h"
#include "util/output.h"

#include <stdio.h>

static kb_status merge(kb_args *args, kb_merge_options *options) {
    const char *output = kb_arg(args, "output");
    kb_merged merged;
    KB_TRY(kb_repack_from_args(args, &options->admission, &options->write));
    KB_TRY(kb_check_output(args, output, NULL));
    options->write.path = output;
    KB_TRY(kb_merge(options, args->arena, &merged));
    if (!options->write.signers.count)
        kb_say("%s is unsigned: the loader refuses it until it is signed", output);
    if (args->json)
        return kb_print_json(json_pack("{s:I, s:I, s:I}", "inputs", (json_int_t)options->inputs.count,
                                       "variants", (json_int_t)merged.variants, "bytes",
                                       (json_int_t)merged.sizes.total));
    printf("wrote %s, %s: %zu variants from %zu archives\n", output,
           kb_size_text(args->arena, merged.sizes.total), merged.variants, options->inputs.count);
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    kb_merge_options options = {.inputs = args->operands};
    kb_status status = merge(args, &options);
    kb_signers_free(&options.write.signers);
    return status;
}

static const kb_option options[] = {{"output", 'o', "B.kba", "the archive to write", KB_REQUIRED}, {0}};

const kb_command kb_merge_command = {.name = "merge",
                                     .operands = "A.kba...",
                                     .summary =
                                         "Join a build's shards, or the pieces of a split, into one archive",
                                     .options = {options, kb_repack_options},
                                     .run = run};
