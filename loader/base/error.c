#include "base/error.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Room for a compiler's first errors. A fixed buffer can still report that memory ran out. */
enum { MESSAGE_SIZE = 16384 };

static _Thread_local char message[MESSAGE_SIZE];
static _Thread_local kb_status mark;

void kb_set_error(const char *format, ...) {
    static const char cut[] = "\n[cut]";
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length >= MESSAGE_SIZE)
        memcpy(text + sizeof text - sizeof cut, cut, sizeof cut);
    memcpy(message, text, strlen(text) + 1);
}

void kb_set_errno_error(const char *action, const char *path) {
    int cause = errno;
    char text[128];
    if (cause == ENOMEM)
        kb_note_no_memory();
    kb_set_error("%s: cannot %s: %s", path, action, strerror_r(cause, text, sizeof text));
    errno = cause;
}

const char *kb_error(void) {
    return !mark                        ? message
           : mark == KBAKE_ERROR_MEMORY ? "out of memory"
                                        : "OpenSSL cannot hash or verify; is its installation whole?";
}

void kb_note_no_memory(void) {
    mark = mark ? mark : KBAKE_ERROR_MEMORY;
}

void kb_note_crypto_failure(void) {
    mark = mark ? mark : errno == ENOMEM ? KBAKE_ERROR_MEMORY : KBAKE_ERROR_CRYPTO;
}

bool kb_no_memory(void) {
    return mark;
}

void kb_begin(void) {
    mark = KBAKE_OK;
}

kb_status kb_memory_status(void) {
    return mark;
}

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
    const char *failure = kb_strdup(&due.arena, message);
    kb_status marked = mark;
    KB_EACH (entry, due.entries)
        entry->logger->callback(entry->logger->user, entry->level, entry->text);
    kb_set_error("%s", failure);
    mark = marked;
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
