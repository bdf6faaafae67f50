/* Runs the command that is measured. */
#ifndef KB_PROCESS_H
#define KB_PROCESS_H

#include "base/memory.h"

#include <stdatomic.h>

typedef struct {
    bool timed_out;
    int signal, exit_status;
    double seconds;
    const char *output, *errors; /* the ends of its two streams */
} kb_process_result;

/* The command gets a process group of its own, all of which is killed when it ends, at the timeout, or when
 * `interrupted` is set. The last of these, and a command that cannot start, are failures. */
kb_status kb_process_run(const kb_strings *command, const kb_strings *environment, double timeout,
                         const atomic_bool *interrupted, kb_arena *arena, kb_process_result *out_result);

#endif
