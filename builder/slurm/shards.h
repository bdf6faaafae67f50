/* A build as a Slurm job array. The tasks write unsigned shards into a private folder beside the output, and
 * this process merges and signs them, so no key leaves it. */
#ifndef KB_SHARDS_H
#define KB_SHARDS_H

#include "matrix/plan.h"
#include "release/merge.h"

typedef struct {
    unsigned shards, retries;
    kb_strings site_options; /* for sbatch */
    kb_strings arguments;    /* for `kbake build`, but for the shard and the output */
    bool quiet;
} kb_slurm_options;

typedef struct {
    kb_merged merged;
    size_t compiled;
    unsigned shards, resubmitted;
    kb_strings job_ids;
} kb_slurm_result;

/* `write->cancelled` cancels the array. The folder stays, with its logs, only if a shard fails. */
kb_status kb_slurm_build(const kb_plan *plan, const kb_slurm_options *options, const kb_write_options *write,
                         kb_arena *arena, kb_slurm_result *out_result);

#endif
