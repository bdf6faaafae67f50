/* The one way to run another program: from an argument vector, with no shell. */
#ifndef KB_PROCESS_H
#define KB_PROCESS_H

#include "base/memory.h"

#include <stdatomic.h>
#include <sys/types.h>

typedef struct {
    kb_strings words;     /* the first is looked for on PATH */
    kb_strings variables; /* changes to the environment: NAME=VALUE sets one, and NAME removes it */
    bool same_group;      /* otherwise it leads a process group, which ends with it and which Ctrl-C spares */

    /* For kb_process_run() */
    bool one_stream;   /* its errors go into its output */
    size_t kept_bytes; /* at least this much of each stream's end; 0 for 16 MiB */
    double timeout;    /* seconds; 0 for none */
    const atomic_bool *cancelled;
    int witness; /* unless 0, a socket that gets a line with its group, and an empty one when that has gone */
} kb_process;

typedef struct {
    bool ended; /* by itself; only then are the next two known */
    int signal, exit_status;
    bool timed_out;
    double seconds;
    const char *output, *errors;
} kb_process_result;

/* Fails only if it is cancelled or cannot start, and for the latter leaves the cause in errno. */
kb_status kb_process_run(const kb_process *process, kb_arena *arena, kb_process_result *out_result);

/* For one that goes on beside the caller. Its input is empty, and `fds` become its descriptors from 1 on. */
kb_status kb_process_start(const kb_process *process, const int *fds, int count, kb_arena *arena,
                           pid_t *out_pid);
/* Gives it some time to end, and then kills what is left of its group. */
kb_process_result kb_process_stop(pid_t pid, int wait_ms);

/* Splits a command at spaces. Quotes and backslashes group as in a shell, and nothing is expanded. */
kb_status kb_command_words(const char *command, kb_arena *arena, kb_strings *out_words);

#endif
