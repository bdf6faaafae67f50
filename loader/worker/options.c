#include "worker/worker.h"

#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

void kb_add_words(kb_work *work, const char *words) {
    kb_strings each = kb_split(work->arena, words, " ");
    kb_strings_extend(work->arena, &work->options, &each);
}

void kb_add_option(kb_work *work, const char *format, ...) {
    kb_buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    kb_buf_vprintf(&text, format, arguments);
    va_end(arguments);
    kb_strings_add(work->arena, &work->options, kb_buf_take_text(&text, work->arena));
}

/* nvcc and hipcc pass their arguments through a shell of their own, so an unusual name goes by a link. */
static void add_include(kb_work *work, const char *dir) {
    const char *end = dir;
    while (kb_is_word(*end) || (*end && strchr("./+-", *end)))
        end++;
    if (*end || *dir == '-') {
        const char *alias = kb_format(work->arena, KB_DIR_LINK "%zu", work->options.count);
        (void)unlink(alias);
        (void)!symlink(*dir == '/' ? dir : kb_format(work->arena, "../%s", dir), alias);
        dir = alias;
    }
    kb_add_option(work, "-I%s", dir);
}

void kb_add_includes(kb_work *work) {
    if (work->task->operation != KB_PREPROCESS)
        return;
    KB_EACH (dir, work->task->include_dirs)
        add_include(work, *dir);
    KB_EACH (dir, work->task->system_include_dirs)
        add_include(work, *dir);
    add_include(work, KB_SHIM_DIR);
}

void kb_add_hip_options(kb_work *work) {
    const kb_task *task = work->task;
    /* Left alone, clang derives this id from temporary paths, and puts it in the names of static symbols. */
    kb_add_option(work, "-cuid=%s", task->main_name);
    kb_add_words(work, "-O3 -fno-color-diagnostics -Wno-unused-command-line-argument");
    if (strstr(task->target, "-generic"))
        kb_add_words(work, "-mcode-object-version=6");
    /* Preprocessed text has the parentheses and comparisons of macros, and no longer shows that it has. */
    kb_add_words(work,
                 task->operation == KB_PREPROCESS
                     ? "-imacros " KB_MACROS_FILE
                     : "-Wno-parentheses-equality -Wno-tautological-compare -Wno-unused-value "
                       "-Wno-constant-logical-operand -Wno-macro-redefined -Wno-builtin-macro-redefined");
    kb_add_includes(work);
    kb_strings_extend(work->arena, &work->options, &task->options);
}

kb_status kb_set_version(kb_work *work, const char *tool, const char *number) {
    char *end;
    unsigned long major = strtoul(number, &end, 10), minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
    if (!major || major > 1000 || minor > 99)
        return kb_fail(KBAKE_ERROR_COMPILE, "it does not tell its version");
    work->reply.release = (unsigned)(major * 100 + minor);
    work->reply.image.compiler =
        kb_format(work->arena, "%s %.*s", tool, (int)strspn(number, "0123456789."), number);
    kb_buf_free(&work->log);
    return KBAKE_OK;
}
