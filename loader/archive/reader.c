#include "archive/reader.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

enum { MOST_KEPT = 64 << 20 };

kb_status kb_reader_read(const kb_reader *reader, uint64_t offset, void *data, size_t size) {
    if (reader->fd >= 0 && kb_read_at(reader->fd, data, size, offset))
        return KBAKE_OK;
    if (reader->fd >= 0 && errno != ENODATA)
        return kb_fail_errno("read", reader->path);
    if (reader->fd >= 0 || offset > reader->memory.size || size > reader->memory.size - offset)
        return kb_fail(KBAKE_ERROR_ALTERED, "%s: altered: it is cut short before byte %" PRIu64, reader->path,
                       offset + size);
    memcpy(data, reader->memory.data + offset, size);
    return KBAKE_OK;
}

static kb_status read_checked(const kb_reader *reader, const kb_ref *ref, uint64_t section, kb_arena *arena,
                              kb_bytes *stored) {
    uint64_t room = reader->header.file_size - section;
    if (ref->size > KB_MAX_BLOB || ref->raw_size > KB_MAX_BLOB)
        return kb_fail(KBAKE_ERROR_LIMIT, "%s: a blob claims to be larger than the limit of %zu bytes",
                       reader->path, KB_MAX_BLOB);
    if (!ref->size || ref->offset > room || ref->size > room - ref->offset)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: a reference leads outside the file", reader->path);
    uint8_t *data = kb_alloc_raw(arena, ref->size);
    KB_TRY(data ? kb_reader_read(reader, section + ref->offset, data, ref->size) : KBAKE_ERROR_MEMORY);
    *stored = (kb_bytes){data, ref->size};
    kb_digest digest = kb_sha256(*stored);
    if (!kb_same_digest(&digest, &ref->digest))
        return kb_checked(kb_fail(KBAKE_ERROR_ALTERED,
                                  "%s: altered: the %" PRIu32 " bytes at %" PRIu64 " do not match their hash",
                                  reader->path, ref->size, section + ref->offset));
    return kb_memory_status();
}

static bool find_kept(kb_reader *reader, const kb_ref *ref, kb_unpacked *content) {
    pthread_mutex_lock(&reader->lock);
    size_t index = kb_map_get(&reader->kept, (kb_bytes){ref->digest.bytes, sizeof ref->digest});
    bool found = index < reader->kept_list.count;
    if (found)
        *content = reader->kept_list.at[index];
    pthread_mutex_unlock(&reader->lock);
    return found;
}

/* Hands `owner`, which holds the content, to the reader if there is room; else to `arena`. */
static void keep(kb_reader *reader, const kb_ref *ref, kb_unpacked content, kb_arena *owner,
                 kb_arena *arena) {
    pthread_mutex_lock(&reader->lock);
    if (reader->kept_size + content.bytes.size <= MOST_KEPT) {
        kb_bytes name = kb_copy(&reader->arena, (kb_bytes){ref->digest.bytes, sizeof ref->digest});
        KB_ADD(&reader->arena, reader->kept_list, content);
        if (!kb_no_memory())
            kb_map_add(&reader->arena, &reader->kept, name, reader->kept_list.count - 1);
        reader->kept_size += content.bytes.size;
        arena = &reader->arena;
    }
    kb_arena_adopt(arena, owner);
    pthread_mutex_unlock(&reader->lock);
}

kb_status kb_reader_page(kb_reader *reader, const kb_ref *ref, size_t row_size, kb_arena *arena,
                         kb_bytes *out_page) {
    kb_unpacked page = {0};
    if (!find_kept(reader, ref, &page)) {
        kb_arena owner = {0};
        kb_status status = read_checked(reader, ref, reader->header.index_at, &owner, &page.bytes);
        if (!status)
            keep(reader, ref, page, &owner, arena);
        kb_arena_free(&owner);
        KB_TRY(status);
    }
    *out_page = page.bytes;
    if (out_page->size % row_size || out_page->size > KB_PAGE_SIZE)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: an index page is malformed", reader->path);
    return KBAKE_OK;
}

static kb_status find(kb_reader *reader, const kb_key *key, kb_arena *arena, kb_ref *ref, bool *found) {
    *ref = reader->header.root;
    for (uint32_t level = reader->header.depth + 1; level-- && ref->size;) {
        size_t row_size = level ? KB_UPPER_ROW_SIZE : KB_LEAF_ROW_SIZE, low = 0;
        kb_bytes page;
        KB_TRY(kb_reader_page(reader, ref, row_size, arena, &page));
        for (size_t high = page.size / row_size; low < high;) {
            size_t middle = (low + high) / 2;
            if (memcmp(page.data + middle * row_size, key->sha1, KB_SHA1_SIZE) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        if (!low)
            break;
        const uint8_t *row = page.data + (low - 1) * row_size;
        *ref = kb_ref_at(row + KB_SHA1_SIZE);
        *found = !level && memcmp(row, key->sha1, KB_SHA1_SIZE) == 0 &&
                 memcmp(row + KB_UPPER_ROW_SIZE, key->sha256.bytes, KB_SHA256_SIZE) == 0;
    }
    return KBAKE_OK;
}

kb_status kb_reader_find(kb_reader *reader, const kb_key *key, kb_ref *out_ref, bool *out_found) {
    kb_arena scratch = {0};
    *out_found = false;
    kb_status status = kb_no_memory() ? kb_memory_status() : find(reader, key, &scratch, out_ref, out_found);
    kb_arena_free(&scratch);
    return status;
}

static ZSTD_DCtx *swap_decoder(kb_reader *reader, ZSTD_DCtx *decoder) {
    pthread_mutex_lock(&reader->lock);
    ZSTD_DCtx *spare = reader->spare_decoder;
    reader->spare_decoder = decoder;
    pthread_mutex_unlock(&reader->lock);
    return spare;
}

/* Fresh pages cost more than the decompression that fills them, and less in one call than in a fault each. */
static void populate(uint8_t *data, size_t size) {
    enum { POPULATE_WRITE = 23 /* since Linux 5.14; an older one refuses, and faults them in */ };
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)data % page;
    if (data && size > lead + 2 * page)
        (void)madvise(data + lead, size - lead, POPULATE_WRITE);
}

static kb_status decompress(kb_reader *reader, kb_bytes frame, kb_bytes base, size_t size, bool lasting,
                            kb_arena *arena, kb_bytes *content) {
    /* At its best zstd makes a block of 128 KiB from four bytes. */
    if (ZSTD_getFrameContentSize(frame.data, frame.size) != size ||
        size / (ZSTD_BLOCKSIZE_MAX / 4) > frame.size)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: a blob is not of the size that it claims", reader->path);
    uint8_t *data = kb_alloc_raw(arena, size);
    if (lasting)
        populate(data, size);
    ZSTD_DCtx *decoder = swap_decoder(reader, NULL);
    if (!decoder)
        decoder = ZSTD_createDCtx();
    bool ready = data && decoder && !ZSTD_isError(ZSTD_DCtx_refPrefix(decoder, base.data, base.size));
    size_t result = ready ? ZSTD_decompressDCtx(decoder, data, size, frame.data, frame.size) : 0;
    ZSTD_freeDCtx(ready && result == size ? swap_decoder(reader, decoder) : decoder);
    if (!ready)
        return kb_fail_memory();
    *content = (kb_bytes){data, size};
    return result == size ? KBAKE_OK
                          : kb_fail(KBAKE_ERROR_FORMAT, "%s: a blob does not decompress: %s", reader->path,
                                    ZSTD_getErrorName(result));
}

static kb_status read_blob(kb_reader *reader, const kb_ref *ref, int depth, kb_arena *arena,
                           kb_unpacked *content) {
    if (find_kept(reader, ref, content))
        return KBAKE_OK;
    kb_arena scratch = {0}, owner = {0};
    kb_bytes stored = {0};
    kb_unpacked base = {0};
    kb_status status = read_checked(reader, ref, reader->header.pack_at, &scratch, &stored);
    unsigned flags = !status && stored.data ? stored.data[0] : 0;
    size_t start = flags & KB_BLOB_HAS_BASE ? 1 + KB_REF_SIZE : 1;
    if (!status && (start > stored.size || depth > KB_LONGEST_CHAIN))
        status = kb_fail(KBAKE_ERROR_FORMAT, "%s: a blob's base is malformed", reader->path);
    if (!status && (flags & KB_BLOB_HAS_BASE)) {
        kb_ref base_ref = kb_ref_at(stored.data + 1);
        status = read_blob(reader, &base_ref, depth + 1, &scratch, &base);
    }
    if (!status)
        status = decompress(reader, (kb_bytes){stored.data + start, stored.size - start}, base.bytes,
                            ref->raw_size, flags & KB_BLOB_IS_BASE, &owner, &content->bytes);
    content->folded = flags & KB_BLOB_IS_FOLDED;
    if (!status && (flags & KB_BLOB_IS_BASE))
        keep(reader, ref, *content, &owner, arena);
    kb_arena_adopt(status ? &scratch : arena, &owner);
    kb_arena_free(&scratch);
    return kb_checked(status);
}

kb_status kb_reader_blob(kb_reader *reader, const kb_ref *ref, kb_arena *arena, kb_bytes *out_content) {
    kb_unpacked content = {0};
    KB_TRY(read_blob(reader, ref, 0, arena, &content));
    *out_content = content.folded ? kb_copy(arena, content.bytes) : content.bytes;
    if (content.folded && out_content->size)
        kb_fold_tables(content.bytes, (uint8_t *)out_content->data, true);
    return kb_memory_status();
}

static kb_status read_front(kb_reader *reader, uint64_t *size) {
    struct stat info = {.st_size = (off_t)reader->memory.size, .st_mode = S_IFREG};
    if (!reader->memory.data && ((reader->fd = open(reader->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0 ||
                                 fstat(reader->fd, &info) != 0))
        return kb_fail_errno("open", reader->path);
    *size = (uint64_t)info.st_size;
    if (S_ISREG(info.st_mode) && *size >= KB_HEADER_AT + KB_HEADER_SIZE)
        KB_TRY(kb_reader_read(reader, KB_HEADER_AT, reader->front.header, KB_HEADER_SIZE));
    if (!kb_has_magic(reader->front.header))
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: not a kbake archive", reader->path);
    return kb_reader_read(reader, KB_SIGNATURES_AT, reader->front.signatures, KB_SIGNATURES_SIZE);
}

static kb_status open_reader(kb_reader *reader, const kb_trust *trust) {
    uint64_t size = 0;
    KB_TRY(read_front(reader, &size));
    if (trust)
        KB_TRY(kb_trust_check(trust, &reader->front, reader->path, &reader->signer));
    kb_header *header = &reader->header;
    kb_codec codec = kb_reader_of((kb_bytes){reader->front.header, KB_HEADER_SIZE}, NULL);
    kb_codec_header(&codec, header);
    if (!header->format || header->format > KB_FORMAT_VERSION)
        return kb_fail(KBAKE_ERROR_VERSION, "%s: format %" PRIu32 " needs a later kbake than " KBAKE_VERSION,
                       reader->path, header->format);
    if (codec.bad)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: the header is malformed", reader->path);
    if (size != header->file_size)
        return kb_fail(KBAKE_ERROR_ALTERED, "%s: altered: it has %" PRIu64 " bytes, and should have %" PRIu64,
                       reader->path, size, header->file_size);
    kb_bytes catalog;
    kb_arena arena = {0};
    kb_status status = kb_reader_blob(reader, &header->catalog, &arena, &catalog);
    kb_arena_adopt(&reader->arena, &arena);
    KB_TRY(status);
    codec = kb_reader_of(catalog, &reader->arena);
    kb_codec_catalog(&codec, &reader->catalog, header->format);
    return kb_codec_done(&codec, kb_format(&reader->arena, "%s: the catalog", reader->path));
}

kb_status kb_reader_open(const char *path, kb_bytes memory, const kb_trust *trust, kb_reader **out_reader) {
    kb_reader *reader = *out_reader = calloc(1, sizeof *reader);
    if (!reader)
        return kb_fail_memory();
    pthread_mutex_init(&reader->lock, NULL);
    reader->path = kb_strdup(&reader->arena, path);
    reader->fd = -1;
    reader->memory = memory;
    kb_status status = kb_checked(open_reader(reader, trust));
    if (status) {
        kb_reader_close(reader);
        *out_reader = NULL;
    }
    return status;
}

kb_status kb_reader_demand(const kb_reader *reader, const char *name, uint64_t min_generation) {
    const kb_header *header = &reader->header;
    if (name && !kb_same(name, header->name))
        return kb_fail(KBAKE_ERROR_POLICY, "%s: this is the archive '%s', not '%s'", reader->path,
                       header->name, name);
    if (header->generation < min_generation)
        return kb_fail(KBAKE_ERROR_POLICY,
                       "%s: generation %" PRIu64 " is older than the least accepted, %" PRIu64, reader->path,
                       header->generation, min_generation);
    return KBAKE_OK;
}

void kb_reader_close(kb_reader *reader) {
    if (!reader)
        return;
    if (reader->fd >= 0)
        close(reader->fd);
    ZSTD_freeDCtx(reader->spare_decoder);
    pthread_mutex_destroy(&reader->lock);
    kb_arena_free(&reader->arena);
    free(reader);
}
