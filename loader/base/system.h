/* The clock, the cores and shared libraries. */
#ifndef KB_SYSTEM_H
#define KB_SYSTEM_H

#include "base/memory.h"

#include <pthread.h>

/* Seconds on a clock that never goes back. */
double kb_now(void);
/* The cores that this process may use: its affinity, capped by its cgroup's quota. */
unsigned kb_core_count(void);
/* Starts a thread that takes none of the application's signals. */
bool kb_start_thread(pthread_t *out_thread, void *(*run)(void *), void *argument);

/* Declares `name` as a file's bytes and a NUL, and `name_end` as the place of the NUL. */
#define KB_EMBED(name, file)                                                                                 \
    __asm__(".pushsection .rodata\n.hidden " #name ", " #name "_end\n.global " #name ", " #name              \
            "_end\n" #name ": .incbin \"" file "\"\n" #name "_end: .byte 0\n.popsection\n");                 \
    extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */

/* A function of a vendor's library, and where its address goes in a struct of function pointers. */
typedef struct {
    const char *name;
    unsigned offset;
    bool optional;
} kb_symbol;

/* Fills `functions`, looking each name up with `prefix` before it. */
kb_status kb_bind_symbols(void *library, const char *prefix, const kb_symbol *symbols, size_t count,
                          void *functions);

/* The paths of the shared libraries that this process has loaded. */
kb_strings kb_loaded_libraries(kb_arena *arena);

#endif
