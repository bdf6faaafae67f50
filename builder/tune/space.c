#include "tune/space.h"

#include "base/text.h"
#include "manifest/json.h"
#include "model/variant.h"

#include <stdlib.h>

enum { MOST_VALUES = 4096 };

const char *const kb_axis_names[KB_AXES] = {"threads", "blocks", "grid"};

static kb_status read_number(kb_json node, json_int_t least, json_int_t *out_value) {
    if (!node.value)
        return KBAKE_OK;
    *out_value = json_integer_value(node.value);
    return json_is_integer(node.value) && *out_value >= least && *out_value <= INT32_MAX
               ? KBAKE_OK
               : kb_json_fail(node, "expected a whole number from %d to %d", (int)least, INT32_MAX);
}

static kb_status add_values(kb_json node, json_int_t least, kb_axis *axis) {
    json_int_t from = 0, to = 0, step = 1, factor = 1;
    if (json_is_object(node.value)) {
        KB_TRY(kb_json_fields(node, "from to step factor", 2));
        if (kb_json_get(node, "step").value && kb_json_get(node, "factor").value)
            return kb_json_fail(node, "a range has a step or a factor, not both");
        KB_TRY(read_number(kb_json_get(node, "factor"), 2, &factor));
        KB_TRY(read_number(kb_json_get(node, "step"), 1, &step));
        KB_TRY(read_number(kb_json_get(node, "from"), factor > 1 ? 1 : least, &from));
        KB_TRY(read_number(kb_json_get(node, "to"), from, &to));
    } else {
        KB_TRY(read_number(node, least, &from));
        to = from;
    }
    for (json_int_t value = from; value <= to; value = factor > 1 ? value * factor : value + step) {
        if (axis->count == MOST_VALUES)
            return kb_json_fail(node, "more than the limit of %d values; take a larger step", MOST_VALUES);
        KB_ADD(node.document->arena, *axis, (unsigned)value);
        KB_CHECK_MEMORY();
    }
    return KBAKE_OK;
}

static int ascending(const void *a, const void *b) {
    unsigned x = *(const unsigned *)a, y = *(const unsigned *)b;
    return (x > y) - (x < y);
}

static kb_status read_axis(kb_json node, json_int_t least, kb_axis *axis) {
    if (!node.value)
        return KBAKE_OK;
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items)
        KB_TRY(add_values(*item, least, axis));
    if (!axis->count)
        return kb_json_fail(node, "the list is empty");
    qsort(axis->at, axis->count, sizeof *axis->at, ascending);
    size_t kept = 1;
    for (size_t i = 1; i < axis->count; i++)
        if (axis->at[i] != axis->at[kept - 1])
            axis->at[kept++] = axis->at[i];
    axis->count = kept;
    return KBAKE_OK;
}

kb_status kb_check_bound_name(const kb_catalog *catalog, const char *name, kb_arena *arena) {
    kb_strings known = {0};
    KB_EACH (unit, catalog->units) {
        if (!unit->kernels.count) /* only a trial can tell */
            return KBAKE_OK;
        KB_EACH (use, unit->scan.uses)
            if (use->kind == KB_USE_BOUND)
                kb_strings_add_new(arena, &known, use->name);
    }
    return kb_strings_have(&known, name) ? KBAKE_OK : kb_fail_unknown("kernel", name, &known);
}

static kb_status read_kernels(kb_json root, const kb_catalog *catalog, kb_arena *arena, kb_space *space) {
    kb_json_list members = {0};
    KB_TRY(kb_json_object(root, &members));
    if (!members.count || members.count > KB_MOST_TUNED)
        return kb_json_fail(root, "a space has from 1 to %d kernels", KB_MOST_TUNED);
    KB_EACH (member, members) {
        KB_TRY(kb_json_blame(*member, kb_check_bound_name(catalog, member->key, arena)));
        KB_TRY(kb_json_fields(*member, "threads blocks grid", 0));
        if (!json_object_size(member->value))
            return kb_json_fail(*member, "give values for threads, blocks or grid");
        for (size_t axis = 0; axis < KB_AXES; axis++)
            KB_TRY(read_axis(kb_json_get(*member, kb_axis_names[axis]), axis != KB_AXIS_GRID,
                             &space->axes[kb_axis_count(space) + axis]));
        const kb_axis *threads = &space->axes[kb_axis_count(space) + KB_AXIS_THREADS];
        if (threads->count && threads->at[0] > KB_MAX_BLOCK_THREADS)
            return kb_json_fail(kb_json_get(*member, "threads"),
                                "no value can run: a block has at most %d threads", KB_MAX_BLOCK_THREADS);
        kb_strings_add(arena, &space->kernels, kb_strdup(arena, member->key));
    }
    return kb_memory_status();
}

kb_status kb_space_read(const char *path, const kb_catalog *catalog, kb_arena *arena, kb_space *out_space) {
    const char *text;
    kb_json_document document;
    kb_json root;
    *out_space = (kb_space){0};
    KB_TRY(kb_blame_size(path, kb_read_text(path, arena, &text)));
    kb_status status = kb_json_parse(text, path, arena, &document, &root);
    if (!status)
        status = read_kernels(root, catalog, arena, out_space);
    kb_json_free(&document);
    return status;
}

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

kb_status kb_space_settle(kb_space *space, const kb_bound *start, const kb_targets *targets,
                          kb_arena *arena) {
    space->targets = *targets;
    for (size_t k = 0; k < space->kernels.count; k++) {
        kb_axis *axes = &space->axes[k * KB_AXES], *threads = &axes[KB_AXIS_THREADS],
                *blocks = &axes[KB_AXIS_BLOCKS];
        const unsigned fixed[KB_AXES] = {start[k].threads ? start[k].threads : KB_DEFAULT_THREADS,
                                         start[k].blocks, start[k].grid};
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
    return KBAKE_OK;
}

kb_bound kb_point_bound(const kb_space *space, const kb_point *point, size_t kernel) {
    const kb_axis *axes = &space->axes[kernel * KB_AXES];
    const uint16_t *at = &point->at[kernel * KB_AXES];
    return (kb_bound){axes[0].at[at[0]], axes[1].at[at[1]], axes[2].at[at[2]]};
}

bool kb_point_find(const kb_space *space, const kb_bound *bounds, kb_point *out_point) {
    *out_point = (kb_point){0};
    for (size_t i = 0; i < kb_axis_count(space); i++) {
        const kb_bound *bound = &bounds[i / KB_AXES];
        const unsigned values[KB_AXES] = {bound->threads, bound->blocks, bound->grid};
        const kb_axis *axis = &space->axes[i];
        const unsigned *found =
            bsearch(&values[i % KB_AXES], axis->at, axis->count, sizeof *found, ascending);
        if (!found || !kb_bound_runs(*bound, &space->targets))
            return false;
        out_point->at[i] = (uint16_t)(found - axis->at);
    }
    return true;
}

bool kb_point_advance(const kb_space *space, kb_point *point) {
    for (size_t i = kb_axis_count(space); i--;) {
        /* The axes ascend, so once a value does not run, no later one does. */
        if (++point->at[i] < space->axes[i].count &&
            kb_bound_runs(kb_point_bound(space, point, i / KB_AXES), &space->targets))
            return true;
        point->at[i] = 0;
    }
    return false;
}

double kb_space_size(const kb_space *space) {
    double size = 1;
    for (size_t i = 0; i < kb_axis_count(space); i += KB_AXES) {
        size_t pairs = 0;
        KB_EACH (threads, space->axes[i + KB_AXIS_THREADS])
            KB_EACH (blocks, space->axes[i + KB_AXIS_BLOCKS])
                pairs += kb_bound_runs((kb_bound){*threads, *blocks, 0}, &space->targets);
        size *= (double)pairs * (double)space->axes[i + KB_AXIS_GRID].count;
    }
    return size;
}
