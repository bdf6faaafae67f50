/* Records as bytes. One function describes a record and serves for writing and for reading, so the two cannot
 * drift apart. When writing, the values are only read.
 *
 *   number   unsigned LEB128
 *   bytes    number (length), the bytes, NUL
 *   string   bytes with no NUL inside
 *   aligned  number (length), zeros up to a multiple of 16 from the record's start, the bytes, NUL
 *   list     number (count), the elements; in memory, one may be at most 32 times the size of its bytes
 */
#ifndef KB_CODEC_H
#define KB_CODEC_H

#include "base/memory.h"

typedef struct {
    bool reading;
    bool bad; /* the input is malformed; values read since are zero or empty */
    kb_buf out;
    kb_bytes in; /* strings and bytes that are read point into it */
    size_t at;
    kb_arena *arena;
} kb_codec;

static inline kb_codec kb_reader_of(kb_bytes in, kb_arena *arena) {
    return (kb_codec){.reading = true, .in = in, .arena = arena};
}

/* Whether a record that is being read ends here. */
static inline bool kb_codec_ends(const kb_codec *codec) {
    return codec->reading && codec->at == codec->in.size;
}

/* KBAKE_ERROR_FORMAT unless all input was read and well-formed. */
kb_status kb_codec_done(const kb_codec *codec, const char *what);

void kb_codec_u64(kb_codec *codec, uint64_t *value);
void kb_codec_unsigned(kb_codec *codec, unsigned *value);
/* A value below `limit`, such as an enumerator. */
void kb_codec_choice(kb_codec *codec, unsigned *value, unsigned limit);
void kb_codec_bool(kb_codec *codec, bool *value);
void kb_codec_fixed(kb_codec *codec, uint8_t *data, size_t size);
void kb_codec_bytes(kb_codec *codec, kb_bytes *bytes);
void kb_codec_aligned(kb_codec *codec, kb_bytes *bytes);
/* NULL is written as the empty string. */
void kb_codec_string(kb_codec *codec, const char **text);
void kb_codec_strings(kb_codec *codec, kb_strings *list);

/* Codes a list's count, and when reading makes room. The elements are the caller's to code. */
#define KB_CODEC_COUNT(codec, list)                                                                          \
    kb_codec_count(codec, &(list).at, &(list).count, sizeof(__typeof__(*(list).at)))
void kb_codec_count(kb_codec *codec, void *at_pointer, size_t *count, size_t size);

/* Writing only, for what is hashed. */
void kb_put_number(kb_codec *codec, uint64_t value);
void kb_put_bytes(kb_codec *codec, const void *data, size_t size);
void kb_put_string(kb_codec *codec, const char *text);

/* Fixed-width little-endian fields. */
uint64_t kb_load_le(const uint8_t *data, size_t size);
void kb_store_le(uint8_t *data, size_t size, uint64_t value);

#endif
