/* The bytes of an archive, for the reader and the writer. docs/format.md describes them. Numbers in fixed
 * fields are little-endian.
 *
 *   header      512 bytes at offset 512: magic[8] format:4 depth:4 generation:8 name[64] version[64]
 *               file_size:8 index_at:8 pack_at:8 root:ref catalog:ref cells:ref sources[32] body[32] zeros
 *   signatures  8 slots at offset 1536, each: algorithm:4 public_key[32] signature[64] zeros[28]
 *   ref         offset:8 size:4 raw_size:4 sha256[32]      of the stored bytes
 *   index       pages, sorted by SHA-1, with rows sha1[20] ref, and in a leaf then sha256[32]
 *   blob        flags:1 [base:ref] zstd frame, compressed with the base's content as its prefix
 */
#ifndef KB_FORMAT_H
#define KB_FORMAT_H

#include "base/hash.h"

enum {
    KB_FORMAT_VERSION = 2,
    KB_HEADER_AT = 512,
    KB_HEADER_SIZE = 512,
    KB_SIGNATURES_AT = 1536,
    KB_SLOT_SIZE = 128,
    KB_SLOTS = 8,
    KB_SIGNATURES_SIZE = KB_SLOTS * KB_SLOT_SIZE,
    KB_FRONT_SIZE = KB_SIGNATURES_AT + KB_SIGNATURES_SIZE,
    KB_NAME_SIZE = 64,
    KB_REF_SIZE = 48,
    KB_UPPER_ROW_SIZE = KB_SHA1_SIZE + KB_REF_SIZE,
    KB_LEAF_ROW_SIZE = KB_UPPER_ROW_SIZE + KB_SHA256_SIZE,
    KB_PAGE_SIZE = 4096, /* at most */
    KB_DEEPEST_INDEX = 8,
    KB_LONGEST_CHAIN = 16, /* of blobs that rest on one another */
    KB_BLOB_HAS_BASE = 1,
    KB_BLOB_IS_BASE = 2,
    KB_BLOB_IS_FOLDED = 4,
};

typedef struct {
    uint64_t offset; /* in the index or the pack */
    uint32_t size, raw_size;
    kb_digest digest;
} kb_ref;

typedef struct {
    uint32_t format, depth; /* the index's levels above its leaves */
    uint64_t generation;
    char name[KB_NAME_SIZE], version[KB_NAME_SIZE];
    uint64_t file_size, index_at, pack_at;
    kb_ref root, catalog, cells;
    kb_digest sources;
    kb_digest body; /* of the whole file, with the header and the signatures as zeros */
} kb_header;

/* The header and the signatures, as they lie in the file. */
typedef struct {
    uint8_t header[KB_HEADER_SIZE];
    uint8_t signatures[KB_SIGNATURES_SIZE];
} kb_front;

void kb_codec_ref(kb_codec *codec, kb_ref *ref);
kb_ref kb_ref_at(const uint8_t *bytes);
bool kb_has_magic(const uint8_t *header);
void kb_codec_header(kb_codec *codec, kb_header *header);

/* tables.c: folds any ELF tables of a blob's content, or folds them back, in `out`, which is a copy. */
void kb_fold_tables(kb_bytes content, uint8_t *out, bool back);

#endif
