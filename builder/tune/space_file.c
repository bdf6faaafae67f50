/* Reads a space from its JSON. */
#include "tune/space.h"

#include "base/text.h"
#include "manifest/json.h"

#include <stdlib.h>

enum { MOST_VALUES = 4096 };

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

kb_status kb_check_tuned_name(const kb_catalog *catalog, kb_use_kind kind, const char *name,
                              kb_arena *arena) {
    kb_strings known = {0};
    KB_EACH (unit, catalog->units) {
        if (kind == KB_USE_BOUND && !unit->kernels.count) /* only a trial can tell */
            return KBAKE_OK;
        KB_EACH (use, unit->scan.uses)
            if (use->kind == kind)
                kb_strings_add(arena, &known, use->name);
    }
    kb_strings_sort(&known);
    return kb_strings_have(&known, name)
               ? KBAKE_OK
               : kb_fail_unknown(kind == KB_USE_BOUND ? "kernel" : "parameter", name, &known);
}

static kb_status add_parameter_values(kb_json node, kb_map *seen, kb_strings *values) {
    kb_arena *arena = node.document->arena;
    kb_strings texts = {0};
    kb_axis range = {0};
    const char *text = kb_json_source(node);
    if (json_is_object(node.value)) {
        KB_TRY(add_values(node, 0, &range));
    } else {
        KB_TRY(json_is_number(node.value) || json_is_boolean(node.value) ? KBAKE_OK
                                                                         : kb_json_string(node, &text));
        KB_TRY(kb_json_blame(node, kb_parameter_read(&text)));
        kb_strings_add(arena, &texts, text);
    }
    KB_EACH (number, range)
        kb_strings_add(arena, &texts, kb_format(arena, "%u", *number));
    KB_EACH (each, texts)
        if (kb_map_mark(arena, seen, *each))
            kb_strings_add(arena, values, *each);
    return values->count > MOST_VALUES ? kb_json_fail(node, "more than the limit of %d values", MOST_VALUES)
                                       : kb_memory_status();
}

/* Its values keep their order, in which the search takes neighbours to be alike. */
static kb_status read_parameter(kb_json node, const kb_catalog *catalog, kb_space *space) {
    kb_arena *arena = node.document->arena;
    kb_strings *values = &space->values[space->parameters.count];
    kb_axis *axes = &space->axes[kb_axis_count(space)];
    kb_json_list items = kb_json_one_or_many(node);
    kb_map seen = {0};
    KB_TRY(kb_json_blame(node, kb_check_tuned_name(catalog, KB_USE_PARAMETER, node.key, arena)));
    KB_EACH (item, items)
        KB_TRY(add_parameter_values(*item, &seen, values));
    for (size_t axis = 0; axis < KB_AXES; axis++)
        for (unsigned i = 0; i < (axis ? 1 : values->count); i++)
            KB_ADD(arena, axes[axis], i);
    kb_strings_add(arena, &space->parameters, node.key);
    return values->count ? kb_memory_status() : kb_json_fail(node, "the list is empty");
}

static kb_status read_constraints(kb_json node, kb_space *space) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    kb_strings variables = {0}, words = kb_split(arena, "true false", " ");
    KB_EACH (kernel, space->kernels)
        for (size_t axis = 0; axis < KB_AXES; axis++)
            kb_strings_add(arena, &variables, kb_format(arena, "%s.%s", *kernel, kb_axis_names[axis]));
    for (size_t i = 0; i < space->parameters.count; i++) {
        for (size_t axis = 0; axis < KB_AXES; axis++)
            kb_strings_add(arena, &variables, axis ? "" : space->parameters.at[i]);
        kb_strings_extend(arena, &words, &space->values[i]);
    }
    KB_EACH (item, items) {
        const char *text = "";
        kb_constraint constraint;
        KB_TRY(kb_json_string(*item, &text));
        KB_TRY(kb_json_blame(*item, kb_constraint_parse(text, &variables, &words, arena, &constraint)));
        KB_ADD(arena, space->constraints, constraint);
    }
    return kb_memory_status();
}

/* A kernel may have either name. */
static kb_json section(kb_json root, const char *name) {
    kb_json node = kb_json_get(root, name);
    for (size_t axis = 0; axis < KB_AXES; axis++)
        node.value = json_object_get(node.value, kb_axis_names[axis]) ? NULL : node.value;
    return node;
}

static kb_status read_space(kb_json root, const kb_catalog *catalog, kb_arena *arena, kb_space *space) {
    kb_json parameters = section(root, "parameters"), constraints = section(root, "constraints");
    kb_json_list members = {0}, named;
    KB_TRY(kb_json_object(root, &members));
    KB_TRY(kb_json_object(parameters, &named));
    size_t count = members.count + named.count - (parameters.value != NULL) - (constraints.value != NULL);
    if (!count || count > KB_MOST_TUNED)
        return kb_json_fail(root, "a space has from 1 to %d kernels and parameters", KB_MOST_TUNED);
    KB_EACH (member, members) {
        if (member->value == parameters.value || member->value == constraints.value)
            continue;
        KB_TRY(kb_json_blame(*member, kb_check_tuned_name(catalog, KB_USE_BOUND, member->key, arena)));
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
    KB_EACH (parameter, named)
        KB_TRY(read_parameter(*parameter, catalog, space));
    return read_constraints(constraints, space);
}

kb_status kb_space_read(const char *path, const kb_catalog *catalog, kb_arena *arena, kb_space *out_space) {
    const char *text;
    kb_json_document document;
    kb_json root;
    *out_space = (kb_space){0};
    KB_TRY(kb_blame_size(path, kb_read_text(path, arena, &text)));
    kb_status status = kb_json_parse(text, path, arena, &document, &root);
    if (!status)
        status = read_space(root, catalog, arena, out_space);
    kb_json_free(&document);
    return status;
}
