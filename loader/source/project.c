#include "source/project.h"

#include "base/text.h"
#include "model/names.h"
#include "model/variant.h"
#include "source/o2.h"
#include "source/outline.h"

#include <stdlib.h>

void kb_codec_findings(kb_codec *codec, kb_findings *findings) {
    kb_codec_strings(codec, &findings->shapes);
    KB_CODEC_COUNT(codec, findings->libraries);
    KB_EACH (file, findings->libraries) {
        kb_codec_string(codec, &file->path);
        kb_codec_digest(codec, &file->content);
    }
    kb_codec_files(codec, &findings->archives);
}

typedef struct {
    kb_arena *arena;
    kb_project *project;
    kb_map used[KB_USE_KINDS];
    kb_strings own_kernels;
} analysis;

static void use_value(analysis *a, kb_use use) {
    kb_uses *uses = &a->project->unit.scan.uses;
    size_t index = kb_map_add(a->arena, &a->used[use.kind], kb_bytes_of(use.name), uses->count);
    if (index >= uses->count) {
        KB_ADD(a->arena, *uses, use);
        return;
    }
    uses->at[index].sized |= use.sized;
    if (uses->at[index].macro != use.macro)
        uses->at[index].macro = KB_ALSO_MACRO;
}

/* For a name that a macro's argument gives. */
static void use_every_value(analysis *a, kb_use use) {
    const kb_catalog *catalog = a->project->catalog;
    const kb_unit *unit = &a->project->unit;
    kb_strings names = {0};
    if (use.kind == KB_USE_BOUND)
        kb_strings_extend(a->arena, &names, &unit->scan.kernel_bounds);
    if (use.kind == KB_USE_CONSTANT)
        KB_EACH (constant, catalog->profiles.at[0].constants)
            kb_strings_add(a->arena, &names, constant->name);
    KB_EACH (set, catalog->sets)
        KB_EACH (row, set->rows)
            if (use.kind == (*row->parameter ? KB_USE_PARAMETER : KB_USE_BOUND))
                kb_strings_add(a->arena, &names, row->name);
    KB_EACH (name, names) {
        use.name = *name;
        if (!use.macro || kb_is_identifier(*name))
            use_value(a, use);
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

/* Those in the unit's own kernels, and in none, in their order. */
static kb_indexes own_mentions(analysis *a, const kb_node *node) {
    kb_indexes own = {0};
    KB_EACH (kernel, a->own_kernels) {
        kb_indexes its = kb_multimap_get(&node->directives.by_kernel, *kernel);
        KB_EACH (index, its)
            KB_ADD(a->arena, own, *index);
    }
    if (own.count)
        qsort(own.at, own.count, sizeof *own.at, by_value);
    return own;
}

static kb_status use_mentions(analysis *a, const kb_node *node) {
    const kb_profile *profile = &a->project->catalog->profiles.at[0];
    bool all = !kb_is_cut(&a->project->unit) || !node->directives.by_kernel.lists.count;
    kb_indexes own = all ? (kb_indexes){0} : own_mentions(a, node);
    for (size_t i = 0; i < (all ? node->directives.mentions.count : own.count); i++) {
        const kb_mention *mention = &node->directives.mentions.at[all ? i : own.at[i]];
        const kb_use *use = &mention->use;
        if (use->kind == KB_USE_CONSTANT && use->name && !kb_map_has(&a->used[use->kind], use->name) &&
            !kb_profile_find(profile, use->name)) {
            kb_set_unknown_constant_error(profile, use->name);
            return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s:%zu: %s",
                           node->real ? node->real : "the manifest's defines",
                           kb_line_at(node->file.text, mention->at), kb_error());
        }
        (use->name ? use_value : use_every_value)(a, *use);
    }
    return KBAKE_OK;
}

/* A name that is pasted together may be that of any row, and any that the sources define. */
static void use_o2_macros(analysis *a) {
    kb_o2_words all = {0};
    bool pasted[KB_USE_KINDS] = {false};
    KB_EACH (node, a->project->tree->nodes) {
        kb_o2_words words =
            node->directives.has_o2_words ? kb_find_o2_words(node->file.text, a->arena) : (kb_o2_words){0};
        KB_EACH (word, words) {
            pasted[word->kind] |= word->role == KB_O2_PASTED;
            KB_ADD(a->arena, all, *word);
        }
    }
    KB_EACH (word, all)
        if (*word->row && (pasted[word->kind] || word->role < KB_O2_GUARDED))
            use_value(a, (kb_use){.kind = word->kind,
                                  .name = word->row,
                                  .macro = word->role == KB_O2_TESTED ? KB_ALSO_MACRO : KB_ONLY_MACRO});
    for (kb_use_kind kind = 0; kind < KB_USE_KINDS; kind++)
        if (pasted[kind])
            use_every_value(a, (kb_use){.kind = kind, .macro = KB_ONLY_MACRO});
}

const kb_file *kb_project_header(const kb_project *project) {
    KB_EACH (file, project->tree->files)
        if (project->catalog->header && kb_same(file->path, project->catalog->header))
            return file;
    return NULL;
}

kb_status kb_project_scan(kb_project *project, kb_arena *arena) {
    analysis a = {.arena = arena, .project = project};
    kb_unit *unit = &project->unit;
    kb_uses before = unit->scan.uses;
    unit->scan = (kb_scan){.tree = project->tree->digest,
                           .digest = kb_unit_digest(unit, &project->tree->identity),
                           .findings = unit->scan.findings};
    KB_EACH (kernel, unit->kernels) {
        kb_strings bases = kb_name_bases(arena, kernel->expression);
        kb_strings_extend(arena, &a.own_kernels, &bases);
        kb_strings_add(arena, &unit->scan.kernel_bounds, kernel->name);
        use_value(&a, (kb_use){.kind = KB_USE_BOUND, .name = kernel->name});
    }
    kb_strings_add(arena, &a.own_kernels, "");
    KB_EACH (node, project->tree->nodes)
        KB_TRY(use_mentions(&a, node));
    kb_defines defines = kb_all_defines(unit, arena);
    KB_EACH (define, defines)
        if (define->kind != KB_DEFINE_TEXT)
            use_value(&a, kb_define_use(define));
    use_o2_macros(&a);
    const kb_file *header = kb_project_header(project);
    kb_header_text own = {0};
    KB_TRY(header ? kb_header_text_of(header->text, header->path, arena, &own) : KBAKE_OK);
    unit->scan.header = own.digest;
    KB_EACH (use, before) {
        size_t at = kb_map_get(&a.used[use->kind], kb_bytes_of(use->name));
        if (at < unit->scan.uses.count) {
            unit->scan.uses.at[at].aliases = use->aliases;
            unit->scan.uses.at[at].sized |= use->sized;
        }
    }
    return kb_memory_status();
}

/* So that a part of a split module does not depend on what the other kernels' bodies name. */
static void place_mentions(kb_node *node, const kb_map *macros, kb_arena *arena) {
    static const kb_compile_ops any = {.bound_names = ""};
    kb_outline outline = kb_read_outline(node->file.text, &any, arena);
    size_t i = 0;
    node->directives.by_kernel = (kb_multimap){0};
    KB_EACH (mention, node->directives.mentions) {
        while (i < outline.sites.count && outline.sites.at[i].whole.end <= mention->at)
            i++;
        const kb_site *site = i < outline.sites.count ? &outline.sites.at[i] : NULL;
        bool inside =
            site && site->body.end && site->whole.start < mention->at && !site->has_directive &&
            !kb_map_has(macros, site->name) &&
            (mention->at > site->body.start || (mention->use.kind == KB_USE_BOUND && !mention->use.sized));
        kb_multimap_add(arena, &node->directives.by_kernel, inside ? site->name : "",
                        (size_t)(mention - node->directives.mentions.at));
    }
}

kb_status kb_project_gather(kb_project *project, kb_arena *arena) {
    kb_tree *tree = kb_alloc(arena, 1, sizeof *tree);
    KB_TRY(tree ? kb_tree_gather(&project->unit, project->dir, &project->findings.shapes, arena, tree)
                : KBAKE_ERROR_MEMORY);
    project->tree = tree;
    return KBAKE_OK;
}

kb_status kb_project_scan_new(kb_project *project, kb_arena *arena) {
    kb_map macros = {0};
    KB_EACH (node, project->tree->nodes)
        for (size_t i = 0; project->unit.partial && i < node->directives.macros.count; i++)
            kb_map_add(arena, &macros, kb_token_bytes(node->directives.macros.at[i].name), 0);
    KB_EACH (node, project->tree->nodes)
        if (project->unit.partial && node->directives.mentions.count)
            place_mentions(node, &macros, arena);
    return kb_project_scan(project, arena);
}

kb_status kb_project_read(kb_project *project, kb_arena *arena) {
    KB_TRY(kb_project_gather(project, arena));
    return kb_project_scan_new(project, arena);
}
