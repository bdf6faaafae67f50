#include "release/import.h"

#include <stdio.h>

kb_status kb_admit(const char *path, const kb_admission *admission, kb_arena *arena,
                   kb_listing *out_listing) {
    const kb_trust *trust = admission->allow_unsigned ? NULL : &admission->trust;
    kb_status status = kb_listing_open(path, trust, arena, out_listing);
    if (status == KBAKE_ERROR_UNSIGNED)
        return kb_fail(status, "%s (--allow-unsigned takes it)", kb_error());
    KB_TRY(status);
    if (!trust && admission->trust.count) {
        status = kb_trust_check(&admission->trust, &out_listing->reader->front, path,
                                &out_listing->reader->signer);
        KB_TRY(status == KBAKE_ERROR_UNSIGNED ? KBAKE_OK : status);
    }
    return kb_listing_verify(out_listing);
}

kb_status kb_import_start(kb_import *import, const kb_listing *first, const char *output) {
    kb_contents *contents = &import->contents;
    contents->name = first->reader->header.name;
    contents->version = first->reader->header.version;
    contents->generation = first->reader->header.generation;
    contents->catalog = first->reader->catalog;
    if (first->cells.all_targets.count)
        contents->catalog.targets = first->cells.all_targets;
    contents->cells = (kb_cells){.plan = first->cells.plan, .planned = first->cells.planned};
    return kb_contents_open(contents, output);
}

/* `cell` is NULL for sources. */
static kb_status import_row(kb_import *import, const kb_listing *listing, const kb_row *row,
                            const kb_cell *cell, kb_arena *scratch, size_t *out_entry) {
    kb_contents *contents = &import->contents;
    const kb_reader *reader = listing->reader;
    kb_bytes name = {row->key.sha256.bytes, KB_SHA256_SIZE}, blob;
    kb_entry entry = {.key = row->key};
    kb_image image = {.compiler = ""};
    KB_TRY(kb_reader_blob(listing->reader, &row->ref, scratch, &blob));
    if (cell && kb_image_decode(blob, reader->catalog.units.at[cell->unit].kernels.count, scratch, &image))
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: %s", reader->path, kb_error());
    *out_entry = kb_map_get(&import->entry_of_key, name);
    if (*out_entry < contents->entries.count) {
        const kb_entry *known = &contents->entries.at[*out_entry];
        kb_digest content = kb_sha256(blob);
        if (kb_same_digest(&content, &known->content))
            return KBAKE_OK;
        return kb_fail(KBAKE_ERROR_FORMAT, "%s conflicts with %s: they hold different %s", reader->path,
                       import->origins.at[*out_entry],
                       cell ? kb_format(scratch, "code for %s (by %s and by %s)",
                                        kb_cell_label(&reader->catalog, cell, scratch), image.compiler,
                                        known->compiler)
                            : "sources under one digest");
    }
    snprintf(entry.compiler, sizeof entry.compiler, "%s", image.compiler);
    entry.by_rtc = image.made_by.is_rtc;
    KB_TRY(kb_contents_put(contents, &entry, blob));
    *out_entry = contents->entries.count;
    kb_map_add(import->arena, &import->entry_of_key, name, *out_entry);
    KB_ADD(import->arena, contents->entries, entry);
    KB_ADD(import->arena, import->origins, kb_strdup(import->arena, reader->path));
    return kb_memory_status();
}

kb_status kb_import_archive(kb_import *import, kb_listing *listing) {
    struct {
        const kb_cell *cell;
        size_t entry;
    } *rows = kb_alloc(import->arena, listing->rows.count + 1, sizeof *rows);
    KB_CHECK_ALLOCATED(rows);
    KB_EACH (cell, listing->cells.list)
        if (!rows[cell->entry].cell)
            rows[cell->entry].cell = cell;
    for (size_t i = 0; i < listing->rows.count; i++) {
        kb_arena scratch = {0};
        kb_status status =
            import_row(import, listing, &listing->rows.at[i], rows[i].cell, &scratch, &rows[i].entry);
        kb_arena_free(&scratch);
        KB_TRY(status);
    }
    KB_EACH (cell, listing->cells.list)
        cell->entry = (unsigned)rows[cell->entry].entry;
    return KBAKE_OK;
}
