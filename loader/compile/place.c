/* Bounds go where the names say that they should, and the code is then held against what was wanted. Where
 * the names do not decide it, or have misled, the compiler is asked first. */
#include "compile/parts.h"
#include "compile/readback.h"
#include "compile/specialise.h"

/* What is known of the kernels of one run. */
typedef struct {
    kb_made made;
    kb_kernel_list kernels;
    kb_assignment *wanted;
    kb_kernel_list as_written; /* with the sources' own bounds, if they have been compiled so */
} result;

static bool same_bound(kb_bound a, kb_bound b) {
    return a.threads == b.threads && (!a.threads || a.blocks == b.blocks);
}

static const char *attribute_for(const kb_build *b, kb_bound bound) {
    unsigned second = b->ops->second_of ? b->ops->second_of(bound, &b->variant->target) : bound.blocks;
    return bound.threads ? b->ops->bounds_attribute(bound.threads, second, b->arena) : NULL;
}

/* Where the last bound counts, an earlier one stays for the cluster size that it may give. */
static void set_bound(const kb_build *b, kb_declaration *declaration, const char *attribute) {
    declaration->change.bound = attribute;
    declaration->change.unbound = b->ops->first_bound_counts;
}

/* Also on the prototypes that have bounds of their own. A specialisation inherits its template's, which is
 * the other instances' too. */
static void bound_declarations(kb_declarations *d, const kb_family *family, const kb_kernel_info *kernel,
                               const char *attribute) {
    const kb_declaration *definition = kernel ? kb_owner(d, family, kernel, KB_DEFINITION) : NULL;
    bool special = definition && definition->site->is_specialisation;
    for (kb_site_kind kind = KB_DEFINITION; kind <= KB_PROTOTYPE; kind++)
        KB_EACH (index, family->telling[kind]) {
            kb_declaration *each = &d->list.at[*index];
            if (!(special && each->site->is_template) &&
                (!kb_is_contested(family, kind) || (kernel && kb_owner(d, family, kernel, kind) == each)))
                set_bound(d->build, each, attribute);
        }
}

/* In a part, the kernels that are not listed are never used. */
static size_t relevant_count(const kb_build *b, const result *r) {
    return b->variant->unit->partial ? b->expressions.count : r->kernels.count;
}

static kb_status read_result(kb_declarations *d, result *r) {
    KB_TRY(kb_order_kernels(d->build, &d->order, &r->made, &r->kernels));
    KB_EACH (kernel, r->kernels) {
        const kb_family *family = kb_family_of(d, kernel->signature);
        kernel->row = "";
        for (kb_site_kind kind = 0; kind < KB_SITE_KINDS; kind++) {
            const kb_declaration *owner = kb_owner(d, family, kernel, kind);
            kernel->row = owner && *owner->site->row ? owner->site->row : kernel->row;
        }
    }
    kb_status status = kb_assign_bounds(d->build->variant, &r->kernels, d->build->arena, &r->wanted);
    return status == KBAKE_ERROR_ARGUMENT ? KBAKE_ERROR_COMPILE : status;
}

typedef struct {
    kb_bound bound;
    bool named, mixed;
} guess;

static void add_guess(kb_declarations *d, guess *guesses, const char *name, kb_bound bound) {
    kb_family *family = kb_family_of(d, name);
    if (!family)
        return;
    guess *its = &guesses[family - d->families.at];
    its->mixed |= (its->named && !same_bound(its->bound, bound)) ||
                  (bound.threads && !d->build->expressions.count && strpbrk(name, "<("));
    its->named = true, its->bound = bound;
    family->concerned |= bound.threads > 0;
}

/* What the names of the variant's bounds suggest for each family. */
static kb_status make_guesses(kb_declarations *d, guess *guesses) {
    const kb_build *b = d->build;
    kb_kernel_list named = {0};
    kb_assignment *wanted;
    KB_EACH (expression, b->expressions)
        KB_ADD(b->arena, named, (kb_kernel_info){.signature = *expression, .symbol = "", .row = ""});
    KB_EACH (each, d->list)
        if (*each->site->row && !each->change.body)
            KB_ADD(b->arena, named,
                   (kb_kernel_info){.signature = each->site->name, .symbol = "", .row = each->site->row});
    KB_EACH (rule, b->variant->rules)
        add_guess(d, guesses, rule->name, rule->bound);
    for (size_t i = 0; !b->expressions.count && i < b->variant->unit->scan.uses.count; i++)
        if (b->variant->values[i].assumed)
            add_guess(d, guesses, b->variant->unit->scan.uses.at[i].name, b->variant->values[i].bound);
    KB_TRY(kb_assign_by_rows(b->variant, &named, b->arena, &wanted));
    for (size_t i = 0; i < named.count; i++) {
        kb_family *family = kb_family_of(d, named.at[i].signature);
        if (*named.at[i].row && family) {
            family->concerned = true;
            if (!wanted[i].bound.threads)
                continue;
            guesses[family - d->families.at] = (guess){0};
        }
        add_guess(d, guesses, named.at[i].signature, wanted[i].bound);
    }
    return KBAKE_OK;
}

/* *out_sure is false if only a census can tell where the bounds go. */
static kb_status place_by_names(kb_declarations *d, bool *out_sure) {
    const kb_build *b = d->build;
    guess *guesses = kb_alloc(b->arena, d->families.count, sizeof *guesses);
    KB_TRY(guesses ? make_guesses(d, guesses) : KBAKE_ERROR_MEMORY);
    *out_sure = true;
    KB_EACH (family, d->families) {
        const guess *its = &guesses[family - d->families.at];
        family->concerned |= family->kept && kb_is_cut(b->variant->unit);
        KB_EACH (index, family->all) { /* blocks that only the source shows */
            const kb_declaration *each = &d->list.at[*index];
            family->concerned |= !kb_build_shows_blocks(b) && !each->change.body && each->site->second &&
                                 each->site->second != KB_NOT_LITERAL;
        }
        for (kb_site_kind kind = 0; family->concerned && kind < KB_SITE_KINDS; kind++)
            *out_sure &= !its->mixed && !kb_is_contested(family, kind);
        if (its->bound.threads)
            bound_declarations(d, family, NULL, attribute_for(b, its->bound));
    }
    return KBAKE_OK;
}

static bool is_as_wanted(kb_declarations *d, const result *r) {
    for (size_t i = 0; i < relevant_count(d->build, r); i++) {
        const kb_kernel_info *kernel = &r->kernels.at[i];
        const kb_declaration *owner = kb_owner(d, kb_family_of(d, kernel->signature), kernel, KB_DEFINITION);
        const char *placed = owner ? owner->change.bound : NULL,
                   *wanted = attribute_for(d->build, r->wanted[i].bound);
        if (!placed != !wanted || (wanted && (!kb_same(placed, wanted) ||
                                              kb_check_bound(d->build, kernel, r->wanted[i].bound, false))))
            return false;
    }
    return true;
}

/* The declaration whose bounds the source gives a kernel, or NULL. */
static const kb_site *own_bounds(const kb_declarations *d, const kb_kernel_info *kernel) {
    const kb_family *family = kb_family_of(d, kernel->signature);
    const kb_site *found = NULL;
    for (kb_site_kind kind = 0; kind < KB_SITE_KINDS; kind++) {
        const kb_declaration *owner = kb_owner(d, family, kernel, kind);
        if (owner && owner->site->bounds.count && (!found || !d->build->ops->first_bound_counts))
            found = owner->site;
    }
    const kb_declaration *owner = kb_owner(d, family, kernel, KB_DEFINITION);
    for (size_t i = 0; !found && owner && owner->site->is_specialisation && i < family->all.count; i++) {
        const kb_site *other = d->list.at[family->all.at[i]].site;
        found = other->is_template && other->bounds.count && kb_same(other->scope, owner->site->scope) ? other
                                                                                                       : NULL;
    }
    return found;
}

/* Where it is declared, since an explicit instantiation must stand in its template's namespace. */
static void add_instance(kb_declarations *d, const kb_declaration *owner, const kb_kernel_info *kernel,
                         const char *attribute) {
    kb_arena *arena = d->build->arena;
    kb_name name = kb_name_parse(arena, kernel->signature);
    kb_buf closing = {0};
    for (const char *brace = owner->site->scope; (brace = strchr(brace, '{')); brace++)
        kb_buf_puts(&closing, "}");
    const char *plain = kb_format(arena, "%s%s", owner->site->name, name.arguments);
    bool contested = kb_is_contested(kb_family_of(d, kernel->signature), KB_DEFINITION);
    const char *declarator = contested ? kb_format(arena, "void %s%s", plain, name.parameters)
                                       : kb_format(arena, "decltype(%s) %s", plain, plain);
    kb_strings_add(arena, &d->order.rewritings[owner->translation].tail,
                   kb_format(arena, "%s template __attribute__((global)) %s %s; %s\n", owner->site->scope,
                             attribute ? attribute : "", declarator, kb_buf_take_text(&closing, arena)));
}

/* For a family in which a template's instances differ. The source's own explicit instantiations make way. */
static kb_status place_on_instances(kb_declarations *d, const kb_family *family, const result *before,
                                    const kb_indexes *members) {
    const kb_build *b = d->build;
    bool removed = false;
    KB_EACH (index, family->all)
        if (d->list.at[*index].site->kind == KB_INSTANTIATION)
            d->list.at[*index].change.removed = removed = true;
    KB_EACH (i, *members) {
        const kb_kernel_info *kernel = &before->kernels.at[*i];
        kb_declaration *owner = kb_owner(d, family, kernel, KB_DEFINITION);
        const kb_site *own = own_bounds(d, kernel);
        const char *attribute = attribute_for(b, before->wanted[*i].bound);
        bool inherits = owner && !attribute && own && own->is_template && owner->site->is_specialisation;
        if (!owner || !(owner->site->is_template || (inherits && b->ops->first_bound_counts)))
            continue;
        if (!attribute && own && (b->ops->first_bound_counts || own->kind == KB_INSTANTIATION)) {
            unsigned second = kb_build_shows_blocks(b) ? kernel->min_blocks : own->second;
            if (second == KB_NOT_LITERAL)
                return kb_fail(KBAKE_ERROR_COMPILE,
                               "kernel '%s' would lose the blocks that its template computes, as another "
                               "instance gets a bound; "
                               "bound all instances, or set \"split\"",
                               kernel->signature);
            attribute = b->ops->bounds_attribute(kernel->max_threads, second, b->arena);
        }
        bound_declarations(d, family, kernel, inherits ? attribute : NULL);
        if (!inherits && (attribute || removed))
            add_instance(d, owner, kernel, attribute);
    }
    return KBAKE_OK;
}

/* `members` are the family's kernels that matter. */
static kb_status place_in_family(kb_declarations *d, const kb_family *family, const result *before,
                                 const kb_indexes *members) {
    const kb_build *b = d->build;
    kb_map first_of = {0}; /* for each definition, the first of its kernels */
    bool differ = false, inherited = family->telling[KB_INSTANTIATION].count > 0, instantiated = false;
    KB_EACH (index, family->all) {
        inherited |= d->list.at[*index].site->is_specialisation;
        instantiated |=
            d->list.at[*index].site->kind == KB_INSTANTIATION && !d->list.at[*index].change.removed;
    }
    KB_EACH (i, *members) {
        const kb_declaration *owner = kb_owner(d, family, &before->kernels.at[*i], KB_DEFINITION);
        kb_bound bound = before->wanted[*i].bound;
        if (!owner)
            continue;
        size_t first =
            kb_map_add(b->arena, &first_of, (kb_bytes){(const uint8_t *)&owner->site, sizeof(void *)}, *i);
        differ |= owner->site->is_template && first < before->kernels.count &&
                  (!same_bound(before->wanted[first].bound, bound) || (inherited && bound.threads));
    }
    KB_EACH (i, *members) {
        const kb_declaration *owner = kb_owner(d, family, &before->kernels.at[*i], KB_DEFINITION);
        if (owner && before->wanted[*i].bound.threads && !(differ && owner->site->is_template))
            bound_declarations(d, family, &before->kernels.at[*i],
                               attribute_for(b, before->wanted[*i].bound));
    }
    KB_EACH (index, family->telling[KB_DEFINITION]) {
        kb_declaration *each = &d->list.at[*index];
        if (kb_is_cut(b->variant->unit) && first_of.count && !(each->site->is_template && instantiated) &&
            kb_map_get(&first_of, (kb_bytes){(const uint8_t *)&each->site, sizeof(void *)}) == KB_ABSENT)
            kb_cut_out(d, each);
    }
    return differ ? place_on_instances(d, family, before, members) : KBAKE_OK;
}

static kb_status make_as_written(kb_declarations *d, kb_made *out_made) {
    KB_EACH (each, d->list)
        each->change.bound = NULL, each->change.unbound = false;
    d->order.shared = true;
    return kb_build_make(d->build, &d->order, out_made);
}

/* `before` is the code with the sources' own bounds. */
static kb_status ask_the_compiler(kb_declarations *d, result *before) {
    kb_build *b = d->build;
    KB_TRY(make_as_written(d, &before->made));
    kb_status status = read_result(d, before);
    if (status == KBAKE_ERROR_NOT_FOUND) {
        kb_made probed;
        d->order.probe = true;
        KB_TRY(kb_build_make(b, &d->order, &probed));
        d->order.probe = false;
        before->made.symbols = probed.symbols;
        status = read_result(d, before);
    }
    KB_TRY(status);
    for (size_t i = 0; i < relevant_count(b, before); i++) {
        kb_family *family = kb_family_of(d, before->kernels.at[i].signature);
        if (family && before->wanted[i].bound.threads)
            family->concerned = true;
    }
    KB_TRY(kb_take_census(d));
    return read_result(d, before);
}

static kb_status place_by_census(kb_declarations *d, result *r) {
    kb_build *b = d->build;
    result before;
    kb_indexes *members = kb_alloc(b->arena, d->families.count, sizeof *members);
    KB_TRY(members ? ask_the_compiler(d, &before) : KBAKE_ERROR_MEMORY);
    for (size_t i = 0; i < relevant_count(b, &before); i++) {
        const kb_family *family = kb_family_of(d, before.kernels.at[i].signature);
        if (family)
            KB_ADD(b->arena, members[family - d->families.at], i);
    }
    for (size_t i = 0; i < d->families.count; i++)
        if (d->families.at[i].concerned)
            KB_TRY(place_in_family(d, &d->families.at[i], &before, &members[i]));
    KB_TRY(kb_build_make(b, &d->order, &r->made));
    for (size_t i = 0; i < b->expressions.count; i++)
        r->made.symbols[i] = before.kernels.at[i].symbol;
    KB_TRY(read_result(d, r));
    r->as_written = before.kernels;
    kb_map known = kb_kernels_by_symbol(&before.kernels, b->arena);
    for (size_t i = 0; i < relevant_count(b, r); i++) {
        const kb_kernel_info *kernel = &r->kernels.at[i];
        size_t at = kb_map_get(&known, kb_bytes_of(kernel->symbol));
        if (at >= before.kernels.count || relevant_count(b, r) != relevant_count(b, &before))
            return kb_fail(KBAKE_ERROR_COMPILE,
                           "bounding single instances of a template changes which kernels there are; bound "
                           "all its instances alike, or set \"split\"");
        kb_bound own = {before.kernels.at[at].max_threads, before.kernels.at[at].min_blocks, 0};
        KB_TRY(kb_check_bound(b, kernel, r->wanted[i].bound.threads ? r->wanted[i].bound : own,
                              !r->wanted[i].bound.threads));
    }
    return KBAKE_OK;
}

static kb_status make_placed(kb_declarations *d, result *r) {
    bool sure = false;
    KB_TRY(place_by_names(d, &sure));
    /* Where no kernel is listed, every row is in the key, and most change nothing. So it is with O2's. */
    d->order.shared = d->build->variant->rules.count ||
                      (!d->build->expressions.count && d->build->project->catalog->sets.count > 1);
    KB_EACH (use, d->build->variant->unit->scan.uses)
        d->order.shared |= use->macro == KB_ONLY_MACRO;
    d->order.probe = false;
    if (sure) {
        KB_TRY(kb_build_make(d->build, &d->order, &r->made));
        kb_status status = read_result(d, r);
        if (status ? status != KBAKE_ERROR_NOT_FOUND : is_as_wanted(d, r))
            return status;
    }
    kb_status status = place_by_census(d, r);
    return status == KBAKE_ERROR_NOT_FOUND ? KBAKE_ERROR_COMPILE : status;
}

static void describe(const kb_declarations *d, result *r) {
    const kb_build *b = d->build;
    r->made.image.kernels = r->kernels;
    r->made.image.kernels.count = b->expressions.count ? b->expressions.count : r->kernels.count;
    for (size_t i = 0; i < r->made.image.kernels.count; i++) {
        kb_kernel_info *kernel = &r->kernels.at[i];
        const kb_site *own = own_bounds(d, kernel);
        kernel->bounded = r->wanted[i].bound.threads;
        if (kernel->bounded)
            kernel->min_blocks = r->wanted[i].bound.blocks;
        else if (own && !kb_build_shows_blocks(b) && own->second != KB_NOT_LITERAL)
            kernel->min_blocks =
                b->ops->blocks_of ? b->ops->blocks_of(kernel->max_threads, own->second, &b->variant->target)
                                  : own->second;
        if (!kernel->bounded && !own && kernel->max_threads == b->ops->unbounded_threads)
            kernel->max_threads = 0;
    }
    kb_warn_of_shared_variables(d, &r->made.image);
}

static bool reads_threads(const kb_uses *uses, const kb_image *image, const char *row) {
    KB_EACH (use, *uses)
        if ((use->sized || (use->macro && kb_image_may_read(image, (size_t)(use - uses->at)))) &&
            (kb_same(use->name, row) || kb_strings_have(&use->aliases, row)))
            return true;
    return false;
}

/* A source that declares a bound has often sized its arrays for it. */
static kb_status warn_of_raised_threads(kb_declarations *d, result *r) {
    const kb_build *b = d->build;
    kb_map known = {0};
    for (size_t i = 0; i < relevant_count(b, r); i++) {
        const kb_kernel_info *kernel = &r->kernels.at[i];
        const kb_site *own = r->wanted[i].bound.threads ? own_bounds(d, kernel) : NULL;
        unsigned declared = own ? own->threads : 0;
        if (!declared || reads_threads(&b->variant->unit->scan.uses, &r->made.image, r->wanted[i].row))
            continue;
        if (declared == KB_NOT_LITERAL) {
            kb_made made = {.image.kernels = r->as_written};
            KB_TRY(r->as_written.count ? KBAKE_OK : make_as_written(d, &made));
            r->as_written = made.image.kernels;
            known = known.count ? known : kb_kernels_by_symbol(&r->as_written, b->arena);
            size_t at = kb_map_get(&known, kb_bytes_of(kernel->symbol));
            declared = at < r->as_written.count ? r->as_written.at[at].max_threads : 0;
        }
        if (declared && r->wanted[i].bound.threads > declared)
            kb_strings_add_new(
                b->arena, &r->made.image.warnings,
                kb_format(
                    b->arena,
                    "module '%s': the row '%s' gives %u threads to a kernel whose source declares %u and "
                    "does not read the new value; if arrays are sized by that, drive its macro with "
                    "{\"threads\": \"%s\"}",
                    b->variant->unit->module, r->wanted[i].row, r->wanted[i].bound.threads, declared,
                    r->wanted[i].row));
    }
    return kb_memory_status();
}

kb_status kb_build_kernels(kb_build *b, kb_made *out_made) {
    kb_declarations d;
    result r = {0};
    const char *cause = "";
    kb_status status = KBAKE_ERROR_COMPILE;
    KB_TRY(kb_preprocess(b));
    KB_TRY(kb_list_declarations(b, &d));
    for (kb_approach approach = 0; status == KBAKE_ERROR_COMPILE && approach < KB_APPROACHES; approach++) {
        if (!kb_prepare_order(&d, approach))
            continue;
        memset(d.tags, 0, sizeof d.tags);
        status = kb_checked(make_placed(&d, &r));
        cause = status && (approach == KB_INSTANTIATED || status != KBAKE_ERROR_COMPILE)
                    ? kb_strdup(b->arena, kb_error())
                    : cause;
    }
    KB_TRY(status ? kb_fail(status, "%s", cause) : kb_check_sizes(b, &r.kernels, r.wanted));
    describe(&d, &r);
    kb_note_layouts(&d, &r.made.image);
    KB_TRY(kb_is_specialised(b->variant) ? kb_specialise(&d, &r.made) : KBAKE_OK);
    KB_TRY(kb_find_unread(b, &r.made.image));
    KB_TRY(warn_of_raised_threads(&d, &r));
    *out_made = r.made;
    return kb_memory_status();
}
