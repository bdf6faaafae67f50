#include "release/merge.h"

#include "util/output.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    unsigned shard, shards;
} shard_number;

typedef struct {
    const kb_merge_options *options;
    kb_arena *arena;
    kb_listing first; /* the others are closed as soon as they are read, so there may be thousands */
    kb_import import;
    KB_LIST(shard_number) numbers;
    kb_strings targets; /* of the inputs' catalogs */
} merger;

/* NULL if the two are of one build. */
static const char *difference(const kb_listing *a, const kb_listing *b, kb_arena *arena) {
    const kb_header *x = &a->reader->header, *y = &b->reader->header;
    if (!kb_same(x->name, y->name))
        return kb_format(arena, "its name is '%s', not '%s'", x->name, y->name);
    if (!kb_same(x->version, y->version))
        return kb_format(arena, "its version is '%s', not '%s'", x->version, y->version);
    if (x->generation != y->generation)
        return kb_format(arena, "its generation is %" PRIu64 ", not %" PRIu64, x->generation, y->generation);
    if (!kb_same_digest(&x->sources, &y->sources))
        return "its sources or compile options differ";
    if (!kb_same_digest(&a->cells.plan, &b->cells.plan) || a->cells.planned != b->cells.planned ||
        a->reader->catalog.units.count != b->reader->catalog.units.count)
        return "its matrix differs (the manifest, a bounds file, --misses or --skip-unreachable)";
    return NULL;
}

static kb_status take(merger *m, const char *path, kb_listing *listing) {
    const kb_merge_options *options = m->options;
    if (options->write.cancelled && *options->write.cancelled)
        return kb_fail(KBAKE_ERROR_IO, "interrupted");
    KB_TRY(kb_admit(path, &options->admission, m->arena, listing));
    if (options->plan && !kb_same_digest(options->plan, &listing->cells.plan))
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "%s is not of the build that was planned here: the manifest or a source has changed "
                       "since, or differs where it was built",
                       path);
    KB_TRY(listing == &m->first ? kb_import_start(&m->import, listing, options->write.path) : KBAKE_OK);
    const char *cause = difference(listing, &m->first, m->arena);
    if (cause)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s is of another build than %s: %s", path, m->first.reader->path,
                       cause);
    KB_TRY(kb_import_archive(&m->import, listing));
    KB_EACH (cell, listing->cells.list)
        KB_ADD(m->arena, m->import.contents.cells.list, *cell);
    KB_EACH (target, listing->reader->catalog.targets)
        if (!kb_strings_have(&m->targets, target->name))
            kb_strings_add(m->arena, &m->targets, kb_strdup(m->arena, target->name));
    KB_ADD(m->arena, m->numbers, (shard_number){listing->cells.shard, listing->cells.shards});
    return kb_memory_status();
}

static int by_shard(const void *a, const void *b) {
    const shard_number *x = a, *y = b;
    return (x->shard > y->shard) - (x->shard < y->shard);
}

/* Says nothing of inputs that are not all shards of one count. */
static kb_status check_shards(merger *m) {
    unsigned shards = m->first.cells.shards;
    uint64_t next = 1, absent = 0;
    kb_strings gaps = {0};
    KB_EACH (number, m->numbers)
        if (!shards || number->shards != shards)
            return KBAKE_OK;
    if (m->numbers.count)
        qsort(m->numbers.at, m->numbers.count, sizeof *m->numbers.at, by_shard);
    for (size_t i = 0; i <= m->numbers.count; i++) {
        uint64_t shard = i < m->numbers.count ? m->numbers.at[i].shard : (uint64_t)shards + 1;
        if (shard > next) {
            kb_strings_add(m->arena, &gaps,
                           shard == next + 1 ? kb_format(m->arena, "%" PRIu64, next)
                                             : kb_format(m->arena, "%" PRIu64 "-%" PRIu64, next, shard - 1));
            absent += shard - next;
        }
        next = shard + 1;
    }
    return absent ? kb_fail(KBAKE_ERROR_NOT_FOUND, "missing shard%s %s of %u", absent > 1 ? "s" : "",
                            kb_join(m->arena, &gaps, ", "), shards)
                  : KBAKE_OK;
}

static int by_ordinal(const void *a, const void *b) {
    const kb_cell *x = a, *y = b;
    return (x->ordinal > y->ordinal) - (x->ordinal < y->ordinal);
}

static kb_status order_cells(merger *m) {
    kb_cells *cells = &m->import.contents.cells;
    size_t kept = 0;
    if (cells->list.count)
        qsort(cells->list.at, cells->list.count, sizeof *cells->list.at, by_ordinal);
    KB_EACH (cell, cells->list) {
        const kb_cell *last = kept ? &cells->list.at[kept - 1] : NULL;
        if (!last || last->ordinal != cell->ordinal)
            cells->list.at[kept++] = *cell;
        else if (last->entry != cell->entry)
            return kb_fail(KBAKE_ERROR_FORMAT, "%s conflicts with %s: they hold different variants for %s",
                           m->import.origins.at[cell->entry], m->import.origins.at[last->entry],
                           kb_cell_label(&m->import.contents.catalog, cell, m->arena));
    }
    cells->list.count = kept;
    if (kept == cells->planned)
        return KBAKE_OK;
    kb_strings absent = {0};
    KB_EACH (target, m->import.contents.catalog.targets)
        if (!kb_strings_have(&m->targets, target->name))
            kb_strings_add(m->arena, &absent, target->name);
    return kb_fail(KBAKE_ERROR_NOT_FOUND, "missing %" PRIu64 " of the build's %" PRIu64 " variants: %s%s",
                   cells->planned - kept, cells->planned,
                   absent.count ? "no input is for " : "give all the shards of one count, or all the pieces",
                   kb_join(m->arena, &absent, ", "));
}

/* The archive works, but no single build would give it. */
static void warn_of_mixed_compilers(merger *m) {
    const kb_contents *contents = &m->import.contents;
    for (size_t i = 1; i < contents->cells.list.count; i++) {
        const kb_cell *a = &contents->cells.list.at[i - 1], *b = a + 1;
        const char *x = contents->entries.at[a->entry].compiler, *y = contents->entries.at[b->entry].compiler;
        if (a->unit == b->unit && a->form == b->form && kb_same(a->target, b->target) &&
            contents->entries.at[a->entry].by_rtc == contents->entries.at[b->entry].by_rtc &&
            !kb_same(x, y)) {
            kb_warn("module '%s' was compiled for %s by %s in %s, but by %s in %s",
                    contents->catalog.units.at[a->unit].module, a->target, x, m->import.origins.at[a->entry],
                    y, m->import.origins.at[b->entry]);
            return;
        }
    }
}

static kb_status merge(merger *m, kb_merged *merged) {
    KB_EACH (path, m->options->inputs) {
        kb_listing other = {0};
        kb_status status = take(m, *path, path == m->options->inputs.at ? &m->first : &other);
        kb_listing_close(&other);
        KB_TRY(status);
    }
    KB_TRY(check_shards(m));
    KB_TRY(order_cells(m));
    warn_of_mixed_compilers(m);
    KB_EACH (cell, m->import.contents.cells.list)
        merged->variants += cell->form == KB_FORM_IMAGE;
    return kb_write_archive(&m->import.contents, &m->options->write, &merged->sizes);
}

kb_status kb_merge(const kb_merge_options *options, kb_arena *arena, kb_merged *out_merged) {
    merger m = {.options = options, .arena = arena, .import = {.arena = arena}};
    *out_merged = (kb_merged){0};
    kb_status status = merge(&m, out_merged);
    kb_contents_close(&m.import.contents);
    kb_listing_close(&m.first);
    return status;
}
