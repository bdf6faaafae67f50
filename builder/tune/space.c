#include "tune/space.h"

#include "model/variant.h"

enum { MOST_STEPS = 10000000, MOST_COUNTED = 1000000 };

const char *const kb_axis_names[KB_AXES] = {"threads", "blocks", "grid"};

bool kb_bound_runs(kb_bound bound, const kb_targets *targets) {
    kb_bound checked;
    if (kb_bound_make((const uint64_t[]){bound.threads, bound.blocks, bound.grid}, KB_AXES, &checked))
        return false;
    KB_EACH (target, *targets)
        if (bound.blocks <= kb_most_blocks(target, bound.threads) &&
            kb_grid_fits(target->backend, bound.grid, bound.threads))
            return true;
    return false;
}

kb_status kb_space_settle(kb_space *space, const kb_configuration *start, const kb_targets *targets,
                          kb_arena *arena) {
    space->targets = *targets;
    for (size_t k = 0; k < space->kernels.count; k++) {
        kb_axis *axes = &space->axes[k * KB_AXES], *threads = &axes[KB_AXIS_THREADS],
                *blocks = &axes[KB_AXIS_BLOCKS];
        kb_bound bound = start->bounds.at[k].bound;
        const unsigned fixed[KB_AXES] = {bound.threads ? bound.threads : KB_DEFAULT_THREADS, bound.blocks,
                                         bound.grid};
        for (size_t axis = 0; axis < KB_AXES; axis++)
            if (!axes[axis].count)
                KB_ADD(arena, axes[axis], fixed[axis]);
        KB_CHECK_MEMORY();
        if (!kb_bound_runs((kb_bound){threads->at[0], blocks->at[0], 0}, targets))
            return kb_fail(
                KBAKE_ERROR_ARGUMENT,
                "kernel '%s': %s cannot run the least that the space asks for, %u blocks of %u threads",
                space->kernels.at[k], targets->count == 1 ? targets->at[0].name : "any target",
                blocks->at[0] ? blocks->at[0] : 1, threads->at[0]);
        while (!kb_bound_runs((kb_bound){threads->at[threads->count - 1], blocks->at[0], 0}, targets))
            threads->count--;
        while (!kb_bound_runs((kb_bound){threads->at[0], blocks->at[blocks->count - 1], 0}, targets))
            blocks->count--;
    }
    return kb_space_size(space) > 0
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_ARGUMENT,
                         "no configuration of the space that can run keeps its constraints");
}

static kb_bound bound_at(const kb_space *space, const kb_point *point, size_t kernel) {
    const kb_axis *axes = &space->axes[kernel * KB_AXES];
    const uint16_t *at = &point->at[kernel * KB_AXES];
    return (kb_bound){axes[0].at[at[0]], axes[1].at[at[1]], axes[2].at[at[2]]};
}

bool kb_point_runs(const kb_space *space, const kb_point *point, size_t subject) {
    return subject >= space->kernels.count || kb_bound_runs(bound_at(space, point, subject), &space->targets);
}

typedef struct {
    const kb_space *space;
    const kb_point *point;
} place;

static double value_on(const void *user, size_t axis) {
    const place *p = user;
    size_t subject = axis / KB_AXES, kernels = p->space->kernels.count, at = p->point->at[axis];
    return subject < kernels ? p->space->axes[axis].at[at]
                             : kb_constraint_value(p->space->values[subject - kernels].at[at]);
}

const kb_constraint *kb_point_breaks(const kb_space *space, const kb_point *point) {
    KB_EACH (constraint, space->constraints)
        if (!kb_constraint_holds(constraint, value_on, &(place){space, point}))
            return constraint;
    return NULL;
}

kb_configuration kb_point_configuration(const kb_space *space, const kb_point *point, kb_arena *arena) {
    kb_configuration made = {0};
    for (size_t i = 0; i < space->kernels.count; i++)
        KB_ADD(arena, made.bounds,
               (kb_bounds_row){
                   .name = space->kernels.at[i], .parameter = "", .bound = bound_at(space, point, i)});
    for (size_t i = 0; i < space->parameters.count; i++)
        KB_ADD(arena, made.parameters,
               (kb_bounds_row){.name = space->parameters.at[i],
                               .parameter =
                                   space->values[i].at[point->at[(space->kernels.count + i) * KB_AXES]]});
    return made;
}

bool kb_point_find(const kb_space *space, const kb_configuration *configuration, kb_point *out_point) {
    *out_point = (kb_point){0};
    for (size_t i = 0; i < space->kernels.count * KB_AXES; i++) {
        kb_bound bound = configuration->bounds.at[i / KB_AXES].bound;
        const unsigned values[KB_AXES] = {bound.threads, bound.blocks, bound.grid};
        while (space->axes[i].at[out_point->at[i]] != values[i % KB_AXES])
            if (++out_point->at[i] == space->axes[i].count)
                return false;
        if (!kb_bound_runs(bound, &space->targets))
            return false;
    }
    for (size_t i = 0; i < space->parameters.count; i++) {
        size_t at = kb_strings_find(&space->values[i], configuration->parameters.at[i].parameter);
        if (at == KB_ABSENT)
            return false;
        out_point->at[(space->kernels.count + i) * KB_AXES] = (uint16_t)at;
    }
    return !kb_point_breaks(space, out_point);
}

/* To the next that differs on one of the first `axes`. */
static bool step(const kb_space *space, kb_point *point, size_t axes) {
    memset(point->at + axes, 0, (kb_axis_count(space) - axes) * sizeof *point->at);
    for (size_t i = axes; i--;) {
        /* The axes ascend, so once a value does not run, no later one does. */
        if (++point->at[i] < space->axes[i].count && kb_point_runs(space, point, i / KB_AXES))
            return true;
        point->at[i] = 0;
    }
    return false;
}

bool kb_point_advance(const kb_space *space, kb_point *point) {
    size_t axes = kb_axis_count(space);
    for (size_t i = 0; i < MOST_STEPS && step(space, point, axes); i++) {
        const kb_constraint *broken = kb_point_breaks(space, point);
        if (!broken)
            return true;
        axes = 0;
        KB_EACH (variable, broken->variables)
            axes = *variable >= axes ? *variable + 1 : axes;
    }
    return false;
}

double kb_space_size(const kb_space *space) {
    double size = 1;
    for (size_t i = 0; i < space->kernels.count * KB_AXES; i += KB_AXES) {
        size_t pairs = 0;
        KB_EACH (threads, space->axes[i + KB_AXIS_THREADS])
            KB_EACH (blocks, space->axes[i + KB_AXIS_BLOCKS])
                pairs += kb_bound_runs((kb_bound){*threads, *blocks, 0}, &space->targets);
        size *= (double)pairs * (double)space->axes[i + KB_AXIS_GRID].count;
    }
    for (size_t i = 0; i < space->parameters.count; i++)
        size *= (double)space->values[i].count;
    if (!space->constraints.count || size > MOST_COUNTED)
        return size;
    kb_point point = {0};
    size_t count = !kb_point_breaks(space, &point);
    while (kb_point_advance(space, &point))
        count++;
    return (double)count;
}
