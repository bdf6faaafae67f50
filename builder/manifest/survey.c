#include "manifest/survey.h"

#include "base/text.h"
#include "model/names.h"

typedef enum { UNKNOWN, YES, NO } truth;

typedef struct {
    const kb_node *node;
    const kb_kernel_decl *decl;
    size_t branch; /* definitions with the same one have no conditional between them */
} definition;

typedef struct {
    const kb_tree *tree;
    kb_arena *arena;
    KB_LIST(definition) definitions;
    kb_survey found;
} surveyor;

/* Certain only of the manifest's macros, and of those that neither the project nor a compiler may define. */
static truth is_defined(const kb_tree *tree, kb_token name) {
    if (name.kind != KB_TOKEN_WORD || *name.text == '_' || kb_starts_with(name.text, "KBAKE_") ||
        kb_starts_with(name.text, "CUDA") || kb_starts_with(name.text, "HIP"))
        return UNKNOWN;
    KB_EACH (node, tree->nodes)
        KB_EACH (macro, node->directives.macros)
            if (kb_same_bytes(kb_token_bytes(macro->name), kb_token_bytes(name)))
                return node == &tree->nodes.at[KB_DEFINES_NODE] ? YES : UNKNOWN;
    return NO;
}

static truth negated(truth value) {
    return value == UNKNOWN ? UNKNOWN : value == YES ? NO : YES;
}

/* Conditions of one term: a digit, a name, or `defined` and a name, each with or without `!`. */
static truth evaluate(const kb_tree *tree, kb_token directive, kb_lexer line) {
    bool asks = kb_token_is(directive, "ifdef ifndef"), negates = kb_token_is(directive, "ifndef");
    kb_token term = {0};
    for (kb_token token; !kb_token_ends_line(token = kb_lex(&line));) {
        if (kb_token_is_sign(token, '(') || kb_token_is_sign(token, ')'))
            continue;
        if (term.kind != KB_TOKEN_END)
            return UNKNOWN;
        if (kb_token_is_sign(token, '!'))
            negates = !negates;
        else if (kb_token_is(token, "defined"))
            asks = true;
        else
            term = token;
    }
    truth value = is_defined(tree, term);
    if (term.kind == KB_TOKEN_LITERAL && term.end == term.start + 1)
        value = *term.text == '0' ? NO : YES;
    else if (!asks && value == YES)
        value = UNKNOWN;
    return negates ? negated(value) : value;
}

static void note(surveyor *s, const definition *d, const char *why) {
    kb_strings_add(s->arena, &s->found.notes,
                   kb_format(s->arena, "%s:%zu: '%s' is left out: %s", d->node->file.path,
                             kb_line_at(d->node->file.text, d->decl->insert_at), d->decl->name, why));
}

static void find_definitions(surveyor *s, const kb_node *node) {
    typedef struct {
        bool removed, settled; /* this branch is certainly not taken; one so far certainly was */
    } conditional;
    KB_LIST(conditional) open = {0};
    kb_lexer lexer = kb_lexer_of(node->file.text);
    size_t branch = 0;
    KB_EACH (decl, node->outline.kernels) {
        for (kb_token token; lexer.at < decl->insert_at && (token = kb_lex(&lexer)).kind != KB_TOKEN_END;) {
            kb_token name = token.kind == KB_TOKEN_DIRECTIVE ? kb_lex(&lexer) : (kb_token){0};
            if (kb_token_is(name, "if ifdef ifndef"))
                KB_ADD(s->arena, open, (conditional){0});
            if (!open.count || !kb_token_is(name, "if ifdef ifndef elif else endif"))
                continue;
            conditional *last = &open.at[open.count - 1];
            truth taken = kb_token_is(name, "else endif") ? YES : evaluate(s->tree, name, lexer);
            *last = (conditional){last->settled || taken == NO, last->settled || taken == YES};
            open.count -= kb_token_is(name, "endif");
            branch += decl == node->outline.kernels.at || token.start >= decl[-1].body.end;
        }
        definition found = {node, decl, branch};
        bool removed = false;
        KB_EACH (each, open)
            removed |= each->removed;
        if (decl->defined && removed)
            note(s, &found, "a conditional removes it; give the macros that it needs with -D");
        else if (decl->defined && !decl->is_explicit)
            KB_ADD(s->arena, s->definitions, found);
    }
}

/* The arguments with which the sources launch, instantiate or name a template. */
static kb_strings find_instances(const kb_tree *tree, const char *name, kb_arena *arena) {
    kb_strings found = {0};
    KB_EACH (node, tree->nodes) {
        kb_lexer lexer = kb_lexer_of(node->file.text);
        for (kb_token token; (token = kb_lex(&lexer)).kind != KB_TOKEN_END;) {
            kb_token next = kb_token_is(token, name) ? kb_peek(lexer) : token;
            if (!kb_token_is(token, name) || !kb_token_is_sign(next, '<') || next.text[1] == '<')
                continue;
            kb_strings words = {0};
            size_t depth = 0;
            bool concrete = true; /* no name in it that could be a parameter of an enclosing template */
            do {
                next = kb_lex(&lexer);
                depth += (size_t)kb_token_is_sign(next, '<') - (size_t)kb_token_is_sign(next, '>');
                concrete &= (next.kind == KB_TOKEN_LITERAL && kb_is_digit(*next.text)) ||
                            (next.kind == KB_TOKEN_SIGN && strchr("<>,*-", *next.text)) ||
                            kb_token_is(next,
                                        "float double int unsigned long short char bool true false float2 "
                                        "float4 double2 int2 int4");
                kb_strings_add(arena, &words, kb_token_copy(arena, next));
            } while (depth && concrete);
            if (concrete)
                kb_strings_add_new(arena, &found,
                                   kb_name_parse(arena, kb_join(arena, &words, " ")).arguments);
        }
    }
    return found;
}

/* The cast that chooses an overload: its own parameters, less their default values. */
static const char *cast_to(const kb_kernel_decl *decl, kb_arena *arena) {
    kb_buf text = {0};
    kb_lexer lexer = decl->parameters;
    size_t depth = 0;
    bool in_default = false;
    kb_buf_puts(&text, "(void (*)");
    for (kb_token token, last = {0}; (token = kb_lex(&lexer)).kind != KB_TOKEN_END; last = token) {
        depth += (size_t)kb_token_is_sign(token, '(') - (size_t)kb_token_is_sign(token, ')');
        if (!depth || (depth == 1 && kb_token_is_sign(token, ',')))
            in_default = false;
        in_default |= kb_token_is_sign(token, '=');
        if (!in_default)
            kb_buf_printf(&text, "%s%s", last.end && token.start > last.end ? " " : "",
                          kb_token_copy(arena, token));
    }
    kb_buf_puts(&text, ")");
    return kb_buf_take_text(&text, arena);
}

/* The name is made an identifier that no other kernel has, so that a bounds file can hold it. */
static void add_kernel(surveyor *s, const char *name, const char *expression) {
    kb_strings words = kb_split(s->arena, name, ":<>,*-. '"), taken = {0};
    KB_EACH (other, s->found.kernels) {
        if (kb_same(other->expression, expression))
            return;
        kb_strings_add(s->arena, &taken, other->name);
    }
    const char *stem = name = kb_join(s->arena, &words, "_");
    for (size_t n = 2; kb_strings_have(&taken, name) && !kb_no_memory(); n++)
        name = kb_format(s->arena, "%s_%zu", stem, n);
    KB_ADD(s->arena, s->found.kernels, (kb_kernel_spec){name, expression});
}

static bool launches(const definition *d) {
    kb_lexer body = {
        .text = (const char *)d->node->file.text.data, .size = d->decl->body.end, .at = d->decl->body.start};
    for (kb_token token; (token = kb_lex(&body)).kind != KB_TOKEN_END;)
        if (kb_starts_with(token.text, "<<<"))
            return true;
    return false;
}

static void add_definition(surveyor *s, const definition *d) {
    const kb_kernel_decl *decl = d->decl;
    bool twin = false, overload = false;
    KB_EACH (other, s->definitions) {
        if (other == d || !kb_same(other->decl->name, decl->name))
            continue;
        twin |= !kb_same(other->decl->scope, decl->scope);
        overload |=
            kb_same(other->decl->scope, decl->scope) && other->node == d->node && other->branch == d->branch;
    }
    const char *full = *decl->scope ? kb_format(s->arena, "%s::%s", decl->scope, decl->name) : decl->name;
    const char *name = twin ? full : decl->name;
    s->found.launches |= launches(d);
    /* Where the name alone finds the kernel, its namespace is left out: a conditional may choose that. */
    if (!decl->is_template) {
        add_kernel(s, name, overload ? kb_format(s->arena, "%s%s", cast_to(decl, s->arena), full) : name);
        return;
    }
    kb_strings instances = find_instances(s->tree, decl->name, s->arena);
    if (!instances.count)
        note(s, d,
             kb_format(s->arena,
                       "nothing shows the template's arguments; list it as {\"name\": \"%s\", "
                       "\"expression\": \"%s<...>\"}",
                       decl->name, full));
    KB_EACH (arguments, instances)
        add_kernel(s, kb_format(s->arena, "%s%s", name, instances.count > 1 ? *arguments : ""),
                   kb_format(s->arena, "%s%s", full, *arguments));
}

kb_survey kb_survey_tree(const kb_tree *tree, kb_arena *arena) {
    surveyor s = {.tree = tree, .arena = arena};
    KB_EACH (node, tree->nodes) {
        KB_EACH (mention, node->directives.mentions)
            if (mention->use.kind == KB_USE_CONSTANT && mention->use.name)
                kb_strings_add_new(arena, &s.found.constants, mention->use.name);
        find_definitions(&s, node);
    }
    KB_EACH (each, s.definitions)
        add_definition(&s, each);
    return s.found;
}
