#include "pack/contents.h"

#include <errno.h>
#include <unistd.h>

void kb_codec_cells(kb_codec *codec, kb_cells *cells) {
    kb_codec_digest(codec, &cells->plan);
    kb_codec_u64(codec, &cells->planned);
    kb_codec_unsigned(codec, &cells->shard);
    kb_codec_unsigned(codec, &cells->shards);
    KB_CODEC_COUNT(codec, cells->list);
    uint64_t next = 0;
    KB_EACH (cell, cells->list) {
        uint64_t gap = cell->ordinal - next;
        kb_codec_u64(codec, &gap);
        cell->ordinal = next + gap;
        next = cell->ordinal + 1;
        kb_codec_unsigned(codec, &cell->unit);
        kb_codec_choice(codec, &cell->form, KB_FORMS);
        kb_codec_bool(codec, &cell->generic);
        const char **labels[] = {&cell->target, &cell->mode, &cell->bounds, &cell->profile, &cell->extra};
        for (size_t i = 0; i < KB_COUNT(labels); i++)
            kb_codec_string(codec, labels[i]);
    }
    KB_EACH (cell, cells->list) /* apart, since the labels then compress to almost nothing */
        kb_codec_unsigned(codec, &cell->entry);
    if (codec->reading ? codec->at == codec->in.size : !cells->all_targets.count)
        return;
    KB_CODEC_COUNT(codec, cells->all_targets);
    KB_EACH (target, cells->all_targets)
        kb_codec_target(codec, target);
}

const char *kb_cell_label(const kb_catalog *catalog, const kb_cell *cell, kb_arena *arena) {
    const kb_unit *unit = &catalog->units.at[cell->unit];
    return kb_format(arena, "%s%s%s %s %s %s %s%s%s%s%s", unit->module, unit->partial ? "/" : "",
                     unit->partial ? unit->kernels.at[0].name : "", cell->target, cell->mode, cell->bounds,
                     cell->generic ? "generic" : cell->profile, *cell->extra ? " + " : "", cell->extra,
                     cell->form ? " as " : "", cell->form ? kb_form_names[cell->form] : "");
}

kb_status kb_contents_open(kb_contents *contents, const char *output) {
    kb_arena arena = {0};
    if (kb_is_dir(output))
        return kb_fail(KBAKE_ERROR_IO, "%s: a folder, not a file", output);
    kb_status status = kb_temp_file(kb_dirname(&arena, output), 0600, &contents->spool);
    kb_arena_free(&arena);
    if (!status)
        (void)unlink(contents->spool.path);
    return status;
}

void kb_contents_close(kb_contents *contents) {
    kb_temp_discard(&contents->spool);
}

/* A min-hash of the blob's eight-byte words. Machine code is aligned; text is not. */
static void sketch(kb_bytes blob, uint16_t least[KB_SKETCH_SIZE]) {
    size_t stride = blob.size > 20 && memcmp(blob.data + 16, "\177ELF", 4) == 0 ? 4 : 1;
    memset(least, 0xff, KB_SKETCH_SIZE * sizeof *least);
    for (size_t at = 0; at + 8 <= blob.size; at += stride) {
        uint64_t word;
        memcpy(&word, blob.data + at, sizeof word);
        word = (word ^ word >> 29) * UINT64_C(0x9e3779b97f4a7c15);
        word = (word ^ word >> 32) * UINT64_C(0xd6e8feb86659fd93);
        uint16_t *bin = &least[word >> 58], value = (uint16_t)(word >> 42);
        *bin = value < *bin ? value : *bin;
    }
}

kb_status kb_contents_put(kb_contents *contents, kb_entry *entry, kb_bytes blob) {
    if (blob.size > KB_MAX_BLOB)
        return kb_fail(KBAKE_ERROR_LIMIT, "a blob of %zu bytes is over the limit of %zu", blob.size,
                       KB_MAX_BLOB);
    entry->content = kb_sha256(blob);
    entry->size = (uint32_t)blob.size;
    entry->at = atomic_fetch_add(&contents->spool_size, blob.size);
    sketch(blob, entry->sketch);
    for (size_t done = 0; done < blob.size;) {
        ssize_t put =
            pwrite(contents->spool.fd, blob.data + done, blob.size - done, (off_t)(entry->at + done));
        if (put < 0 && errno != EINTR)
            return kb_fail_errno("write", contents->spool.path);
        done += put < 0 ? 0 : (size_t)put;
    }
    return kb_memory_status();
}

kb_status kb_contents_read(const kb_contents *contents, const kb_entry *entry, uint8_t *data) {
    return kb_read_at(contents->spool.fd, data, entry->size, entry->at)
               ? KBAKE_OK
               : kb_fail_errno("read", contents->spool.path);
}
