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
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* A compiler may try a hundred thousand paths, so a note costs no system call. */
static kb_trace *map_trace(void) {
    static _Atomic(kb_trace *) mapped;
    const char *path = getenv(KB_TRACE_VARIABLE);
    long fd = path && !mapped ? syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0) {
        void *address =
            mmap(NULL, (size_t)lseek((int)fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, (int)fd, 0);
        mapped = address == MAP_FAILED ? NULL : address;
        close((int)fd);
    }
    return path ? mapped : NULL;
}

enum { BY_NAME = -1, MISSING = -2 };

/* The state is that of what was opened, if `fd` is a descriptor. */
static void note(const char *path, kb_read_kind kind, int fd) {
    int before = errno;
    kb_trace *trace = path && *path ? map_trace() : NULL;
    if (trace) {
        struct stat info;
        bool found = fd != MISSING && syscall(SYS_newfstatat, fd < 0 ? AT_FDCWD : fd, fd < 0 ? path : "",
                                              &info, fd < 0 ? 0 : AT_EMPTY_PATH) == 0;
        uint64_t state = kb_state_of(found ? &info : NULL), size = KB_TRACE_PATH_AT + strlen(path) + 1,
                 at = atomic_fetch_add(&trace->used, size);
        if (at + size <= trace->room) {
            memcpy(trace->records + at, &state, sizeof state);
            trace->records[at + sizeof state] = (uint8_t)kind;
            memcpy(trace->records + at + KB_TRACE_PATH_AT, path, size - KB_TRACE_PATH_AT);
        }
    }
    errno = before;
}

/* None of the functions has more than five arguments, and all fit a register. */
typedef intptr_t word;

static word pass_on(const char *name, _Atomic(void *) *known, word a, word b, word c, word d, word e) {
    void *address = *known;
    if (!address)
        atomic_store(known, address = dlsym(RTLD_NEXT, name));
    word (*next)(word, ...);
    memcpy(&next, &address, sizeof next);
    /* A C library has either stat(), or the older names whose first argument is a version. */
    bool is_old = *name == '_';
    return next ? next(a, b, c, d, e) : syscall(SYS_newfstatat, AT_FDCWD, is_old ? b : a, is_old ? c : b, 0);
}

/* What a function's result tells of the file. */
static int failure(void) {
    return errno == ENOENT ? MISSING : BY_NAME;
}
#define DESCRIPTOR ((int)result < 0 ? failure() : (int)result)
#define STREAM (result ? fileno((FILE *)result) : failure())
#define STATUS ((int)result ? failure() : BY_NAME)

#define TEXT(argument) ((const char *)(argument))
#define READS(flags) (((flags)&O_ACCMODE) == O_RDONLY)
#define FROM_HERE ((int)a == AT_FDCWD || (b && *TEXT(b) == '/'))
#define WATCH(name, path, condition, file)                                                                   \
    word kb_watched_##name(word a, word b, word c, word d, word e) __asm__(#name);                           \
    __attribute__((visibility("default"))) word kb_watched_##name(word a, word b, word c, word d, word e) {  \
        static _Atomic(void *) known;                                                                        \
        word result = pass_on(#name, &known, a, b, c, d, e);                                                 \
        if (condition)                                                                                       \
            note(TEXT(path), KB_READ_FILE, file);                                                            \
        return result;                                                                                       \
    }

WATCH(open, a, READS(b), DESCRIPTOR)
WATCH(open64, a, READS(b), DESCRIPTOR)
WATCH(__open_2, a, READS(b), DESCRIPTOR)
WATCH(__open64_2, a, READS(b), DESCRIPTOR)
WATCH(openat, b, READS(c) && FROM_HERE, DESCRIPTOR)
WATCH(openat64, b, READS(c) && FROM_HERE, DESCRIPTOR)
WATCH(fopen, a, *TEXT(b) == 'r', STREAM)
WATCH(fopen64, a, *TEXT(b) == 'r', STREAM)
WATCH(access, a, true, STATUS)
WATCH(stat, a, true, STATUS)
WATCH(stat64, a, true, STATUS)
WATCH(__xstat, b, true, STATUS)
WATCH(__xstat64, b, true, STATUS)

#ifdef KB_PRELOADED
static int note_library(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    if (*info->dlpi_name == '/')
        note(info->dlpi_name, KB_READ_LIBRARY, BY_NAME);
    return 0;
}

/* For a script, the first is the script and the second its interpreter. */
__attribute__((constructor)) static void note_program(void) {
    char real[4096] = "";
    note(TEXT(getauxval(AT_EXECFN)), KB_READ_PROGRAM, BY_NAME);
    if (readlink("/proc/self/exe", real, sizeof real - 1) > 0)
        note(real, KB_READ_FILE, BY_NAME);
    dl_iterate_phdr(note_library, NULL);
}
#endif
/* NOLINTEND(performance-no-int-to-ptr) */
