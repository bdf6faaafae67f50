#include "archive/format.h"

static const uint8_t magic[8] = {'K', 'B', 'A', 'K', 'E', '\r', '\n', 0x1a};

static void codec_field(kb_codec *codec, uint64_t *value, size_t size) {
    uint8_t bytes[8];
    kb_store_le(bytes, size, *value);
    kb_codec_fixed(codec, bytes, size);
    if (codec->reading)
        *value = kb_load_le(bytes, size);
}

static void codec_u32(kb_codec *codec, uint32_t *value) {
    uint64_t wide = *value;
    codec_field(codec, &wide, 4);
    if (codec->reading)
        *value = (uint32_t)wide;
}

void kb_codec_ref(kb_codec *codec, kb_ref *ref) {
    codec_field(codec, &ref->offset, 8);
    codec_u32(codec, &ref->size);
    codec_u32(codec, &ref->raw_size);
    kb_codec_digest(codec, &ref->digest);
}

kb_ref kb_ref_at(const uint8_t *bytes) {
    kb_ref ref = {0};
    kb_codec codec = kb_reader_of((kb_bytes){bytes, KB_REF_SIZE}, NULL);
    kb_codec_ref(&codec, &ref);
    return ref;
}

bool kb_has_magic(const uint8_t *header) {
    return memcmp(header, magic, sizeof magic) == 0;
}

void kb_codec_header(kb_codec *codec, kb_header *header) {
    uint8_t spare[KB_HEADER_SIZE] = {0};
    memcpy(spare, magic, sizeof magic);
    kb_codec_fixed(codec, spare, sizeof magic);
    codec_u32(codec, &header->format);
    codec_u32(codec, &header->depth);
    codec_field(codec, &header->generation, 8);
    kb_codec_fixed(codec, (uint8_t *)header->name, KB_NAME_SIZE);
    kb_codec_fixed(codec, (uint8_t *)header->version, KB_NAME_SIZE);
    codec_field(codec, &header->file_size, 8);
    codec_field(codec, &header->index_at, 8);
    codec_field(codec, &header->pack_at, 8);
    kb_codec_ref(codec, &header->root);
    kb_codec_ref(codec, &header->catalog);
    kb_codec_ref(codec, &header->cells);
    kb_codec_digest(codec, &header->sources);
    kb_codec_digest(codec, &header->body);
    memset(spare, 0, sizeof magic);
    kb_codec_fixed(codec, spare, KB_HEADER_SIZE - (codec->reading ? codec->at : codec->out.size));
    codec->bad |= header->name[KB_NAME_SIZE - 1] || header->version[KB_NAME_SIZE - 1] ||
                  header->depth > KB_DEEPEST_INDEX || header->index_at > header->pack_at ||
                  header->pack_at > header->file_size;
}
