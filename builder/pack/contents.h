/* All that goes into an archive. Blobs wait in a spool file, so memory holds only their index. */
#ifndef KB_CONTENTS_H
#define KB_CONTENTS_H

#include "base/temp.h"
#include "model/backend.h"
#include "model/variant.h"

#include <stdatomic.h>

/* One point of the matrix, by its labels. Cells with equal values share an entry. */
typedef struct {
    uint64_t ordinal; /* its place in the whole plan */
    unsigned unit;
    kb_form form;
    bool generic;
    const char *target, *mode, *bounds, *profile;
    const char *extra; /* what a miss log changed in these; else empty */
    unsigned entry;    /* in an archive, the row of the sorted index */
} kb_cell;

/* What an archive says of itself for tools. The loader never reads it. */
typedef struct {
    kb_digest plan;         /* the same in all shards and splits of one build */
    uint64_t planned;       /* cells in the whole plan */
    unsigned shard, shards; /* 0 and 0 unless it is a shard */
    KB_LIST(kb_cell) list;  /* by ordinal */
    kb_targets all_targets; /* in a piece of a split, whose catalog has only its own: the whole build's */
} kb_cells;

void kb_codec_cells(kb_codec *codec, kb_cells *cells);
/* "fit sm_90 fast default online" */
const char *kb_cell_label(const kb_catalog *catalog, const kb_cell *cell, kb_arena *arena);

enum { KB_SKETCH_SIZE = 64 };

typedef struct {
    kb_key key;
    kb_digest content;
    uint64_t at; /* in the spool */
    uint32_t size;
    char compiler[59]; /* of an image; empty for sources */
    bool by_rtc;
    uint16_t sketch[KB_SKETCH_SIZE]; /* alike for blobs that are alike */
} kb_entry;

/* Zero-filled to start. */
typedef struct {
    const char *name, *version;
    uint64_t generation;
    kb_catalog catalog;
    kb_cells cells;
    KB_LIST(kb_entry) entries; /* the cells', and the units' sources and findings; others are not written */
    kb_temp spool;
    _Atomic uint64_t spool_size;
} kb_contents;

/* The spool goes beside the output, where there must be room anyway. */
kb_status kb_contents_open(kb_contents *contents, const char *output);
void kb_contents_close(kb_contents *contents);
/* Fills in all of the entry but its key and compiler. Any thread may call these two. */
kb_status kb_contents_put(kb_contents *contents, kb_entry *entry, kb_bytes blob);
kb_status kb_contents_read(const kb_contents *contents, const kb_entry *entry, uint8_t *data);

#endif
