#include "tune/search.h"

#include "tune/surrogate.h"

#include <math.h>
#include <stdlib.h>

enum {
    ELITE = 4,
    SAMPLE = 32,
    CLIMBS = 4,
    LOCAL_PERIOD = 2,
    PARTNERS = 12,
    RANDOM_TRIES = 1000,
    MENDING_TRIES = 1000,
    LEAST_DESIGN = 4
};

const char *const kb_strategy_names[KB_STRATEGIES] = {"lhs", "grid", "random"};

/* SplitMix64, as a number in [0, 1): libc's generators differ between systems. */
static double uniform(kb_search *search) {
    uint64_t z = search->random += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return (double)((z ^ z >> 31) >> 11) * 0x1p-53;
}

static size_t below(kb_search *search, size_t count) {
    return (size_t)(uniform(search) * (double)count);
}

static kb_bytes key_of(const kb_search *search, const kb_point *point) {
    return (kb_bytes){(const uint8_t *)point->at, kb_axis_count(search->space) * sizeof *point->at};
}

static bool is_open(const kb_search *search, const kb_point *point) {
    return kb_map_get(&search->taken, key_of(search, point)) == KB_ABSENT &&
           !kb_point_breaks(search->space, point);
}

void kb_search_add(kb_search *search, const kb_point *point) {
    kb_map_add(search->arena, &search->taken, kb_copy(search->arena, key_of(search, point)), 0);
    KB_ADD(search->arena, search->points, *point);
}

void kb_search_tell(kb_search *search, double cost) {
    KB_ADD(search->arena, search->costs, cost);
}

static bool next_in_grid(kb_search *search, kb_point *point) {
    while (!search->exhausted && !is_open(search, &search->cursor))
        search->exhausted = !kb_point_advance(search->space, &search->cursor);
    *point = search->cursor;
    return !search->exhausted;
}

/* Draws anew one value after another of what is broken. Tight constraints leave next to no blind draw. */
static void mend(kb_search *search, kb_point *point) {
    const kb_constraint *broken;
    for (int i = 0; i < MENDING_TRIES && (broken = kb_point_breaks(search->space, point)); i++) {
        size_t axis = broken->variables.at[below(search, broken->variables.count)];
        uint16_t before = point->at[axis];
        point->at[axis] = (uint16_t)below(search, search->space->axes[axis].count);
        if (!kb_point_runs(search->space, point, axis / KB_AXES))
            point->at[axis] = before;
    }
}

/* Without constraints, uniform over the configurations that run. */
static bool next_at_random(kb_search *search, kb_point *point) {
    const kb_space *space = search->space;
    *point = (kb_point){0};
    for (int i = 0; i < RANDOM_TRIES; i++) {
        for (size_t k = 0; k < kb_subject_count(space); k++)
            do
                for (size_t axis = k * KB_AXES; axis < (k + 1) * KB_AXES; axis++)
                    point->at[axis] = (uint16_t)below(search, space->axes[axis].count);
            while (!kb_point_runs(search->space, point, k));
        mend(search, point);
        if (is_open(search, point))
            return true;
    }
    return next_in_grid(search, point);
}

/* Scales each kernel's threads and blocks down until they fit. The first value of both always does. */
static void make_runnable(kb_search *search, kb_point *point) {
    for (size_t k = 0; k < search->space->kernels.count; k++) {
        uint16_t *threads = &point->at[k * KB_AXES + KB_AXIS_THREADS],
                 *blocks = &point->at[k * KB_AXES + KB_AXIS_BLOCKS];
        while (!kb_point_runs(search->space, point, k))
            --*(below(search, (size_t)*threads + *blocks) < *threads ? threads : blocks);
    }
}

/* A Latin hypercube in the box that reaches `radius`, a share of each axis, from the centre: on each axis,
 * each of `count` equal strata holds one point. Blocks are stratified among those that fit the threads. */
static void sample_box(kb_search *search, const kb_point *centre, double radius, kb_point *points,
                       size_t count) {
    const kb_space *space = search->space;
    size_t *strata = malloc(count * sizeof *strata);
    memset(points, 0, count * sizeof *points);
    if (!strata)
        kb_note_no_memory();
    for (size_t axis = 0; strata && axis < kb_axis_count(space); axis++) {
        double size = (double)space->axes[axis].count, reach = ceil(radius * size);
        for (size_t i = 0; i < count; i++) {
            size_t other = below(search, i + 1);
            strata[i] = other < i ? strata[other] : i;
            strata[other] = i;
        }
        for (size_t i = 0; i < count; i++) {
            uint16_t *at = &points[i].at[axis];
            *at = (uint16_t)fmin(centre->at[axis] + reach, size - 1);
            while (!kb_point_runs(search->space, &points[i], axis / KB_AXES))
                --*at;
            double low = fmin(fmax(centre->at[axis] - reach, 0), *at),
                   share = ((double)strata[i] + uniform(search)) / (double)count;
            *at = (uint16_t)fmin(low + share * (*at - low + 1), *at);
        }
    }
    for (size_t i = 0; i < count; i++)
        mend(search, &points[i]);
    free(strata);
}

static void make_design(kb_search *search) {
    size_t varied = 0;
    for (size_t axis = 0; axis < kb_axis_count(search->space); axis++)
        varied += search->space->axes[axis].count > 1;
    size_t count = search->budget / 4 < 8 * varied ? search->budget / 4 : 8 * varied;
    count = count < LEAST_DESIGN ? LEAST_DESIGN : count;
    search->design.at = kb_alloc(search->arena, count, sizeof(kb_point));
    if (search->design.at)
        sample_box(search, &(kb_point){0}, 1, search->design.at, search->design.count = count);
}

typedef struct {
    kb_search *search;
    const kb_surrogate *model;
    kb_point best;
    double promise; /* negative until there is one */
} contest;

static void enter(contest *c, const kb_point *point) {
    double promise = is_open(c->search, point) ? fmax(kb_surrogate_promise(c->model, point), 0) : -1;
    if (promise > c->promise)
        c->best = *point, c->promise = promise;
}

static void enter_box(contest *c, const kb_point *centre, double radius) {
    kb_point points[SAMPLE];
    sample_box(c->search, centre, radius, points, SAMPLE);
    for (size_t i = 0; i < SAMPLE; i++)
        enter(c, &points[i]);
}

/* One step on one axis, and a jump on it. */
static void enter_neighbours(contest *c, kb_point centre) {
    const kb_space *space = c->search->space;
    for (size_t axis = 0; axis < kb_axis_count(space); axis++) {
        size_t count = space->axes[axis].count, at = centre.at[axis];
        const size_t moves[] = {at - 1, at + 1, below(c->search, count)};
        for (size_t i = 0; i < KB_COUNT(moves); i++) {
            if (moves[i] >= count || moves[i] == at)
                continue;
            kb_point point = centre;
            point.at[axis] = (uint16_t)moves[i];
            make_runnable(c->search, &point);
            mend(c->search, &point);
            enter(c, &point);
        }
    }
}

/* One step on one axis, or on each of two. */
static void enter_adjacent(contest *c, const kb_point *centre) {
    const kb_space *space = c->search->space;
    size_t moves[2 * KB_MOST_TUNED * KB_AXES], count = 0;
    for (size_t move = 0; move < 2 * kb_axis_count(space); move++)
        if (move % 2 ? centre->at[move / 2] + 1U < space->axes[move / 2].count : centre->at[move / 2] > 0)
            moves[count++] = move;
    for (size_t i = 0; i < count; i++)
        for (size_t j = i; j < count && j < i + PARTNERS; j++) {
            size_t first = moves[i] / 2, second = moves[j] / 2;
            kb_point point = *centre;
            point.at[first] = (uint16_t)(centre->at[first] + (moves[i] % 2 ? 1 : -1));
            point.at[second] = (uint16_t)(centre->at[second] + (moves[j] % 2 ? 1 : -1));
            if (kb_point_runs(c->search->space, &point, first / KB_AXES) &&
                kb_point_runs(c->search->space, &point, second / KB_AXES))
                enter(c, &point);
        }
}

/* A sample of the whole space and one around each of the best, then a climb from the most promising. */
static void enter_boxes(contest *c, const kb_observation *seen, size_t count, double radius) {
    enter_box(c, seen[0].point, 1);
    for (size_t i = 0; i < ELITE && i < count; i++)
        enter_box(c, seen[i].point, radius);
    enter_neighbours(c, *seen[0].point);
    double before = -1;
    for (int i = 0; i < CLIMBS && c->promise > before; i++) {
        before = c->promise;
        enter_neighbours(c, c->best);
    }
}

static int cheapest_first(const void *a, const void *b) {
    const kb_observation *x = a, *y = b;
    return x->cost != y->cost ? (x->cost > y->cost) - (x->cost < y->cost)
                              : (x->point > y->point) - (x->point < y->point);
}

/* Samples around the best of the first `known` results, and takes what the model expects most of. */
static bool refine(kb_search *search, size_t known, kb_arena *scratch, kb_point *point) {
    size_t pending = search->points.count - known, room = KB_MOST_OBSERVATIONS - pending;
    kb_observation *seen = kb_alloc(scratch, known, sizeof *seen);
    if (!seen || !known)
        return false;
    for (size_t i = 0; i < known; i++)
        seen[i] = (kb_observation){&search->points.at[i], search->costs.at[i]};
    qsort(seen, known, sizeof *seen, cheapest_first);
    if (!isfinite(seen[0].cost))
        return false;
    /* With too many, the best half of the room is kept, and an even choice of the rest. */
    for (size_t i = room / 2; known > room && i < room; i++)
        seen[i] = seen[room / 2 + (i - room / 2) * (known - room / 2) / (room - room / 2)];
    size_t count = known < room ? known : room;
    contest c = {
        .search = search,
        .model = kb_surrogate_fit(search->space, seen, count, search->points.at + known, pending, scratch),
        .promise = -1};
    if (!c.model)
        return false;
    double left = 1 - (double)search->points.count / (double)search->budget;
    /* Every so often only the best's closest neighbours compete, in case the model is wrong about them. */
    if (search->points.count % LOCAL_PERIOD == 0)
        enter_adjacent(&c, seen[0].point);
    if (c.promise < 0)
        enter_boxes(&c, seen, count, 0.02 + 0.3 * left);
    *point = c.best;
    return c.promise >= 0;
}

static bool next_by_sampling(kb_search *search, kb_point *point) {
    if (!search->started)
        make_design(search);
    search->started = true;
    while (search->design.count) {
        *point = search->design.at[--search->design.count];
        if (is_open(search, point)) {
            search->sampled = search->points.count + 1;
            return true;
        }
    }
    size_t known = search->points.count > search->ahead ? search->points.count - search->ahead : 1;
    if (search->costs.count < known && search->points.count)
        return false;
    kb_arena scratch = {0};
    bool found = search->points.count && refine(search, known, &scratch, point);
    kb_arena_free(&scratch);
    return found || next_at_random(search, point);
}

bool kb_search_choose(kb_search *search) {
    static bool (*const next[KB_STRATEGIES])(kb_search *, kb_point *) = {next_by_sampling, next_in_grid,
                                                                         next_at_random};
    kb_point point;
    if (search->exhausted || search->points.count >= search->budget ||
        !next[search->strategy](search, &point))
        return false;
    kb_search_add(search, &point);
    return !kb_no_memory();
}
