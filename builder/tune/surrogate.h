/* A Gaussian process over the trials so far, which says where a better one is most likely. */
#ifndef KB_SURROGATE_H
#define KB_SURROGATE_H

#include "tune/space.h"

/* A fit takes the cube of this in time. */
enum { KB_MOST_OBSERVATIONS = 128 };

typedef struct {
    const kb_point *point;
    double cost; /* INFINITY for a trial that failed */
} kb_observation;

typedef struct kb_surrogate kb_surrogate;

/* `seen` ascends in cost, and its first is finite. `pending` are points that are chosen but not yet measured,
 * which need no neighbour. Together they are at most KB_MOST_OBSERVATIONS. NULL when out of memory. */
kb_surrogate *kb_surrogate_fit(const kb_space *space, const kb_observation *seen, size_t count,
                               const kb_point *pending, size_t pending_count, kb_arena *arena);
/* The expected improvement on the best, in units of its own. */
double kb_surrogate_promise(const kb_surrogate *model, const kb_point *point);

#endif
