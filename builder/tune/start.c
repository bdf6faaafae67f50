#include "tune/start.h"

#include "manifest/sets.h"
#include "manifest/target_list.h"
#include "model/variant.h"
#include "tune/timings.h"
#include "util/output.h"

kb_status kb_start_read(const char *manifest, kb_arena *arena, kb_start *start) {
    const kb_catalog *catalog = &start->manifest.catalog;
    KB_TRY(kb_manifest_load(manifest, NULL, arena, &start->manifest));
    const char *path = start->load.bounds_file, *arch = start->load.target, *text;
    kb_request request = {
        .mode = start->load.mode, .bounds = start->load.bounds, .profile = start->load.profile};
    kb_choice choice;
    KB_TRY(kb_choose(catalog, &request, arena, &choice));
    start->set = choice.bounds[1]->name;
    if (path) {
        KB_TRY(kb_read_bounds_text(path, &catalog->dump, arena, &text));
        KB_TRY(kb_bounds_parse(text, path, arena, &start->file));
    }
    if (arch)
        return kb_read_target_list(arch, arena, &start->targets, &start->targets);
    start->targets = catalog->targets;
    return KBAKE_OK;
}

kb_status kb_start_follow(kb_start *start, const json_t *loads, kb_arena *arena) {
    const json_t *load = json_array_get(loads, 0);
    kb_target target;
    if (!load)
        return KBAKE_OK;
    start->set = kb_strdup(arena, kb_field_text(load, "bounds"));
    if (start->load.target)
        return KBAKE_OK;
    KB_TRY(kb_target_parse_device(kb_field_text(load, "arch"), &target));
    start->targets = (kb_targets){0};
    KB_ADD(arena, start->targets, target);
    return kb_memory_status();
}

static void add_row(const kb_choice *choice, const kb_use *use, const kb_target *target, kb_arena *arena,
                    kb_rows *rows) {
    bool parameter = use->kind == KB_USE_PARAMETER;
    const kb_bounds_row *row = NULL;
    KB_EACH (known, *rows)
        if (kb_same(known->name, use->name) && (*known->parameter != 0) == parameter)
            return;
    for (size_t layer = 0; !row && layer < KB_COUNT(choice->bounds); layer++)
        row = kb_bounds_find(choice->bounds[layer], use->name, parameter, target);
    if (row)
        KB_ADD(arena, *rows, *row);
}

kb_status kb_start_rows(const kb_start *start, kb_arena *arena, kb_rows *out_rows) {
    const kb_catalog *catalog = &start->manifest.catalog;
    kb_choice choice;
    *out_rows = (kb_rows){0};
    if (kb_choose(catalog, &(kb_request){.bounds = start->set}, arena, &choice))
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "the command's archive is not built from %s: %s",
                       start->manifest.path, kb_error());
    choice.bounds[0] = &start->file;
    KB_EACH (unit, catalog->units)
        KB_EACH (use, unit->scan.uses)
            if (use->kind != KB_USE_CONSTANT)
                add_row(&choice, use, &start->targets.at[0], arena, out_rows);
    KB_EACH (row, start->file.rows) /* for a module that lists no kernels */
        if (!*row->parameter && kb_catalog_uses(catalog, KB_USE_BOUND, row->name))
            add_row(&choice, &(kb_use){.kind = KB_USE_BOUND, .name = row->name}, &start->targets.at[0], arena,
                    out_rows);
    return kb_memory_status();
}
