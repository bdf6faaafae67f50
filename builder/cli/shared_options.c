#include "cli/shared_options.h"

#include "base/text.h"

#include <stdlib.h>
#include <sys/stat.h>

const kb_option kb_compiler_options[] = {
    {"nvrtc", 0, "PATH",
     "the NVRTC library; here and below, several are separated by ':', and 'none' is none", 0},
    {"nvjitlink", 0, "PATH", "the nvJitLink library", 0},
    {"nvcc", 0, "PATH", "the nvcc program", 0},
    {"hiprtc", 0, "PATH", "the hipRTC library", 0},
    {"hipcc", 0, "PATH", "the hipcc program", 0},
    {"host-compiler", 0, "PATH", "the host compiler that nvcc runs", 0},
    {"prefix", 0, "COMMAND", "a command to put before every compile, such as 'taskset -c 0-3'", 0},
    {"compile-timeout", 0, "SECONDS", "the longest that one compile may take (default 3600)", 0},
    {"keep-temp", 0, "DIR", "leave each compile's files in this folder", 0},
    {0}};

kb_status kb_export_options(const kb_args *args, const kb_option *options) {
    for (const kb_option *option = options; option->name; option++) {
        const char *value = kb_arg(args, option->name);
        kb_buf name = {0};
        kb_buf_puts(&name, "KBAKE_");
        for (const char *c = option->name; *c; c++)
            kb_buf_printf(&name, "%c", *c == '-' ? '_' : *c - 'a' + 'A');
        if (value && setenv(kb_buf_text(&name), option->value ? value : "1", 1) != 0)
            kb_note_no_memory();
        kb_buf_free(&name);
    }
    return kb_memory_status();
}

kb_status kb_read_trust(const kb_args *args, kb_trust *out_trust) {
    kb_strings paths = kb_arg_list(args, "trust");
    *out_trust = (kb_trust){0};
    KB_EACH (path, paths)
        KB_TRY(kb_trust_add_file(out_trust, *path, args->arena));
    return KBAKE_OK;
}

kb_status kb_read_trust_text(const kb_args *args, const char **out_pem) {
    kb_strings paths = kb_arg_list(args, "trust"), texts = {0};
    kb_trust checked = {0};
    KB_EACH (path, paths) {
        const char *text;
        KB_TRY(kb_read_text(*path, args->arena, &text));
        KB_TRY(kb_trust_add(&checked, text, *path, args->arena));
        kb_strings_add(args->arena, &texts, text);
    }
    *out_pem = kb_join(args->arena, &texts, "\n");
    return kb_memory_status();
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
