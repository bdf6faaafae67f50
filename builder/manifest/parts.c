/* Which of a module's kernels are compiled together. */
#include "manifest/fields.h"

#include "model/names.h"

static bool has_row(const kb_bounds_set *set, const kb_bounds_row *row, kb_arena *arena) {
    kb_indexes namesakes = kb_bounds_named(set, row->name, arena);
    KB_EACH (index, namesakes) {
        const kb_bounds_row *other = &set->rows.at[*index];
        if (kb_same(other->column, row->column) && other->bound.threads == row->bound.threads &&
            other->bound.blocks == row->bound.blocks)
            return true;
    }
    return false;
}

static void mark_rows(const kb_bounds_set *set, const kb_bounds_set *other, kb_arena *arena, kb_map *bases) {
    KB_EACH (row, set->rows)
        if (!*row->parameter && !has_row(other, row, arena)) {
            kb_strings own = kb_name_bases(arena, row->name);
            KB_EACH (base, own)
                kb_map_mark(arena, bases, *base);
        }
}

kb_status kb_read_split(kb_json node, kb_manifest *manifest, kb_unit *unit) {
    kb_arena *arena = node.document->arena;
    const kb_catalog *catalog = &manifest->catalog;
    if (!node.value || json_is_boolean(node.value))
        return kb_json_bool(node, &unit->lazy);
    if (!json_is_string(node.value) || !kb_same(json_string_value(node.value), "bounds"))
        return kb_json_fail(node, "expected true or false, or \"bounds\"");
    for (size_t i = 1; !manifest->split_by_bounds.count && i < catalog->sets.count; i++) {
        mark_rows(&catalog->sets.at[i], catalog->sets.at, arena, &manifest->varying_rows);
        mark_rows(catalog->sets.at, &catalog->sets.at[i], arena, &manifest->varying_rows);
    }
    kb_map_mark(arena, &manifest->split_by_bounds, unit->module);
    unit->lazy = true;
    return KBAKE_OK;
}

/* A wrong guess costs time alone: any part takes any row. */
static bool stands_alone(const kb_manifest *manifest, const kb_unit *whole, const kb_kernel_spec *kernel,
                         kb_arena *arena) {
    if (!whole->lazy || !kb_map_has(&manifest->split_by_bounds, whole->module))
        return whole->lazy;
    kb_strings bases = kb_name_bases(arena, kernel->expression);
    kb_strings_add(arena, &bases, kernel->name);
    KB_EACH (base, bases)
        if (kb_map_has(&manifest->varying_rows, *base))
            return true;
    return false;
}

/* Mode flags hold for a whole compile, so the kernels that are always deterministic form a part of their own.
 */
kb_unit_list kb_make_parts(const kb_manifest *manifest, const kb_unit *whole,
                           const kb_kernel_entries *kernels, kb_arena *arena) {
    kb_unit_list parts = {0};
    size_t together[2] = {KB_ABSENT, KB_ABSENT};
    KB_EACH (kernel, *kernels) {
        bool alone = stands_alone(manifest, whole, &kernel->spec, arena);
        size_t own = KB_ABSENT, *at = alone ? &own : &together[kernel->deterministic];
        if (*at == KB_ABSENT) {
            *at = parts.count;
            KB_ADD(arena, parts, *whole);
        }
        if (kb_no_memory())
            return (kb_unit_list){0};
        kb_unit *part = &parts.at[*at];
        part->lazy = alone, part->deterministic = kernel->deterministic;
        KB_ADD(arena, part->kernels, kernel->spec);
        if (kernel->symbol) {
            kb_use use = {.kind = KB_USE_BOUND, .name = kernel->spec.name};
            kb_strings_add(arena, &use.aliases, kernel->symbol);
            part->scan.uses = part->discovered ? part->scan.uses : (kb_uses){0};
            part->discovered = true;
            KB_ADD(arena, part->scan.uses, use);
        }
    }
    if (!parts.count)
        KB_ADD(arena, parts, *whole);
    KB_EACH (part, parts)
        part->partial = whole->lazy || parts.count > 1;
    return parts;
}
