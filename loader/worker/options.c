#include "worker/worker.h"

#include "base/text.h"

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

/* Toolchains pass their arguments through a shell of their own, so an unusual name goes by a link. */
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
