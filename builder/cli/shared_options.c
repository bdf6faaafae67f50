#include "cli/shared_options.h"

#include "base/text.h"
#include "manifest/target_list.h"
#include "model/backend.h"
#include "select/options.h"

#include <sys/stat.h>

static const kb_option beside_tools[] = {
    {"host-compiler", 0, "PATH", "the host compiler that a toolchain runs", KB_IS_VARIABLE},
    {"prefix", 0, "COMMAND", "a command to put before every compile, such as 'taskset -c 0-3'",
     KB_IS_VARIABLE},
    {"compile-timeout", 0, "SECONDS", "the longest that one compile may take (default 3600)", KB_IS_VARIABLE},
    {"keep-temp", 0, "DIR", "leave each compile's files in this folder", KB_IS_VARIABLE},
    {0}};

kb_option kb_compiler_options[KB_TOOL_KINDS + KB_COUNT(beside_tools)];

__attribute__((constructor)) static void list_compiler_options(void) {
    kb_option *next = kb_compiler_options;
    KB_EACH_TOOL (kind)
        *next++ =
            (kb_option){kb_tool_info_of(kind)->name, 0, "PATH", kb_tool_info_of(kind)->help, KB_IS_VARIABLE};
    memcpy(next, beside_tools, sizeof beside_tools);
}

const char *kb_variable_of(const kb_option *option, kb_arena *arena) {
    char *name = (char *)kb_strdup(arena, option->name);
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : *c - 'a' + 'A');
    return name;
}

kb_status kb_options_from_args(const kb_args *args, kbake_options *options, kbake_load_options *out_load) {
    kbake_options given_options = *options;
    kbake_load_options unused;
    KB_TRY(kb_read_options(true, &given_options, args->arena, options));
    KB_TRY(out_load ? kb_read_load_options(true, NULL, args->arena, out_load) : KBAKE_OK);
    KB_EACH (given, args->given)
        if (given->option->flags & KB_IS_VARIABLE)
            KB_TRY(kb_set_option(options, out_load ? out_load : &unused,
                                 kb_variable_of(given->option, args->arena),
                                 given->option->value ? given->value : "1",
                                 kb_format(args->arena, "--%s", given->option->name), args->arena));
    return KBAKE_OK;
}

kb_status kb_arch_from_args(kb_args *args, const char **out_name) {
    kb_targets targets = {0};
    if (!(*out_name = kb_arg(args, "arch")) ||
        (kb_backend_named(*out_name) < KB_BACKENDS && kb_on_request(kb_backend_named(*out_name))))
        return KBAKE_OK;
    KB_TRY(kb_read_target_list(*out_name, args->arena, &targets, &targets));
    if (targets.count != 1)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "--arch '%s' is a group of %zu targets: name one, such as %s",
                       *out_name, targets.count, targets.at[0].name);
    *out_name = targets.at[0].name;
    return KBAKE_OK;
}

kb_status kb_driver_from_args(kb_args *args, unsigned *out_release) {
    const char *text = kb_arg(args, "driver");
    *out_release = 0;
    return !text || kb_parse_release(text, out_release)
               ? KBAKE_OK
               : kb_usage_error(args, "--driver takes a release such as 6.2, not '%s'", text);
}

kb_status kb_read_trust(const kb_args *args, kb_trust *out_trust) {
    kb_strings paths = kb_arg_list(args, "trust");
    *out_trust = (kb_trust){0};
    KB_EACH (path, paths)
        KB_TRY(kb_trust_add_file(out_trust, *path, args->arena));
    return KBAKE_OK;
}

kb_status kb_check_output(const kb_args *args, const char *output, const kb_strings *inputs) {
    kb_strings paths = kb_arg_list(args, "key"), trusted = kb_arg_list(args, "trust");
    struct stat target, input;
    if (stat(output, &target) != 0)
        return KBAKE_OK;
    if (!S_ISREG(target.st_mode))
        return kb_fail(KBAKE_ERROR_IO, "%s: not a plain file", output);
    kb_strings_extend(args->arena, &paths, &trusted);
    if (inputs)
        kb_strings_extend(args->arena, &paths, inputs);
    KB_EACH (path, paths)
        if (stat(*path, &input) == 0 && input.st_dev == target.st_dev && input.st_ino == target.st_ino)
            return kb_fail(KBAKE_ERROR_IO, "%s: the %s reads this file, and will not overwrite it", output,
                           args->command->name);
    return KBAKE_OK;
}
