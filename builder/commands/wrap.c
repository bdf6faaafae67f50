#include "wrap/wrap.h"

#include "cli/shared_options.h"
#include "pack/signing.h"

#include <stdlib.h>

static kb_status run(kb_args *args) {
    kb_trust trust = {0};
    KB_TRY(kb_read_trust(args, &trust));
    kb_wrap w = {.arena = args->arena,
                 .notes_dir = kb_arg(args, "commands"),
                 .archive = kb_arg(args, "archive"),
                 .keys = kb_trust_as_pem(&trust, args->arena),
                 .keeps_code = kb_arg(args, "keep-code"),
                 .words = args->operands};
    kb_status status = kb_wrap_line(&w);
    if (w.exit_status)
        exit(w.exit_status);
    return status;
}

static const kb_option options[] = {
    {"commands", 0, "DIR", "note the command in this folder, which the manifest names", KB_REQUIRED},
    KB_TRUST_OPTION(KB_REQUIRED),
    {"archive", 0, "FILE.kba", "the archive that the program will open", KB_REQUIRED},
    {"keep-code", 0, NULL, "keep the compiler's own GPU code in the program, as the last fallback", 0},
    {0}};

const kb_command kb_wrap_command = {.name = "wrap",
                                    .operands = "COMMAND...",
                                    .summary =
                                        "Compile or link a program that takes its GPU code from an archive",
                                    .options = {options},
                                    .runs_operands = true,
                                    .run = run};
