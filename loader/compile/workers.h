/* Worker processes. Compilers run in them, never in the application: some end the process on bad input, some
 * serialise threads, and two releases of one cannot share a process. A worker keeps its compiler loaded. */
#ifndef KB_WORKERS_H
#define KB_WORKERS_H

#include "base/hash.h"
#include "base/temp.h"
#include "model/backend.h"

#include <stdatomic.h>

enum { KB_DEFAULT_TIMEOUT = 3600 };

typedef struct {
    const char *prefix;   /* a command to start workers with, or NULL */
    const char *keep_dir; /* where to leave each compile's files, or NULL */
    unsigned timeout;     /* seconds for one task; 0 for the default */
    const atomic_bool *cancelled;
} kb_worker_options;

typedef struct {
    pid_t pid; /* 0 for a free slot */
    int socket;
    unsigned tasks;
    char library[PATH_MAX]; /* the one it has loaded; empty if it only runs programs */
    bool bound;             /* it has compiled, and serves only tasks of this setting: */
    kb_digest setting;
    kb_temp dir;
} kb_worker;

typedef struct {
    kb_digest key;
    kb_buf record;
} kb_kept_text;

/* One thread's workers. Zero-filled but for the options. */
typedef struct {
    kb_worker_options options;
    kb_worker slots[4];
    size_t next_to_go;
    kb_arena arena;
    KB_LIST(kb_kept_text) kept; /* what they last preprocessed */
} kb_workers;

/* A tool's refusal is KBAKE_ERROR_COMPILE with its log as the message. A crash, a hang or a cancelled task is
 * KBAKE_ERROR_IO. */
kb_status kb_workers_run(kb_workers *workers, kb_task *task, kb_arena *arena, kb_reply *out_reply);
/* They start again when they are needed. */
void kb_workers_retire(kb_workers *workers);
/* The same, and frees what is kept. */
void kb_workers_stop(kb_workers *workers);

#endif
