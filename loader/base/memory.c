#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 16, BLOCK_SIZE = 1008 }; /* small: a load opens several arenas, and fills none */

struct kb_block {
    struct kb_block *next;
    _Alignas(ALIGNMENT) uint8_t data[];
};

bool kb_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool kb_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && kb_same(text + length - tail, suffix);
}

void *kb_alloc_raw(kb_arena *arena, size_t size) {
    if (size > SIZE_MAX / 4) {
        kb_note_no_memory();
        return NULL;
    }
#ifdef KB_ADDRESS_SANITIZER
    size += !size;
    bool alone = true; /* so that the sanitizer sees the edges of each allocation */
#else
    size = size ? (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1) : ALIGNMENT;
    bool alone = size > BLOCK_SIZE / 2;
#endif
    if (size > arena->left) {
        struct kb_block *block = malloc(sizeof *block + (alone ? size : BLOCK_SIZE));
        if (!block) {
            kb_note_no_memory();
            return NULL;
        }
        block->next = arena->blocks;
        arena->blocks = block;
        if (alone)
            return block->data;
        arena->next = block->data;
        arena->left = BLOCK_SIZE;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *kb_alloc(kb_arena *arena, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    void *memory = kb_alloc_raw(arena, total);
    return memory ? memset(memory, 0, total) : NULL;
}

void kb_arena_free(kb_arena *arena) {
    struct kb_block *block = arena->blocks;
    *arena = (kb_arena){0};
    while (block) {
        struct kb_block *next = block->next;
        free(block);
        block = next;
    }
}

void kb_arena_adopt(kb_arena *arena, kb_arena *other) {
    struct kb_block **last = &other->blocks;
    while (*last)
        last = &(*last)->next;
    *last = arena->blocks;
    arena->blocks = other->blocks;
    *other = (kb_arena){0};
}

kb_bytes kb_copy(kb_arena *arena, kb_bytes bytes) {
    uint8_t *copy = bytes.size ? kb_alloc_raw(arena, bytes.size + 1) : NULL;
    if (!copy)
        return kb_bytes_of("");
    memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = 0;
    return (kb_bytes){copy, bytes.size};
}

const char *kb_strndup(kb_arena *arena, const char *text, size_t length) {
    return (const char *)kb_copy(arena, (kb_bytes){(const uint8_t *)text, length}).data;
}

const char *kb_strdup(kb_arena *arena, const char *text) {
    return kb_strndup(arena, text, strlen(text));
}

const char *kb_format(kb_arena *arena, const char *format, ...) {
    kb_buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    kb_buf_vprintf(&text, format, arguments);
    va_end(arguments);
    return kb_buf_take_text(&text, arena);
}

bool kb_list_grow(kb_arena *arena, void *at_pointer, size_t count, size_t *room, size_t size) {
    if (count < *room)
        return true;
    size_t wanted = count ? 2 * count : 4;
    void *old, *larger = kb_alloc(arena, wanted, size);
    if (!larger)
        return false;
    memcpy(&old, at_pointer, sizeof old);
    if (count)
        memcpy(larger, old, count * size);
    memcpy(at_pointer, &larger, sizeof larger);
    *room = wanted;
    return true;
}

void kb_strings_add(kb_arena *arena, kb_strings *list, const char *text) {
    KB_ADD(arena, *list, text);
}

void kb_strings_add_new(kb_arena *arena, kb_strings *list, const char *text) {
    if (!kb_strings_have(list, text))
        kb_strings_add(arena, list, text);
}

void kb_strings_extend(kb_arena *arena, kb_strings *list, const kb_strings *more) {
    KB_EACH (text, *more)
        kb_strings_add(arena, list, *text);
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void kb_strings_sort(kb_strings *list) {
    size_t kept = 0;
    if (list->count)
        qsort(list->at, list->count, sizeof *list->at, by_text);
    KB_EACH (text, *list)
        if (!kept || !kb_same(*text, list->at[kept - 1]))
            list->at[kept++] = *text;
    list->count = kept;
}

size_t kb_strings_find(const kb_strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (kb_same(list->at[i], text))
            return i;
    return KB_ABSENT;
}

kb_strings kb_split(kb_arena *arena, const char *text, const char *separators) {
    kb_strings pieces = {0};
    while (*(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        kb_strings_add(arena, &pieces, kb_strndup(arena, text, length));
        text += length;
    }
    return pieces;
}

const char *kb_join(kb_arena *arena, const kb_strings *list, const char *separator) {
    kb_buf text = {0};
    for (size_t i = 0; i < list->count; i++)
        kb_buf_printf(&text, "%s%s", i ? separator : "", list->at[i]);
    return kb_buf_take_text(&text, arena);
}

uint8_t *kb_buf_extend(kb_buf *buf, size_t size) {
    if (size >= buf->room - buf->size) {
        size_t room = buf->room * 2 > buf->size + size ? buf->room * 2 : buf->size + size + 256;
        uint8_t *larger = size < SIZE_MAX / 4 ? realloc(buf->data, room) : NULL;
        if (!larger) {
            kb_note_no_memory();
            return NULL;
        }
        buf->data = larger;
        buf->room = room;
    }
    buf->size += size;
    buf->data[buf->size] = 0;
    return buf->data + buf->size - size;
}

void kb_buf_add(kb_buf *buf, const void *data, size_t size) {
    uint8_t *place = size ? kb_buf_extend(buf, size) : NULL;
    if (place)
        memcpy(place, data, size);
}

void kb_buf_puts(kb_buf *buf, const char *text) {
    kb_buf_add(buf, text, strlen(text));
}

void kb_buf_vprintf(kb_buf *buf, const char *format, va_list arguments) {
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof small, format, again);
    va_end(again);
    if (length < 0) {
        kb_note_no_memory();
    } else if ((size_t)length < sizeof small) {
        kb_buf_add(buf, small, (size_t)length);
    } else {
        uint8_t *place = kb_buf_extend(buf, (size_t)length);
        if (place)
            vsnprintf((char *)place, (size_t)length + 1, format, arguments);
    }
}

void kb_buf_printf(kb_buf *buf, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kb_buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void kb_buf_free(kb_buf *buf) {
    free(buf->data);
    *buf = (kb_buf){0};
}

kb_bytes kb_buf_take(kb_buf *buf, kb_arena *arena) {
    kb_bytes copy = kb_copy(arena, kb_buf_bytes(buf));
    kb_buf_free(buf);
    return copy;
}

const char *kb_buf_take_text(kb_buf *buf, kb_arena *arena) {
    return (const char *)kb_buf_take(buf, arena).data;
}
