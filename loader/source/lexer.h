/* C++ tokens, with comments passed over and preprocessor lines marked. Nothing is expanded or evaluated. */
#ifndef KB_LEXER_H
#define KB_LEXER_H

#include "base/memory.h"

typedef enum {
    KB_TOKEN_END,
    KB_TOKEN_WORD,
    KB_TOKEN_LITERAL,   /* a number or a character */
    KB_TOKEN_STRING,    /* with its quotes */
    KB_TOKEN_SIGN,      /* one character */
    KB_TOKEN_DIRECTIVE, /* the '#' that starts a line */
    KB_TOKEN_LINE_END,  /* of a directive */
} kb_token_kind;

typedef struct {
    kb_token_kind kind;
    const char *text;
    size_t start, end; /* offsets in the file */
} kb_token;

/* A copy can look ahead. */
typedef struct {
    const char *text; /* followed by a NUL */
    size_t size, at;
    bool in_line, in_directive;
} kb_lexer;

kb_lexer kb_lexer_of(kb_bytes text);
kb_token kb_lex(kb_lexer *lexer);

static inline kb_token kb_peek(kb_lexer lexer) {
    return kb_lex(&lexer);
}

static inline bool kb_token_is_sign(kb_token token, char sign) {
    return token.kind == KB_TOKEN_SIGN && *token.text == sign;
}

static inline bool kb_token_ends_line(kb_token token) {
    return token.kind == KB_TOKEN_END || token.kind == KB_TOKEN_LINE_END;
}

static inline kb_bytes kb_token_bytes(kb_token token) {
    return (kb_bytes){(const uint8_t *)token.text, token.end - token.start};
}

static inline const char *kb_token_copy(kb_arena *arena, kb_token token) {
    return kb_strndup(arena, token.text, token.end - token.start);
}

/* Whether the token is one of the words, which are separated by spaces. */
bool kb_token_is(kb_token token, const char *words);

size_t kb_line_at(kb_bytes text, size_t offset);

#endif
