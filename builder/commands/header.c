#include "base/text.h"
#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "manifest/sources.h"
#include "pack/signing.h"
#include "util/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const char *default_prefix(const char *name, kb_arena *arena) {
    kb_buf prefix = {0};
    kb_buf_puts(&prefix, "KBAKE_");
    for (; *name; name++)
        kb_buf_printf(&prefix, "%c", !kb_is_word(*name) ? '_' : *name >= 'a' ? *name - 'a' + 'A' : *name);
    return kb_buf_take_text(&prefix, arena);
}

/* A name as Make, Ninja and CMake read it. It is absolute, since each of them starts in another folder. */
static kb_status add_rule_name(kb_buf *rule, const char *path, kb_arena *arena) {
    path = kb_absolute_path(arena, path);
    if (strchr(path, '\n'))
        return kb_fail(KBAKE_ERROR_LIMIT, "%s: a depfile cannot hold a name with a line break", path);
    for (const char *c = path; *c; c++)
        kb_buf_printf(rule, "%s%c", *c == '$' ? "$" : strchr(" \t#", *c) ? "\\" : "", *c);
    return KBAKE_OK;
}

static kb_status write_depfile(kb_args *args, const char *target, const kb_strings *inputs) {
    kb_buf rule = {0};
    kb_status status = add_rule_name(&rule, target, args->arena);
    kb_buf_puts(&rule, ":");
    for (size_t i = 0; !status && i < inputs->count; i++) {
        kb_buf_puts(&rule, " \\\n  ");
        status = add_rule_name(&rule, inputs->at[i], args->arena);
    }
    kb_buf_puts(&rule, "\n");
    kb_bytes text = kb_buf_take(&rule, args->arena);
    KB_TRY(status);
    return kb_replace_file(kb_arg(args, "depfile"), text, 0666);
}

static kb_status check_output(kb_args *args, const char *output, const kb_strings *inputs) {
    const char *real = output ? kb_real_path(args->arena, output) : NULL;
    for (size_t i = 0; real && i < inputs->count; i++) {
        const char *input = kb_real_path(args->arena, inputs->at[i]);
        if (input && kb_same(input, real))
            return kb_fail(KBAKE_ERROR_IO, "%s: the command reads this file, and will not overwrite it",
                           output);
    }
    return KBAKE_OK;
}

/* A source may include the header, which must then be there before it can be written. */
static kb_status load(kb_args *args, kb_workshop *shop, const char *output, kb_manifest *manifest) {
    bool stand_in = output && access(output, F_OK) != 0 &&
                    !kb_write_file(output, kb_bytes_of(KB_GENERATED " */\n"), 0666);
    kb_status status = kb_manifest_from_args(args, shop, manifest);
    if (stand_in)
        (void)unlink(output);
    return status;
}

static kb_status write_header(kb_args *args, kb_workshop *shop) {
    kb_manifest manifest;
    kb_trust trust;
    const char *output = kb_arg(args, "output");
    char hex[KB_HEX_SIZE];
    const char *depfile = kb_arg(args, "depfile");
    const char *target = kb_arg(args, "depfile-target") ? kb_arg(args, "depfile-target") : output;
    if (depfile && !target)
        return kb_usage_error(args, "--depfile needs --output or --depfile-target");
    KB_TRY(kb_read_trust(args, &trust));
    KB_TRY(load(args, shop, output, &manifest));
    kb_strings inputs = kb_arg_list(args, "trust");
    kb_strings_extend(args->arena, &inputs, &manifest.inputs);
    KB_TRY(check_output(args, output, &inputs));
    KB_TRY(check_output(args, depfile, &inputs));
    const char *prefix = kb_arg(args, "macro-prefix") ? kb_arg(args, "macro-prefix")
                                                      : default_prefix(manifest.name, args->arena);
    if (!kb_is_identifier(prefix))
        return kb_usage_error(args, "--macro-prefix takes an identifier, not '%s'", prefix);
    kb_digest digest = kb_catalog_source_digest(&manifest.catalog);
    const char *const texts[][2] = {{"NAME", manifest.name},
                                    {"VERSION", manifest.version},
                                    {"SOURCE_DIGEST", kb_hex(digest.bytes, sizeof digest, hex)},
                                    {"TRUSTED_KEYS", kb_trust_as_pem(&trust, args->arena)}};
    kb_buf text = {0};
    kb_buf_printf(&text,
                  KB_GENERATED
                  ": values for kbake_options. */\n#ifndef %s_H\n#define "
                  "%s_H\n\n#define %s_GENERATION %" PRIu64 "u\n",
                  prefix, prefix, prefix, manifest.generation);
    for (size_t i = 0; i < KB_COUNT(texts) - !trust.count; i++) {
        kb_buf_printf(&text, "#define %s_%s ", prefix, texts[i][0]);
        kb_buf_c_string(&text, texts[i][1]);
        kb_buf_puts(&text, "\n");
    }
    char *space = (char *)kb_strdup(args->arena, prefix);
    for (char *c = space; *c; c++)
        *c = (char)kb_lower(*c);
    kb_status status = kb_arg(args, "launches")
                           ? kb_write_launches(&manifest, &shop->compiler, space, args->arena, &text)
                           : KBAKE_OK;
    kb_buf_puts(&text, "\n#endif\n");
    kb_bytes header = kb_buf_take(&text, args->arena), before;
    KB_TRY(status);
    KB_CHECK_MEMORY();
    /* An unchanged header keeps its time, so that nothing is rebuilt for it. */
    if (output && (!kb_is_file(output) || kb_read_file(output, KB_MAX_TEXT, args->arena, &before) ||
                   !kb_same_bytes(before, header)))
        KB_TRY(kb_replace_file(output, header, 0666));
    if (depfile)
        KB_TRY(write_depfile(args, target, &inputs));
    if (args->json)
        return kb_print_json(json_pack("{s:s, s:s, s:I, s:s, s:s}", "name", manifest.name, "version",
                                       manifest.version, "generation", (json_int_t)manifest.generation,
                                       "source_digest", hex, "macro_prefix", prefix));
    if (!output)
        fputs((const char *)header.data, stdout);
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    kb_workshop shop = {0};
    kb_status status = write_header(args, &shop);
    kb_workshop_close(&shop);
    return status;
}

static const kb_option options[] = {
    {"output", 'o', "FILE.h", "write the header, in place of printing it", 0},
    KB_TRUST_OPTION(0),
    {"macro-prefix", 0, "PREFIX", "the start of the macros' names (default KBAKE_ and the archive's name)",
     0},
    {"launches", 0, NULL, "add a C++ function for each kernel, which takes its arguments with their types",
     0},
    KB_MANIFEST_OPTIONS,
    {"depfile", 0, "FILE", "write a Make rule that names every file the archive is built from", 0},
    {"depfile-target", 0, "FILE", "the rule's target, such as the archive (default: the header)", 0},
    {0}};

const kb_command kb_header_command = {.name = "header",
                                      .operands = "MANIFEST",
                                      .summary =
                                          "Write a C header with the source digest and the trusted keys",
                                      .options = {options, kb_workshop_options, kb_compiler_options},
                                      .run = run};
