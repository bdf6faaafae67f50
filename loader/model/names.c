#include "model/names.h"

#include "base/text.h"

/* Drops spaces between signs, and the suffixes of integers. */
static const char *plain_arguments(kb_arena *arena, const char *text) {
    kb_buf plain = {0};
    for (bool after_word = false; *(text += strspn(text, " "));) {
        size_t length = 0;
        while (kb_is_word(text[length]))
            length++;
        if (length && after_word)
            kb_buf_puts(&plain, " ");
        after_word = length > 0;
        length += !length;
        size_t digits = strspn(text, "0123456789");
        kb_buf_add(&plain, text,
                   digits && digits + strspn(text + digits, "uUlL") == length ? digits : length);
        text += length;
    }
    return kb_buf_take_text(&plain, arena);
}

kb_name kb_name_parse(kb_arena *arena, const char *expression) {
    const char *start = expression + strspn(expression, " ");
    for (size_t depth = 0; *start && (depth || *start == '('); start++)
        depth += (size_t)(*start == '(') - (size_t)(*start == ')');
    start += strspn(start, " &:");
    const char *end = start + strcspn(start, "<"), *base = end;
    while (base > start && base[-1] != ':')
        base--;
    return (kb_name){.scope = kb_trim(arena, start, base - start > 2 ? (size_t)(base - start) - 2 : 0),
                     .base = kb_trim(arena, base, (size_t)(end - base)),
                     .arguments = plain_arguments(arena, end)};
}

unsigned kb_name_fit(const kb_name *asked, const kb_name *found) {
    if (!kb_same(asked->base, found->base))
        return 0;
    if (kb_same(asked->scope, found->scope))
        return 2;
    size_t length = strlen(asked->scope);
    for (const char *at = found->scope; length && (at = strstr(at, asked->scope)); at++)
        if ((at == found->scope || at[-1] == ':') && (!at[length] || at[length] == ':'))
            return 1;
    return !length;
}
