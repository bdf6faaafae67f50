#include "source/lexer.h"

#include "base/text.h"

kb_lexer kb_lexer_of(kb_bytes text) {
    const char *chars = (const char *)text.data;
    return (kb_lexer){.text = chars, .size = text.size, .at = kb_starts_with(chars, "\xef\xbb\xbf") ? 3 : 0};
}

/* The length of a backslash and the line end after it, or 0. */
static size_t continuation(const char *at) {
    size_t spaces = *at == '\\' ? strspn(at + 1, " \t\r") : 0;
    return *at == '\\' && at[1 + spaces] == '\n' ? spaces + 2 : 0;
}

static void skip_past(kb_lexer *lexer, size_t from, const char *end, size_t length) {
    const char *found = memmem(lexer->text + from, lexer->size - from, end, length);
    lexer->at = found ? (size_t)(found - lexer->text) + length : lexer->size;
}

static void skip_space(kb_lexer *lexer) {
    while (lexer->at < lexer->size) {
        const char *at = lexer->text + lexer->at;
        if (*at == '\n' && lexer->in_directive)
            return;
        if ((uint8_t)*at <= ' ') {
            lexer->in_line &= *at != '\n';
            lexer->at++;
        } else if (continuation(at)) {
            lexer->at += continuation(at);
        } else if (at[0] == '/' && at[1] == '*') {
            skip_past(lexer, lexer->at + 2, "*/", 2);
        } else if (at[0] == '/' && at[1] == '/') {
            for (; lexer->at < lexer->size && *at != '\n'; at = lexer->text + lexer->at)
                lexer->at += continuation(at) ? continuation(at) : 1;
        } else {
            return;
        }
    }
}

/* An open quote ends with its line: prose in `#if 0` has apostrophes. */
static void skip_quoted(kb_lexer *lexer) {
    char quote = lexer->text[lexer->at++];
    while (lexer->at < lexer->size && lexer->text[lexer->at] != '\n') {
        const char *at = lexer->text + lexer->at;
        lexer->at += continuation(at) ? continuation(at) : *at == '\\' && at[1] ? 2 : 1;
        if (*at == quote)
            return;
    }
}

static bool skip_raw_string(kb_lexer *lexer) {
    char end[20] = ")";
    size_t length = strcspn(lexer->text + lexer->at + 1, "() \n\\\"");
    if (length > sizeof end - 3 || lexer->text[lexer->at + 1 + length] != '(')
        return false;
    memcpy(end + 1, lexer->text + lexer->at + 1, length);
    end[length + 1] = '"';
    skip_past(lexer, lexer->at + 1, end, length + 2);
    return true;
}

static bool in_word(char c) {
    return kb_is_word(c) || c == '$' || (uint8_t)c >= 128;
}

kb_token kb_lex(kb_lexer *lexer) {
    skip_space(lexer);
    const char *text = lexer->text;
    kb_token token = {.kind = KB_TOKEN_SIGN, .text = text + lexer->at, .start = lexer->at, .end = lexer->at};
    char first = *token.text;
    if (lexer->at >= lexer->size || first == '\n') {
        token.kind = lexer->in_directive ? KB_TOKEN_LINE_END : KB_TOKEN_END;
        lexer->in_directive = false;
        return token;
    }
    if (first == '"' || first == '\'') {
        token.kind = first == '"' ? KB_TOKEN_STRING : KB_TOKEN_LITERAL;
        skip_quoted(lexer);
    } else if (in_word(first)) {
        bool number = kb_is_digit(first);
        token.kind = number ? KB_TOKEN_LITERAL : KB_TOKEN_WORD;
        while (in_word(text[lexer->at]) ||
               (number && text[lexer->at] == '\'' && in_word(text[lexer->at + 1])))
            lexer->at++;
        token.end = lexer->at;
        if (text[lexer->at] == '"' && kb_token_is(token, "R LR uR UR u8R") && skip_raw_string(lexer))
            token.kind = KB_TOKEN_LITERAL;
    } else {
        lexer->at++;
        if (first == '#' && !lexer->in_line)
            token.kind = KB_TOKEN_DIRECTIVE, lexer->in_directive = true;
    }
    lexer->in_line = true;
    token.end = lexer->at;
    return token;
}

bool kb_token_is(kb_token token, const char *words) {
    size_t length = token.end - token.start;
    for (const char *word = words; token.kind == KB_TOKEN_WORD && word;) {
        if (*word == *token.text && strncmp(word, token.text, length) == 0 &&
            (!word[length] || word[length] == ' '))
            return true;
        word = strchr(word, ' ');
        word = word ? word + 1 : NULL;
    }
    return false;
}

size_t kb_line_at(kb_bytes text, size_t offset) {
    size_t line = 1;
    for (size_t i = 0; i < offset && i < text.size; i++)
        line += text.data[i] == '\n';
    return line;
}
