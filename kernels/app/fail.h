/* The examples treat every error as fatal. */
#ifndef APP_FAIL_H
#define APP_FAIL_H

#include <stddef.h>

/* The exit status when there is no GPU, which test runners read as "skipped". */
#define EXIT_NO_GPU 77

/* Prints a line on standard error and exits with status 1. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory, never NULL. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

#endif
