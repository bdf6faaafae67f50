/* One Slurm job array, through sbatch, squeue and scancel. No shell comes between. */
#ifndef KB_QUEUE_H
#define KB_QUEUE_H

#include "base/memory.h"

typedef struct {
    char id[24];
    char cluster[128]; /* empty for the local one */
} kb_array;

/* `arguments` are sbatch's, with the script last. */
kb_status kb_array_submit(const kb_strings *arguments, kb_array *out_array);

typedef char kb_task_state[24]; /* Slurm's word: "RUNNING", "TIMEOUT" */

/* Counts the tasks that have yet to end. Sets states[I] for each task I below `count` that Slurm still
 * remembers. */
kb_status kb_array_poll(const kb_array *array, kb_task_state *states, size_t count, size_t *out_unfinished);

kb_status kb_array_cancel(const kb_array *array);

#endif
