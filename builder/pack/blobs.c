#include "pack/blobs.h"

#include "util/parallel.h"

#include <zstd.h>

enum {
    LEVEL = 9, /* 19 saves a tenth of the bytes, in ten to twenty times as long */
    THOROUGH_LEVEL = 18,
    LONG_SPAN = 2 << 20, /* of a blob and its base, past which this level's tables lose sight of the base */
    LARGEST_WINDOW_LOG = 27,
    DEEPEST = 6, /* the most blobs that a first load must decompress before its own */
    THOROUGH_DEEPER = 2,
    CANDIDATES = 256, /* how far back a base is looked for */
    BATCH = 512,      /* compressed blobs held in memory at once */
};

static unsigned likeness(const kb_entry *a, const kb_entry *b) {
    unsigned equal = 0;
    for (size_t i = 0; i < KB_SKETCH_SIZE; i++)
        equal += a->sketch[i] == b->sketch[i];
    return equal;
}

/* The last levels are kept for near copies, which would otherwise find their twin too deep to rest on. */
static unsigned deepest_for(unsigned alike) {
    unsigned unlike = KB_SKETCH_SIZE - alike;
    return unlike <= KB_SKETCH_SIZE / 8       ? DEEPEST
           : unlike <= KB_SKETCH_SIZE * 3 / 8 ? DEEPEST - 1
                                              : DEEPEST - 2;
}

static void choose_bases(kb_pack *pack) {
    for (size_t i = 0; i < pack->blobs.count; i++) {
        kb_blob *blob = &pack->blobs.at[i];
        unsigned best = 0;
        blob->base = KB_ABSENT;
        for (size_t j = i > CANDIDATES ? i - CANDIDATES : 0; j < i; j++) {
            const kb_blob *other = &pack->blobs.at[j];
            if (other->family != blob->family)
                continue;
            unsigned alike = likeness(blob->entry, other->entry);
            if (other->depth >= deepest_for(alike) + (blob->thorough ? THOROUGH_DEEPER : 0))
                continue;
            /* A deeper base must be more alike, which keeps depth in hand for the blobs that come later. */
            unsigned score = 2 * alike + DEEPEST + THOROUGH_DEEPER - other->depth;
            if (score >= best)
                best = score, blob->base = j;
        }
        if (blob->base != KB_ABSENT) {
            pack->blobs.at[blob->base].is_base = true;
            blob->depth = pack->blobs.at[blob->base].depth + 1;
        }
    }
}

static kb_status compress(ZSTD_CCtx **encoder, int level, kb_bytes content, kb_bytes base, kb_arena *arena,
                          kb_bytes *frame) {
    kb_arena scratch = {0};
    size_t room = ZSTD_compressBound(content.size), span = content.size + base.size;
    uint8_t *data = kb_alloc_raw(&scratch, room);
    if (!data || (!*encoder && !(*encoder = ZSTD_createCCtx()))) {
        kb_arena_free(&scratch);
        return kb_fail_memory();
    }
    ZSTD_CCtx_reset(*encoder, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(*encoder, ZSTD_c_compressionLevel, level);
    if (span > LONG_SPAN) {
        ZSTD_CCtx_setParameter(*encoder, ZSTD_c_enableLongDistanceMatching, 1);
        ZSTD_CCtx_setParameter(*encoder, ZSTD_c_windowLog, LARGEST_WINDOW_LOG);
    }
    ZSTD_CCtx_refPrefix(*encoder, base.data, base.size);
    size_t size = ZSTD_compress2(*encoder, data, room, content.data, content.size);
    if (!ZSTD_isError(size))
        *frame = kb_copy(arena, (kb_bytes){data, size});
    kb_arena_free(&scratch);
    return ZSTD_isError(size) ? kb_fail(KBAKE_ERROR_MEMORY, "cannot compress: %s", ZSTD_getErrorName(size))
                              : kb_memory_status();
}

typedef struct {
    kb_pack *pack;
    size_t first;
    ZSTD_CCtx **encoders; /* for each thread */
    kb_arena arenas[BATCH];
    kb_bytes frames[BATCH];
} batch;

static kb_status read_as_stored(const kb_pack *pack, const kb_blob *blob, kb_arena *scratch, uint8_t *out) {
    KB_TRY(kb_contents_read(pack->contents, blob->entry, out));
    if (blob->thorough)
        kb_fold_tables(kb_copy(scratch, (kb_bytes){out, blob->entry->size}), out, false);
    return kb_memory_status();
}

static kb_status compress_blob(const kb_pack *pack, const kb_blob *blob, const kb_blob *base,
                               ZSTD_CCtx **encoder, int level, kb_arena *scratch, kb_arena *arena,
                               kb_bytes *frame) {
    /* One buffer with a gap: zstd's output differs when the two happen to touch in memory. */
    enum { GAP = 64 };
    size_t base_size = base ? base->entry->size : 0, size = blob->entry->size;
    uint8_t *both = kb_alloc_raw(scratch, base_size + GAP + size);
    KB_CHECK_ALLOCATED(both);
    KB_TRY(base ? read_as_stored(pack, base, scratch, both) : KBAKE_OK);
    KB_TRY(read_as_stored(pack, blob, scratch, both + base_size + GAP));
    return compress(encoder, level, (kb_bytes){both + base_size + GAP, size},
                    (kb_bytes){base ? both : NULL, base_size}, arena, frame);
}

static kb_status make_frame(void *user, size_t index, unsigned thread) {
    batch *b = user;
    const kb_pack *pack = b->pack;
    const kb_blob *blob = &pack->blobs.at[b->first + index];
    const kb_blob *base = blob->base == KB_ABSENT ? NULL : &pack->blobs.at[blob->base];
    if (pack->cancelled && *pack->cancelled)
        return kb_fail(KBAKE_ERROR_IO, "interrupted");
    int level = blob->thorough ? THOROUGH_LEVEL : LEVEL;
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake frame 2 " KBAKE_VERSION);
    kb_put_number(&codec, ZSTD_versionNumber());
    kb_put_number(&codec, (uint64_t)level);
    kb_put_digest(&codec, &blob->entry->content);
    if (base) {
        kb_put_digest(&codec, &base->entry->content);
        kb_put_number(&codec, base->thorough);
    }
    kb_digest key = kb_digest_of(&codec);
    if (pack->store && kb_store_get(pack->store, &key, &b->arenas[index], &b->frames[index]))
        return KBAKE_OK;
    kb_arena scratch = {0};
    kb_status status = compress_blob(pack, blob, base, &b->encoders[thread], level, &scratch,
                                     &b->arenas[index], &b->frames[index]);
    kb_arena_free(&scratch);
    if (!status && pack->store)
        kb_store_put(pack->store, &key, b->frames[index]);
    return status;
}

static kb_status append(kb_pack *pack, kb_bytes frame, size_t raw_size, kb_ref *base, unsigned kind,
                        kb_ref *ref) {
    kb_codec stored = {0};
    uint8_t flags = (uint8_t)((base ? KB_BLOB_HAS_BASE : 0) | kind);
    kb_codec_fixed(&stored, &flags, 1);
    if (base)
        kb_codec_ref(&stored, base);
    kb_buf_add(&stored.out, frame.data, frame.size);
    *ref = (kb_ref){.offset = pack->size, .size = (uint32_t)stored.out.size, .raw_size = (uint32_t)raw_size};
    kb_status status = kb_write_all(pack->file.fd, kb_buf_bytes(&stored.out))
                           ? KBAKE_OK
                           : kb_fail_errno("write", pack->file.path);
    pack->size += stored.out.size;
    ref->digest = kb_digest_of(&stored);
    return kb_checked(status);
}

kb_status kb_pack_blobs(kb_pack *pack) {
    kb_arena arena = {0};
    batch b = {.pack = pack, .encoders = kb_alloc(&arena, pack->threads, sizeof(ZSTD_CCtx *))};
    kb_status status = b.encoders ? KBAKE_OK : KBAKE_ERROR_MEMORY;
    choose_bases(pack);
    for (; !status && b.first < pack->blobs.count; b.first += BATCH) {
        size_t count = pack->blobs.count - b.first < BATCH ? pack->blobs.count - b.first : BATCH;
        status = kb_parallel(count, pack->threads, make_frame, &b);
        for (size_t i = 0; i < count; i++) {
            kb_blob *blob = &pack->blobs.at[b.first + i];
            if (!status)
                status =
                    append(pack, b.frames[i], blob->entry->size,
                           blob->base == KB_ABSENT ? NULL : &pack->blobs.at[blob->base].ref,
                           (blob->is_base ? KB_BLOB_IS_BASE : 0) | (blob->thorough ? KB_BLOB_IS_FOLDED : 0),
                           &blob->ref);
            kb_arena_free(&b.arenas[i]);
        }
    }
    for (size_t i = 0; b.encoders && i < pack->threads; i++)
        ZSTD_freeCCtx(b.encoders[i]);
    kb_arena_free(&arena);
    return status;
}

kb_status kb_pack_alone(kb_pack *pack, kb_bytes content, kb_ref *out_ref) {
    kb_arena arena = {0};
    ZSTD_CCtx *encoder = NULL;
    kb_bytes frame = {0};
    kb_status status = compress(&encoder, LEVEL, content, (kb_bytes){0}, &arena, &frame);
    if (!status)
        status = append(pack, frame, content.size, NULL, 0, out_ref);
    ZSTD_freeCCtx(encoder);
    kb_arena_free(&arena);
    return status;
}
