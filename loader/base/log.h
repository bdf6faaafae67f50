/* Warnings and notes for the application. */
#ifndef KB_LOG_H
#define KB_LOG_H

#include "base/error.h"

/* Where warnings go. Zero-filled, it drops them. */
typedef struct {
    kbake_log_fn callback;
    void *user;
    const char *file;
} kb_logger;

/* Between these two the thread's messages are kept back, so that a callback never runs under a lock and may
 * call the library. They nest. */
void kb_hold_log(void);
void kb_release_log(void);
void kb_log(const kb_logger *logger, kbake_log_level level, const char *format, ...) KB_PRINTF(3, 4);

#endif
