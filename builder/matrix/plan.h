/* The matrix: every cell of a manifest, and the distinct variants that they come to. */
#ifndef KB_PLAN_H
#define KB_PLAN_H

#include "compile/compile.h"
#include "manifest/manifest.h"
#include "pack/contents.h"

enum { KB_MOST_CELLS = 4000000 };

/* One distinct variant. */
typedef struct {
    kb_variant variant;
    kb_key key;
    kb_cell cell; /* the first that has it */
} kb_planned;

typedef struct {
    kb_strings miss_logs; /* paths of files whose lines add cells */
    /* Asked once for each unit, target and form; false leaves its cells out. May be NULL. */
    kb_status (*wanted)(void *user, const kb_unit *unit, const kb_target *target, kb_form form,
                        bool *out_wanted);
    void *user;
    const kb_compiler *compiler; /* a logged miss that it cannot reach is passed over; may be NULL */
} kb_plan_options;

typedef struct {
    kb_manifest *manifest;
    kb_arena *arena;
    kb_cells cells; /* a cell's entry is its variant */
    KB_LIST(kb_planned) variants;
    kb_map variant_of_key, warned;
} kb_plan;

/* Warnings are added to the manifest's. */
kb_status kb_plan_make(kb_manifest *manifest, const kb_plan_options *options, kb_arena *arena,
                       kb_plan *out_plan);
/* Keeps one shard's cells and variants. `shard` counts from 1. */
kb_status kb_plan_keep_shard(kb_plan *plan, unsigned shard, unsigned shards);

/* Whether two variants differ in their values alone, and so can share a precompiled header. */
bool kb_are_siblings(const kb_planned *a, const kb_planned *b);

typedef struct {
    size_t variants, distinct; /* of loadable images */
    size_t fallbacks;          /* distinct PTX and LTO-IR */
} kb_plan_counts;

kb_plan_counts kb_plan_count(const kb_plan *plan);

/* cell.c: adds the cell, or with `only_new` only if its variant is not yet there. */
kb_status kb_plan_add(kb_plan *plan, kb_cell cell, const kb_choice *choice, const kb_target *target,
                      const kb_target *column, bool only_new);
/* misses.c */
kb_status kb_plan_add_misses(kb_plan *plan, const kb_plan_options *options, const char *path);

#endif
