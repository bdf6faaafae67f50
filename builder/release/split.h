/* One archive into pieces, each of which serves its targets alone, and which merge back to it. */
#ifndef KB_SPLIT_H
#define KB_SPLIT_H

#include "pack/writer.h"
#include "release/import.h"

typedef struct {
    const char *input, *dir;
    bool by_backend; /* else by target */
    kb_admission admission;
    kb_write_options write; /* but for the path */
} kb_split_options;

typedef struct {
    const char *name; /* a target or a vendor */
    const char *path;
    kb_strings archs;
    size_t variants;
    uint64_t bytes;
} kb_piece;

typedef KB_LIST(kb_piece) kb_pieces;

/* The pieces go into the folder, which is made if need be. */
kb_status kb_split_archive(const kb_split_options *options, kb_arena *arena, kb_pieces *out_pieces);

#endif
