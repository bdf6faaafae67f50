#include "release/compare.h"

#include "pack/listing.h"
#include "pack/writer.h"
#include "util/output.h"

enum { OLD, NEW, SIDES };

typedef struct {
    const kb_listing *listings[SIDES];
    kb_arena *arena;
    json_t *added, *removed, *changed;
    size_t unchanged;
} comparer;

/* Takes over both values. Either may be NULL, for one that is absent. */
static void note(json_t *changes, const char *name, json_t *before, json_t *after) {
    if ((before || after) && !json_equal(before, after))
        json_object_set_new(changes, name, json_pack("{s:O?, s:O?}", "old", before, "new", after));
    json_decref(before);
    json_decref(after);
}

static void note_members(json_t *changes, json_t *before, json_t *after) {
    const char *name;
    json_t *value;
    json_object_foreach (before, name, value) {
        note(changes, name, json_incref(value), json_incref(json_object_get(after, name)));
    }
    json_object_foreach (after, name, value) {
        if (!json_object_get(before, name))
            note(changes, name, NULL, json_incref(value));
    }
}

static json_t *kernels_json(const kb_unit *unit, const kb_image *image) {
    json_t *kernels = json_object();
    for (size_t i = 0; i < image->kernels.count; i++) {
        const kb_kernel_info *k = &image->kernels.at[i];
        json_object_set_new(kernels, kb_kernel_name(unit, image, i),
                            json_pack("{s:i, s:i, s:i, s:i, s:i}", "max_threads", k->max_threads, "registers",
                                      k->registers, "spill_bytes", k->spill_bytes, "local_bytes",
                                      k->local_bytes, "shared_bytes", k->shared_bytes));
    }
    return kernels;
}

/* A kernel that one side lacks has null for each of its figures there. */
static json_t *kernel_changes(json_t *before, json_t *after) {
    json_t *all = json_copy(before), *result = json_object(), *value;
    const char *name;
    json_object_update_missing(all, after);
    json_object_foreach (all, name, value) {
        json_t *changes = json_object();
        note_members(changes, json_object_get(before, name), json_object_get(after, name));
        if (json_object_size(changes))
            json_object_set(result, name, changes);
        json_decref(changes);
    }
    json_decref(all);
    json_decref(before);
    json_decref(after);
    return result;
}

static json_t *cell_json(const comparer *c, int side, const kb_cell *cell) {
    const kb_listing *listing = c->listings[side];
    const kb_catalog *catalog = &listing->reader->catalog;
    json_t *entry = kb_cell_json(catalog, cell, &listing->rows.at[cell->entry].key);
    json_object_set_new(entry, "label", kb_json_text(kb_cell_label(catalog, cell, c->arena)));
    return entry;
}

static bool same_code(const kb_image *a, const kb_image *b) {
    bool same = a->parts.count == b->parts.count;
    for (size_t i = 0; same && i < a->parts.count; i++)
        same = kb_same_bytes(a->parts.at[i], b->parts.at[i]);
    return same;
}

static kb_status compare_pair(comparer *c, const kb_cell *const cells[SIDES], kb_arena *scratch) {
    kb_image images[SIDES];
    json_t *kernels[SIDES];
    for (int side = 0; side < SIDES; side++)
        KB_TRY(kb_listing_image(c->listings[side], cells[side], scratch, &images[side]));
    for (int side = 0; side < SIDES; side++)
        kernels[side] =
            kernels_json(&c->listings[side]->reader->catalog.units.at[cells[side]->unit], &images[side]);
    json_t *by_kernel = kernel_changes(kernels[OLD], kernels[NEW]), *changes = json_object();
    bool code_changed = !same_code(&images[OLD], &images[NEW]);
    note(changes, "bytes", json_integer((json_int_t)kb_code_size(&images[OLD])),
         json_integer((json_int_t)kb_code_size(&images[NEW])));
    note(changes, "compiler", kb_json_text(images[OLD].compiler), kb_json_text(images[NEW].compiler));
    if (code_changed || json_object_size(changes) || json_object_size(by_kernel)) {
        json_t *entry = cell_json(c, NEW, cells[NEW]);
        json_object_set_new(entry, "code_changed", json_boolean(code_changed));
        json_object_set(entry, "changes", changes);
        json_object_set(entry, "kernels", by_kernel);
        if (json_array_append_new(c->changed, entry) != 0)
            kb_note_no_memory();
    } else {
        c->unchanged++;
    }
    json_decref(by_kernel);
    json_decref(changes);
    return KBAKE_OK;
}

/* Names each of a side's cells, in their order. Cells with equal labels are told apart by their turn. */
static kb_strings name_cells(const comparer *c, int side, kb_map *out_places) {
    const kb_listing *listing = c->listings[side];
    kb_strings names = {0};
    kb_multimap by_label = {0};
    KB_EACH (cell, listing->cells.list) {
        const char *label = kb_cell_label(&listing->reader->catalog, cell, c->arena),
                   *name = kb_format(c->arena, "%zu %s", kb_multimap_get(&by_label, label).count, label);
        kb_multimap_add(c->arena, &by_label, label, names.count);
        kb_map_add(c->arena, out_places, kb_bytes_of(name), names.count);
        kb_strings_add(c->arena, &names, name);
    }
    return names;
}

static kb_status compare_cells(comparer *c) {
    kb_map places[SIDES] = {{0}, {0}};
    kb_strings before = name_cells(c, OLD, &places[OLD]), after = name_cells(c, NEW, &places[NEW]);
    const kb_cell *old_cells = c->listings[OLD]->cells.list.at, *new_cells = c->listings[NEW]->cells.list.at;
    KB_CHECK_MEMORY();
    for (size_t i = 0; i < before.count; i++)
        if (kb_map_get(&places[NEW], kb_bytes_of(before.at[i])) == KB_ABSENT &&
            json_array_append_new(c->removed, cell_json(c, OLD, &old_cells[i])) != 0)
            return kb_fail_memory();
    for (size_t i = 0; new_cells && i < after.count; i++) {
        size_t twin = kb_map_get(&places[OLD], kb_bytes_of(after.at[i]));
        kb_arena scratch = {0};
        kb_status status = KBAKE_OK;
        if (twin < c->listings[OLD]->cells.list.count && old_cells)
            status = compare_pair(c, (const kb_cell *[]){&old_cells[twin], &new_cells[i]}, &scratch);
        else if (json_array_append_new(c->added, cell_json(c, NEW, &new_cells[i])) != 0)
            status = kb_fail_memory();
        kb_arena_free(&scratch);
        KB_TRY(status);
    }
    return KBAKE_OK;
}

static json_t *archive_json(const kb_reader *reader, kb_arena *arena) {
    const kb_header *header = &reader->header;
    kb_strings ids = kb_key_ids(&reader->front, arena);
    json_t *description = kb_describe(header->name, header->version, header->generation, &reader->catalog);
    json_object_set_new(description, "bytes", json_integer((json_int_t)header->file_size));
    json_object_set_new(description, "key_ids", kb_json_strings(&ids));
    return description;
}

kb_status kb_compare(const kb_listing *before, const kb_listing *after, kb_arena *arena,
                     json_t **out_difference) {
    comparer c = {{before, after}, arena, json_array(), json_array(), json_array(), 0};
    json_t *changes = json_object(), *old_archive = archive_json(before->reader, arena),
           *new_archive = archive_json(after->reader, arena);
    bool same = memcmp(before->reader->front.header, after->reader->front.header, KB_HEADER_SIZE) == 0;
    note_members(changes, old_archive, new_archive);
    kb_status status = old_archive && new_archive ? compare_cells(&c) : kb_fail_memory();
    json_decref(old_archive);
    json_decref(new_archive);
    *out_difference =
        json_pack("{s:b, s:o, s:o, s:o, s:o, s:I}", "same", same, "changes", changes, "added", c.added,
                  "removed", c.removed, "changed", c.changed, "unchanged", (json_int_t)c.unchanged);
    return status || *out_difference ? status : kb_fail_memory();
}
