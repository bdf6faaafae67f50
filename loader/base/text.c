#include "base/text.h"

#include "base/file.h"

#include <iconv.h>

static kb_status from_utf16(kb_bytes *bytes, const char *path, kb_arena *arena) {
    size_t left = bytes->size, size = 2 * left, room = size;
    char *in = (char *)bytes->data, *text = kb_alloc_raw(arena, size), *out = text;
    KB_CHECK_ALLOCATED(text);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return kb_fail_errno("convert UTF-16", path);
    size_t result = iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    if (result == (size_t)-1)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: byte %zu is not UTF-16, which the file's first bytes declare",
                       path, bytes->size - left + 1);
    *bytes = (kb_bytes){(const uint8_t *)text, size - room};
    return KBAKE_OK;
}

bool kb_is_utf16(kb_bytes bytes) {
    return bytes.size >= 2 &&
           (memcmp(bytes.data, "\xff\xfe", 2) == 0 || memcmp(bytes.data, "\xfe\xff", 2) == 0);
}

kb_status kb_decode_text(kb_bytes bytes, const char *path, kb_arena *arena, const char **out_text) {
    *out_text = "";
    if (kb_is_utf16(bytes))
        KB_TRY(from_utf16(&bytes, path, arena));
    char *text = kb_alloc(arena, bytes.size + 1, 1);
    if (!text)
        return KBAKE_ERROR_MEMORY;
    size_t size = 0, line = 1;
    for (size_t i = bytes.size >= 3 && memcmp(bytes.data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < bytes.size;
         i++) {
        char c = (char)bytes.data[i];
        if (!c)
            return kb_fail(KBAKE_ERROR_FORMAT,
                           "%s:%zu: a NUL byte: this is not a text file, or is UTF-16 with no byte-order "
                           "mark; save it as UTF-8",
                           path, line);
        if (c == '\r' && i + 1 < bytes.size && bytes.data[i + 1] == '\n')
            continue;
        text[size] = (char)(c == '\r' ? '\n' : c);
        line += text[size++] == '\n';
    }
    *out_text = text;
    return kb_memory_status();
}

kb_status kb_read_text(const char *path, kb_arena *arena, const char **out_text) {
    kb_bytes bytes;
    KB_TRY(kb_read_file(path, KB_MAX_TEXT, arena, &bytes));
    return kb_decode_text(bytes, path, arena, out_text);
}

bool kb_same_folded(const char *a, const char *b) {
    while (*a && kb_lower(*a) == kb_lower(*b))
        a++, b++;
    return !*a && !*b;
}

bool kb_is_made_of(const char *text, const char *signs) {
    while (kb_is_word(*text) || (*text && strchr(signs, *text)))
        text++;
    return !*text;
}

bool kb_is_identifier(const char *text) {
    const char *end = text;
    while (kb_is_word(*end))
        end++;
    return end > text && !*end && !kb_is_digit(*text);
}

bool kb_has_word(const char *text, const char *word) {
    size_t length = strlen(word);
    for (const char *at = text; length && (at = strstr(at, word)); at += length)
        if ((at == text || !kb_is_word(at[-1])) && !kb_is_word(at[length]))
            return true;
    return false;
}

static bool has_any(const char *text, const char *words, bool at_start) {
    for (size_t length; words && *(words += strspn(words, " ")); words += length) {
        length = strcspn(words, " ");
        if (at_start ? strncmp(text, words, length) == 0 : memmem(text, strlen(text), words, length) != NULL)
            return true;
    }
    return false;
}

bool kb_starts_with_any(const char *text, const char *words) {
    return has_any(text, words, true);
}

bool kb_contains_any(const char *text, const char *words) {
    return has_any(text, words, false);
}

const char *kb_trim(kb_arena *arena, const char *text, size_t length) {
    while (length && strchr(" \t\n", *text))
        text++, length--;
    while (length && strchr(" \t\n", text[length - 1]))
        length--;
    return kb_strndup(arena, text, length);
}

/* Where the digits end, or NULL if there are none or too many. */
static const char *digits(const char *text, uint64_t *value) {
    const char *at = text;
    for (*value = 0; kb_is_digit(*at); at++)
        if (__builtin_mul_overflow(*value, 10u, value) ||
            __builtin_add_overflow(*value, (unsigned)(*at - '0'), value))
            return NULL;
    return at > text ? at : NULL;
}

bool kb_parse_number(const char *text, uint64_t *out_value) {
    const char *end = digits(text, out_value);
    return end && !*end;
}

bool kb_parse_release(const char *text, unsigned *out_release) {
    uint64_t major, minor = 0;
    const char *end = digits(text, &major);
    bool valid = end && major && major <= 1000 && (*end != '.' || (digits(end + 1, &minor) && minor < 100));
    *out_release = valid ? (unsigned)(major * 100 + minor) : 0;
    return valid;
}

bool kb_parse_size(const char *text, uint64_t *out_value) {
    static const char units[] = "kmgt";
    const char *end = digits(text, out_value);
    if (!end || !*end)
        return end != NULL;
    const char *unit = strchr(units, kb_lower(*end++));
    return unit && (!*end || kb_same_folded(end, "b") || kb_same_folded(end, "ib")) &&
           !__builtin_mul_overflow(*out_value, (uint64_t)1024 << 10 * (unit - units), out_value);
}

enum { LONGEST_COMPARED = 63, MOST_LISTED = 24 };

/* Levenshtein distance, with case ignored. */
static size_t distance(const char *a, const char *b) {
    size_t row[LONGEST_COMPARED + 1], width = strlen(b) < LONGEST_COMPARED ? strlen(b) : LONGEST_COMPARED;
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; a[i] && i < LONGEST_COMPARED; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t swap = diagonal + (kb_lower(a[i]) != kb_lower(b[j - 1]));
            size_t gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = swap < gap ? swap : gap;
        }
    }
    return row[width];
}

void kb_set_unknown_error(const char *what, const char *name, const kb_strings *known) {
    const char *nearest = NULL;
    size_t length = strlen(name), least = (length + 2) / 3 + 1;
    KB_EACH (candidate, *known) {
        if (length >= strlen(*candidate) + least) /* the letters in excess are too many edits */
            continue;
        size_t edits = kb_starts_with(*candidate, name) && length > 2 ? 1 : distance(name, *candidate);
        if (edits < least)
            least = edits, nearest = *candidate;
    }
    kb_buf text = {0};
    kb_buf_printf(&text, "unknown %s '%s'", what, name);
    if (nearest)
        kb_buf_printf(&text, "; did you mean '%s'?", nearest);
    if (!known->count)
        kb_buf_puts(&text, " (there are none)");
    for (size_t i = 0; known->count <= MOST_LISTED && i < known->count; i++)
        kb_buf_printf(&text, "%s%s%s", i ? ", " : " (known: ", known->at[i], i + 1 < known->count ? "" : ")");
    kb_set_error("%s", kb_buf_text(&text));
    kb_buf_free(&text);
}

void kb_buf_json(kb_buf *buf, const char *text) {
    kb_buf_puts(buf, "\"");
    for (; *text; text++) {
        if ((uint8_t)*text < ' ' || *text == '"' || *text == '\\')
            kb_buf_printf(buf, "\\u%04x", (unsigned)*text);
        else
            kb_buf_add(buf, text, 1);
    }
    kb_buf_puts(buf, "\"");
}

void kb_buf_json_fields(kb_buf *buf, const char *const fields[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        kb_buf_printf(buf, "%s\"%s\": ", i ? ", " : "{", fields[i][0]);
        kb_buf_json(buf, fields[i][1] ? fields[i][1] : "");
    }
}
