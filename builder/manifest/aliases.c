/* The names that bounds go by. */
#include "manifest/sources.h"

#include "base/text.h"
#include "model/assign.h"

typedef struct {
    kb_arena *arena;
    kb_map rows, listed; /* in their plain spelling */
    kb_kernel_list kernels;
    kb_name_index index;
    KB_LIST(kb_use *) uses; /* each kernel's own */
    kb_strings *row_scopes; /* for each kernel, the namespaces that rows give it */
} namer;

/* An alias stands if it leads to this kernel alone, or to it among the instances of its template. */
static kb_status add_alias(namer *n, kb_use *use, size_t kernel, const char *alias, kb_map *verdicts) {
    if (kb_map_has(&n->listed, alias) || kb_strings_have(&use->aliases, alias))
        return KBAKE_OK;
    size_t first = kb_map_get(verdicts, kb_bytes_of(alias));
    if (first == KB_ABSENT) {
        kb_indexes fits = kb_index_find(&n->index, alias, n->arena);
        bool clear = fits.count > 0;
        for (size_t i = 0; fits.count > 1 && i < fits.count; i++) {
            const kb_name *name = &n->index.names.at[fits.at[i]];
            clear &= *name->arguments && !strchr(alias, '<') &&
                     kb_same(name->scope, n->index.names.at[fits.at[0]].scope);
        }
        if (!clear && fits.count && kb_map_has(&n->rows, alias))
            return kb_fail_ambiguous("the bounds row", alias, &n->kernels, &fits, n->arena);
        first = kb_map_add(n->arena, verdicts, kb_bytes_of(alias), clear ? fits.at[0] : n->kernels.count);
    }
    const kb_name *own = &n->index.names.at[kernel],
                  *found = first < n->kernels.count ? &n->index.names.at[first] : NULL;
    if (first == kernel || (found && *own->arguments && *found->arguments && !strpbrk(alias, "<(") &&
                            kb_same(own->scope, found->scope)))
        kb_strings_add(n->arena, &use->aliases, alias);
    return KBAKE_OK;
}

/* From the fullest to the barest, with outer namespaces left out one by one. Rows may leave out inner ones
 * too. */
static kb_strings spellings(const kb_name *name, const kb_strings *row_scopes, kb_arena *arena) {
    const char *endings[] = {kb_format(arena, "%s%s", name->arguments, name->parameters), name->arguments,
                             ""};
    kb_strings scopes = {0}, all = {0};
    kb_strings_add(arena, &scopes, name->scope);
    KB_EACH (scope, *row_scopes)
        if (!kb_ends_with(name->scope, kb_format(arena, "::%s", *scope)))
            kb_strings_add(arena, &scopes, *scope);
    for (const char *inner = name->scope; (inner = strstr(inner, "::"));)
        kb_strings_add(arena, &scopes, inner += strlen("::"));
    kb_strings_add(arena, &scopes, "");
    for (size_t i = 0; i < KB_COUNT(endings); i++)
        KB_EACH (scope, scopes)
            kb_strings_add_new(
                arena, &all,
                kb_format(arena, "%s%s%s%s", *scope, **scope ? "::" : "", name->base, endings[i]));
    return all;
}

static kb_status add_aliases_of(namer *n, kb_use *use, size_t kernel, kb_map *verdicts) {
    kb_strings names = spellings(&n->index.names.at[kernel], &n->row_scopes[kernel], n->arena);
    KB_EACH (name, names)
        KB_TRY(add_alias(n, use, kernel, *name, verdicts));
    KB_ADD(n->arena, n->uses, use);
    return KBAKE_OK;
}

/* A define or a macro that reads a kernel's bound must get the row that the kernel gets, by whatever name. */
static void follow_kernel(namer *n, kb_use *reader) {
    size_t listed = kb_map_get(&n->listed, kb_bytes_of(kb_name_plain(n->arena, reader->name)));
    kb_indexes fits =
        listed == KB_ABSENT ? kb_index_find(&n->index, reader->name, n->arena) : (kb_indexes){&listed, 1, 1};
    KB_EACH (fit, fits) {
        if (*fit >= n->uses.count)
            continue;
        kb_use *own = n->uses.at[*fit];
        own->sized |= reader->sized;
        if (fits.count == 1) {
            reader->aliases = (kb_strings){0};
            kb_strings_add(n->arena, &reader->aliases, own->name);
            kb_strings_extend(n->arena, &reader->aliases, &own->aliases);
        }
    }
}

/* With no kernel listed, the name alone suggests the rows. The compile checks that they are the kernel's. */
static void follow_name(kb_use *reader, kb_arena *arena) {
    kb_name name = kb_name_parse(arena, reader->name);
    if (!kb_is_identifier(reader->name))
        reader->aliases = spellings(&name, &(kb_strings){0}, arena);
}

static void add_readers_aliases(namer *n, kb_unit *unit) {
    for (size_t i = unit->kernels.count; i < unit->scan.uses.count; i++) {
        kb_use *use = &unit->scan.uses.at[i];
        if (use->kind == KB_USE_BOUND && unit->kernels.count)
            follow_kernel(n, use);
        else if (use->kind == KB_USE_BOUND)
            follow_name(use, n->arena);
    }
}

static kb_status note_rows(namer *n, const kb_catalog *catalog) {
    n->row_scopes = kb_alloc(n->arena, n->kernels.count, sizeof *n->row_scopes);
    KB_CHECK_ALLOCATED(n->row_scopes);
    KB_EACH (set, catalog->sets)
        KB_EACH (row, set->rows) {
            if (*row->parameter || !kb_map_mark(n->arena, &n->rows, kb_name_plain(n->arena, row->name)))
                continue;
            const char *scope = kb_name_parse(n->arena, row->name).scope;
            kb_indexes fits = *scope ? kb_index_find(&n->index, row->name, n->arena) : (kb_indexes){0};
            KB_EACH (fit, fits)
                kb_strings_add_new(n->arena, &n->row_scopes[*fit], scope);
        }
    return kb_memory_status();
}

size_t kb_module_end(const kb_catalog *catalog, size_t first) {
    size_t end = first;
    while (end < catalog->units.count &&
           kb_same(catalog->units.at[end].module, catalog->units.at[first].module))
        end++;
    return end;
}

kb_status kb_add_aliases(kb_manifest *manifest, size_t first, kb_arena *arena) {
    kb_catalog *catalog = &manifest->catalog;
    size_t end = kb_module_end(catalog, first);
    for (size_t start = first, stop; start < end; start = stop) {
        namer n = {.arena = arena};
        kb_map verdicts = {0};
        bool plain = true;
        for (stop = start; stop < end && catalog->units.at[stop].backend == catalog->units.at[start].backend;
             stop++)
            KB_EACH (kernel, catalog->units.at[stop].kernels) {
                plain &= kb_same(kernel->name, kernel->expression) && kb_is_identifier(kernel->name);
                kb_map_add(arena, &n.listed, kb_bytes_of(kb_name_plain(arena, kernel->name)),
                           n.kernels.count);
                KB_ADD(arena, n.kernels,
                       (kb_kernel_info){.signature = kernel->expression, .symbol = kernel->name});
            }
        if (plain && n.kernels.count)
            continue;
        KB_EACH (kernel, n.kernels)
            kb_index_add(&n.index, arena, kernel->signature, "");
        KB_TRY(n.kernels.count ? note_rows(&n, catalog) : KBAKE_OK);
        for (size_t i = start, kernel = 0; i < stop; i++)
            for (size_t j = 0; n.kernels.count && j < catalog->units.at[i].kernels.count;
                 j++) /* the listed kernels are the first uses */
                KB_TRY(kb_json_blame(
                    manifest->unit_places.at[i],
                    add_aliases_of(&n, &catalog->units.at[i].scan.uses.at[j], kernel++, &verdicts)));
        for (size_t i = start; i < stop; i++)
            add_readers_aliases(&n, &catalog->units.at[i]);
    }
    return KBAKE_OK;
}

typedef struct {
    kb_arena *arena;
    kb_map rows, kernels, used; /* kernels: those that are listed or marked */
    kb_strings known;
    bool any_open;
} name_table;

static name_table names_of(const kb_manifest *manifest, kb_arena *arena) {
    name_table t = {.arena = arena};
    KB_EACH (set, manifest->catalog.sets)
        KB_EACH (row, set->rows)
            kb_map_mark(arena, &t.rows, kb_name_plain(arena, *row->parameter ? "" : row->name));
    KB_EACH (unit, manifest->catalog.units) {
        t.any_open |= !unit->kernels.count;
        KB_EACH (kernel, unit->kernels)
            if (kb_map_mark(arena, &t.kernels, kernel->name))
                kb_strings_add(arena, &t.known, kernel->name);
        KB_EACH (use, unit->scan.uses)
            for (size_t i = 0; use->kind == KB_USE_BOUND && i <= use->aliases.count; i++)
                kb_map_mark(arena, &t.used, i ? use->aliases.at[i - 1] : kb_name_plain(arena, use->name));
    }
    for (size_t i = 0; i < manifest->catalog.units.count; i++)
        if (!i || manifest->projects[i].tree != manifest->projects[i - 1].tree)
            KB_EACH (node, manifest->projects[i].tree->nodes)
                KB_EACH (mention, node->directives.mentions)
                    if (mention->use.kind == KB_USE_BOUND && !mention->use.sized && mention->use.name &&
                        kb_map_mark(arena, &t.kernels, mention->use.name))
                        kb_strings_add(arena, &t.known, mention->use.name);
    return t;
}

static bool names_nothing(name_table *t, const char *name) {
    bool nothing = !kb_map_has(&t->kernels, name) && !kb_map_has(&t->rows, kb_name_plain(t->arena, name));
    if (nothing)
        kb_set_unknown_error("kernel", name, &t->known);
    return nothing;
}

/* Such a name would quietly get the default thread count. A unit that lists no kernel is checked when it is
 * compiled. */
static kb_status check_sizes(name_table *t, kb_manifest *manifest, size_t index) {
    const kb_unit *unit = &manifest->catalog.units.at[index];
    kb_defines defines = kb_all_defines(unit, t->arena);
    KB_EACH (define, defines)
        if (define->kind && kb_define_use(define).kind == KB_USE_BOUND && names_nothing(t, define->value))
            return kb_json_fail(manifest->unit_places.at[index], "the define %s: %s", define->name,
                                kb_error());
    if (index && manifest->projects[index].tree == manifest->projects[index - 1].tree)
        return KBAKE_OK;
    KB_EACH (node, manifest->projects[index].tree->nodes)
        KB_EACH (mention, node->directives.mentions)
            if (node->real && mention->use.sized && mention->use.name && names_nothing(t, mention->use.name))
                kb_strings_add_new(t->arena, &manifest->warnings,
                                   kb_format(t->arena, "%s:%zu: KBAKE_MAX_THREADS: %s", node->real,
                                             kb_line_at(node->file.text, mention->at), kb_error()));
    return KBAKE_OK;
}

kb_status kb_check_names(kb_json sets, kb_manifest *manifest) {
    kb_arena *arena = sets.document->arena;
    kb_json_list members = kb_json_children(sets);
    name_table t = names_of(manifest, arena);
    for (size_t i = 0; i < manifest->catalog.units.count; i++)
        KB_TRY(manifest->catalog.units.at[i].kernels.count ? check_sizes(&t, manifest, i) : KBAKE_OK);
    /* A table in a file may well hold more kernels than the manifest. One written here is more likely
     * misspelt. */
    for (size_t i = 0; i < members.count; i++) {
        kb_unplaced_rows unplaced = {.is_table = json_is_string(members.at[i].value),
                                     .place = kb_json_place(members.at[i])};
        KB_EACH (row, manifest->catalog.sets.at[i].rows)
            if (*row->parameter || kb_map_has(&t.used, kb_name_plain(arena, row->name)))
                unplaced.any_placed = true;
            else
                kb_strings_add(arena, &unplaced.names, row->name);
        if (t.any_open && unplaced.names.count)
            KB_ADD(arena, manifest->unplaced, unplaced);
        else
            kb_warn_of_rows(&unplaced, &t.known, manifest, arena);
    }
    return kb_memory_status();
}

void kb_warn_of_rows(const kb_unplaced_rows *rows, const kb_strings *kernels, kb_manifest *manifest,
                     kb_arena *arena) {
    enum { MOST_WARNINGS = 10 };
    size_t most = !rows->is_table ? MOST_WARNINGS : !rows->any_placed;
    for (size_t i = 0; i < rows->names.count && i < most; i++) {
        kb_set_unknown_error("kernel", rows->names.at[i], kernels);
        kb_strings_add(arena, &manifest->warnings, kb_format(arena, "%s: %s", rows->place, kb_error()));
    }
}
