#include "pack/listing.h"

#include "base/system.h"
#include "util/parallel.h"

static kb_status read_rows(kb_listing *listing, const kb_ref *ref, uint32_t level, kb_arena *arena) {
    size_t row_size = level ? KB_UPPER_ROW_SIZE : KB_LEAF_ROW_SIZE;
    kb_bytes page;
    KB_TRY(kb_reader_page(listing->reader, ref, row_size, arena, &page));
    for (const uint8_t *at = page.data; at < page.data + page.size; at += row_size) {
        kb_row row = {.ref = kb_ref_at(at + KB_SHA1_SIZE)};
        if (level) {
            KB_TRY(read_rows(listing, &row.ref, level - 1, arena));
            continue;
        }
        memcpy(row.key.sha1, at, KB_SHA1_SIZE);
        memcpy(row.key.sha256.bytes, at + KB_UPPER_ROW_SIZE, KB_SHA256_SIZE);
        /* Keys that must rise also keep a page from being listed twice. */
        if (listing->rows.count &&
            memcmp(listing->rows.at[listing->rows.count - 1].key.sha1, row.key.sha1, KB_SHA1_SIZE) >= 0)
            return kb_fail(KBAKE_ERROR_FORMAT, "%s: the index is out of order", listing->reader->path);
        KB_ADD(arena, listing->rows, row);
    }
    return kb_memory_status();
}

kb_status kb_listing_open(const char *path, const kb_trust *trust, kb_arena *arena, kb_listing *out_listing) {
    *out_listing = (kb_listing){0};
    KB_TRY(kb_reader_open(path, (kb_bytes){0}, trust, &out_listing->reader));
    const kb_header *header = &out_listing->reader->header;
    kb_bytes cells;
    KB_TRY(header->root.size ? read_rows(out_listing, &header->root, header->depth, arena) : KBAKE_OK);
    KB_TRY(kb_reader_blob(out_listing->reader, &header->cells, arena, &cells));
    kb_codec codec = kb_reader_of(kb_copy(arena, cells), arena);
    kb_codec_cells(&codec, &out_listing->cells);
    KB_EACH (cell, out_listing->cells.list)
        codec.bad |= cell->entry >= out_listing->rows.count ||
                     cell->unit >= out_listing->reader->catalog.units.count ||
                     cell->ordinal >= out_listing->cells.planned;
    return kb_codec_done(&codec, kb_format(arena, "%s: the list of variants", path));
}

void kb_listing_close(kb_listing *listing) {
    kb_reader_close(listing->reader);
    listing->reader = NULL;
}

kb_status kb_listing_image(const kb_listing *listing, const kb_cell *cell, kb_arena *arena,
                           kb_image *out_image) {
    kb_bytes blob;
    KB_TRY(kb_reader_blob(listing->reader, &listing->rows.at[cell->entry].ref, arena, &blob));
    return kb_image_decode(blob, listing->reader->catalog.units.at[cell->unit].kernels.count, arena,
                           out_image);
}

static kb_status verify_signatures(const kb_reader *reader) {
    static const uint8_t zeros[KB_SLOT_SIZE];
    enum { USED = KB_SLOT_SIGNATURE_AT + KB_SIGNATURE_SIZE };
    for (size_t i = 0; i < KB_SLOTS; i++) {
        const uint8_t *slot = reader->front.signatures + i * KB_SLOT_SIZE;
        if (!kb_slot_is_empty(slot) &&
            (memcmp(slot + USED, zeros, KB_SLOT_SIZE - USED) != 0 || !kb_slot_verifies(&reader->front, slot)))
            return kb_fail(KBAKE_ERROR_ALTERED, "%s: altered: signature %zu does not match the header",
                           reader->path, i + 1);
    }
    return KBAKE_OK;
}

static kb_status verify_body(const kb_reader *reader, int fd, const char *path) {
    uint8_t piece[65536];
    kb_hasher hasher = {0};
    kb_status status = KBAKE_OK;
    for (uint64_t at = 0, end = reader->header.file_size; !status && at < end; at += sizeof piece) {
        size_t size = end - at < sizeof piece ? end - at : sizeof piece;
        status = kb_reader_read(reader, at, piece, size);
        if (!at) {
            memset(piece + KB_HEADER_AT, 0, KB_HEADER_SIZE);
            memset(piece + KB_SIGNATURES_AT, 0, KB_SIGNATURES_SIZE);
        }
        kb_hasher_add(&hasher, (kb_bytes){piece, size});
        if (!status && fd >= 0 && !kb_write_all(fd, (kb_bytes){piece, size}))
            status = kb_fail_errno("write", path);
    }
    kb_digest digest = kb_hasher_end(&hasher);
    if (!status && !kb_same_digest(&digest, &reader->header.body))
        return kb_fail(KBAKE_ERROR_ALTERED, "%s: altered: its bytes do not match the hash in its header",
                       reader->path);
    return status;
}

static kb_status verify_blob(void *user, size_t index, unsigned thread) {
    const kb_listing *listing = user;
    kb_arena arena = {0};
    kb_bytes blob;
    (void)thread;
    kb_status status = kb_reader_blob(listing->reader, &listing->rows.at[index].ref, &arena, &blob);
    kb_arena_free(&arena);
    return status;
}

kb_status kb_listing_copy(const kb_listing *listing, int fd, const char *path) {
    kb_listing copy = *listing;
    KB_TRY(verify_signatures(listing->reader));
    KB_TRY(kb_parallel(listing->rows.count, kb_core_count(), verify_blob, &copy));
    return verify_body(listing->reader, fd, path);
}

kb_status kb_listing_verify(const kb_listing *listing) {
    return kb_listing_copy(listing, -1, NULL);
}

size_t kb_code_size(const kb_image *image) {
    size_t size = 0;
    KB_EACH (part, image->parts)
        size += part->size;
    return size;
}

json_t *kb_cell_json(const kb_catalog *catalog, const kb_cell *cell, const kb_key *key) {
    const kb_unit *unit = &catalog->units.at[cell->unit];
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o, s:s, s:o}", "module", kb_json_text(unit->module), "part",
        unit->partial ? kb_json_text(unit->kernels.at[0].name) : json_null(), "arch",
        kb_json_text(cell->target), "mode", kb_json_text(cell->mode), "bounds", kb_json_text(cell->bounds),
        "profile", kb_json_text(cell->profile), "generic", cell->generic, "extra", kb_json_text(cell->extra),
        "form", kb_form_names[cell->form], "key", kb_json_hex(key->sha1, sizeof key->sha1));
}

const char *kb_cell_columns(const kb_catalog *catalog, const kb_cell *cell, const kb_key *key,
                            kb_arena *arena) {
    const kb_unit *unit = &catalog->units.at[cell->unit];
    char hex[KB_HEX_SIZE];
    return kb_format(arena, "%s%s%s\t%s\t%s\t%s\t%s%s%s\t%s\t%.12s", unit->module, unit->partial ? "/" : "",
                     unit->partial ? unit->kernels.at[0].name : "", cell->target, cell->mode, cell->bounds,
                     cell->generic ? "(generic)" : cell->profile, *cell->extra ? " + " : "", cell->extra,
                     kb_form_names[cell->form], kb_hex(key->sha1, sizeof key->sha1, hex));
}
