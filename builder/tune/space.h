/* The search space: three axes of values for each kernel, and one for each parameter. */
#ifndef KB_SPACE_H
#define KB_SPACE_H

#include "model/catalog.h"
#include "tune/configuration.h"
#include "tune/constraint.h"

enum { KB_AXIS_THREADS, KB_AXIS_BLOCKS, KB_AXIS_GRID, KB_AXES, KB_MOST_TUNED = 64 };

extern const char *const kb_axis_names[KB_AXES];

/* Ascending and distinct. */
typedef KB_LIST(unsigned) kb_axis;

/* A subject is a kernel, or after those a parameter. Each has KB_AXES axes: a parameter's first counts its
 * values, and its others have one. */
typedef struct {
    kb_strings kernels, parameters;
    kb_strings values[KB_MOST_TUNED];      /* of each parameter */
    kb_axis axes[KB_MOST_TUNED * KB_AXES]; /* empty for one that the file leaves out */
    KB_LIST(kb_constraint) constraints;    /* whose variables are axes */
    kb_targets targets;
} kb_space;

/* A configuration, as an index on each axis. Indices past the last subject's are 0. */
typedef struct {
    uint16_t at[KB_MOST_TUNED * KB_AXES];
} kb_point;

/* space_file.c */
kb_status kb_space_read(const char *path, const kb_catalog *catalog, kb_arena *arena, kb_space *out_space);
/* KBAKE_ERROR_NOT_FOUND unless a module takes a bound or parameter of this name. */
kb_status kb_check_tuned_name(const kb_catalog *catalog, kb_use_kind kind, const char *name, kb_arena *arena);

/* Gives each empty axis the start's value, and drops the values that no configuration on these targets can
 * have. */
kb_status kb_space_settle(kb_space *space, const kb_configuration *start, const kb_targets *targets,
                          kb_arena *arena);

/* Whether the blocks fit on a multiprocessor of one of the targets. */
bool kb_bound_runs(kb_bound bound, const kb_targets *targets);

static inline size_t kb_subject_count(const kb_space *space) {
    return space->kernels.count + space->parameters.count;
}

static inline size_t kb_axis_count(const kb_space *space) {
    return kb_subject_count(space) * KB_AXES;
}

/* Whether the subject's bound runs. A parameter always does. */
bool kb_point_runs(const kb_space *space, const kb_point *point, size_t subject);
/* The first constraint that it breaks, or NULL. */
const kb_constraint *kb_point_breaks(const kb_space *space, const kb_point *point);
kb_configuration kb_point_configuration(const kb_space *space, const kb_point *point, kb_arena *arena);
/* False if the space does not have it. */
bool kb_point_find(const kb_space *space, const kb_configuration *configuration, kb_point *out_point);
/* Steps to the next configuration that runs and keeps the constraints. The first may be all zeros. After the
 * last, or a very long way without one, it returns false. */
bool kb_point_advance(const kb_space *space, kb_point *point);
/* How many such there are. Constraints are left out of the count where that is past a million. */
double kb_space_size(const kb_space *space);

#endif
