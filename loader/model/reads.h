/* A path that a tool looked for, and what it found there. */
#ifndef KB_READS_H
#define KB_READS_H

#include "base/codec.h"

#include <stdatomic.h>
#include <sys/stat.h>

/* Programs and shared libraries may have been found through a variable, which can change. */
typedef enum { KB_READ_FILE, KB_READ_PROGRAM, KB_READ_LIBRARY, KB_READ_KINDS } kb_read_kind;

enum { KB_STATE_ABSENT, KB_STATE_OTHER, KB_STATE_FILE };

typedef struct {
    const char *path; /* a relative one is the project's */
    kb_read_kind kind;
    uint64_t state; /* KB_STATE_FILE or more for a file, and another number after each change to it */
} kb_read;

typedef KB_LIST(kb_read) kb_reads;

/* The tracer maps the file that this variable names, and appends records: a state in eight bytes, a kind in
 * one, a path and a NUL. */
#define KB_TRACE_VARIABLE "KBAKE_WORKER_TRACE"
enum { KB_TRACE_PATH_AT = 9 };

typedef struct {
    _Atomic(uint64_t) used; /* more than the room, if records were lost */
    uint64_t room;
    uint8_t records[];
} kb_trace;

/* FNV-1a. It tells accidents apart, and guards nothing. */
static inline uint64_t kb_checksum(uint64_t seed, const void *data, size_t size) {
    uint64_t sum = seed ^ UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        sum = (sum ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
    return sum;
}

/* NULL for a path that is not there. */
static inline uint64_t kb_state_of(const struct stat *info) {
    if (!info || !S_ISREG(info->st_mode))
        return info ? KB_STATE_OTHER : KB_STATE_ABSENT;
    uint64_t sum = kb_checksum(0, &info->st_ino, sizeof info->st_ino);
    sum = kb_checksum(sum, &info->st_size, sizeof info->st_size);
    sum = kb_checksum(sum, &info->st_mtim, sizeof info->st_mtim);
    return kb_checksum(sum, &info->st_ctim, sizeof info->st_ctim) | KB_STATE_FILE;
}

static inline void kb_codec_read(kb_codec *codec, kb_read *read) {
    kb_codec_string(codec, &read->path);
    kb_codec_choice(codec, &read->kind, KB_READ_KINDS);
    kb_codec_u64(codec, &read->state);
}

#endif
