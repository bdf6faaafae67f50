#include "base/codec.h"

#include <limits.h>

enum { MOST_GROWTH = 32 };

kb_status kb_codec_done(const kb_codec *codec, const char *what) {
    if (codec->bad || codec->at != codec->in.size)
        return kb_checked(kb_fail(KBAKE_ERROR_FORMAT, "%s is malformed at byte %zu", what, codec->at));
    return kb_memory_status();
}

static const uint8_t *take(kb_codec *codec, uint64_t size) {
    if (codec->bad || size > codec->in.size - codec->at) {
        codec->bad = true;
        return NULL;
    }
    codec->at += size;
    return codec->in.data + codec->at - size;
}

void kb_put_number(kb_codec *codec, uint64_t value) {
    uint8_t digits[10];
    size_t count = 0;
    for (; value > 127; value >>= 7)
        digits[count++] = (uint8_t)(value | 128);
    digits[count++] = (uint8_t)value;
    kb_buf_add(&codec->out, digits, count);
}

void kb_put_bytes(kb_codec *codec, const void *data, size_t size) {
    kb_put_number(codec, size);
    kb_buf_add(&codec->out, data, size);
    kb_buf_add(&codec->out, "", 1);
}

void kb_put_string(kb_codec *codec, const char *text) {
    kb_put_bytes(codec, text, text ? strlen(text) : 0);
}

static uint64_t get_number(kb_codec *codec, uint64_t most) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const uint8_t *digit = take(codec, 1);
        if (!digit)
            break;
        value |= (uint64_t)(*digit & 127) << shift;
        if (value > most)
            break;
        if (*digit < 128)
            return value;
    }
    codec->bad = true;
    return 0;
}

void kb_codec_u64(kb_codec *codec, uint64_t *value) {
    if (codec->reading)
        *value = get_number(codec, UINT64_MAX);
    else
        kb_put_number(codec, *value);
}

void kb_codec_choice(kb_codec *codec, unsigned *value, unsigned limit) {
    if (codec->reading)
        *value = (unsigned)get_number(codec, limit - 1);
    else
        kb_put_number(codec, *value);
}

void kb_codec_unsigned(kb_codec *codec, unsigned *value) {
    kb_codec_choice(codec, value, UINT_MAX);
}

void kb_codec_bool(kb_codec *codec, bool *value) {
    if (codec->reading)
        *value = get_number(codec, 1);
    else
        kb_put_number(codec, *value);
}

void kb_codec_fixed(kb_codec *codec, uint8_t *data, size_t size) {
    if (!codec->reading) {
        kb_buf_add(&codec->out, data, size);
        return;
    }
    const uint8_t *from = take(codec, size);
    if (from)
        memcpy(data, from, size);
}

static kb_bytes get_body(kb_codec *codec, uint64_t size) {
    const uint8_t *data = take(codec, size + 1);
    if (data && !data[size])
        return (kb_bytes){data, size};
    codec->bad = true;
    return kb_bytes_of("");
}

void kb_codec_bytes(kb_codec *codec, kb_bytes *bytes) {
    if (codec->reading)
        *bytes = get_body(codec, get_number(codec, codec->in.size));
    else
        kb_put_bytes(codec, bytes->data, bytes->size);
}

void kb_codec_aligned(kb_codec *codec, kb_bytes *bytes) {
    static const uint8_t zeros[16];
    if (codec->reading) {
        uint64_t size = get_number(codec, codec->in.size);
        take(codec, -codec->at % sizeof zeros);
        *bytes = get_body(codec, size);
    } else {
        kb_put_number(codec, bytes->size);
        kb_buf_add(&codec->out, zeros, -codec->out.size % sizeof zeros);
        kb_buf_add(&codec->out, bytes->data, bytes->size);
        kb_buf_add(&codec->out, zeros, 1);
    }
}

void kb_codec_string(kb_codec *codec, const char **text) {
    if (!codec->reading) {
        kb_put_string(codec, *text);
        return;
    }
    kb_bytes bytes = get_body(codec, get_number(codec, codec->in.size));
    *text = (const char *)bytes.data;
    codec->bad |= strlen(*text) != bytes.size;
}

void kb_codec_count(kb_codec *codec, void *at_pointer, size_t *count, size_t size) {
    if (!codec->reading) {
        kb_put_number(codec, *count);
        return;
    }
    /* An element takes at least a byte, and at least its share of its size in memory. That bounds what a
     * false count can make us allocate. */
    size_t left = codec->in.size - codec->at;
    size_t claimed = get_number(codec, size <= MOST_GROWTH ? left : left * MOST_GROWTH / size);
    void *at = claimed ? kb_alloc(codec->arena, claimed, size) : NULL;
    codec->bad |= claimed && !at;
    *count = at ? claimed : 0;
    memcpy(at_pointer, &at, sizeof at);
}

void kb_codec_strings(kb_codec *codec, kb_strings *list) {
    KB_CODEC_COUNT(codec, *list);
    KB_EACH (text, *list)
        kb_codec_string(codec, text);
}

uint64_t kb_load_le(const uint8_t *data, size_t size) {
    uint64_t value = 0;
    while (size--)
        value = value << 8 | data[size];
    return value;
}

void kb_store_le(uint8_t *data, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++, value >>= 8)
        data[i] = (uint8_t)value;
}
