/* Arenas, lists and the byte buffer. All work zero-filled; error.h says what happens when memory runs out. */
#ifndef KB_MEMORY_H
#define KB_MEMORY_H

#include "base/error.h"

#include <stdarg.h>
#include <string.h>

#if defined(__SANITIZE_ADDRESS__)
#define KB_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define KB_ADDRESS_SANITIZER
#endif
#endif

#define KB_COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    const uint8_t *data;
    size_t size;
} kb_bytes;

static inline kb_bytes kb_bytes_of(const char *text) {
    return (kb_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool kb_same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool kb_same_bytes(kb_bytes a, kb_bytes b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

bool kb_starts_with(const char *text, const char *prefix);
bool kb_ends_with(const char *text, const char *suffix);

/* Memory that is freed all at once. One thread at a time. */
typedef struct {
    struct kb_block *blocks;
    uint8_t *next;
    size_t left;
} kb_arena;

/* Zero-filled and aligned to 16 bytes; NULL on failure. */
void *kb_alloc(kb_arena *arena, size_t count, size_t size);
/* The same, not filled. */
void *kb_alloc_raw(kb_arena *arena, size_t size);
void kb_arena_free(kb_arena *arena);
/* Makes `arena` the owner of all that `other` holds. */
void kb_arena_adopt(kb_arena *arena, kb_arena *other);

/* These end in NUL, and are empty on failure. */
const char *kb_strndup(kb_arena *arena, const char *text, size_t length);
const char *kb_strdup(kb_arena *arena, const char *text);
const char *kb_format(kb_arena *arena, const char *format, ...) KB_PRINTF(2, 3);
kb_bytes kb_copy(kb_arena *arena, kb_bytes bytes);

/* A list that grows in an arena. Adding moves the elements. */
#define KB_LIST(type)                                                                                        \
    struct {                                                                                                 \
        type *at;                                                                                            \
        size_t count, room;                                                                                  \
    }
#define KB_ADD(arena, list, ...)                                                                             \
    (kb_list_grow(arena, &(list).at, (list).count, &(list).room, sizeof(__typeof__(*(list).at)))             \
         ? (void)((list).at[(list).count] = __VA_ARGS__, (list).count++)                                     \
         : (void)0)
#define KB_EACH(item, list)                                                                                  \
    for (__typeof__(*(list).at) *item = (list).at; item && item < (list).at + (list).count; item++)

bool kb_list_grow(kb_arena *arena, void *at_pointer, size_t count, size_t *room, size_t size);

typedef KB_LIST(const char *) kb_strings;

#define KB_ABSENT SIZE_MAX

void kb_strings_add(kb_arena *arena, kb_strings *list, const char *text);
void kb_strings_add_new(kb_arena *arena, kb_strings *list, const char *text);
void kb_strings_extend(kb_arena *arena, kb_strings *list, const kb_strings *more);
/* Sorts the list, and drops what repeats. */
void kb_strings_sort(kb_strings *list);
size_t kb_strings_find(const kb_strings *list, const char *text);
static inline bool kb_strings_have(const kb_strings *list, const char *text) {
    return kb_strings_find(list, text) != KB_ABSENT;
}
/* The non-empty pieces between any of the separators. */
kb_strings kb_split(kb_arena *arena, const char *text, const char *separators);
const char *kb_join(kb_arena *arena, const kb_strings *list, const char *separator);

/* Growing bytes on the heap, always followed by a NUL. */
typedef struct {
    uint8_t *data;
    size_t size, room;
} kb_buf;

/* Adds `size` bytes for the caller to fill; NULL on failure. */
uint8_t *kb_buf_extend(kb_buf *buf, size_t size);
void kb_buf_add(kb_buf *buf, const void *data, size_t size);
void kb_buf_puts(kb_buf *buf, const char *text);
void kb_buf_printf(kb_buf *buf, const char *format, ...) KB_PRINTF(2, 3);
void kb_buf_vprintf(kb_buf *buf, const char *format, va_list arguments) KB_PRINTF(2, 0);
void kb_buf_free(kb_buf *buf);
/* Moves the content into the arena and empties the buffer. */
kb_bytes kb_buf_take(kb_buf *buf, kb_arena *arena);
const char *kb_buf_take_text(kb_buf *buf, kb_arena *arena);

static inline const char *kb_buf_text(const kb_buf *buf) {
    return buf->data ? (const char *)buf->data : "";
}

static inline kb_bytes kb_buf_bytes(const kb_buf *buf) {
    return (kb_bytes){(const uint8_t *)kb_buf_text(buf), buf->size};
}

#endif
