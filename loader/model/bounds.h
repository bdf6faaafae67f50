/* Launch-bound sets, and bounds files. */
#ifndef KB_BOUNDS_H
#define KB_BOUNDS_H

#include "base/map.h"
#include "model/target.h"

/* 0 stands for "not given". */
typedef struct {
    unsigned threads, blocks, grid;
} kb_bound;

#define KB_WARP_SIZE_ROW "WARP_SIZE"

/* One cell of a table: a kernel's bound or a parameter's text, for the targets of one column. */
typedef struct {
    const char *name;
    const char *column;    /* from kb_column_name() */
    const char *parameter; /* empty for a bound */
    kb_bound bound;        /* no threads: the kernel is to be left unbounded */
    bool core;             /* a parameter that O2 spells without PAR_; archives do not keep this */
} kb_bounds_row;

typedef struct {
    const char *name;
    KB_LIST(kb_bounds_row) rows;
    kb_multimap by_name;
} kb_bounds_set;

void kb_bounds_add(kb_arena *arena, kb_bounds_set *set, kb_bounds_row row);
/* The rows with this name in any spelling. */
kb_indexes kb_bounds_named(const kb_bounds_set *set, const char *name, kb_arena *arena);

void kb_codec_bounds_set(kb_codec *codec, kb_bounds_set *set);

/* The row with the narrowest column for the target, or NULL. `set` may be NULL. */
const kb_bounds_row *kb_bounds_find(const kb_bounds_set *set, const char *name, bool parameter,
                                    const kb_target *target);

/* From one to three numbers. The message names the cause and leaves the place to the caller. */
kb_status kb_bound_make(const uint64_t *numbers, size_t count, kb_bound *out_bound);
/* A parameter goes into generated source, so it is held to a name or a number. TRUE becomes true. */
kb_status kb_parameter_read(const char **value);

/* Reads the text of a bounds file. `path` is for messages. */
kb_status kb_bounds_parse(const char *text, const char *path, kb_arena *arena, kb_bounds_set *out_set);
/* Appends a row as a line of a bounds file, in kbake's spelling or in O2's. */
void kb_bounds_print(kb_buf *buf, bool as_o2, const kb_bounds_row *row);

#endif
