#include "base/temp.h"
#include "cli/command.h"
#include "pack/signing.h"
#include "util/output.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static kb_status run(kb_args *args) {
    const char *name = kb_arg(args, "output");
    const char *paths[] = {kb_format(args->arena, "%s.key", name), kb_format(args->arena, "%s.pub", name)};
    kb_bytes secret, public;
    kb_trust trust = {0};
    struct stat info;
    char id[KB_KEY_ID_SIZE];
    for (size_t i = 0; i < KB_COUNT(paths); i++)
        if (lstat(paths[i], &info) == 0)
            return kb_fail(KBAKE_ERROR_IO, "%s: it already exists, and a key is never overwritten", paths[i]);
    KB_TRY(kb_generate_key(args->arena, &secret, &public));
    KB_TRY(kb_trust_add(&trust, (const char *)public.data, paths[1], args->arena));
    KB_TRY(kb_replace_file(paths[0], secret, 0600));
    kb_status status = kb_replace_file(paths[1], public, 0666);
    if (status) {
        (void)unlink(paths[0]);
        return status;
    }
    kb_key_id(trust.at[0].bytes, id);
    if (args->json)
        return kb_print_json(json_pack("{s:o, s:o, s:s}", "private_key", kb_json_text(paths[0]), "public_key",
                                       kb_json_text(paths[1]), "key_id", id));
    printf("wrote %s (keep it secret) and %s, key id %s\n", paths[0], paths[1], id);
    return KBAKE_OK;
}

static const kb_option options[] = {{"output", 'o', "NAME", "write NAME.key and NAME.pub", KB_REQUIRED}, {0}};

const kb_command kb_keygen_command = {
    .name = "keygen", .summary = "Make an Ed25519 key pair", .options = {options}, .run = run};
