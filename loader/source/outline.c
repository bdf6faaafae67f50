#include "source/outline.h"

enum {
    GLOBAL = 1,
    DEVICE = 2,
    BOUNDS = 4,
    KBAKE_BOUNDS = 8,
    NOINLINE = 16,
    INLINE = 32,
    CALLED = 64,
    STATIC = 128,
    DEEPEST = 128
};

static size_t marker_kind(const kb_markers *markers, kb_token token) {
    static const struct {
        const char *words;
        size_t kind;
    } own[] = {{"__global__", GLOBAL},
               {"__device__ __constant__ __managed__", DEVICE},
               {"__launch_bounds__", BOUNDS | CALLED},
               {"KBAKE_BOUNDS", BOUNDS | KBAKE_BOUNDS | CALLED},
               {"__noinline__ noinline", NOINLINE},
               {"static", STATIC},
               {"inline __inline__ __forceinline__", INLINE}};
    if (token.kind != KB_TOKEN_WORD)
        return 0;
    for (size_t i = 0; i < KB_COUNT(own); i++)
        if (kb_token_is(token, own[i].words))
            return own[i].kind;
    size_t kind = kb_map_get(&markers->kinds, kb_token_bytes(token));
    return kind == KB_ABSENT ? 0 : kind;
}

bool kb_markers_learn(kb_markers *markers, const kb_directives *directives, kb_arena *arena) {
    size_t known = markers->kinds.count;
    KB_EACH (macro, directives->macros) {
        kb_lexer body = macro->body;
        size_t kind = 0, parentheses = 0;
        bool declares = false; /* more than specifiers: it would swallow the name */
        for (kb_token token, last = {0}; !kb_token_ends_line(token = kb_lex(&body)); last = token) {
            kind |= marker_kind(markers, token) & ~(size_t)CALLED;
            if (kb_token_is_sign(token, '(') && !parentheses++)
                declares |=
                    !(marker_kind(markers, last) & CALLED) && !kb_token_is(last, "__attribute__ __align__");
            parentheses -= kb_token_is_sign(token, ')') && parentheses;
            declares |= kb_token_is_sign(token, '{') || kb_token_is_sign(token, ';');
        }
        if (kind && !declares && (!macro->has_parameters || (kind & BOUNDS && !(kind & GLOBAL))))
            kb_map_add(arena, &markers->kinds, kb_token_bytes(macro->name),
                       kind | (macro->takes_parentheses ? CALLED : 0));
    }
    return markers->kinds.count > known;
}

/* The declaration being read, up to its semicolon or body. */
typedef struct {
    kb_kernel_decl kernel;
    size_t first_kernel; /* one body may follow several heads, each in a branch of a conditional */
    size_t device_at, template_at;
    bool awaits_name, is_function, is_static, is_const, is_foreign, noinline, is_inline, assigned, is_class,
        is_namespace;
    size_t angles;
    const char *namespace_name, *qualifier;
    kb_strings variables;
} statement;

typedef struct {
    const char *name;
    bool anonymous, is_class;
} scope;

typedef struct {
    size_t scopes, braces, parentheses;
} nesting;

typedef struct {
    kb_arena *arena;
    const kb_markers *markers;
    kb_lexer lexer;
    kb_outline found;
    statement now;
    kb_token last;
    nesting open; /* `braces` counts those of bodies and initialisers, whose insides are passed over */
    scope scopes[DEEPEST];
    nesting at_if[DEEPEST];
    size_t conditionals;
    size_t body_start, body_conditionals;
    bool body_is_plain;
} reader;

static void next_statement(reader *r) {
    r->now = (statement){.first_kernel = r->found.kernels.count};
}

/* Each branch of a conditional starts from the same nesting, since only one is compiled. */
static void read_directive(reader *r) {
    kb_token name = kb_lex(&r->lexer);
    if (kb_token_is(name, "if ifdef ifndef")) {
        if (r->conditionals < DEEPEST)
            r->at_if[r->conditionals] = r->open;
        r->conditionals++;
    } else if (kb_token_is(name, "else elif elifdef elifndef endif") && r->conditionals) {
        r->body_is_plain &= r->conditionals > r->body_conditionals;
        if (kb_token_is(name, "endif"))
            r->conditionals--;
        else if (r->conditionals <= DEEPEST)
            r->open = r->at_if[r->conditionals - 1];
    } else if (kb_token_is(name, "define undef")) {
        r->body_is_plain = false;
    }
    while (!kb_token_ends_line(name))
        name = kb_lex(&r->lexer);
}

/* Passes over a bracketed group if one comes next. */
static void skip_group(reader *r, char open, char close) {
    if (!kb_token_is_sign(kb_peek(r->lexer), open))
        return;
    size_t depth = 0;
    do {
        kb_lexer before = r->lexer;
        kb_token token = kb_lex(&r->lexer);
        if (token.kind == KB_TOKEN_END || kb_token_is_sign(token, ';') || kb_token_is_sign(token, '{')) {
            r->lexer = before;
            return;
        }
        if (token.kind == KB_TOKEN_DIRECTIVE)
            read_directive(r);
        depth += kb_token_is_sign(token, open);
        depth -= kb_token_is_sign(token, close);
    } while (depth);
}

static void read_marker(reader *r, kb_token token, size_t kind) {
    statement *now = &r->now;
    kb_lexer ahead = r->lexer;
    if (kind & CALLED)
        skip_group(r, '(', ')');
    if (kind & BOUNDS) {
        now->kernel.kbake_bounds = kind & KBAKE_BOUNDS;
        if (!(kind & GLOBAL))
            KB_ADD(r->arena, now->kernel.bounds, (kb_span){token.start, r->lexer.at});
        if (kb_token_is(token, "KBAKE_BOUNDS") && kb_token_is_sign(kb_lex(&ahead), '('))
            now->kernel.bounds_name = kb_token_copy(r->arena, kb_lex(&ahead));
    }
    if (kind & GLOBAL) {
        now->kernel.insert_at = r->lexer.at;
        now->awaits_name = true;
    } else if (kind & DEVICE) {
        now->device_at = r->lexer.at;
        now->is_function = false;
    }
    now->is_static |= (kind & STATIC) != 0;
    now->is_inline |= (kind & INLINE) != 0;
    now->noinline |= (kind & NOINLINE) != 0;
}

static const char *scope_name(reader *r) {
    kb_strings names = {0};
    for (size_t i = 0; i < r->open.scopes && i < DEEPEST; i++)
        if (r->scopes[i].name)
            kb_strings_add(r->arena, &names, r->scopes[i].name);
    if (r->now.qualifier)
        kb_strings_add(r->arena, &names, r->now.qualifier);
    return kb_join(r->arena, &names, "::");
}

static bool is_internal(const reader *r) {
    bool internal = r->now.is_static;
    for (size_t i = 0; i < r->open.scopes && i < DEEPEST; i++)
        internal |= r->scopes[i].anonymous;
    return internal;
}

/* The word, after the names that lead up to it with "::". */
static const char *qualified(reader *r, const char *so_far, kb_token word) {
    const char *name = kb_token_copy(r->arena, word);
    return so_far && kb_token_is_sign(r->last, ':') ? kb_format(r->arena, "%s::%s", so_far, name) : name;
}

static void read_kernel_name(reader *r, kb_token word) {
    statement *now = &r->now;
    kb_token next = kb_peek(r->lexer);
    if (kb_token_is_sign(next, ':'))
        now->qualifier = qualified(r, now->qualifier, word);
    else if (!kb_token_is_sign(r->last, ':'))
        now->qualifier = NULL;
    if (!kb_token_is_sign(next, '(') && !kb_token_is_sign(next, '<'))
        return;
    skip_group(r, '<', '>');
    if (!kb_token_is_sign(kb_peek(r->lexer), '('))
        return;
    kb_lexer ahead = r->lexer;
    for (size_t depth = 0; (next = kb_lex(&ahead)).kind != KB_TOKEN_END;) {
        depth += kb_token_is_sign(next, '(');
        if (kb_token_is_sign(next, ';') || kb_token_is_sign(next, '{') ||
            (kb_token_is_sign(next, ')') && !--depth))
            break;
    }
    now->kernel.parameters = r->lexer;
    now->kernel.parameters.size = ahead.at;
    next = kb_lex(&ahead);
    /* An attribute's macro is followed by more of the declaration, and one that pastes a name by parameters.
     */
    if (kb_token_is_sign(next, '(') ||
        (next.kind == KB_TOKEN_WORD && !kb_token_is(next, "noexcept requires __attribute__")))
        return;
    now->kernel.name = kb_token_copy(r->arena, word);
    now->kernel.scope = scope_name(r);
    now->kernel.is_internal = is_internal(r);
    now->kernel.arguments = kb_strndup(r->arena, r->lexer.text + word.end, r->lexer.at - word.end);
    if (now->template_at && kb_token_is_sign(next, ';'))
        now->kernel.instantiation = (kb_span){now->template_at, next.end};
    KB_ADD(r->arena, r->found.kernels, now->kernel);
    now->kernel = (kb_kernel_decl){.is_template = now->kernel.is_template};
    now->awaits_name = false;
}

static void read_word(reader *r, kb_token word) {
    statement *now = &r->now;
    size_t kind = marker_kind(r->markers, word);
    if (kind) {
        read_marker(r, word, kind);
    } else if (kb_token_is(word, "__attribute__ __align__ alignas decltype __cluster_dims__ __maxnreg__")) {
        skip_group(r, '(', ')');
    } else if (kb_token_is(word, "template")) {
        kb_lexer ahead = r->lexer;
        now->kernel.is_template = now->is_foreign = true;
        bool instantiates = !kb_token_is_sign(kb_lex(&ahead), '<');
        now->template_at = instantiates && !kb_token_is(r->last, "extern") ? word.start : 0;
        now->kernel.is_explicit = instantiates || kb_token_is_sign(kb_lex(&ahead), '>');
        skip_group(r, '<', '>');
    } else if (kb_token_is(word, "namespace")) {
        now->is_namespace = true;
        now->namespace_name = NULL;
    } else if (now->is_namespace) {
        now->namespace_name = qualified(r, now->namespace_name, word);
    } else if (now->awaits_name) {
        read_kernel_name(r, word);
    } else {
        now->is_const |= kb_token_is(word, "const");
        now->is_foreign |= kb_token_is(word, "constexpr extern typedef using");
        now->is_class |= kb_token_is(word, "struct class union");
        now->is_function |= kb_token_is(word, "operator");
    }
}

static void end_declarator(reader *r) {
    statement *now = &r->now;
    if (now->device_at && !now->is_function && !now->assigned && !now->angles &&
        r->last.kind == KB_TOKEN_WORD)
        kb_strings_add(r->arena, &now->variables, kb_token_copy(r->arena, r->last));
}

static void end_declaration(reader *r, kb_token semicolon) {
    const statement *now = &r->now;
    bool member = false;
    for (size_t i = 0; i < r->open.scopes && i < DEEPEST; i++)
        member |= r->scopes[i].is_class;
    if (is_internal(r) && !member && !now->is_const && !now->is_foreign && !now->is_function)
        KB_EACH (name, now->variables)
            KB_ADD(r->arena, r->found.variables,
                   (kb_static_variable){*name, semicolon.end,
                                        now->is_static || name != now->variables.at ? 0 : now->device_at});
    next_statement(r);
}

static void open_brace(reader *r, kb_token brace) {
    statement *now = &r->now;
    if (now->is_namespace || r->last.kind == KB_TOKEN_STRING ||
        (now->is_class && !now->is_function && !now->device_at)) {
        if (r->open.scopes < DEEPEST)
            r->scopes[r->open.scopes] = (scope){.name = now->namespace_name,
                                                .anonymous = now->is_namespace && !now->namespace_name,
                                                .is_class = now->is_class};
        r->open.scopes++;
        next_statement(r);
        return;
    }
    r->open.braces = 1;
    r->body_start = brace.start;
    r->body_conditionals = r->conditionals;
    r->body_is_plain = true;
    for (size_t i = now->first_kernel; i < r->found.kernels.count; i++)
        r->found.kernels.at[i].defined = true;
    if (now->is_function && now->device_at && !now->assigned && !now->noinline && !now->kernel.insert_at)
        KB_ADD(r->arena, r->found.functions, (kb_device_function){now->device_at, now->is_inline});
}

static void close_body(reader *r, kb_token brace) {
    bool plain = r->body_is_plain && r->conditionals == r->body_conditionals;
    for (size_t i = r->now.first_kernel; plain && i < r->found.kernels.count; i++)
        r->found.kernels.at[i].body = (kb_span){r->body_start, brace.end};
    if (r->now.is_function)
        next_statement(r);
}

static void read_sign(reader *r, kb_token sign) {
    statement *now = &r->now;
    /* In `struct Name {`, the name is no variable's. */
    if (strchr(now->is_class ? "[=,;" : "[=,;{", *sign.text))
        end_declarator(r);
    switch (*sign.text) {
    case '(':
        now->is_function |= !now->assigned;
        r->open.parentheses = 1;
        break;
    case '[':
        /* What follows an array's size is an attribute or a value. */
        now->assigned |= now->variables.count && !now->is_function;
        r->lexer.at = sign.start;
        skip_group(r, '[', ']');
        break;
    case '<':
        now->angles++;
        break;
    case ',':
        now->assigned &= now->angles > 0;
        break;
    case '>':
        now->angles -= now->angles > 0;
        break;
    case '*':
        now->is_const &= now->assigned;
        break;
    case '=':
        now->assigned = !now->is_function;
        break;
    case ';':
        end_declaration(r, sign);
        break;
    case '{':
        open_brace(r, sign);
        break;
    case '}':
        r->open.scopes -= r->open.scopes > 0;
        next_statement(r);
        break;
    default:
        break;
    }
}

kb_outline kb_read_outline(kb_bytes text, const kb_markers *markers, kb_arena *arena) {
    reader r = {.arena = arena, .markers = markers, .lexer = kb_lexer_of(text)};
    for (kb_token token; (token = kb_lex(&r.lexer)).kind != KB_TOKEN_END;) {
        if (token.kind == KB_TOKEN_DIRECTIVE) {
            read_directive(&r);
            continue;
        }
        if (r.open.braces) {
            r.open.braces += kb_token_is_sign(token, '{');
            if (kb_token_is_sign(token, '}') && !--r.open.braces)
                close_body(&r, token);
        } else if (r.open.parentheses) {
            r.open.parentheses += kb_token_is_sign(token, '(');
            r.open.parentheses -= kb_token_is_sign(token, ')');
        } else if (token.kind == KB_TOKEN_WORD) {
            read_word(&r, token);
        } else if (token.kind == KB_TOKEN_SIGN) {
            read_sign(&r, token);
        }
        r.last = token;
    }
    return r.found;
}
