/* Notes each path that a compiler opens or asks after. Dependency output would leave out headers that were
 * probed and not found, the files that options name, and the programs behind a wrapper; and NVRTC has none.
 *
 * This is part of the worker, for the compilers that it loads, and a library that it preloads into those that
 * it starts. It must leave them as they are: it allocates nothing and keeps no descriptor. */
#include "model/reads.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static void note(const char *path, kb_read_kind kind) {
    const char *trace = getenv(KB_TRACE_VARIABLE);
    int before = errno;
    long fd =
        trace && path && *path ? syscall(SYS_openat, AT_FDCWD, trace, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    if (fd >= 0) {
        struct stat info;
        uint64_t state = kb_state_of(syscall(SYS_newfstatat, AT_FDCWD, path, &info, 0) == 0 ? &info : NULL);
        char kind_byte = (char)kind;
        const struct iovec record[] = {
            {&state, sizeof state}, {&kind_byte, 1}, {(void *)path, strlen(path) + 1}};
        (void)!writev((int)fd, record, KB_COUNT(record));
        close((int)fd);
    }
    errno = before;
}

/* None of the functions has more than five arguments, and all fit a register. */
typedef intptr_t word;

static word pass_on(const char *name, word a, word b, word c, word d, word e) {
    void *address = dlsym(RTLD_NEXT, name);
    word (*next)(word, ...);
    memcpy(&next, &address, sizeof next);
    /* A C library that has stat() may hide the older names, whose first argument is a version. */
    return next ? next(a, b, c, d, e) : pass_on("stat64", b, c, 0, 0, 0);
}

/* NOLINTBEGIN(performance-no-int-to-ptr) */
#define TEXT(argument) ((const char *)(argument))
#define READS(flags) (((flags)&O_ACCMODE) == O_RDONLY)
#define FROM_HERE ((int)a == AT_FDCWD || (b && *TEXT(b) == '/'))
#define WATCH(name, path, condition)                                                                         \
    word kb_watched_##name(word a, word b, word c, word d, word e) __asm__(#name);                           \
    __attribute__((visibility("default"))) word kb_watched_##name(word a, word b, word c, word d, word e) {  \
        if (condition)                                                                                       \
            note(TEXT(path), KB_READ_FILE);                                                                  \
        return pass_on(#name, a, b, c, d, e);                                                                \
    }

WATCH(open, a, READS(b))
WATCH(open64, a, READS(b))
WATCH(__open_2, a, READS(b))
WATCH(__open64_2, a, READS(b))
WATCH(openat, b, READS(c) && FROM_HERE)
WATCH(openat64, b, READS(c) && FROM_HERE)
WATCH(fopen, a, *TEXT(b) == 'r')
WATCH(fopen64, a, *TEXT(b) == 'r')
WATCH(access, a, true)
WATCH(stat, a, true)
WATCH(stat64, a, true)
WATCH(__xstat, b, true)
WATCH(__xstat64, b, true)

#ifdef KB_PRELOADED
static int note_library(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    if (*info->dlpi_name == '/')
        note(info->dlpi_name, KB_READ_LIBRARY);
    return 0;
}

/* For a script, the first is the script and the second its interpreter. */
__attribute__((constructor)) static void note_program(void) {
    char real[4096] = "";
    note(TEXT(getauxval(AT_EXECFN)), KB_READ_PROGRAM);
    if (readlink("/proc/self/exe", real, sizeof real - 1) > 0)
        note(real, KB_READ_FILE);
    dl_iterate_phdr(note_library, NULL);
}
#endif
/* NOLINTEND(performance-no-int-to-ptr) */
