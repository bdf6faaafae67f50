#include "source/project.h"

#include "base/text.h"
#include "model/names.h"

typedef struct {
    kb_arena *arena;
    kb_project *project;
    const kb_catalog *catalog;
} analysis;

/* A declaration's parameters are a cast's, with names and default values put in. Returns how many tokens they
 * have, of which the fewest are the best fit, or 0 if they lack one of the cast's. */
static size_t overload_fit(const kb_kernel_decl *decl, const char *cast) {
    kb_lexer wanted = kb_lexer_of(kb_bytes_of(cast)), given = decl->parameters;
    kb_token next = kb_lex(&wanted);
    size_t count = 0, depth = 0;
    for (kb_token token; (token = kb_lex(&given)).kind != KB_TOKEN_END;) {
        count += !kb_token_is(token, "__restrict__ __restrict");
        if (!kb_same_bytes(kb_token_bytes(token), kb_token_bytes(next)))
            continue;
        depth += kb_token_is_sign(next, '(');
        if (kb_token_is_sign(next, ')') && !--depth)
            return count;
        next = kb_lex(&wanted);
    }
    return 0;
}

bool kb_declares(const kb_kernel_decl *decl, const kb_kernel_site *site) {
    if (!kb_same(decl->name, site->base) || (site->scope && !kb_same(decl->scope, site->scope)))
        return false;
    size_t fit = site->cast ? overload_fit(decl, site->cast) : 0;
    return fit == site->fit || (fit && !decl->defined);
}

static bool is_listed(const kb_project *project, const kb_kernel_decl *decl) {
    for (size_t i = 0; i < project->unit.kernels.count; i++)
        if (kb_declares(decl, &project->sites[i]))
            return true;
    return false;
}

bool kb_is_dropped(const kb_project *project, const kb_kernel_decl *decl) {
    /* With the device runtime, a kernel may launch the others. */
    if (!project->unit.partial || project->unit.libraries.count || is_listed(project, decl))
        return false;
    KB_EACH (node, project->tree->nodes)
        KB_EACH (other, node->outline.kernels)
            if (kb_same(other->name, decl->name) &&
                (other->is_explicit || (other->defined && !other->body.end)))
                return false;
    return true;
}

static bool within(kb_span span, size_t at) {
    return at >= span.start && at < span.end;
}

static bool is_live(const kb_project *project, const kb_node *node, const kb_mention *mention) {
    KB_EACH (decl, node->outline.kernels) {
        bool inside = within(decl->body, mention->at);
        KB_EACH (bounds, decl->bounds)
            inside |= within(*bounds, mention->at);
        if (inside && kb_is_dropped(project, decl))
            return false;
    }
    return true;
}

static bool mentions_word(const kb_tree *tree, const bool *reaches, const char *word) {
    for (size_t i = 0; i < tree->nodes.count; i++)
        if ((!reaches || reaches[i]) && kb_has_word((const char *)tree->nodes.at[i].file.text.data, word))
            return true;
    return false;
}

static kb_status locate_kernel(analysis *a, const kb_kernel_spec *spec, kb_kernel_site *site) {
    const kb_tree *tree = a->project->tree;
    kb_name name = kb_name_parse(a->arena, spec->expression);
    const char *bound = spec->name;
    *site = (kb_kernel_site){.base = name.base, .hidden = true};
    KB_EACH (node, tree->nodes)
        KB_EACH (decl, node->outline.kernels)
            if (kb_same(decl->name, name.base) && kb_same(decl->scope, name.scope))
                site->scope = name.scope;
    const char *cast = strstr(spec->expression, ")(");
    size_t best = 0, overloads = 0;
    KB_EACH (node, tree->nodes)
        KB_EACH (decl, node->outline.kernels) {
            bool candidate = cast && decl->defined && !decl->is_template && kb_declares(decl, site);
            size_t fit = candidate ? overload_fit(decl, cast + 1) : 0;
            overloads += candidate;
            best = fit && (!best || fit < best) ? fit : best;
        }
    /* Its bound would go to all of them. */
    if (!best && overloads > 1)
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "kernel '%s': spell the cast's parameter types as its definition does",
                       spec->expression);
    site->cast = best ? cast + 1 : NULL;
    site->fit = best;
    KB_EACH (node, tree->nodes)
        KB_EACH (decl, node->outline.kernels)
            if (kb_declares(decl, site)) {
                site->hidden &= !decl->defined;
                bound = decl->bounds_name ? decl->bounds_name : bound;
            }
    /* Asking for a name that is nowhere would hide the list of those that there are behind a compile error.
     */
    site->instantiated = strpbrk(spec->expression, "<(") && mentions_word(tree, NULL, name.base);
    kb_strings_add(a->arena, &a->project->unit.scan.kernel_bounds, bound);
    return KBAKE_OK;
}

/* Adds a use to the unit, or with `marks` marks it for one translation. */
static void use_value(analysis *a, kb_use use, bool *marks) {
    kb_uses *uses = &a->project->unit.scan.uses;
    size_t index = kb_find_use(uses, use.kind, use.name);
    if (index >= uses->count)
        KB_ADD(a->arena, *uses, use);
    else if (marks)
        marks[index] = true;
    else
        uses->at[index].sized |= use.sized;
}

static void use_every_value(analysis *a, kb_use use, bool *marks) {
    kb_strings names = {0};
    if (use.kind == KB_USE_BOUND)
        names = a->project->unit.scan.kernel_bounds;
    if (use.kind == KB_USE_CONSTANT)
        KB_EACH (constant, a->catalog->profiles.at[0].constants)
            kb_strings_add(a->arena, &names, constant->name);
    if (use.kind == KB_USE_PARAMETER)
        KB_EACH (set, a->catalog->sets)
            KB_EACH (row, set->rows)
                if (*row->parameter)
                    kb_strings_add_new(a->arena, &names, row->name);
    KB_EACH (name, names)
        use_value(a, (kb_use){use.kind, *name, use.sized}, marks);
}

static void use_mentions(analysis *a, const kb_node *node, bool *marks) {
    KB_EACH (mention, node->directives.mentions)
        if (is_live(a->project, node, mention))
            (mention->use.name ? use_value : use_every_value)(a, mention->use, marks);
}

/* In `#if`, a constant that does not exist would count as 0 without a word. */
static kb_status check_constants(analysis *a, const kb_node *node) {
    const kb_profile *profile = &a->catalog->profiles.at[0];
    KB_EACH (mention, node->directives.mentions) {
        if (mention->use.kind != KB_USE_CONSTANT || !mention->use.name ||
            kb_profile_find(profile, mention->use.name))
            continue;
        kb_set_unknown_constant_error(profile, mention->use.name);
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s:%zu: %s", node->real ? node->real : node->file.path,
                       kb_line_at(node->file.text, mention->at), kb_error());
    }
    return KBAKE_OK;
}

static bool varies(const kb_project *project, const kb_node *node) {
    bool found = node->directives.mentions.count > 0;
    KB_EACH (decl, node->outline.kernels)
        found |= is_listed(project, decl);
    return found;
}

/* The last of the source's leading includes before which nothing depends on the variant's values. */
static size_t find_head(analysis *a, const kb_translation *translation) {
    const kb_project *project = a->project;
    const kb_tree *tree = project->tree;
    bool possible = translation->source_count == 1 && !tree->extras.count &&
                    !varies(project, &tree->nodes.at[KB_DEFINES_NODE]);
    for (size_t i = 0; i < project->unit.defines.count; i++)
        possible &= !translation->drives[i];
    for (size_t i = 0; i < project->unit.kernels.count; i++)
        possible &= !project->sites[i].hidden;
    bool *reached = kb_alloc(a->arena, tree->nodes.count, sizeof(bool));
    if (!possible || !reached)
        return 0;
    const kb_node *source = &tree->nodes.at[tree->sources.at[translation->first_source]];
    size_t head = 0;
    KB_EACH (stop, source->directives.stops) {
        for (size_t i = 0; i < source->included.count; i++)
            if (source->at.at[i] < *stop)
                kb_tree_reach(tree, source->included.at[i], reached, a->arena);
        for (size_t i = 0; i < tree->nodes.count; i++)
            if (reached[i] && varies(project, &tree->nodes.at[i]))
                return head;
        if (source->directives.mentions.count && source->directives.mentions.at[0].at < *stop)
            return head;
        head = *stop;
    }
    return head;
}

static void use_kernels(analysis *a, const kb_translation *translation, size_t index, bool *housed) {
    kb_project *project = a->project;
    for (size_t k = 0; k < project->unit.scan.kernel_bounds.count; k++) {
        kb_kernel_site *site = &project->sites[k];
        bool defines = site->hidden && mentions_word(project->tree, translation->reaches, site->base);
        bool bounds = site->hidden;
        for (size_t i = 0; i < project->tree->nodes.count; i++)
            KB_EACH (decl, project->tree->nodes.at[i].outline.kernels)
                if (translation->reaches[i] && kb_declares(decl, site))
                    defines |= decl->defined, bounds |= decl->defined || decl->bounds.count;
        if (bounds)
            use_value(a, (kb_use){KB_USE_BOUND, project->unit.scan.kernel_bounds.at[k], false},
                      translation->uses);
        if (defines && !housed[k])
            site->home = index, housed[k] = true;
    }
}

static kb_status add_translation(analysis *a, size_t first, size_t count, bool *housed) {
    kb_project *project = a->project;
    const kb_tree *tree = project->tree;
    const kb_unit *unit = &project->unit;
    kb_translation t = {.first_source = first,
                        .source_count = count,
                        .reaches = kb_alloc(a->arena, tree->nodes.count, sizeof(bool)),
                        .uses = kb_alloc(a->arena, unit->scan.uses.count, sizeof(bool)),
                        .drives = kb_alloc(a->arena, unit->defines.count, sizeof(bool))};
    if (!t.reaches || !t.uses || !t.drives)
        return KBAKE_ERROR_MEMORY;
    t.reaches[KB_DEFINES_NODE] = true;
    for (size_t i = first; i < first + count; i++)
        kb_tree_reach(tree, tree->sources.at[i], t.reaches, a->arena);
    KB_EACH (extra, tree->extras)
        kb_tree_reach(tree, *extra, t.reaches, a->arena);
    for (size_t i = 0; i < tree->nodes.count; i++)
        if (t.reaches[i])
            use_mentions(a, &tree->nodes.at[i], t.uses);
    for (size_t i = 0; i < unit->defines.count; i++) {
        const kb_define *define = &unit->defines.at[i];
        /* A macro that no file names is for a library's headers, or is pasted together. */
        t.drives[i] = define->kind != KB_DEFINE_TEXT && (mentions_word(tree, t.reaches, define->name) ||
                                                         !mentions_word(tree, NULL, define->name));
        if (t.drives[i])
            use_value(a, kb_define_use(define), t.uses);
    }
    use_kernels(a, &t, project->translations.count, housed);
    t.head = find_head(a, &t);
    KB_ADD(a->arena, project->translations, t);
    return KBAKE_OK;
}

kb_status kb_project_make(const kb_unit *unit, const kb_tree *tree, const kb_catalog *catalog,
                          kb_arena *arena, kb_project *out_project) {
    analysis a = {arena, out_project, catalog};
    *out_project = (kb_project){
        .unit = *unit, .tree = tree, .sites = kb_alloc(arena, unit->kernels.count, sizeof(kb_kernel_site))};
    bool *housed = kb_alloc(arena, unit->kernels.count, sizeof(bool));
    if (!out_project->sites || !housed)
        return KBAKE_ERROR_MEMORY;
    kb_scan *scan = &out_project->unit.scan;
    *scan = (kb_scan){.tree = tree->digest, .externals = tree->externals};
    for (size_t i = 0; i < unit->kernels.count; i++)
        KB_TRY(locate_kernel(&a, &unit->kernels.at[i], &out_project->sites[i]));

    use_every_value(&a, (kb_use){.kind = KB_USE_BOUND}, NULL);
    KB_EACH (node, tree->nodes) {
        KB_TRY(check_constants(&a, node));
        use_mentions(&a, node, NULL);
    }
    KB_EACH (define, unit->defines)
        if (define->kind != KB_DEFINE_TEXT)
            use_value(&a, kb_define_use(define), NULL);

    size_t together = unit->link == KB_WHOLE ? tree->sources.count : 1;
    for (size_t first = 0; first < tree->sources.count; first += together) {
        KB_TRY(KBAKE_OK);
        KB_TRY(add_translation(&a, first, together, housed));
    }

    kb_codec codec = {0};
    kb_put_string(&codec, "kbake unit 1");
    kb_put_digest(&codec, &tree->digest);
    kb_code_recipe(&codec, &out_project->unit);
    scan->digest = kb_digest_of(&codec);
    return kb_checked(KBAKE_OK);
}
