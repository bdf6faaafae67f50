#include "cli/shared_options.h"
#include "pack/listing.h"
#include "pack/signing.h"
#include "pack/tar.h"
#include "util/output.h"

#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    kb_args *args;
    kb_signers signers;
    kb_listing listing;
    kb_temp file;
} signing;

static kb_status change_signatures(const signing *s, kb_front *front) {
    kb_strings removed = kb_arg_list(s->args, "remove"), ids = kb_key_ids(front, s->args->arena);
    KB_EACH (id, removed)
        if (kb_unsign(*id, front))
            return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s: %s (it has %s)", s->listing.reader->path, kb_error(),
                           ids.count ? kb_join(s->args->arena, &ids, ", ") : "none");
    KB_EACH (signer, s->signers)
        KB_TRY(kb_sign(signer, front));
    return KBAKE_OK;
}

static kb_status report(const kb_args *args, const char *output, const kb_front *front) {
    kb_strings ids = kb_key_ids(front, args->arena);
    if (args->json)
        return kb_print_json(
            json_pack("{s:o, s:o}", "path", kb_json_text(output), "key_ids", kb_json_strings(&ids)));
    printf("wrote %s, %s%s\n", output, ids.count ? "signed by " : "unsigned",
           kb_join(args->arena, &ids, " and "));
    return KBAKE_OK;
}

static kb_status sign(signing *s) {
    kb_args *args = s->args;
    const char *input = args->operands.at[0], *output = kb_arg(args, "output");
    kb_strings keys = kb_arg_list(args, "key");
    kb_trust trust;
    struct stat info;
    if (!keys.count && !kb_arg(args, "remove"))
        return kb_usage_error(args, "missing --key KEY, or --remove KEY_ID");
    KB_TRY(kb_read_trust(args, &trust));
    KB_TRY(kb_listing_open(input, trust.count ? &trust : NULL, args->arena, &s->listing));
    KB_TRY(kb_signers_load(&keys, args->arena, &s->signers));

    /* In place, the file keeps its mode, and a link to it stays a link. */
    const char *path = output ? output : kb_real_path(args->arena, input);
    KB_TRY(path ? kb_check_output(args, path, NULL) : kb_fail_errno("open", input));
    KB_TRY(kb_temp_file(kb_dirname(args->arena, path), 0666, &s->file));
    if (!output && fstat(s->listing.reader->fd, &info) == 0)
        (void)fchmod(s->file.fd, info.st_mode & 0777);

    kb_front front = s->listing.reader->front;
    KB_TRY(kb_listing_copy(&s->listing, s->file.fd, path));
    KB_TRY(change_signatures(s, &front));
    KB_TRY(kb_write_front(s->file.fd, path, &front));
    KB_TRY(kb_temp_publish(&s->file, path, true));
    return report(args, output ? output : input, &front);
}

static kb_status run(kb_args *args) {
    signing s = {.args = args};
    kb_status status = sign(&s);
    kb_temp_discard(&s.file);
    kb_listing_close(&s.listing);
    kb_signers_free(&s.signers);
    return status;
}

static const kb_option options[] = {
    KB_KEY_OPTION,
    {"output", 'o', "B.kba", "the archive to write (default: replace A.kba)", 0},
    {"trust", 0, "OLD.pub", "refuse an archive that no such key has signed", KB_REPEATS},
    {"remove", 0, "KEY_ID", "take out this key's signature", KB_REPEATS},
    {0}};

const kb_command kb_sign_command = {.name = "sign",
                                    .operands = "A.kba",
                                    .summary = "Add or remove an archive's signatures, with no recompile",
                                    .options = {options},
                                    .run = run};
