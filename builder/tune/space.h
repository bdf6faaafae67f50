/* The search space: for each kernel, the values to try on three axes. */
#ifndef KB_SPACE_H
#define KB_SPACE_H

#include "model/catalog.h"

enum { KB_AXIS_THREADS, KB_AXIS_BLOCKS, KB_AXIS_GRID, KB_AXES, KB_MOST_TUNED = 64 };

extern const char *const kb_axis_names[KB_AXES];

/* Ascending and distinct. */
typedef KB_LIST(unsigned) kb_axis;

typedef struct {
    kb_strings kernels;
    kb_axis
        axes[KB_MOST_TUNED * KB_AXES]; /* KB_AXES for each kernel; empty for one that the file leaves out */
    kb_targets targets;
} kb_space;

/* A configuration, as an index on each axis. Indices past the last kernel's are 0. */
typedef struct {
    uint16_t at[KB_MOST_TUNED * KB_AXES];
} kb_point;

kb_status kb_space_read(const char *path, const kb_catalog *catalog, kb_arena *arena, kb_space *out_space);
/* Gives each empty axis the value in `start`, a bound for each kernel, and drops the values that no
 * configuration on these targets can have. */
kb_status kb_space_settle(kb_space *space, const kb_bound *start, const kb_targets *targets, kb_arena *arena);

/* KBAKE_ERROR_NOT_FOUND unless a module takes a bound of this name. */
kb_status kb_check_bound_name(const kb_catalog *catalog, const char *name, kb_arena *arena);
/* Whether the blocks fit on a multiprocessor of one of the targets. */
bool kb_bound_runs(kb_bound bound, const kb_targets *targets);

static inline size_t kb_axis_count(const kb_space *space) {
    return space->kernels.count * KB_AXES;
}

kb_bound kb_point_bound(const kb_space *space, const kb_point *point, size_t kernel);
/* False if one of the bounds is not in the space. */
bool kb_point_find(const kb_space *space, const kb_bound *bounds, kb_point *out_point);
/* Steps to the next configuration that runs, starting from all zeros. After the last it returns false. */
bool kb_point_advance(const kb_space *space, kb_point *point);
/* How many configurations run. */
double kb_space_size(const kb_space *space);

#endif
