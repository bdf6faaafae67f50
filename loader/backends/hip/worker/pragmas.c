/* clang expands the macros in `#pragma unroll N` when it compiles, but not when it only preprocesses. So its
 * text comes with every definition, and those that a pragma needs are kept around that pragma alone. */
#include "backends/hip/worker/worker.h"

#include "base/map.h"
#include "source/lexer.h"

#include <stdlib.h>

typedef struct {
    kb_arena *arena;
    kb_map names;
    KB_LIST(kb_lexer) definitions; /* each at its name; empty when it has been undefined */
    kb_buf text;
} settler;

static void define(settler *s, kb_lexer at_name, bool defined) {
    size_t index = kb_map_add(s->arena, &s->names, kb_token_bytes(kb_peek(at_name)), s->definitions.count);
    at_name.size *= defined;
    if (index >= s->definitions.count)
        KB_ADD(s->arena, s->definitions, at_name);
    else
        s->definitions.at[index] = at_name;
}

static void put_definitions(settler *s, kb_lexer words, kb_strings *names) {
    for (kb_token word; !kb_token_ends_line(word = kb_lex(&words));) {
        size_t index = kb_map_get(&s->names, kb_token_bytes(word));
        const char *name = kb_token_copy(s->arena, word);
        if (index >= s->definitions.count || !s->definitions.at[index].size || kb_strings_have(names, name) ||
            kb_no_memory())
            continue;
        const char *line = s->definitions.at[index].text + s->definitions.at[index].at;
        kb_strings_add(s->arena, names, name);
        kb_buf_printf(&s->text, "#pragma push_macro(\"%s\")\n#define%.*s\n", name, (int)strcspn(line, "\n"),
                      line);
        put_definitions(s, s->definitions.at[index], names);
    }
}

static void put_pragma(settler *s, kb_lexer words, kb_bytes line, size_t number) {
    kb_strings names = {0};
    put_definitions(s, words, &names);
    if (names.count)
        kb_buf_printf(&s->text, "# %zu\n", number);
    kb_buf_add(&s->text, line.data, line.size);
    KB_EACH (name, names)
        kb_buf_printf(&s->text, "\n#pragma pop_macro(\"%s\")", *name);
    if (names.count)
        kb_buf_printf(&s->text, "\n# %zu", number + 1);
}

/* The project's paths are relative, as they are for other compilers. */
static void put_marker(settler *s, kb_bytes line) {
    static const char prefix[] = "\"" KB_WORKING_DIR;
    const uint8_t *found = memmem(line.data, line.size, prefix, strlen(prefix));
    size_t kept = found ? (size_t)(found - line.data) + 1 : line.size,
           resumed = found ? kept + strlen(KB_WORKING_DIR) : kept;
    kb_buf_add(&s->text, line.data, kept);
    kb_buf_add(&s->text, line.data + resumed, line.size - resumed);
}

kb_bytes kb_settle_macros(kb_bytes text, kb_arena *arena) {
    settler s = {.arena = arena};
    kb_lexer lexer = kb_lexer_of(text);
    size_t done = 0, number = 1;
    for (kb_token hash; (hash = kb_lex(&lexer)).kind != KB_TOKEN_END;) {
        if (hash.kind != KB_TOKEN_DIRECTIVE)
            continue;
        kb_token name = kb_lex(&lexer);
        kb_lexer rest = lexer;
        kb_bytes before = {text.data + done, hash.start - done},
                 line = {text.data + hash.start, strcspn(hash.text, "\n")};
        kb_buf_add(&s.text, before.data, before.size);
        number += kb_line_at(before, before.size) - 1;
        lexer.at = done = hash.start + line.size;
        if (kb_token_is(name, "define undef"))
            define(&s, rest, kb_token_is(name, "define"));
        if (kb_token_is(name, "pragma"))
            put_pragma(&s, rest, line, number);
        else if (!kb_token_is(name, "define")) /* an #undef may be of a macro that hipRTC has built in */
            put_marker(&s, line);
        if (name.kind == KB_TOKEN_LITERAL)
            number = strtoul(name.text, NULL, 10) - 1;
    }
    kb_buf_add(&s.text, text.data + done, text.size - done);
    return kb_buf_take(&s.text, arena);
}
