#include "model/names.h"

#include "base/text.h"

#include <stdlib.h>

/* Just past the bracket that closes the one at `at`. Inside parentheses, angles may be operators. */
static const char *past_group(const char *at) {
    size_t round = 0, angles = 0;
    do {
        round += (size_t)(*at == '(') - (size_t)(*at == ')' && round);
        if (!round)
            angles += (size_t)(*at == '<') - (size_t)(*at == '>' && angles);
    } while (*++at && (round || angles));
    return at;
}

/* Of "float ns::op<2>(float)", the part from "ns" up to the parameters. */
static const char *function_name(const char *text, const char **out_end) {
    const char *at = text;
    while (*at && *at != ')' && (*at != '(' || kb_starts_with(past_group(at), "::"))) {
        text = *at == ' ' ? at + 1 : text;
        at = *at == '<' || *at == '(' ? past_group(at) : at + 1;
    }
    *out_end = at;
    return text;
}

static void put_word(kb_buf *plain, const char *word, size_t length) {
    if (plain->size && kb_is_word(plain->data[plain->size - 1]))
        kb_buf_puts(plain, " ");
    kb_buf_add(plain, word, length);
}

const char *kb_name_plain(kb_arena *arena, const char *text) {
    static const char unnamed[] = "(anonymous namespace)::";
    if (kb_is_identifier(text))
        return text;
    kb_buf plain = {0};
    uint64_t owed =
        0; /* a bit for each open bracket, the innermost lowest: a `const` waits for its type's end */
    const char *skip_from = NULL, *skip_to = NULL;
    while (*(text += strspn(text, " \t\n"))) {
        size_t length = 0, digits = strspn(text, "0123456789");
        while (kb_is_word(text[length]))
            length++;
        bool leading = plain.size && strchr("<,(", plain.data[plain.size - 1]);
        kb_bytes word = {(const uint8_t *)text, length};
        if (text == skip_from) {
            length = (size_t)(skip_to - text);
        } else if (kb_starts_with(text, unnamed)) {
            length = strlen(unnamed);
        } else if (leading && kb_starts_with(text, "&(")) {
            skip_to = past_group(text + 1);
            length = (size_t)(function_name(text + 2, &skip_from) - text);
        } else if (leading && *text == '&' && kb_is_word(text[1])) {
            length = 1;
        } else if (leading && kb_same_bytes(word, kb_bytes_of("const"))) {
            owed |= 1;
        } else if (!length) {
            if (owed & 1 && strchr("*&,>)", *text))
                put_word(&plain, "const", strlen("const")), owed--;
            owed = strchr("<(", *text) ? owed << 1 : strchr(">)", *text) ? owed >> 1 : owed;
            kb_buf_add(&plain, text, length = 1);
        } else if (!kb_same_bytes(word, kb_bytes_of("__restrict__")) &&
                   !(kb_same_bytes(word, kb_bytes_of("int")) &&
                     kb_ends_with(kb_buf_text(&plain), "unsigned"))) {
            put_word(&plain, text,
                     digits && digits + strspn(text + digits, "uUlL") == length ? digits : length);
        }
        text += length;
    }
    return kb_buf_take_text(&plain, arena);
}

static const char *between(kb_arena *arena, const char *start, const char *end) {
    return kb_strndup(arena, start, (size_t)(end - start));
}

kb_name kb_name_parse(kb_arena *arena, const char *expression) {
    if (kb_is_identifier(expression))
        return (kb_name){"", expression, "", ""};
    const char *start = kb_name_plain(arena, expression), *parameters = "";
    if (*start == '(') {
        const char *end = past_group(start), *list = strstr(start, "*)(");
        parameters = list && list + 2 < end ? between(arena, list + 2, end - 1) : "";
        start = end;
    }
    start += kb_starts_with(start, "void ") ? strlen("void ") : 0;
    start += strspn(start, "&:");
    const char *base = start, *end = start + strcspn(start, ":<("), *after;
    while (kb_starts_with(after = *end == '<' ? past_group(end) : end, "::")) {
        base = after + 2;
        end = base + strcspn(base, ":<(");
    }
    parameters = *after ? after : parameters;
    return (kb_name){between(arena, start, base == start ? start : base - 2), between(arena, base, end),
                     between(arena, end, after), kb_same(parameters, "(void)") ? "()" : parameters};
}

const char *kb_name_qualified(kb_arena *arena, const kb_name *name) {
    return kb_format(arena, "%s%s%s%s", name->scope, *name->scope ? "::" : "", name->base, name->arguments);
}

/* Whether the asked namespaces are among the found ones, in their order: inline ones may be left out. */
static bool is_within(const char *asked, const char *found) {
    for (size_t length; *found; found += length + strspn(found + length, ":")) {
        length = strcspn(found, ":");
        if (strcspn(asked, ":") == length && strncmp(asked, found, length) == 0)
            asked += length + strspn(asked + length, ":");
    }
    return !*asked;
}

unsigned kb_name_fit(const kb_name *asked, const kb_name *found) {
    bool same_arguments = kb_same(asked->arguments, found->arguments);
    if (!kb_same(asked->base, found->base) || !is_within(asked->scope, found->scope) ||
        (*asked->arguments && !same_arguments) ||
        (*asked->parameters && *found->parameters && !kb_same(asked->parameters, found->parameters)))
        return 0;
    return kb_same(asked->scope, found->scope) ? 2u + same_arguments : 1;
}

kb_strings kb_name_bases(kb_arena *arena, const char *expression) {
    kb_strings bases = {0};
    kb_strings_add(arena, &bases, kb_name_parse(arena, expression).base);
    for (const char *at = strstr(expression, "_Z"); at && kb_is_identifier(expression) && *at; at++) {
        char *name;
        size_t length = kb_is_digit(*at) ? strtoull(at, &name, 10) : 0;
        if (length && length <= strlen(name))
            kb_strings_add(arena, &bases, kb_strndup(arena, name, length));
    }
    return bases;
}

enum { KEYS = 5 };

/* From the most exact to the least, so that one among thousands of instances or namesakes is a single step.
 */
static void keys_of(const kb_name *name, kb_arena *arena, const char *keys[KEYS]) {
    const char *innermost = strrchr(name->scope, ':');
    keys[3] = kb_format(arena, "%s%s", name->base, name->arguments);
    keys[2] = kb_format(arena, "%s %s", innermost ? innermost + 1 : name->scope, keys[3]);
    keys[1] = kb_format(arena, "::%s::%s", name->scope, keys[3]);
    keys[0] = kb_format(arena, "%s%s", keys[1], name->parameters);
    keys[4] = name->base;
}

void kb_index_add(kb_name_index *index, kb_arena *arena, const char *signature, const char *symbol) {
    size_t entry = index->names.count;
    kb_name name = kb_name_parse(arena, signature);
    const char *keys[KEYS];
    keys_of(&name, arena, keys);
    KB_ADD(arena, index->names, name);
    if (kb_no_memory())
        return;
    kb_multimap_add(arena, &index->entries, kb_format(arena, "=%s", symbol), entry);
    for (size_t i = 0; i < KEYS; i++)
        if (!i || !kb_same(keys[i], keys[i - 1]))
            kb_multimap_add(arena, &index->entries, keys[i], entry);
}

kb_indexes kb_index_find(const kb_name_index *index, const char *text, kb_arena *arena) {
    kb_indexes best = kb_multimap_get(&index->entries, kb_format(arena, "=%s", text));
    kb_name asked = kb_name_parse(arena, text);
    const char *keys[KEYS];
    keys_of(&asked, arena, keys);
    /* Without arguments, the keys between would hide a template's instances behind a plain namesake. */
    for (size_t i = 0; !best.count && i < KEYS; i += i == 1 && !*asked.arguments && !*asked.scope ? 3 : 1) {
        kb_indexes entries = kb_multimap_get(&index->entries, keys[i]);
        unsigned best_fit = 1;
        best = (kb_indexes){0};
        KB_EACH (entry, entries) {
            unsigned fit = kb_name_fit(&asked, &index->names.at[*entry]);
            if (fit > best_fit)
                best.count = 0, best_fit = fit;
            if (fit == best_fit)
                KB_ADD(arena, best, *entry);
        }
    }
    return best;
}
