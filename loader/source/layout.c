#include "source/layout.h"

#include "base/text.h"

#include <stdlib.h>

enum { DEEPEST = 24, MOST_TYPES = 2000, LARGEST = 1 << 16 };

struct binding;

/* Where names are looked up. */
typedef struct {
    const char *scope;
    const struct binding *bindings;
} place;

/* A type, or a number. */
typedef struct {
    kb_layout layout;
    bool is_number;
    uint64_t number;
    place inside; /* of a class; else with no scope */
} meaning;

/* A template's parameter. */
typedef struct binding {
    const struct binding *next;
    const char *name;
    meaning value;
} binding;

typedef struct {
    kb_layouts *all;
    kb_lexer lexer;
    place place;
    unsigned depth;
} parser;

static meaning read_type(parser *p);
static meaning read_value(parser *p);

static bool take_sign(parser *p, char sign) {
    bool is_next = kb_token_is_sign(kb_peek_code(p->lexer), sign);
    return is_next && kb_lex_code(&p->lexer).text;
}

static bool take_word(parser *p, const char *words) {
    return kb_token_is(kb_peek_code(p->lexer), words) && kb_lex_code(&p->lexer).text;
}

static bool take_colons(parser *p) {
    kb_token next = kb_peek_code(p->lexer);
    return kb_token_is_sign(next, ':') && next.text[1] == ':' && take_sign(p, ':') && take_sign(p, ':');
}

static unsigned round_up(unsigned size, unsigned alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

/* Passes over qualifiers and attributes, and raises the alignment to any that they ask for. */
static void skip_qualifiers(parser *p, unsigned *alignment) {
    while (kb_token_is(kb_peek_code(p->lexer), KB_QUALIFIER_WORDS " typename " KB_ATTRIBUTE_WORDS)) {
        kb_token word = kb_lex_code(&p->lexer);
        kb_lexer inside = p->lexer;
        if (!kb_token_is(word, KB_ATTRIBUTE_WORDS))
            continue;
        kb_skip_brackets(&p->lexer, kb_lex_code(&p->lexer));
        for (inside.size = p->lexer.at; word.kind != KB_TOKEN_END; word = kb_lex_code(&inside))
            if (kb_token_is(word, "aligned __aligned__ alignas __align__") && kb_lex_code(&inside).text) {
                unsigned asked = (unsigned)strtoul(kb_peek_code(inside).text, NULL, 0) % LARGEST;
                *alignment = asked > *alignment ? asked : *alignment;
            }
    }
}

static meaning scalar(parser *p, kb_type type, bool is_pointer) {
    meaning m = {.layout = {kb_types[type].size, kb_types[type].size, {0}}};
    KB_ADD(p->all->arena, m.layout.scalars, (kb_scalar){"", type, is_pointer, 0});
    return m;
}

static meaning read_builtin(parser *p) {
    static const kb_type whole[][2] = {
        {KB_INT, KB_UNSIGNED}, {KB_INT8, KB_UINT8}, {KB_INT16, KB_UINT16}, {KB_INT64, KB_UINT64}};
    size_t width = 0;
    bool is_unsigned = false, is_void = false;
    kb_type other = KB_TYPES;
    while (kb_token_is(kb_peek_code(p->lexer), KB_TYPE_WORDS " const volatile")) {
        kb_token word = kb_lex_code(&p->lexer);
        width = kb_token_is(word, "char")          ? 1
                : kb_token_is(word, "short")       ? 2
                : kb_token_is(word, "long size_t") ? 3
                                                   : width;
        other = kb_token_is(word, "bool")     ? KB_BOOL
                : kb_token_is(word, "float")  ? KB_FLOAT
                : kb_token_is(word, "double") ? KB_DOUBLE
                                              : other;
        is_unsigned |= kb_token_is(word, "unsigned size_t");
        is_void |= kb_token_is(word, "void");
    }
    return is_void || (other == KB_DOUBLE && width)
               ? (meaning){0}
               : scalar(p, other < KB_TYPES ? other : whole[width][is_unsigned], false);
}

static void add_member(parser *p, kb_layout *whole, const char *path, const kb_layout *member, unsigned at) {
    KB_EACH (each, member->scalars)
        if (whole->scalars.count < KB_MOST_FIELDS)
            KB_ADD(p->all->arena, whole->scalars,
                   (kb_scalar){kb_format(p->all->arena, "%s%s", path, each->path), each->type,
                               each->is_pointer, at + each->offset});
    whole->size = at + member->size > whole->size ? at + member->size : whole->size;
    whole->alignment = member->alignment > whole->alignment ? member->alignment : whole->alignment;
}

static meaning vector_of(parser *p, kb_layout element, uint64_t count) {
    static const char *const axes[] = {".x", ".y", ".z", ".w"};
    meaning m = {0};
    for (unsigned i = 0; element.alignment && count <= KB_COUNT(axes) && i < count; i++)
        add_member(p, &m.layout, axes[i], &element, i * element.size);
    if (count != 3)
        m.layout.alignment = m.layout.size < KB_ALIGNED ? m.layout.size : KB_ALIGNED;
    return m;
}

/* A run-time compiler's text does not define these. */
static meaning builtin_vector(parser *p, const char *name) {
    static const char *const elements[KB_TYPES] = {[KB_INT] = "int",
                                                   [KB_UNSIGNED] = "uint dim",
                                                   [KB_INT64] = "long longlong",
                                                   [KB_UINT64] = "ulong ulonglong",
                                                   [KB_FLOAT] = "float",
                                                   [KB_DOUBLE] = "double",
                                                   [KB_INT8] = "char",
                                                   [KB_UINT8] = "uchar",
                                                   [KB_INT16] = "short",
                                                   [KB_UINT16] = "ushort"};
    size_t length = strcspn(name, "1234");
    kb_token stem = {KB_TOKEN_WORD, name, 0, length};
    for (kb_type type = 0; name[length] && !name[length + 1] && type < KB_TYPES; type++)
        if (kb_token_is(stem, elements[type]))
            return vector_of(p, scalar(p, type, false).layout, (uint64_t)(name[length] - '0'));
    return (meaning){0};
}

/* What follows a declaration's type: `*name[3]`. Of any other form nothing is known. */
static meaning read_declarator(parser *p, meaning m, const char **out_name) {
    unsigned alignment = 0;
    for (skip_qualifiers(p, &alignment); take_sign(p, '*'); skip_qualifiers(p, &alignment))
        m = scalar(p, KB_UINT64, true);
    kb_token next = kb_peek_code(p->lexer);
    *out_name = next.kind == KB_TOKEN_WORD ? kb_token_copy(p->all->arena, kb_lex_code(&p->lexer)) : "";
    while (take_sign(p, '[')) {
        meaning count = read_value(p);
        bool known = count.is_number && count.number < LARGEST && take_sign(p, ']') &&
                     count.number * m.layout.size < LARGEST;
        m = (meaning){
            .layout = {m.layout.size * (unsigned)count.number, known ? m.layout.alignment : 0, {0}}};
    }
    skip_qualifiers(p, &alignment);
    if (m.layout.alignment && alignment > m.layout.alignment)
        m.layout.alignment = alignment;
    next = kb_peek_code(p->lexer);
    return next.kind == KB_TOKEN_END || strchr(",;={>)", *next.text) ? m : (meaning){0};
}

/* Whether a statement in a class declares members that take room. Otherwise it is passed over. */
static bool is_data(parser *p) {
    kb_lexer ahead = p->lexer;
    kb_token token, last = {0};
    bool data = true, assigned = false;
    for (; (token = kb_lex_code(&ahead)).kind != KB_TOKEN_END && !kb_token_is_sign(token, ';');
         last = token) {
        if (kb_token_is(token, "virtual"))
            return true; /* and then not understood */
        data &= !kb_token_is(token, "typedef using friend template static_assert static operator");
        assigned |= kb_token_is_sign(token, '=');
        if (token.kind != KB_TOKEN_SIGN || !strchr("([{", *token.text))
            continue;
        data &= *token.text != '(' || assigned || kb_token_is(last, KB_ATTRIBUTE_WORDS " decltype") ||
                kb_token_is_sign(kb_peek_code(ahead), '*');
        kb_skip_brackets(&ahead, token);
        kb_token after = kb_peek_code(ahead);
        if (*token.text == '{' && !data && !kb_token_is_sign(after, ',') && !kb_token_is_sign(after, '{') &&
            !kb_token_is(kb_peek_code(p->lexer), "typedef"))
            break;
    }
    p->lexer = data && last.text ? p->lexer : ahead;
    return data && last.text;
}

static bool read_members(parser *p, kb_layout *whole, bool is_union) {
    unsigned alignment = 0;
    skip_qualifiers(p, &alignment);
    kb_lexer ahead = p->lexer;
    bool is_named = kb_lex_code(&ahead).text && !kb_token_is_sign(kb_lex_code(&ahead), '{');
    bool is_enum = kb_token_is(kb_peek_code(p->lexer), "enum");
    meaning type = read_type(p);
    if ((is_named || is_enum) && take_sign(p, ';'))
        return true;
    for (bool more = true; more;) {
        const char *name;
        kb_layout member = read_declarator(p, type, &name).layout;
        if (!member.alignment || whole->size > LARGEST)
            return false;
        member.alignment = alignment > member.alignment ? alignment : member.alignment;
        member.scalars.count = is_union ? 0 : member.scalars.count;
        add_member(p, whole, *name ? kb_format(p->all->arena, ".%s", name) : "", &member,
                   is_union ? 0 : round_up(whole->size, member.alignment));
        kb_token token;
        while ((token = kb_lex_code(&p->lexer)).kind != KB_TOKEN_END && !strchr(",;", *token.text))
            if (token.kind == KB_TOKEN_SIGN && strchr("([{", *token.text))
                kb_skip_brackets(&p->lexer, token);
        more = kb_token_is_sign(token, ',');
    }
    return true;
}

static bool read_bases(parser *p, kb_layout *whole) {
    for (bool more = take_sign(p, ':'); more; more = take_sign(p, ',')) {
        take_word(p, "public protected private");
        kb_layout base = read_type(p).layout;
        if (!base.alignment || whole->size > LARGEST)
            return false;
        if (base.size > 1 || base.scalars.count)
            add_member(p, whole, "", &base, round_up(whole->size, base.alignment));
    }
    return true;
}

/* From its bases or its brace to just after its closing brace. */
static meaning read_class(parser *p, kb_token keyword, const char *name, unsigned alignment) {
    parser inner = *p;
    inner.place.scope = *name ? kb_format(p->all->arena, "%s%s::", p->place.scope, name) : p->place.scope;
    meaning m = {.layout.alignment = 1, .inside = inner.place};
    bool known = inner.depth++ < DEEPEST;
    if (kb_token_is(keyword, "enum")) {
        m = known && take_sign(&inner, ':') ? read_type(&inner) : scalar(p, KB_INT, false);
    } else {
        known = known && read_bases(&inner, &m.layout) && take_sign(&inner, '{');
        while (known && !take_sign(&inner, '}'))
            if (take_word(&inner, "public protected private"))
                known = take_sign(&inner, ':');
            else
                known = kb_peek_code(inner.lexer).kind != KB_TOKEN_END &&
                        (!is_data(&inner) || read_members(&inner, &m.layout, kb_token_is(keyword, "union")));
    }
    kb_token token;
    while ((token = kb_lex_code(&p->lexer)).kind != KB_TOKEN_END && !strchr("{;", *token.text)) {
    }
    kb_skip_brackets(&p->lexer, token);
    skip_qualifiers(p, &alignment);
    if (!known || !m.layout.alignment || !kb_token_is_sign(token, '{'))
        return (meaning){.inside = m.inside};
    m.layout.alignment = alignment > m.layout.alignment ? alignment : m.layout.alignment;
    m.layout.size = round_up(m.layout.size + !m.layout.size, m.layout.alignment);
    return m;
}

typedef KB_LIST(meaning) meanings;

static meanings read_arguments(parser *p) {
    meanings values = {0};
    kb_declarators list =
        take_sign(p, '<') ? kb_read_declarators(&p->lexer, p->all->arena) : (kb_declarators){0};
    KB_EACH (each, list) {
        parser one = *p;
        one.lexer.at = each->span.start, one.lexer.size = each->span.end, one.depth++;
        meaning value = read_value(&one);
        KB_ADD(p->all->arena, values,
               value.is_number ? value : read_declarator(&one, value, &(const char *){0}));
    }
    return values;
}

static meaning evaluate(const parser *from, const kb_definition *found, const char *name, place around,
                        const meanings *arguments) {
    kb_arena *arena = from->all->arena;
    kb_bytes text = from->all->text;
    parser p = {from->all,
                kb_lexer_in(text, (kb_span){found->head, found->head ? text.size : 0}),
                {found->scope, around.bindings},
                from->depth + 1};
    kb_declarators head = kb_read_declarators(&p.lexer, arena);
    for (size_t i = 0; i < head.count; i++) {
        binding *next = kb_alloc(arena, 1, sizeof *next);
        if (!next)
            return (meaning){0};
        next->next = p.place.bindings, next->name = head.at[i].name;
        if (i < arguments->count && !head.at[i].is_pack)
            next->value = arguments->at[i];
        p.place.bindings = next;
    }
    p.lexer = kb_lexer_in(text, (kb_span){found->at, text.size});
    if (found->kind == KB_NUMBER_NAME)
        return read_value(&p);
    meaning type = read_type(&p), m = type;
    for (bool more = found->kind != KB_CLASS_NAME; more;) {
        const char *declared;
        m = read_declarator(&p, type, &declared);
        more = found->kind == KB_TYPEDEF_NAME && !kb_same(declared, name) && take_sign(&p, ',');
    }
    return m;
}

static meaning look_up(parser *p, place around, const char *qualifier, const char *name,
                       const meanings *arguments) {
    kb_layouts *all = p->all;
    meaning vector = builtin_vector(p, name);
    for (const binding *each = around.bindings; each && !*qualifier; each = each->next)
        if (kb_same(each->name, name))
            return each->value;
    if (all->language->vector_template && kb_same(name, all->language->vector_template) &&
        arguments->count == 2)
        return vector_of(p, arguments->at[0].layout, arguments->at[1].number);
    if (vector.layout.alignment || kb_same(name, "size_t"))
        return vector.layout.alignment ? vector : scalar(p, KB_UINT64, false);
    if (!all->has_definitions)
        all->definitions = kb_read_definitions(all->text, all->arena), all->has_definitions = true;
    const kb_definition *found = kb_find_definition(&all->definitions, around.scope, qualifier, name);
    return found ? evaluate(p, found, name, around, arguments) : (meaning){0};
}

/* `ns::Outer<float, 3>::Inner`. A type that is only pointed to, perhaps by itself, is not looked up. */
static meaning read_name(parser *p, bool is_type) {
    place around = p->place;
    const char *qualifier = "";
    around.scope = take_colons(p) ? "" : around.scope;
    while (kb_peek_code(p->lexer).kind == KB_TOKEN_WORD) {
        const char *name = kb_token_copy(p->all->arena, kb_lex_code(&p->lexer));
        meanings arguments = read_arguments(p);
        bool goes_on = take_colons(p);
        kb_lexer ahead = p->lexer;
        while (kb_token_is(kb_peek_code(ahead), KB_QUALIFIER_WORDS))
            kb_lex_code(&ahead);
        bool pointed_to = !goes_on && is_type && kb_token_is_sign(kb_peek_code(ahead), '*');
        meaning m = pointed_to ? (meaning){0} : look_up(p, around, qualifier, name, &arguments);
        if (!goes_on)
            return m;
        around = m.inside.scope ? m.inside : around;
        qualifier = m.inside.scope ? "" : kb_format(p->all->arena, "%s%s::", qualifier, name);
    }
    return (meaning){0};
}

static meaning read_type(parser *p) {
    unsigned alignment = 0;
    if (p->depth > DEEPEST || !p->all->fuel || !p->all->fuel--)
        return (meaning){0};
    skip_qualifiers(p, &alignment);
    kb_token keyword = kb_peek_code(p->lexer);
    if (kb_token_is(keyword, KB_TYPE_WORDS))
        return read_builtin(p);
    if (take_word(p, "struct class union enum")) {
        take_word(p, "struct class");
        skip_qualifiers(p, &alignment);
        parser defining = *p;
        kb_token name = kb_peek_code(p->lexer);
        bool is_named = name.kind == KB_TOKEN_WORD && kb_lex_code(&defining.lexer).text;
        take_word(&defining, "final");
        kb_token next = kb_peek_code(defining.lexer);
        if (kb_token_is_sign(next, '{') || (kb_token_is_sign(next, ':') && next.text[1] != ':')) {
            *p = defining;
            return read_class(p, keyword, is_named ? kb_token_copy(p->all->arena, name) : "", alignment);
        }
    }
    return read_name(p, true);
}

static meaning read_factor(parser *p) {
    kb_token next = kb_peek_code(p->lexer);
    if (next.kind == KB_TOKEN_LITERAL && kb_is_digit(*next.text))
        return (meaning){.is_number = true, .number = strtoull(kb_lex_code(&p->lexer).text, NULL, 0)};
    if (next.kind == KB_TOKEN_WORD &&
        !kb_token_is(next, KB_TYPE_WORDS " " KB_QUALIFIER_WORDS " typename struct"))
        return p->depth > DEEPEST || !p->all->fuel || !p->all->fuel-- ? (meaning){0} : read_name(p, false);
    if (p->depth >= DEEPEST || !take_sign(p, '('))
        return read_type(p);
    p->depth++;
    meaning inside = read_value(p);
    p->depth--;
    return take_sign(p, ')') && inside.is_number ? inside : (meaning){0};
}

/* A type, or a sum of products. */
static meaning read_value(parser *p) {
    meaning m = read_factor(p);
    uint64_t sum = 0;
    for (bool adds; m.is_number && ((adds = take_sign(p, '+')) || take_sign(p, '*'));) {
        meaning next = read_factor(p);
        sum += adds ? m.number : 0;
        m = (meaning){.is_number = next.is_number, .number = next.number * (adds ? 1 : m.number)};
    }
    m.number += sum;
    return m;
}

kb_layout kb_layout_of(kb_layouts *layouts, kb_lexer declaration, const char *scope) {
    parser p = {layouts, declaration, {scope, NULL}, 0};
    layouts->fuel = MOST_TYPES;
    meaning type = read_type(&p);
    return read_declarator(&p, type, &(const char *){0}).layout;
}
