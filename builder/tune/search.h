/* Chooses the configurations to try. The choices follow from the options and the costs alone, never from the
 * clock or the number of cores, so that a run can be repeated, and resumed by replaying its log. */
#ifndef KB_SEARCH_H
#define KB_SEARCH_H

#include "base/map.h"
#include "tune/space.h"

typedef enum { KB_LHS, KB_GRID, KB_RANDOM, KB_STRATEGIES } kb_strategy;

extern const char *const kb_strategy_names[KB_STRATEGIES];

enum { KB_MOST_AHEAD = 32 };

/* Set the first group of fields, and leave the rest zero. */
typedef struct {
    const kb_space *space;
    kb_arena *arena;
    kb_strategy strategy;
    size_t budget;
    size_t ahead;    /* how many earlier choices may still be unmeasured when one is refined */
    uint64_t random; /* the seed, then the generator's state */

    KB_LIST(kb_point) points;
    KB_LIST(double) costs; /* of the first points */
    kb_map taken;
    KB_LIST(kb_point) design; /* the first sample, taken from its end */
    size_t sampled;           /* how many points were chosen without looking at costs */
    bool started, exhausted;
    kb_point cursor;
} kb_search;

/* Adds a point of the caller's, before the first choice. */
void kb_search_add(kb_search *search, const kb_point *point);
/* Adds a point to `points`. False if it needs more costs first, or the budget or the space is used up. Ask
 * until it is false after each cost, or stop at a number of unmeasured points that is above `ahead`. */
bool kb_search_choose(kb_search *search);
/* Gives the next point's cost; INFINITY if it failed. */
void kb_search_tell(kb_search *search, double cost);

#endif
