#include "source/o2.h"

#include "source/lexer.h"

static bool read_name(kb_token token, kb_arena *arena, kb_o2_word *out_word) {
    if (token.kind != KB_TOKEN_WORD || !kb_starts_with(token.text, KB_O2_PREFIX))
        return false;
    const char *name = kb_token_copy(arena, token),
               *prefix = kb_same(name, KB_O2_PREFIX KB_WARP_SIZE_ROW) ? KB_O2_PREFIX
                         : kb_starts_with(name, KB_O2_BOUND)          ? KB_O2_BOUND
                                                                      : KB_O2_PARAMETER;
    if (!kb_starts_with(name, prefix))
        return false;
    *out_word = (kb_o2_word){.kind = kb_same(prefix, KB_O2_BOUND) ? KB_USE_BOUND : KB_USE_PARAMETER,
                             .row = name + strlen(prefix),
                             .at = token.start};
    return true;
}

static kb_indexes places_of_values(kb_lexer body, kb_arena *arena) {
    kb_indexes places = {0};
    size_t end = body.at;
    KB_ADD(arena, places, end);
    for (kb_token token; !kb_token_ends_line(token = kb_lex(&body)); end = token.end)
        if (kb_token_is_sign(token, ','))
            KB_ADD(arena, places, token.end);
    KB_ADD(arena, places, end);
    return places;
}

/* After `#ifndef NAME`: its definition, and nothing else. */
static bool only_a_default_follows(kb_lexer ahead, kb_token name) {
    if (!kb_token_ends_line(kb_lex(&ahead)) || kb_lex(&ahead).kind != KB_TOKEN_DIRECTIVE ||
        !kb_token_is(kb_lex(&ahead), "define") ||
        !kb_same_bytes(kb_token_bytes(kb_lex(&ahead)), kb_token_bytes(name)))
        return false;
    while (!kb_token_ends_line(kb_lex(&ahead)))
        continue;
    return kb_lex(&ahead).kind == KB_TOKEN_DIRECTIVE && kb_token_is(kb_lex(&ahead), "endif");
}

bool kb_has_o2_words(kb_bytes text) {
    return memmem(text.data, text.size, KB_O2_BOUND, strlen(KB_O2_BOUND)) ||
           memmem(text.data, text.size, KB_O2_PARAMETER, strlen(KB_O2_PARAMETER)) ||
           memmem(text.data, text.size, KB_O2_PREFIX KB_WARP_SIZE_ROW, strlen(KB_O2_PREFIX KB_WARP_SIZE_ROW));
}

kb_o2_words kb_find_o2_words(kb_bytes text, kb_arena *arena) {
    kb_o2_words words = {0};
    kb_lexer lexer = kb_lexer_of(text);
    kb_token last_word = {0};
    if (!kb_has_o2_words(text))
        return words;
    for (kb_token token; (token = kb_lex(&lexer)).kind != KB_TOKEN_END;) {
        kb_o2_word word;
        if (read_name(token, arena, &word)) {
            kb_token before = lexer.in_directive ? last_word : (kb_token){0};
            if (kb_token_is(before, "define undef"))
                word.role = KB_O2_SET;
            else if (kb_token_is(before, "ifndef") && only_a_default_follows(lexer, token))
                word.role = KB_O2_GUARDED;
            else if (kb_token_is(before, "ifdef ifndef elifdef elifndef defined"))
                word.role = KB_O2_TESTED;
            else if (token.text[token.end - token.start - 1] == '_' || kb_token_is_sign(kb_peek(lexer), '#'))
                word.role = KB_O2_PASTED;
            if (kb_token_is(before, "define"))
                word.values = places_of_values(lexer, arena);
            KB_ADD(arena, words, word);
        }
        last_word = token.kind == KB_TOKEN_SIGN ? last_word : token;
    }
    return words;
}

const char *kb_o2_row_of(const kb_uses *uses, const char *kernel, kb_arena *arena) {
    static const char start[] = "krnl_", twin[] = "_multi";
    if (!kb_starts_with(kernel, start))
        return "";
    kernel += strlen(start);
    size_t at = kb_find_use(uses, KB_USE_BOUND, kernel);
    if (at == KB_ABSENT && kb_ends_with(kernel, twin))
        at = kb_find_use(uses, KB_USE_BOUND, kb_strndup(arena, kernel, strlen(kernel) - strlen(twin)));
    return at != KB_ABSENT && uses->at[at].macro ? uses->at[at].name : "";
}
