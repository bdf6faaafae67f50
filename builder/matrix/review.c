#include "matrix/review.h"

#include "model/assign.h"

typedef struct {
    const kb_plan *plan;
    kb_map placed, seen;
    kb_strings kernels, *notes;
} reviewer;

static void note_kernels(reviewer *r, const kb_image *image, kb_arena *scratch) {
    kb_arena *arena = r->plan->arena;
    kb_name_index index = kb_index_kernels(&image->kernels, scratch);
    KB_EACH (kernel, image->kernels) {
        if (!kb_map_has(&r->seen, kernel->name) &&
            kb_map_mark(arena, &r->seen, kb_strdup(arena, kernel->name)))
            kb_strings_add(arena, &r->kernels, kb_strdup(arena, kernel->name));
        if (!kb_map_has(&r->placed, kernel->row))
            kb_map_mark(arena, &r->placed, kb_strdup(arena, kernel->row));
    }
    KB_EACH (rows, r->plan->manifest->unplaced)
        KB_EACH (name, rows->names)
            if (!kb_map_has(&r->placed, *name) && kb_index_find(&index, *name, scratch).count)
                kb_map_mark(arena, &r->placed, *name);
}

static kb_status review_variant(reviewer *r, const kb_planned *planned, const kb_contents *contents,
                                const kb_entry *entry, kb_arena *scratch) {
    kb_manifest *manifest = r->plan->manifest;
    kb_arena *arena = r->plan->arena;
    const kb_unit *unit = planned->variant.unit;
    uint8_t *data = kb_alloc_raw(scratch, entry->size);
    kb_image image;
    KB_TRY(data ? kb_contents_read(contents, entry, data) : KBAKE_ERROR_MEMORY);
    KB_TRY(kb_image_decode((kb_bytes){data, entry->size}, 0, scratch, &image));
    if (!image.kernels.count && !unit->link && !unit->translations.count)
        kb_strings_add(scratch, &image.warnings,
                       kb_format(scratch, "module '%s' has no kernel for %s", unit->module,
                                 kb_backend_name(unit->backend)));
    KB_EACH (warning, image.warnings)
        kb_strings_add_new(arena, &manifest->warnings, kb_format(arena, "%s: %s", manifest->path, *warning));
    kb_strings reasons = kb_split(scratch, image.left_alone, "\n");
    KB_EACH (reason, reasons)
        kb_strings_add_new(arena, r->notes,
                           kb_format(arena, "module '%s': not specialised: %s", unit->module, *reason));
    if (manifest->unplaced.count && (!unit->kernels.count || unit->discovered))
        note_kernels(r, &image, scratch);
    return KBAKE_OK;
}

static bool has_same_threads(const kb_variant *a, const kb_variant *b) {
    for (size_t i = 0; i < a->unit->scan.uses.count; i++)
        if (a->values[i].bound.threads != b->values[i].bound.threads)
            return false;
    return true;
}

kb_status kb_review(const kb_plan *plan, const kb_contents *contents, kb_strings *notes) {
    reviewer r = {.plan = plan, .notes = notes};
    for (size_t i = 0; i < plan->variants.count; i++) {
        const kb_planned *planned = &plan->variants.at[i];
        const kb_unit *unit = planned->variant.unit;
        kb_arena scratch = {0};
        bool like_the_last = i && planned[-1].variant.unit == unit &&
                             kb_same(planned[-1].variant.target.name, planned->variant.target.name);
        if (like_the_last && unit->kernels.count && !unit->deterministic && !unit->bodies.size &&
            has_same_threads(&planned[-1].variant, &planned->variant))
            continue;
        kb_status status = review_variant(&r, planned, contents, &contents->entries.at[i], &scratch);
        kb_arena_free(&scratch);
        KB_TRY(status);
    }
    KB_EACH (rows, plan->manifest->unplaced) {
        kb_unplaced_rows left = *rows;
        left.names = (kb_strings){0};
        KB_EACH (name, rows->names)
            if (kb_map_has(&r.placed, *name))
                left.any_placed = true;
            else
                kb_strings_add(plan->arena, &left.names, *name);
        if (!plan->cells.shards) /* another shard may have the kernel */
            kb_warn_of_rows(&left, &r.kernels, plan->manifest, plan->arena);
    }
    return kb_memory_status();
}
