#include "source/declarators.h"

kb_lexer kb_lexer_in(kb_bytes text, kb_span span) {
    return (kb_lexer){.text = (const char *)text.data, .size = span.end, .at = span.start, .in_line = true};
}

kb_token kb_lex_code(kb_lexer *lexer) {
    kb_token token;
    while ((token = kb_lex(lexer)).kind == KB_TOKEN_DIRECTIVE)
        while (!kb_token_ends_line(kb_lex(lexer))) {
        }
    return token;
}

kb_token kb_peek_code(kb_lexer lexer) {
    return kb_lex_code(&lexer);
}

static bool is_any(kb_token token, const char *signs) {
    return token.kind == KB_TOKEN_SIGN && strchr(signs, *token.text);
}

/* Inside other brackets an angle may be an operator, and one that is taken for a bracket ends with its
 * statement. */
void kb_skip_brackets(kb_lexer *lexer, kb_token opening) {
    long angles = *opening.text == '<', others = !angles;
    for (kb_token token; angles + others > 0 && (token = kb_lex_code(lexer)).kind != KB_TOKEN_END;) {
        others += is_any(token, "([{") - is_any(token, ")]}");
        if (angles && others <= 0)
            angles = others || is_any(token, ";") ? 0 : angles + is_any(token, "<") - is_any(token, ">");
    }
}

/* Its name is its last word, unless that is part of its type. Returns the token that ends it. */
static kb_token read_declarator(kb_lexer *lexer, kb_arena *arena, kb_declarator *item) {
    kb_token token, last = {0}, first = {0}, name = {0};
    size_t words = 0;
    bool assigned = false;
    *item = (kb_declarator){.span = {lexer->at, lexer->at}};
    for (; (token = kb_lex_code(lexer)).kind != KB_TOKEN_END && !is_any(token, ",)>"); last = token) {
        if (is_any(token, "([{<"))
            kb_skip_brackets(lexer, token);
        item->span.end = lexer->at;
        item->is_read_only |= memmem(token.text, lexer->at - token.start, "grid_constant", 13) != NULL;
        if ((assigned |= is_any(token, "=")))
            continue;
        item->is_pack |= is_any(token, ".");
        if (token.kind != KB_TOKEN_WORD || kb_token_is(token, KB_QUALIFIER_WORDS " " KB_ATTRIBUTE_WORDS))
            continue;
        bool names = words++ && !is_any(last, ":") && !kb_token_is(last, "struct union enum") &&
                     !kb_token_is(token, KB_TYPE_WORDS);
        first = words == 1 ? token : first;
        name = names ? token : (kb_token){0};
    }
    item->name = name.text ? kb_token_copy(arena, name) : "";
    item->is_type = words == 2 && kb_token_is(first, "class typename");
    return token;
}

kb_declarators kb_read_declarators(kb_lexer *lexer, kb_arena *arena) {
    kb_declarators list = {0};
    kb_lexer ahead = *lexer;
    bool is_void = kb_token_is(kb_lex_code(&ahead), "void") && kb_lex_code(&ahead).kind == KB_TOKEN_END;
    for (bool more = !is_void; more;) {
        kb_declarator item;
        more = is_any(read_declarator(lexer, arena, &item), ",");
        if (item.span.end > item.span.start)
            KB_ADD(arena, list, item);
    }
    return list;
}
