/* A kernel's body becomes a lambda, which is inlined once for each case and once for all others, so that
 * they share its static and __shared__ variables. Where a guard has found the recorded bits in a parameter,
 * they are written over it: that changes nothing, and lets the optimiser see them. So a guard is right in any
 * kernel in which it reads no padding, and telling a template's instances apart mostly saves code. */
#include "compile/specialise.h"

#include "base/text.h"

#include <inttypes.h>

#define INLINE "__attribute__((device, always_inline)) "

/* nth<N>::at(offset, action, parameters...) acts on bytes of the Nth, and is false if there are none. */
static const char helpers[] =
    "template <class A, class B> struct same { enum { value = 0 }; }; "
    "template <class A> struct same<A, A> { enum { value = 1 }; }; "
    "template <class B> struct is { B bits; " INLINE
    "bool on(char *at) { B seen; copy(&seen, at, sizeof seen); return seen == bits; } }; "
    "template <class B> struct set { B bits; " INLINE
    "bool on(char *at) { copy(at, &bits, sizeof bits); return true; } }; "
    "template <class B> struct is_aligned { B p; " INLINE
    "bool on(char *at) { copy(&p, at, sizeof p); return (unsigned long long)p % 16 == 0; } }; "
    "template <class B> struct align { B p; " INLINE
    "bool on(char *at) { copy(&p, at, sizeof p); "
    "(void)__builtin_assume_aligned(p, 16); return true; } }; "
    "template <unsigned N> struct nth { "
    "template <class F> static " INLINE
    "bool at(unsigned, F) { return false; } "
    "template <class F, class T, class... R> static " INLINE
    "bool at(unsigned offset, F f, T &first, R &...rest) { return N ? nth<N - !!N>::at(offset, f, rest...) "
    ": offset + sizeof f <= sizeof first && f.on(&(char &)first + offset); } };";

typedef struct {
    const kb_declarations *d;
    const kb_guards *guards;
    kb_arena *arena;
    const char *space; /* the helpers' namespace */
    kb_declarators parameters, head;
} writer;

static bool is_builtin(const char *type) {
    kb_lexer lexer = kb_lexer_of(kb_bytes_of(type));
    kb_token token;
    while (kb_token_is(token = kb_lex(&lexer), KB_TYPE_WORDS " const") || kb_token_is_sign(token, '*')) {
    }
    return token.kind == KB_TOKEN_END;
}

/* Tests for those of the instance's arguments that can be written. */
static kb_strings instance_tests(const writer *w, const kb_kernel_info *kernel) {
    kb_strings arguments = kb_items_of(kb_name_parse(w->arena, kernel->signature).arguments, w->arena),
               tests = {0};
    for (size_t i = 0; i < w->head.count && i < arguments.count && !w->head.at[i].is_pack; i++) {
        const kb_declarator *own = &w->head.at[i];
        const char *text = arguments.at[i], *number = *text == '(' ? strrchr(text, ')') + 1 : text;
        if (own->is_type && kb_is_made_of(text, " :<>,*") &&
            (is_builtin(text) || !w->guards->builtin_types_only))
            kb_strings_add(w->arena, &tests,
                           kb_format(w->arena, "%s::same<%s, %s >::value", w->space, own->name, text));
        else if (*own->name && !own->is_type &&
                 (kb_parse_number(number + (*number == '-'), &(uint64_t){0}) || kb_same(number, "true") ||
                  kb_same(number, "false")))
            kb_strings_add(w->arena, &tests,
                           kb_format(w->arena, "(long long)%s == (long long)%s", own->name, number));
    }
    return tests;
}

static void add_field(const writer *w, const kb_field *field, uint64_t bits, kb_strings *tests,
                      kb_buf *settings) {
    static const char *const words[] = {[1] = "char", [2] = "short", [4] = "int", [8] = "long long"};
    kb_field_kind kind = kb_field_kind_of(field);
    if (kind == KB_BLOCK_FIELD || kind == KB_GRID_FIELD) {
        kb_strings_add(w->arena, tests, kb_format(w->arena, "::%s == %uu", field->name, (unsigned)bits));
        kb_buf_printf(settings, "{ unsigned kbake_at = ::%sIdx%s; __builtin_assume(kbake_at < %uu); } ",
                      kind == KB_BLOCK_FIELD ? "thread" : "block", strchr(field->name, '.'), (unsigned)bits);
        return;
    }
    size_t index = field->parameter < w->parameters.count ? field->parameter : w->parameters.count - 1;
    const kb_declarator *own = w->parameters.count ? &w->parameters.at[index] : NULL;
    if (!own || !*own->name)
        return;
    bool aligns = kind == KB_ALIGNMENT_FIELD && bits;
    const char *type = kb_format(w->arena, "unsigned %s", words[kb_field_size(field)]);
    const char *start = kb_format(w->arena, "%s::nth<%zu>::at(%u, %s::", w->space, field->parameter - index,
                                  field->offset, w->space),
               *end = kb_format(w->arena, "%s, %s%s)",
                                aligns ? "<void *>{}"
                                       : kb_format(w->arena, "<%s>{(%s)%" PRIu64 "ull}", type, type, bits),
                                own->name, own->is_pack ? "..." : "");
    kb_strings_add(w->arena, tests, kb_format(w->arena, "%s%s%s", start, aligns ? "is_aligned" : "is", end));
    if (aligns || (!own->is_read_only && !(w->guards->members_unset && strchr(field->name, '.'))))
        kb_buf_printf(settings, "%s%s%s; ", start, aligns ? "align" : "set", end);
}

static void add_branches(const writer *w, const kb_bodies *bodies, kb_buf *closing) {
    KB_EACH (each, bodies->cases) {
        kb_strings tests = instance_tests(w, bodies->kernel);
        kb_buf settings = {0};
        for (size_t i = 0; i < bodies->fields.count; i++)
            if (each->values[i].is_known)
                add_field(w, &bodies->fields.at[i], each->values[i].bits, &tests, &settings);
        if (tests.count)
            kb_buf_printf(closing, "if (%s) { %skbake_body(); } else ", kb_join(w->arena, &tests, " && "),
                          kb_buf_text(&settings));
        kb_buf_free(&settings);
    }
}

static writer writer_for(const kb_declarations *d, size_t index, const kb_guards *guards) {
    const kb_declaration *declaration = &d->list.at[index];
    kb_arena *arena = d->build->arena;
    writer w = {
        d, guards, arena, kb_format(arena, "kbake_guard_%zu", index), kb_parameters_of(d, declaration), {0}};
    kb_lexer lexer = kb_lexer_in(d->build->texts.at[declaration->translation].text, declaration->site->whole);
    if (kb_token_is(kb_lex_code(&lexer), "template") && kb_token_is_sign(kb_lex_code(&lexer), '<'))
        w.head = kb_read_declarators(&lexer, arena);
    return w;
}

bool kb_guards_exclude(const kb_declarations *d, size_t index, const kb_kernel_info *own,
                       const kb_kernel_info *other) {
    const kb_guards least = {.builtin_types_only = true};
    writer w = writer_for(d, index, &least);
    kb_strings tests = instance_tests(&w, own), passed = instance_tests(&w, other);
    KB_EACH (test, tests)
        if (!kb_strings_have(&passed, *test))
            return true;
    return false;
}

void kb_write_guards(kb_declarations *d, size_t index, const kb_guards *guards) {
    kb_declaration *declaration = &d->list.at[index];
    kb_arena *arena = d->build->arena;
    writer w = writer_for(d, index, guards);
    kb_buf closing = {0};
    kb_buf_puts(&closing, "; ");
    KB_EACH (bodies, guards->kernels)
        add_branches(&w, *bodies, &closing);
    kb_buf_puts(&closing, "kbake_body(); }");
    declaration->change.before =
        kb_format(arena,
                  "extern \"C++\" { namespace %s { " INLINE
                  "void copy(void *to, const void *from, unsigned size) { %s(to, from, size); } %s } } ",
                  w.space, d->build->ops->copy_function, helpers);
    /* Passing __restrict__ pointers in place of capturing them can take nvcc minutes for a large kernel. */
    declaration->change.opening = "{ auto kbake_body = [&]() __attribute__((always_inline)) ";
    declaration->change.closing = kb_buf_take_text(&closing, arena);
}
