/* A queue of the packets by which ROCr gives a GPU work. */
#ifndef SOFT_QUEUE_H
#define SOFT_QUEUE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t kind;
    _Atomic int64_t value;
    uint64_t mailbox, event, start_time, end_time;
} hsa_signal;

/* How a kernel starts, from LLVM's AMDGPUUsage. */
typedef struct {
    uint32_t shared_bytes, stack_bytes, argument_bytes, reserved;
    int64_t entry; /* from here */
    uint32_t unread[6], resources_1, resources_2;
    uint16_t wanted; /* a bit for each value that it wants in its first registers */
} kernel_descriptor;

/* From the HSA specification. */
typedef struct {
    _Atomic uint16_t header;
    uint16_t dimensions, block[3], reserved;
    uint32_t grid[3], stack_bytes, shared_bytes; /* the grid counts threads */
    const kernel_descriptor *kernel;
    const void *arguments;
    uint64_t unread;
    hsa_signal *completion;
} packet;

typedef struct {
    packet *ring;
    uint64_t slots, doorbell;
    _Atomic uint64_t *read_index;
    atomic_bool closing;
    pthread_t thread;
} queue;

/* gfx906, gfx908 or gfx90a: the variable SOFT_GPU chooses. */
const char *processor(void);
uint64_t nanoseconds(void);

/* A thread's function: runs the queue's packets until it is closing. */
void *serve(void *queue);

#endif
