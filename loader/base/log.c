#include "base/log.h"

#include "base/file.h"

typedef struct {
    const kb_logger *logger;
    kbake_log_level level;
    const char *text;
} log_entry;

static _Thread_local struct held_log {
    unsigned depth;
    kb_arena arena;
    KB_LIST(log_entry) entries;
} held;

void kb_hold_log(void) {
    held.depth++;
}

void kb_release_log(void) {
    if (--held.depth || (!held.entries.count && !held.arena.blocks))
        return;
    struct held_log due = held;
    held = (struct held_log){0};
    /* The callback's own calls into the library must not change what this one reports. */
    kb_status marked = kb_swap_mark(KBAKE_OK);
    const char *failure = kb_strdup(&due.arena, kb_error());
    KB_EACH (entry, due.entries)
        entry->logger->callback(entry->logger->user, entry->level, entry->text);
    kb_set_error("%s", failure);
    kb_swap_mark(marked);
    kb_arena_free(&due.arena);
}

void kb_log(const kb_logger *logger, kbake_log_level level, const char *format, ...) {
    if (!logger->callback && !logger->file)
        return;
    kb_buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    kb_buf_vprintf(&text, format, arguments);
    va_end(arguments);
    while (text.size && text.data[text.size - 1] == '\n')
        text.data[--text.size] = 0;
    if (logger->callback && held.depth)
        KB_ADD(&held.arena, held.entries,
               (log_entry){logger, level, kb_strdup(&held.arena, kb_buf_text(&text))});
    else if (logger->callback)
        logger->callback(logger->user, level, kb_buf_text(&text));
    kb_buf_puts(&text, "\n");
    if (logger->file)
        (void)kb_append_file(logger->file, kb_buf_bytes(&text));
    kb_buf_free(&text);
}
