/* Runs a queue's kernels: one block after another, and in a block each wave up to its next barrier. */
#include "queue.h"

#include "wave.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { VENDOR_PACKET, NO_PACKET, KERNEL_PACKET, BARRIER_PACKET };
enum { MOST_WAVES = 16, SHARED_GRANULE = 512, READ_INDEX_OFFSET = 128, POLL_MICROSECONDS = 200 };

const char *processor(void) {
    const char *name = getenv("SOFT_GPU");
    return name ? name : "gfx90a";
}

uint64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The stack's buffer descriptor stays zero, since nothing else is accessed through one. */
static void fill_scalars(wave *w, const queue *q, const packet *p, const uint32_t block_index[3]) {
    const struct {
        uint64_t value;
        unsigned registers;
    } offered[] = {{0, 4},
                   {(uintptr_t)p, 2},
                   {(uintptr_t)q->read_index - READ_INDEX_OFFSET, 2},
                   {(uintptr_t)p->arguments, 2},
                   {*q->read_index, 2},
                   {0, 2},
                   {p->stack_bytes, 1}};
    unsigned next = 0;
    memset(w->scalars, 0, sizeof w->scalars);
    for (size_t n = 0; n < COUNT(offered); n++)
        if (p->kernel->wanted >> n & 1) {
            put_pair(w, next, offered[n].value);
            next += offered[n].registers;
        }
    next = p->kernel->resources_2 >> 1 & 31;
    for (unsigned axis = 0; axis < 3; axis++)
        if (p->kernel->resources_2 >> (7 + axis) & 1)
            w->scalars[next++] = block_index[axis];
}

static void fill_lanes(wave *w, uint32_t first_thread, const uint32_t size[3]) {
    uint32_t left = size[0] * size[1] * size[2] - first_thread;
    bool packed = same(processor(), "gfx90a");
    put_pair(w, EXEC, left < LANES ? (1ull << left) - 1 : ~0ull);
    for (uint32_t lane = 0, thread = first_thread; lane < LANES; lane++, thread++) {
        uint32_t x = thread % size[0], y = thread / size[0] % size[1], z = thread / size[0] / size[1];
        w->vectors[0][lane] = packed ? x | y << 10 | z << 20 : x;
        w->vectors[1][lane] = y;
        w->vectors[2][lane] = z;
    }
}

static _Atomic uint64_t executed; /* instructions, by all kernels */

static void run_waves(wave *waves, size_t count) {
    const char *name = processor();
    for (size_t ended = 0; ended < count;)
        for (wave *w = waves; w < waves + count; w++) {
            if (w->state == ENDED)
                continue;
            for (w->state = RUNNING; w->state == RUNNING;) {
                const instruction *i = decode(w->next, name);
                w->next += i->size;
                i->run(w, i);
                executed++;
            }
            ended += w->state == ENDED;
        }
}

static region junk(size_t size) {
    uint8_t *data = malloc(size + sizeof(uint64_t));
    if (!data)
        stop("out of memory");
    return (region){memset(data, 0xcd, size), size};
}

static void run_block(const queue *q, const packet *p, const uint32_t index[3]) {
    static wave waves[MOST_WAVES];
    uint32_t size[3];
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t left = p->grid[axis] - index[axis] * p->block[axis];
        size[axis] = left < p->block[axis] ? left : p->block[axis];
    }
    uint32_t count = (size[0] * size[1] * size[2] + LANES - 1) / LANES;
    if (count > MOST_WAVES)
        stop("a block has %u waves", count);
    region shared = junk((p->shared_bytes + SHARED_GRANULE - 1) & ~(size_t)(SHARED_GRANULE - 1));
    for (uint32_t n = 0; n < count; n++) {
        wave *w = &waves[n];
        w->state = RUNNING;
        w->next = (uintptr_t)p->kernel + (uint64_t)p->kernel->entry;
        w->flushes_denormals = (p->kernel->resources_1 >> 16 & 3) == 0;
        w->shared = shared;
        w->stack = junk((size_t)p->stack_bytes * LANES);
        fill_scalars(w, q, p, index);
        fill_lanes(w, n * LANES, size);
    }
    run_waves(waves, count);
    for (uint32_t n = 0; n < count; n++)
        free(waves[n].stack.data);
    free(shared.data);
}

/* A line for each launch, the runtime's own included. */
static void note_instructions(uint64_t count) {
    const char *path = getenv("SOFT_GPU_INSTRUCTIONS");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file && (fprintf(file, "%llu\n", (unsigned long long)count) < 0 || fclose(file) != 0))
        stop("cannot write %s", path);
}

static void run_kernel(const queue *q, const packet *p) {
    static pthread_mutex_t the_gpu = PTHREAD_MUTEX_INITIALIZER;
    uint32_t index[3];
    pthread_mutex_lock(&the_gpu);
    uint64_t before = executed;
    for (index[2] = 0; (uint64_t)index[2] * p->block[2] < p->grid[2]; index[2]++)
        for (index[1] = 0; (uint64_t)index[1] * p->block[1] < p->grid[1]; index[1]++)
            for (index[0] = 0; (uint64_t)index[0] * p->block[0] < p->grid[0]; index[0]++)
                run_block(q, p, index);
    note_instructions(executed - before);
    pthread_mutex_unlock(&the_gpu);
}

/* A barrier has five signals to wait for, after its first eight bytes. */
static bool is_held_up(const packet *barrier) {
    hsa_signal *awaited[5];
    memcpy(awaited, (const uint8_t *)barrier + 8, sizeof awaited);
    for (size_t n = 0; n < COUNT(awaited); n++)
        if (awaited[n] && awaited[n]->value)
            return true;
    return false;
}

/* While instructions are noted they are also the clock, so that a kernel's time is the same in every run. */
static uint64_t time_stamp(void) {
    enum { FOR_EACH_INSTRUCTION = 10 };
    static _Atomic uint64_t epoch;
    if (!getenv("SOFT_GPU_INSTRUCTIONS"))
        return nanoseconds();
    epoch = epoch ? epoch : nanoseconds();
    return epoch + FOR_EACH_INSTRUCTION * executed;
}

/* A vendor's packet flushes caches, of which there are none. */
void *serve(void *argument) {
    for (queue *q = argument; !q->closing;) {
        packet *p = &q->ring[*q->read_index % q->slots];
        unsigned kind = p->header & 0xff;
        if (kind > BARRIER_PACKET)
            stop("unknown packet of kind %u", kind);
        if (kind == NO_PACKET || (kind == BARRIER_PACKET && is_held_up(p))) {
            usleep(POLL_MICROSECONDS);
            continue;
        }
        hsa_signal *completion = p->completion;
        uint64_t start = time_stamp();
        if (kind == KERNEL_PACKET)
            run_kernel(q, p);
        p->header = NO_PACKET;
        ++*q->read_index;
        if (completion) {
            completion->start_time = start;
            completion->end_time = time_stamp();
            completion->value--;
        }
    }
    return NULL;
}
