/* Text as people save and mistype it. */
#ifndef KB_TEXT_H
#define KB_TEXT_H

#include "base/memory.h"

/* The most that is read from a manifest, bounds file or key. */
#define KB_MAX_TEXT ((size_t)64 << 20)

bool kb_is_utf16(kb_bytes bytes); /* by its byte-order mark */

/* UTF-8 with LF line ends and no byte-order mark, from UTF-8 or marked UTF-16 with LF, CRLF or CR. */
kb_status kb_decode_text(kb_bytes bytes, const char *path, kb_arena *arena, const char **out_text);
kb_status kb_read_text(const char *path, kb_arena *arena, const char **out_text);

/* ASCII only, whatever the application's locale. */
static inline bool kb_is_digit(int c) {
    return c >= '0' && c <= '9';
}
static inline bool kb_is_word(int c) {
    return kb_is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z');
}
static inline char kb_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c | 32 : c);
}
bool kb_same_folded(const char *a, const char *b);
bool kb_is_identifier(const char *text);
/* Of letters, digits, underscores and those signs. */
bool kb_is_made_of(const char *text, const char *signs);
/* Whether `word` stands in `text` as a whole identifier. */
bool kb_has_word(const char *text, const char *word);
/* These take a list of words that are separated by spaces, or NULL for none. */
bool kb_starts_with_any(const char *text, const char *words);
bool kb_contains_any(const char *text, const char *words);
const char *kb_trim(kb_arena *arena, const char *text, size_t length);

/* Decimal digits and nothing else. */
bool kb_parse_number(const char *text, uint64_t *out_value);
/* "12.4" or "6.3.42134" as major * 100 + minor. What follows is passed over. */
bool kb_parse_release(const char *text, unsigned *out_release);
/* A number with an optional K, M, G or T (powers of 1024). */
bool kb_parse_size(const char *text, uint64_t *out_value);

/* "unknown mode 'fats'; did you mean 'fast'? ...", with KBAKE_ERROR_NOT_FOUND. */
#define kb_fail_unknown(what, name, known) (kb_set_unknown_error(what, name, known), KBAKE_ERROR_NOT_FOUND)
void kb_set_unknown_error(const char *what, const char *name, const kb_strings *known);

/* Appends a quoted JSON string. */
void kb_buf_json(kb_buf *buf, const char *text);
/* Opens an object with these names and texts, and leaves it open. NULL is the empty text. */
void kb_buf_json_fields(kb_buf *buf, const char *const fields[][2], size_t count);

#endif
