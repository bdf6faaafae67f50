#include "source/definitions.h"

#include "base/text.h"

enum { DEEPEST = 32 };

typedef struct {
    kb_lexer lexer;
    kb_arena *arena;
    kb_definitions found;
} reader;

/* The statement being read. */
typedef struct {
    const char *scope;
    size_t head, typedef_at, class_at;
    bool is_alias, is_const, is_namespace, is_enum, is_special, has_bases, is_function;
    kb_token last, class_name;
} statement;

static void add(reader *r, const statement *s, kb_token name, kb_definition_kind kind, size_t at) {
    if (name.kind != KB_TOKEN_WORD)
        return;
    kb_multimap_add(r->arena, &r->found.by_name, kb_token_copy(r->arena, name), r->found.list.count);
    KB_ADD(r->arena, r->found.list, (kb_definition){kind, s->scope, at, s->head});
}

static void read_word(reader *r, statement *s, kb_token word) {
    if (kb_token_is(word, "template") && kb_token_is_sign(kb_peek_code(r->lexer), '<')) {
        kb_token angle = kb_lex_code(&r->lexer);
        s->head = angle.end;
        kb_skip_brackets(&r->lexer, angle);
    } else if (kb_token_is(word, "struct class union enum")) {
        s->class_at = s->is_enum ? s->class_at : word.start;
        s->is_enum |= kb_token_is(word, "enum");
    } else if (kb_token_is(word, "typedef")) {
        s->typedef_at = word.end;
    } else if (s->is_namespace) {
        s->scope = kb_format(r->arena, "%s%s::", s->scope, kb_token_copy(r->arena, word));
    } else if (s->class_at && !s->has_bases && !kb_token_is(word, "final")) {
        s->class_name = word;
    }
    s->is_namespace |= kb_token_is(word, "namespace");
    s->is_alias |= kb_token_is(word, "using");
    s->is_const |= kb_token_is(word, "const constexpr");
    s->is_function |= kb_token_is(word, "operator");
}

static void read_scope(reader *r, const char *scope, bool of_enum, unsigned depth);

/* Returns whether the statement goes on after the braces. */
static bool read_braces(reader *r, statement *s, kb_token brace, unsigned depth) {
    bool is_class = s->class_at && !s->is_function;
    if (is_class)
        add(r, s, s->class_name, s->is_special ? KB_SPECIAL_NAME : KB_CLASS_NAME, s->class_at);
    if (depth == DEEPEST || s->is_special ||
        !(is_class || s->is_namespace || s->last.kind == KB_TOKEN_STRING))
        kb_skip_brackets(&r->lexer, brace);
    else if (is_class && !s->is_enum && s->class_name.text)
        read_scope(r, kb_format(r->arena, "%s%s::", s->scope, kb_token_copy(r->arena, s->class_name)), false,
                   depth + 1);
    else
        read_scope(r, s->scope, s->is_enum, depth + 1);
    s->class_at = 0;
    return is_class;
}

/* Returns whether the statement goes on. */
static bool read_sign(reader *r, statement *s, kb_token sign, unsigned depth) {
    char c = *sign.text;
    if (c == '{')
        return read_braces(r, s, sign, depth);
    if (s->typedef_at && strchr(";,[", c))
        add(r, s, s->last, KB_TYPEDEF_NAME, s->typedef_at);
    if (c == '=' && !s->is_function && (s->is_alias || s->is_const))
        add(r, s, s->last, s->is_alias ? KB_ALIAS_NAME : KB_NUMBER_NAME, sign.end);
    s->is_special |= c == '<' && s->class_at && !s->has_bases;
    s->has_bases |= c == ':' && s->class_at && sign.text[1] != ':' && sign.text[-1] != ':';
    s->is_function |= c == '(';
    if (c == '(' || c == '[' || (c == '<' && (s->class_at || s->typedef_at)))
        kb_skip_brackets(&r->lexer, sign);
    return c != ';';
}

static void read_scope(reader *r, const char *scope, bool of_enum, unsigned depth) {
    const statement fresh = {.scope = scope, .is_const = of_enum};
    statement s = fresh;
    for (kb_token token; (token = kb_lex_code(&r->lexer)).kind != KB_TOKEN_END;) {
        if (kb_token_is_sign(token, '}') && depth)
            return;
        if (kb_token_is(token, KB_ATTRIBUTE_WORDS)) {
            kb_skip_brackets(&r->lexer, kb_lex_code(&r->lexer));
            continue;
        }
        if (token.kind == KB_TOKEN_WORD)
            read_word(r, &s, token);
        if (token.kind != KB_TOKEN_SIGN || read_sign(r, &s, token, depth))
            s.last = token;
        else
            s = fresh;
    }
}

kb_definitions kb_read_definitions(kb_bytes text, kb_arena *arena) {
    reader r = {.lexer = kb_lexer_of(text), .arena = arena};
    read_scope(&r, "", false, 0);
    return r.found;
}

/* Inline namespaces, bases and `using` all hide where a name is, so one that is out of sight may do too. */
static size_t fit(const kb_definition *found, const char *scope, const char *qualifier) {
    size_t length = strlen(found->scope), near = 0;
    if (*qualifier && !kb_ends_with(found->scope, qualifier))
        return strstr(found->scope, qualifier) ? 2 : !length;
    length -= strlen(qualifier);
    while (near < length && found->scope[near] == scope[near])
        near++;
    return near == length ? 3 + length : 1;
}

const kb_definition *kb_find_definition(const kb_definitions *all, const char *scope, const char *qualifier,
                                        const char *name) {
    const kb_definition *best = NULL;
    size_t best_fit = 0;
    kb_indexes namesakes = kb_multimap_get(&all->by_name, name);
    KB_EACH (index, namesakes) {
        const kb_definition *each = &all->list.at[*index];
        size_t its = *index < all->list.count ? fit(each, scope, qualifier) : 0;
        /* Of a class and its `typedef struct S S;`, the class. */
        if (its > best_fit || (its && its == best_fit && best->kind != KB_SPECIAL_NAME &&
                               (each->kind == KB_SPECIAL_NAME || each->kind < best->kind)))
            best = each, best_fit = its;
    }
    return best && best->kind != KB_SPECIAL_NAME ? best : NULL;
}
