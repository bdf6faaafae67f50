/* Shards, or the pieces of a split, into the archive that one build would have written. */
#ifndef KB_MERGE_H
#define KB_MERGE_H

#include "pack/writer.h"
#include "release/import.h"

typedef struct {
    kb_strings inputs; /* at least one */
    kb_admission admission;
    const kb_digest *plan; /* the build that they must be of, or NULL for any one */
    kb_write_options write;
} kb_merge_options;

typedef struct {
    size_t variants;
    kb_sizes sizes;
} kb_merged;

kb_status kb_merge(const kb_merge_options *options, kb_arena *arena, kb_merged *out_merged);

#endif
