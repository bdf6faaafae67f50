#include "compile/parts.h"

#include "model/names.h"
#include "source/declarators.h"

void kb_cut_out(kb_declarations *d, kb_declaration *declaration) {
    const kb_site *site = declaration->site;
    /* A toolchain may want a body for an internal kernel that host code launches. */
    declaration->change.body = site->is_internal && !d->order.rewritings[0].no_host_code ? "{}" : ";";
    declaration->change.removed = site->kind == KB_INSTANTIATION;
}

/* Asking for a name that is nowhere would hide the list of those that there are behind a compile error. */
static bool instantiate(kb_declarations *d, size_t kernel, const kb_family *family) {
    kb_arena *arena = d->build->arena;
    const char *expression = d->build->expressions.at[kernel];
    kb_name name = kb_name_parse(arena, expression);
    if (!family || !strpbrk(expression, "<(") || strpbrk(expression, "{#$"))
        return false;
    const kb_indexes *sites =
        family->telling[KB_DEFINITION].count ? &family->telling[KB_DEFINITION] : &family->all;
    size_t home = sites->at[0];
    KB_EACH (index, *sites) /* of namesakes in several sources, one in the namespace that is asked for */
        home = *name.scope && strstr(d->list.at[*index].site->scope, name.scope) ? *index : home;
    d->order.homes[kernel] = d->list.at[home].translation;
    d->order.instances[kernel] =
        *expression != '(' && *name.parameters
            ? kb_format(arena, "(void (*)%s)%s", name.parameters, kb_name_qualified(arena, &name))
            : expression;
    return true;
}

bool kb_prepare_order(kb_declarations *d, kb_approach approach) {
    const kb_build *b = d->build;
    bool cut = kb_is_cut(b->variant->unit), instantiates = false, possible = true;
    for (size_t i = 0; i < b->texts.count; i++) {
        d->order.rewritings[i].no_host_code = approach == KB_WITHOUT_HOST_CODE;
        d->order.rewritings[i].tail = (kb_strings){0};
    }
    for (size_t i = 0; i < b->expressions.count; i++) {
        kb_family *family = kb_family_of(d, b->expressions.at[i]);
        bool done = instantiate(d, i, family);
        if (!done || approach == KB_AS_IT_IS)
            d->order.homes[i] = KB_ABSENT;
        if (family)
            family->kept = true;
        instantiates |= done;
        possible &= done || !strchr(b->expressions.at[i], '<');
    }
    KB_EACH (family, d->families)
        KB_EACH (index, family->all) {
            kb_declaration *each = &d->list.at[*index];
            each->change = (kb_change){0};
            if (cut &&
                (!family->kept || (approach == KB_WITHOUT_HOST_CODE && each->site->kind == KB_INSTANTIATION &&
                                   !family->telling[KB_INSTANTIATION].count)))
                kb_cut_out(d, each);
        }
    return approach == KB_WITHOUT_HOST_CODE ? cut && possible : approach == KB_INSTANTIATED || instantiates;
}

static bool names(kb_bytes text, kb_span span, const char *word) {
    kb_lexer lexer = kb_lexer_in(text, span);
    for (kb_token token; (token = kb_lex(&lexer)).kind != KB_TOKEN_END;)
        if (kb_token_is(token, word))
            return true;
    return false;
}

/* A device function may serve either side. */
static bool is_shared(const kb_declarations *d, size_t translation, const char *variable) {
    const kb_text *text = &d->build->texts.at[translation];
    bool sides[2] = {false, false};
    KB_EACH (function, text->outline.functions)
        if (names(text->text, function->body, variable))
            return true;
    for (size_t i = 0; i < text->outline.sites.count; i++)
        sides[d->order.rewritings[translation].changes[i]->body != NULL] |=
            names(text->text, text->outline.sites.at[i].body, variable);
    return sides[0] && sides[1];
}

void kb_warn_of_shared_variables(const kb_declarations *d, kb_image *image) {
    const kb_build *b = d->build;
    const kb_unit *unit = b->variant->unit;
    for (size_t i = 0; unit->deterministic && unit->partial && !unit->lazy && i < b->texts.count; i++)
        KB_EACH (variable, b->texts.at[i].outline.variables)
            if (!variable->is_constant && (!kb_is_cut(unit) || is_shared(d, i, variable->name)))
                kb_strings_add_new(b->arena, &image->warnings,
                                   kb_format(b->arena,
                                             "module '%s': the deterministic kernels are compiled apart, and "
                                             "get a copy of their own of the variable '%s'; "
                                             "pass it as an argument, mark all kernels that use it, or set "
                                             "\"split\" to have a copy for each",
                                             unit->module, variable->name));
}
