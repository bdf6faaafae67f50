#include "source/directives.h"

#include "source/o2.h"

/* The load-only library gathers files to tell whether they have changed, and needs no more of them. */
#ifdef KB_FOR_LOADING
enum { NOTES_WORDS = false };
#else
enum { NOTES_WORDS = true };
#endif

typedef struct {
    kb_arena *arena;
    kb_lexer lexer;
    kb_directives found;
    kb_bytes parameters; /* of the macro being read */
} reader;

kb_include kb_read_header_name(kb_lexer *lexer, kb_arena *arena) {
    kb_token first = kb_peek(*lexer);
    kb_include include = {.angled = kb_token_is_sign(first, '<')};
    if (!include.angled && first.kind != KB_TOKEN_STRING)
        return include;
    size_t length = strcspn(first.text + 1, include.angled ? ">\n" : "\"\n");
    if (length && first.text[1 + length] == (include.angled ? '>' : '"')) {
        include.name = kb_strndup(arena, first.text + 1, length);
        lexer->at = first.start + length + 2;
    }
    return include;
}

static bool is_parameter(const reader *r, kb_token word) {
    kb_lexer list = {.text = (const char *)r->parameters.data, .size = r->parameters.size, .in_line = true};
    for (kb_token token; list.size && (token = kb_lex(&list)).kind != KB_TOKEN_END;)
        if (kb_same_bytes(kb_token_bytes(token), kb_token_bytes(word)))
            return true;
    return kb_token_is(word, "__VA_ARGS__");
}

/* Words with dots between them, up to a closing parenthesis. NULL for anything else. */
static const char *read_argument(reader *r, kb_lexer ahead) {
    const char *name = NULL;
    for (kb_token word; (word = kb_lex(&ahead)).kind == KB_TOKEN_WORD && !is_parameter(r, word);) {
        kb_token sign = kb_lex(&ahead);
        name = name ? kb_format(r->arena, "%s.%s", name, kb_token_copy(r->arena, word))
                    : kb_token_copy(r->arena, word);
        if (!kb_token_is_sign(sign, '.') || strlen(name) > KB_LONGEST_NESTED_NAME)
            return kb_token_is_sign(sign, ')') ? name : NULL;
    }
    return NULL;
}

static void note_mention(reader *r, kb_token token) {
    static const struct {
        const char *macros;
        kb_use_kind kind;
        bool sized;
    } kinds[] = {{"KBAKE_BOUNDS KBAKE_MIN_BLOCKS", KB_USE_BOUND, false},
                 {"KBAKE_MAX_THREADS", KB_USE_BOUND, true},
                 {"KBAKE_CONST", KB_USE_CONSTANT, false},
                 {"KBAKE_PARAM", KB_USE_PARAMETER, false}};
    for (size_t i = 0; NOTES_WORDS && *token.text == 'K' && i < KB_COUNT(kinds); i++) {
        if (!kb_token_is(token, kinds[i].macros))
            continue;
        kb_lexer ahead = r->lexer;
        kb_mention mention = {.use = {.kind = kinds[i].kind, .sized = kinds[i].sized},
                              .at = token.start,
                              .in_directive = ahead.in_directive};
        mention.use.name = kb_token_is_sign(kb_lex(&ahead), '(') ? read_argument(r, ahead) : NULL;
        KB_ADD(r->arena, r->found.mentions, mention);
    }
}

static void read_macro(reader *r) {
    if (kb_peek(r->lexer).kind != KB_TOKEN_WORD)
        return;
    kb_macro macro = {.name = kb_lex(&r->lexer)};
    const char *after = r->lexer.text + macro.name.end;
    while (*after == '(' && !kb_token_ends_line(kb_peek(r->lexer)) &&
           !kb_token_is_sign(kb_lex(&r->lexer), ')'))
        continue;
    r->parameters = (kb_bytes){(const uint8_t *)after, r->lexer.at - macro.name.end};
    macro.body = r->lexer;
    KB_ADD(r->arena, r->found.macros, macro);
}

static void read_directive(reader *r) {
    kb_token name = kb_lex(&r->lexer);
    if (kb_token_is(name, "include include_next import")) {
        kb_include include = kb_read_header_name(&r->lexer, r->arena);
        include.next = kb_token_is(name, "include_next");
        KB_ADD(r->arena, r->found.includes, include);
    } else if (kb_token_is(name, "define")) {
        read_macro(r);
    }
    bool tests = NOTES_WORDS && kb_token_is(name, "if elif ifdef ifndef elifdef elifndef");
    bool asks = NOTES_WORDS && kb_token_is(name, "ifdef ifndef undef");
    for (kb_token token = name; !kb_token_ends_line(token);) {
        token = kb_lex(&r->lexer);
        if (kb_token_is(token, "__has_include __has_include_next") &&
            kb_token_is_sign(kb_peek(r->lexer), '(')) {
            kb_lex(&r->lexer);
            kb_include include = kb_read_header_name(&r->lexer, r->arena);
            include.next = kb_token_is(token, "__has_include_next");
            include.probe = true;
            KB_ADD(r->arena, r->found.includes, include);
            continue;
        }
        if (!asks)
            note_mention(r, token);
        if (tests && token.kind == KB_TOKEN_WORD && !kb_token_is(token, "defined"))
            kb_strings_add(r->arena, &r->found.tested, kb_token_copy(r->arena, token));
        if (NOTES_WORDS && token.kind != KB_TOKEN_SIGN && !kb_token_is(name, "ifdef ifndef undef"))
            asks = kb_token_is(token, "defined");
    }
    r->parameters = (kb_bytes){0};
}

kb_directives kb_read_directives(kb_bytes text, kb_arena *arena) {
    reader r = {.arena = arena, .lexer = kb_lexer_of(text)};
    for (kb_token token; (token = kb_lex(&r.lexer)).kind != KB_TOKEN_END;)
        if (token.kind == KB_TOKEN_DIRECTIVE)
            read_directive(&r);
        else
            note_mention(&r, token);
    r.found.has_o2_words = NOTES_WORDS && kb_has_o2_words(text);
    return r.found;
}
