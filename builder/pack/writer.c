#include "pack/writer.h"

#include "base/map.h"
#include "pack/blobs.h"
#include "pack/tar.h"
#include "util/output.h"

#include <stdlib.h>

typedef struct {
    const kb_entry *entry;
    size_t blob;
} row;

typedef struct {
    kb_contents *contents;
    kb_arena arena;
    kb_pack pack;
    KB_LIST(row) rows;
    size_t *row_of; /* for each entry: 0 until it is placed, and after sorting its row */
    kb_map by_content;
    kb_strings compilers;
    kb_header header;
    kb_digest written; /* of the header */
    kb_buf index;
} writer;

enum { SOURCES_FAMILY = 0 };

static void place(writer *w, size_t entry_index, size_t family, bool thorough) {
    const kb_entry *entry = &w->contents->entries.at[entry_index];
    if (w->row_of[entry_index]++)
        return;
    size_t blob = kb_map_add(&w->arena, &w->by_content,
                             (kb_bytes){entry->content.bytes, sizeof entry->content}, w->pack.blobs.count);
    if (blob == w->pack.blobs.count)
        KB_ADD(&w->arena, w->pack.blobs, (kb_blob){.entry = entry, .family = family, .thorough = thorough});
    KB_ADD(&w->arena, w->rows, (row){entry, blob});
    if (*entry->compiler)
        kb_strings_add_new(&w->arena, &w->compilers, entry->compiler);
}

/* Sources first, then code in the plan's order, whatever order the entries were made in. */
static kb_status arrange(writer *w) {
    kb_contents *contents = w->contents;
    unsigned *kinds = kb_alloc(&w->arena, contents->catalog.units.count, sizeof *kinds);
    kb_map sources = {0};
    w->row_of = kb_alloc(&w->arena, contents->entries.count, sizeof *w->row_of);
    KB_CHECK_ALLOCATED(kinds && w->row_of);
    for (size_t i = 0; i < contents->entries.count; i++)
        if (!*contents->entries.at[i].compiler)
            kb_map_add(&w->arena, &sources, (kb_bytes){contents->entries.at[i].key.sha1, KB_SHA1_SIZE}, i);
    KB_EACH (unit, contents->catalog.units) {
        const kb_key keys[] = {kb_tree_key(&unit->scan.tree), kb_tree_key(&unit->scan.findings)};
        for (size_t i = 0; i < KB_COUNT(keys); i++) {
            size_t entry = kb_map_get(&sources, (kb_bytes){keys[i].sha1, KB_SHA1_SIZE});
            if (entry != KB_ABSENT)
                place(w, entry, SOURCES_FAMILY, false);
        }
    }
    KB_EACH (cell, contents->cells.list) {
        /* A wrapped program's code replaces the compiler's best compression, and took far longer to compile.
         */
        const kb_unit *unit = &contents->catalog.units.at[cell->unit];
        place(w, cell->entry, 1 + cell->form + KB_FORMS * unit->backend, unit->translations.count > 0);
        kinds[cell->unit] |= 1u << (contents->entries.at[cell->entry].by_rtc ? KB_RTC : KB_TOOLCHAIN);
    }
    for (size_t i = 0; i < contents->catalog.units.count; i++)
        contents->catalog.units.at[i].built_by = kinds[i] == 1u << KB_RTC         ? KB_RTC
                                                 : kinds[i] == 1u << KB_TOOLCHAIN ? KB_TOOLCHAIN
                                                                                  : KB_AUTO;
    return kb_memory_status();
}

static int by_key(const void *a, const void *b) {
    return memcmp(((const row *)a)->entry->key.sha1, ((const row *)b)->entry->key.sha1, KB_SHA1_SIZE);
}

/* Cuts one level's rows into pages, and gives the rows of the level above. */
static kb_buf add_level(writer *w, kb_bytes rows, size_t row_size) {
    size_t page_size = KB_PAGE_SIZE / row_size * row_size;
    kb_codec above = {0};
    for (size_t at = 0; at < rows.size; at += page_size) {
        kb_bytes page = {rows.data + at, rows.size - at < page_size ? rows.size - at : page_size};
        w->header.root = (kb_ref){w->index.size, (uint32_t)page.size, (uint32_t)page.size, kb_sha256(page)};
        kb_buf_add(&w->index, page.data, page.size);
        kb_buf_add(&above.out, page.data, KB_SHA1_SIZE);
        kb_codec_ref(&above, &w->header.root);
    }
    return above.out;
}

static kb_status make_index(writer *w) {
    kb_codec leaves = {0};
    if (w->rows.count)
        qsort(w->rows.at, w->rows.count, sizeof *w->rows.at, by_key);
    for (size_t i = 1; i < w->rows.count; i++)
        if (by_key(&w->rows.at[i - 1], &w->rows.at[i]) == 0)
            return kb_fail(KBAKE_ERROR_FORMAT, "two variants have the same SHA-1");
    for (size_t i = 0; i < w->rows.count; i++) {
        const kb_entry *entry = w->rows.at[i].entry;
        w->row_of[entry - w->contents->entries.at] = i;
        kb_buf_add(&leaves.out, entry->key.sha1, KB_SHA1_SIZE);
        kb_codec_ref(&leaves, &w->pack.blobs.at[w->rows.at[i].blob].ref);
        kb_buf_add(&leaves.out, entry->key.sha256.bytes, KB_SHA256_SIZE);
    }
    kb_buf level = add_level(w, kb_buf_bytes(&leaves.out), KB_LEAF_ROW_SIZE);
    kb_buf_free(&leaves.out);
    for (; level.size > KB_UPPER_ROW_SIZE; w->header.depth++) {
        kb_buf above = add_level(w, kb_buf_bytes(&level), KB_UPPER_ROW_SIZE);
        kb_buf_free(&level);
        level = above;
    }
    kb_buf_free(&level);
    return kb_memory_status();
}

static kb_status pack_records(writer *w) {
    kb_contents *contents = w->contents;
    kb_codec catalog = {0}, cells = {0};
    KB_EACH (cell, contents->cells.list)
        cell->entry = (unsigned)w->row_of[cell->entry];
    kb_codec_catalog(&catalog, &contents->catalog, KB_FORMAT_VERSION);
    kb_codec_cells(&cells, &contents->cells);
    kb_status status = kb_pack_alone(&w->pack, kb_buf_bytes(&catalog.out), &w->header.catalog);
    if (!status)
        status = kb_pack_alone(&w->pack, kb_buf_bytes(&cells.out), &w->header.cells);
    kb_buf_free(&catalog.out);
    kb_buf_free(&cells.out);
    return status;
}

static kb_bytes manifest_text(writer *w) {
    const kb_contents *contents = w->contents;
    json_t *description =
        kb_describe(contents->name, contents->version, contents->generation, &contents->catalog);
    char *text = json_object_set_new(description, "compilers", kb_json_strings(&w->compilers)) == 0
                     ? json_dumps(description, 0)
                     : NULL;
    if (!text)
        kb_note_no_memory();
    kb_bytes copy = kb_bytes_of(kb_format(&w->arena, "%s\n", text ? text : ""));
    free(text);
    json_decref(description);
    return copy;
}

static void count_bytes(const writer *w, kb_sizes *sizes) {
    *sizes = (kb_sizes){.total = w->header.file_size, .index = w->index.size, .header = w->written};
    KB_EACH (blob, w->pack.blobs) {
        *(blob->family == SOURCES_FAMILY ? &sizes->sources : &sizes->code[(blob->family - 1) % KB_FORMS]) +=
            blob->ref.size;
        sizes->raw_code += blob->family == SOURCES_FAMILY ? 0 : blob->ref.raw_size;
    }
}

static kb_status write_archive(writer *w, const kb_write_options *options, kb_temp *file) {
    const kb_contents *contents = w->contents;
    const char *dir = kb_dirname(&w->arena, options->path);
    kb_front front = {0};
    KB_TRY(arrange(w));
    KB_TRY(kb_temp_file(dir, 0600, &w->pack.file));
    KB_TRY(kb_pack_blobs(&w->pack));
    KB_TRY(make_index(w));
    KB_TRY(pack_records(w));
    KB_TRY(kb_temp_file(dir, 0666, file));
    KB_TRY(kb_write_tar(file->fd, options->path, kb_buf_bytes(&w->index), &w->pack.file, w->pack.size,
                        manifest_text(w), &w->header));

    w->header.format = KB_FORMAT_VERSION;
    w->header.generation = contents->generation;
    w->header.sources = kb_catalog_source_digest(&contents->catalog);
    memcpy(w->header.name, contents->name, strnlen(contents->name, KB_NAME_SIZE - 1));
    memcpy(w->header.version, contents->version, strnlen(contents->version, KB_NAME_SIZE - 1));
    kb_codec codec = {0};
    kb_codec_header(&codec, &w->header);
    if (codec.out.size == sizeof front.header)
        memcpy(front.header, codec.out.data, sizeof front.header);
    kb_buf_free(&codec.out);
    w->written = kb_sha256((kb_bytes){front.header, sizeof front.header});
    KB_EACH (signer, options->signers)
        KB_TRY(kb_sign(signer, &front));
    KB_TRY(kb_write_front(file->fd, options->path, &front));
    return kb_temp_publish(file, options->path, true);
}

kb_status kb_write_archive(kb_contents *contents, const kb_write_options *options, kb_sizes *out_sizes) {
    writer w = {.contents = contents,
                .pack = {contents,
                         options->store,
                         options->threads ? options->threads : 1,
                         options->cancelled,
                         {0},
                         {0},
                         0}};
    kb_temp file = {0};
    kb_status status = write_archive(&w, options, &file);
    count_bytes(&w, out_sizes);
    kb_temp_discard(&file);
    kb_temp_discard(&w.pack.file);
    kb_buf_free(&w.index);
    kb_arena_free(&w.arena);
    return status;
}
