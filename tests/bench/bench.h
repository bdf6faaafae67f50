/* What the benchmark programs share. */
#ifndef BENCH_H
#define BENCH_H

#include <kbake/kbake.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* In a synthetic archive, the entry for `factor=N` holds this text with N % SYNTHETIC_IMAGES. */
#define SYNTHETIC_IMAGE "synthetic image %lu"
enum { SYNTHETIC_IMAGES = 4096 };

static inline double bench_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline _Noreturn void bench_fail(const char *what, const char *cause) {
    fprintf(stderr, "%s: %s\n", what, cause);
    exit(1);
}

static inline void bench_check(kbake_status status) {
    if (status)
        bench_fail(kbake_status_name(status), kbake_last_error());
}

#endif
