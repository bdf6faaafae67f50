#include "release/split.h"
#include "cli/repack_options.h"
#include "util/output.h"

#include <stdio.h>

static kb_status report(const kb_args *args, const kb_pieces *pieces) {
    if (!args->json) {
        KB_EACH (piece, *pieces)
            printf("wrote %s, %s: %zu variants\n", piece->path, kb_size_text(args->arena, piece->bytes),
                   piece->variants);
        return KBAKE_OK;
    }
    json_t *list = json_array();
    KB_EACH (piece, *pieces)
        json_array_append_new(
            list, json_pack("{s:o, s:o, s:o, s:I, s:I}", "name", kb_json_text(piece->name), "path",
                            kb_json_text(piece->path), "archs", kb_json_strings(&piece->archs), "variants",
                            (json_int_t)piece->variants, "bytes", (json_int_t)piece->bytes));
    return kb_print_json(json_pack("{s:o}", "pieces", list));
}

static kb_status split(kb_args *args, kb_split_options *options) {
    const char *by = kb_arg(args, "by");
    kb_pieces pieces;
    options->by_backend = kb_same(by, "vendor");
    if (!options->by_backend && !kb_same(by, "target"))
        return kb_usage_error(args, "--by takes target or vendor, not '%s'", by);
    KB_TRY(kb_repack_from_args(args, &options->admission, &options->write));
    KB_TRY(kb_split_archive(options, args->arena, &pieces));
    if (!options->write.signers.count)
        kb_say("the pieces are unsigned: the loader refuses them until they are signed");
    return report(args, &pieces);
}

static kb_status run(kb_args *args) {
    kb_split_options options = {.input = args->operands.at[0], .dir = kb_arg(args, "output")};
    kb_status status = split(args, &options);
    kb_signers_free(&options.write.signers);
    return status;
}

static const kb_option options[] = {
    {"output", 'o', "DIR", "the folder for the pieces, named like A-TARGET.kba or A-VENDOR.kba", KB_REQUIRED},
    {"by", 0, "target|vendor", "what each piece is for", KB_REQUIRED},
    {0}};

const kb_command kb_split_command = {.name = "split",
                                     .operands = "A.kba",
                                     .summary = "Make an archive for each target or vendor",
                                     .options = {options, kb_repack_options},
                                     .run = run};
