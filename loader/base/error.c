#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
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

#ifndef __clang_analyzer__
kb_status kb_checked(kb_status status) {
    return mark ? mark : status;
}
#endif

kb_status kb_swap_mark(kb_status other) {
    kb_status old = mark;
    mark = other;
    return old;
}
