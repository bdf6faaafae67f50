/* The archive reader, as `kbake list` uses it with no key. Hashes are mended first, or no change would get
 * past them. */
#include "fuzz.h"

#include "archive/reader.h"

static void mend(kb_ref *ref, kb_bytes file, uint64_t section) {
    if (section <= file.size && ref->offset <= file.size - section &&
        ref->size <= file.size - section - ref->offset)
        ref->digest = kb_sha256((kb_bytes){file.data + section + ref->offset, ref->size});
}

static void mend_header(kb_bytes file) {
    kb_header header = {0};
    kb_codec codec = kb_reader_of((kb_bytes){file.data + KB_HEADER_AT, KB_HEADER_SIZE}, NULL);
    kb_codec_header(&codec, &header);
    header.file_size = file.size;
    mend(&header.root, file, header.index_at);
    mend(&header.catalog, file, header.pack_at);
    codec = (kb_codec){0};
    kb_codec_header(&codec, &header);
    memcpy((uint8_t *)file.data + KB_HEADER_AT, codec.out.data, KB_HEADER_SIZE);
    kb_buf_free(&codec.out);
}

static kb_status read_rows(kb_reader *reader, kb_arena *arena) {
    kb_bytes page, blob;
    KB_TRY(kb_reader_page(reader, &reader->header.root, KB_LEAF_ROW_SIZE, arena, &page));
    for (const uint8_t *row = page.data; row < page.data + page.size; row += KB_LEAF_ROW_SIZE) {
        kb_key key;
        kb_ref ref;
        bool found;
        memcpy(key.sha1, row, KB_SHA1_SIZE);
        memcpy(key.sha256.bytes, row + KB_UPPER_ROW_SIZE, KB_SHA256_SIZE);
        KB_TRY(kb_reader_find(reader, &key, &ref, &found));
        if (!found)
            continue;
        mend(&ref, reader->memory, reader->header.pack_at);
        KB_TRY(kb_reader_blob(reader, &ref, arena, &blob));
    }
    return KBAKE_OK;
}

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_reader *reader;
    if (input.size >= KB_FRONT_SIZE)
        mend_header(input);
    KB_TRY(kb_reader_open("a.kba", input, NULL, &reader));
    kb_status status = read_rows(reader, arena);
    kb_reader_close(reader);
    return status;
}
