#include "source/outline.h"

#include <stdlib.h>

enum { DEEPEST = 64 };

/* The declaration being read, up to its semicolon or the end of its body. */
typedef struct {
    kb_site site;
    bool begun, global, named, assigned, initialises, is_class, is_namespace, is_function;
    bool is_static, is_const, is_foreign, is_inline, noinline, deduced, is_constant;
    size_t device_at, angles, namespace_at;
    kb_token name;
    kb_strings variables;
} statement;

typedef struct {
    kb_arena *arena;
    const kb_compile_ops *language;
    kb_lexer lexer;
    kb_outline found;
    statement now;
    kb_token last; /* after a closing angle, the name that the arguments are for */
    kb_token before_angle[DEEPEST];
    kb_span file;
    bool in_project;
    size_t depth;
    const char *scopes[DEEPEST + 1];
    uint64_t unnamed, classes; /* a bit for each open scope */
} reader;

/* A line marker is `# 12 "path"` or `#line 12 "path"`. The project's paths are the relative ones. */
static void read_directive(reader *r, kb_token hash) {
    kb_token token = kb_lex(&r->lexer);
    bool marker = token.kind == KB_TOKEN_LITERAL || kb_token_is(token, "line");
    r->now.site.has_directive |= r->now.begun && !marker && !kb_token_is(token, "pragma");
    for (; !kb_token_ends_line(token); token = kb_lex(&r->lexer)) {
        if (!marker || token.kind != KB_TOKEN_STRING)
            continue;
        bool own = !strchr("/<", token.text[1]) && !memmem(token.text, token.end - token.start, ".kbake/", 7);
        if (own && !r->in_project && !r->depth && !r->now.begun)
            KB_ADD(r->arena, r->found.stops, hash.start);
        r->in_project = own;
        r->file = (kb_span){token.start, token.end};
    }
}

static bool is_mark(kb_token token) {
    return token.kind == KB_TOKEN_WORD && *token.text == 'K' && kb_starts_with(token.text, "KBAKE_");
}

static kb_token next(reader *r) {
    kb_token token;
    while ((token = kb_lex(&r->lexer)).kind == KB_TOKEN_DIRECTIVE)
        read_directive(r, token);
    if (is_mark(token))
        KB_ADD(r->arena, r->found.marks, (kb_span){token.start, token.end});
    return token;
}

static int nesting(kb_token token) {
    return token.kind != KB_TOKEN_SIGN
               ? 0
               : (strchr("([{", *token.text) != NULL) - (strchr(")]}", *token.text) != NULL);
}

/* From just after an opening bracket to just after its closing one. False if there is none. */
static bool skip_group(reader *r) {
    kb_token token = {.kind = KB_TOKEN_SIGN};
    for (long depth = 1; depth && (token = next(r)).kind != KB_TOKEN_END;)
        depth += nesting(token);
    return token.kind != KB_TOKEN_END;
}

/* The first two, as numbers. */
static void read_literal_arguments(reader *r, unsigned values[2]) {
    unsigned index = 0;
    kb_token token;
    for (long depth = 0; (token = next(r)).kind != KB_TOKEN_END && (depth += nesting(token)) > 0;) {
        if (depth == 1 && kb_token_is_sign(token, ','))
            index++;
        else if (index < 2 && !nesting(token))
            values[index] = values[index] || token.kind != KB_TOKEN_LITERAL
                                ? KB_NOT_LITERAL
                                : (unsigned)strtoull(token.text, NULL, 0);
    }
}

/* Reads `((a, b(1)))` or `[a, b(1)]]`. */
static void read_attributes(reader *r, long depth) {
    statement *now = &r->now;
    bool device = false, global = false, bounds = false;
    kb_token token;
    for (size_t start = 0; (token = next(r)).kind != KB_TOKEN_END && (depth += nesting(token)) > 0;) {
        if (token.kind == KB_TOKEN_SIGN && *token.text != ':')
            start = token.end;
        if (depth != 2)
            continue;
        global |= kb_token_is(token, "global");
        device |= kb_token_is(token, "device constant managed");
        now->is_constant |= kb_token_is(token, "constant");
        now->noinline |= kb_token_is(token, "noinline __noinline__");
        if (!kb_token_is(token, r->language->bound_names))
            continue;
        unsigned values[2] = {0, 0};
        read_literal_arguments(r, values);
        if (kb_token_is(token, r->language->threads_names))
            now->site.threads = values[r->language->threads_argument];
        if (kb_token_is(token, r->language->second_names))
            now->site.second = values[r->language->second_argument];
        KB_ADD(r->arena, now->site.bounds, (kb_span){start, r->lexer.at});
        bounds = true;
    }
    if (bounds || (global && !now->site.bounds.count))
        now->site.insert_at = r->lexer.at;
    now->global |= global;
    now->device_at = device ? r->lexer.at : now->device_at;
}

static void read_word(reader *r, kb_token word) {
    statement *now = &r->now;
    if (kb_token_is(word, "__attribute__ __attribute")) {
        read_attributes(r, 0);
    } else if (kb_token_is(word, "template") && !now->angles && !kb_token_is_sign(r->last, ':')) {
        kb_lexer ahead = r->lexer;
        bool instantiates = !kb_token_is_sign(kb_lex(&ahead), '<');
        now->site.kind = instantiates ? KB_INSTANTIATION : KB_PROTOTYPE;
        now->site.is_specialisation = !instantiates && kb_token_is_sign(kb_lex(&ahead), '>');
        now->site.is_template = !instantiates && !now->site.is_specialisation;
        now->is_foreign = true;
    } else if (kb_token_is(word, "operator")) {
        while (!kb_token_is_sign(word = kb_peek(r->lexer), '(') && word.kind != KB_TOKEN_END)
            next(r);
        now->is_function = true;
    } else if (is_mark(word) && kb_starts_with(word.text, KB_ROW_MARK)) {
        now->site.row = kb_token_copy(r->arena, word) + (kb_no_memory() ? 0 : strlen(KB_ROW_MARK));
    } else if (!now->angles) {
        now->global |= kb_token_is(word, "__global__");
        now->named |= now->global && now->is_function && kb_token_is(word, "requires");
        now->is_namespace |= kb_token_is(word, "namespace");
        now->namespace_at = kb_token_is(word, "namespace") ? word.start : now->namespace_at;
        now->is_class |= kb_token_is(word, "struct class union");
        now->is_static |= kb_token_is(word, "static");
        now->is_const |= kb_token_is(word, "const");
        now->is_foreign |= kb_token_is(word, "constexpr extern typedef using");
        now->is_inline |= kb_token_is(word, "inline __inline __inline__");
        now->noinline |= kb_token_is(word, "__noinline__");
        now->deduced |= kb_token_is(word, "auto constexpr consteval");
    }
}

static void end_statement(reader *r, kb_span body) {
    statement *now = &r->now;
    kb_site *site = &now->site;
    bool internal = now->is_static || r->unnamed, own = r->in_project;
    if (now->global && now->name.kind == KB_TOKEN_WORD) {
        site->name = kb_token_copy(r->arena, now->name);
        site->kind = body.end ? KB_DEFINITION : site->kind;
        site->is_internal = internal;
        site->scope = r->scopes[r->depth];
        site->body = body;
        site->whole.end = r->lexer.at;
        KB_ADD(r->arena, r->found.sites, *site);
    } else if (own && body.end && now->device_at) {
        KB_ADD(r->arena, r->found.functions,
               (kb_device_function){now->device_at, now->is_inline, now->noinline, body});
    } else if (own && body.end && !now->device_at && !now->global && !now->deduced) {
        KB_ADD(r->arena, r->found.host_bodies, body);
    } else if (own && !r->classes && !now->is_const && !now->is_foreign && !now->is_function) {
        KB_EACH (name, now->variables)
            KB_ADD(r->arena, r->found.variables,
                   (kb_variable){*name, r->lexer.at,
                                 now->is_static || name != now->variables.at ? 0 : now->device_at, internal,
                                 now->is_constant});
    }
    now->begun = false;
}

static void open_brace(reader *r, kb_token brace) {
    statement *now = &r->now;
    bool is_class = now->is_class && !now->is_function && !now->device_at && !now->assigned && r->in_project;
    if (r->depth < DEEPEST && (now->is_namespace || r->last.kind == KB_TOKEN_STRING || is_class)) {
        r->unnamed |= (uint64_t)kb_token_is(r->last, "namespace") << r->depth;
        r->scopes[r->depth + 1] = !now->is_namespace ? r->scopes[r->depth]
                                                     : kb_format(r->arena, "%s%.*s ", r->scopes[r->depth],
                                                                 (int)(brace.end - now->namespace_at),
                                                                 r->lexer.text + now->namespace_at);
        r->classes |= (uint64_t)is_class << r->depth++;
        now->begun = false;
        return;
    }
    /* Not the braces of a value, as in `: member{1} {` or `requires { ... } {`. */
    bool is_body = now->is_function && !now->assigned &&
                   !(now->initialises && r->last.kind == KB_TOKEN_WORD) && !kb_token_is(r->last, "requires");
    if (skip_group(r) && is_body && !kb_token_is_sign(kb_peek(r->lexer), '{'))
        end_statement(r, (kb_span){brace.start, r->lexer.at});
}

/* A function's name is the word before its last group in parentheses. That needs no guess at which of the
 * angles before it are brackets. */
static void open_parenthesis(reader *r) {
    statement *now = &r->now;
    size_t start = r->lexer.at;
    skip_group(r);
    if (!now->assigned && !now->named &&
        !kb_token_is(r->last,
                     "decltype __decltype __typeof__ __typeof typeof alignas noexcept throw requires sizeof "
                     "__declspec asm __asm__ __asm _Pragma")) {
        now->name = r->last;
        now->is_function |= !now->angles || now->global;
        now->site.parameters = (kb_span){start, r->lexer.at - 1};
    }
}

/* Returns what the next token is to see as the last. */
static kb_token read_sign(reader *r, kb_token sign) {
    statement *now = &r->now;
    /* In `struct Name {`, the name is no variable's. */
    if (strchr(now->is_class ? "[=,;" : "[=,;{", *sign.text) && now->device_at && !now->is_function &&
        !now->assigned && !now->angles && r->last.kind == KB_TOKEN_WORD)
        kb_strings_add(r->arena, &now->variables, kb_token_copy(r->arena, r->last));
    switch (*sign.text) {
    case '(':
        open_parenthesis(r);
        break;
    case '[':
        if (kb_token_is_sign(kb_peek(r->lexer), '[')) {
            read_attributes(r, 1);
            return r->last;
        }
        now->assigned |= now->variables.count && !now->is_function; /* what follows a size is no name */
        skip_group(r);
        break;
    case '<':
        r->before_angle[now->angles++ % DEEPEST] = r->last;
        break;
    case '>':
        now->named |= now->is_function && kb_token_is_sign(r->last, '-');
        return now->angles ? r->before_angle[--now->angles % DEEPEST] : sign;
    case ':':
        now->initialises |=
            now->is_function && !now->global && kb_token_is_sign(r->last, '(') && sign.text[1] != ':';
        now->named |= now->initialises;
        break;
    case ',':
        now->assigned &= now->angles > 0;
        break;
    case '*':
        now->is_const &= now->assigned;
        break;
    case '=':
        now->assigned |= !now->is_function && !now->angles;
        break;
    case ';':
        end_statement(r, (kb_span){0, 0});
        break;
    case '{':
        open_brace(r, sign);
        break;
    case '}':
        r->depth -= r->depth > 0;
        r->unnamed &= ~(UINT64_MAX << r->depth), r->classes &= ~(UINT64_MAX << r->depth);
        now->begun = false;
        break;
    default:
        break;
    }
    return sign;
}

kb_outline kb_read_outline(kb_bytes text, const kb_compile_ops *language, kb_arena *arena) {
    reader r = {.arena = arena, .language = language, .lexer = kb_lexer_of(text), .scopes = {""}};
    for (kb_token token; (token = next(&r)).kind != KB_TOKEN_END;) {
        if (!r.now.begun)
            r.now = (statement){
                .begun = true,
                .site = {.kind = KB_PROTOTYPE, .whole.start = token.start, .file = r.file, .row = ""}};
        if (token.kind == KB_TOKEN_WORD)
            read_word(&r, token);
        if (token.kind == KB_TOKEN_SIGN)
            r.last = read_sign(&r, token);
        else if (!kb_token_is(token, "__attribute__ __attribute"))
            r.last = token;
    }
    return r.found;
}
