/* The one way to fail: return a status and leave its message with the thread. */
#ifndef KB_ERROR_H
#define KB_ERROR_H

#include <kbake/kbake.h>
#include <stdbool.h>

#define KB_PRINTF(string, first) __attribute__((format(printf, string, first)))

typedef kbake_status kb_status;

/* The arguments may include kb_error(). */
void kb_set_error(const char *format, ...) KB_PRINTF(1, 2);
const char *kb_error(void);

#define kb_fail(status, ...) (kb_set_error(__VA_ARGS__), (kb_status)(status))
#define kb_fail_errno(action, path) (kb_set_errno_error(action, path), (kb_status)KBAKE_ERROR_IO)
#define kb_fail_memory() (kb_note_no_memory(), (kb_status)KBAKE_ERROR_MEMORY)
void kb_set_errno_error(const char *action, const char *path);

/* A failed allocation marks the thread, and buffers, lists and strings then stay short but valid. So code
 * that builds them need not test each step: KB_TRY turns the mark into KBAKE_ERROR_MEMORY, and so must
 * anything that is about to trust or publish what was built. Entry points clear the mark with kb_begin(). */
void kb_note_no_memory(void);
/* Marks it for a failed call of OpenSSL, before which errno was 0: KBAKE_ERROR_CRYPTO, unless memory ran out.
 */
void kb_note_crypto_failure(void);
/* Whether it has either mark. */
bool kb_no_memory(void);
void kb_begin(void);
kb_status kb_memory_status(void);
/* Returns the mark that it replaces. */
kb_status kb_swap_mark(kb_status other);

/* The mark, or else `status`. */
#ifdef __clang_analyzer__
static inline kb_status kb_checked(kb_status status) {
    kb_status mark = kb_memory_status();
    return mark ? mark : status;
}
#else
kb_status kb_checked(kb_status status);
#endif

#define KB_TRY(call)                                                                                         \
    do {                                                                                                     \
        kb_status kb_tried = kb_checked(call);                                                               \
        if (kb_tried)                                                                                        \
            return kb_tried;                                                                                 \
    } while (0)

/* These leave the function if the thread is marked, or if what was just allocated is NULL. */
#define KB_CHECK_MEMORY() KB_TRY(kb_memory_status())
#define KB_CHECK_ALLOCATED(pointer) KB_TRY((pointer) ? KBAKE_OK : KBAKE_ERROR_MEMORY)

#endif
