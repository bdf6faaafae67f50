/* NVRTC's heap for precompiled headers. NVRTC fills it by mapping files over it in thousands of small private
 * pieces, and maps it afresh after each compile; for a header like CUB's, these calls and their page faults
 * are a quarter of the time. So the worker stands in for mmap, and gives the heap the same contents in pages
 * that it keeps. Every other mapping goes to the kernel as it is. */
#include "backends/cuda/worker/worker.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEAP_SIZE = 1 << 30, READ_WRITE = PROT_READ | PROT_WRITE, OVER = MAP_PRIVATE | MAP_FIXED };

static bool expected;
static uint8_t *heap;
static size_t filled; /* from the heap's start */
static bool mixed;    /* the kernel has mapped something else into it */

size_t kb_expect_pch_heap(void) {
    expected = true;
    return HEAP_SIZE;
}

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd, offset);
}

static void *clear(size_t kept, int flags) {
    uint8_t *rest = map(heap ? heap + kept : NULL, HEAP_SIZE - kept, READ_WRITE, flags, -1, 0);
    if (rest == MAP_FAILED)
        return rest;
    (void)madvise(rest, HEAP_SIZE - kept, MADV_HUGEPAGE);
    heap = rest - kept, filled = 0, mixed = false;
    return memset(heap, 0, kept);
}

static bool fill(size_t start, size_t size, int fd, off_t offset) {
    size_t done = 0;
    filled = start + size > filled ? start + size : filled;
    for (ssize_t got = 1; got && done != size;) {
        got = pread(fd, heap + start + done, size - done, offset + (off_t)done);
        if (got >= 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    memset(heap + start + done, 0, size - done);
    return true;
}

/* Named by its symbol, since the C library's header turns `mmap` into `mmap64`. */
__attribute__((visibility("default"))) void *kb_mmap(void *address, size_t size, int protection, int flags,
                                                     int fd, off_t offset) __asm__("mmap");

void *kb_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    size_t start = (uintptr_t)address - (uintptr_t)heap;
    bool whole = expected && protection == READ_WRITE && size == HEAP_SIZE && !start;
    if (whole && flags == (MAP_ANONYMOUS | (heap ? OVER : MAP_PRIVATE)))
        return clear(mixed ? 0 : filled, flags);
    if (heap && start < HEAP_SIZE) {
        if (!mixed && protection == READ_WRITE && flags == OVER && size < HEAP_SIZE - start &&
            (start | size) % (size_t)getpagesize() == 0 && fill(start, size, fd, offset))
            return address;
        mixed = true;
    }
    return map(address, size, protection, flags, fd, offset);
}

__attribute__((visibility("default"))) int munmap(void *address, size_t size) {
    if ((uintptr_t)address < (uintptr_t)heap + HEAP_SIZE && (uintptr_t)heap < (uintptr_t)address + size)
        heap = NULL, filled = 0;
    return (int)syscall(SYS_munmap, address, size);
}
