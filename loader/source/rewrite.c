#include "source/rewrite.h"

#include "base/text.h"
#include "model/names.h"

#include <stdlib.h>

typedef struct {
    kb_span span;
    const char *text;
    size_t order;
} edit;

typedef KB_LIST(edit) edit_list;

const char *kb_bounds_attribute(kb_bound bound, const kb_target *target, kb_arena *arena) {
    unsigned second = bound.blocks;
    if (!bound.threads)
        return "";
    if (!second)
        return kb_format(arena, "__launch_bounds__(%u)", bound.threads);
    if (target->vendor == KB_HIP) { /* waves per execution unit */
        unsigned lanes = (target->arch ? target->arch->execution_units : 4u) * kb_target_warp_size(target);
        second = (bound.threads * bound.blocks + lanes - 1) / lanes;
    }
    return kb_format(arena, "__launch_bounds__(%u, %u)", bound.threads, second);
}

bool kb_needs_own_bound(const kb_project *project, const kb_variant *variant, size_t kernel) {
    const kb_kernel_site *site = &project->sites[kernel];
    kb_bound own = kb_kernel_bound(variant, kernel);
    for (size_t i = 0;
         strchr(project->unit.kernels.at[kernel].expression, '<') && i < project->unit.kernels.count; i++) {
        const kb_kernel_site *other = &project->sites[i];
        kb_bound bound = kb_kernel_bound(variant, i);
        if (kb_same(other->base, site->base) &&
            (!other->scope || !site->scope || kb_same(other->scope, site->scope)) &&
            (bound.threads != own.threads || bound.blocks != own.blocks))
            return true;
    }
    return false;
}

static void add_edit(kb_arena *arena, edit_list *edits, kb_span span, const char *text) {
    if (span.end)
        KB_ADD(arena, *edits, (edit){span, text, edits->count});
}

/* By the main file's macro where there is one, so that the project's files are the same for all bounds. A
 * module's extra files may be included by an option, ahead of that macro. */
static const char *bound_text(const kb_project *project, const kb_variant *variant, size_t kernel,
                              kb_arena *arena) {
    const char *name = variant->unit->scan.kernel_bounds.at[kernel];
    return kb_is_identifier(name) && !project->tree->extras.count
               ? kb_format(arena, " KBAKE_BOUNDS_%s ", name)
               : kb_format(arena, " %s ",
                           kb_bounds_attribute(kb_kernel_bound(variant, kernel), &variant->target, arena));
}

static void edit_kernel(const kb_project *project, const kb_variant *variant, const kb_kernel_decl *decl,
                        kb_arena *arena, edit_list *edits) {
    bool dropped = kb_is_dropped(project, decl), bounded = false, unbounded = false, apart = false;
    const char *here = NULL;
    for (size_t i = 0; !decl->kbake_bounds && i < project->unit.kernels.count; i++) {
        if (!kb_declares(decl, &project->sites[i]))
            continue;
        kb_bound bound = kb_kernel_bound(variant, i);
        bool own = kb_needs_own_bound(project, variant, i);
        bool specialises = decl->is_explicit && decl->defined;
        if (own && specialises &&
            !kb_same(kb_name_parse(arena, decl->arguments).arguments,
                     kb_name_parse(arena, project->unit.kernels.at[i].expression).arguments))
            continue;
        bounded |= bound.threads > 0;
        unbounded |= own && !bound.threads;
        apart |= own;
        if (!here && bound.threads && (!own || specialises))
            here = bound_text(project, variant, i, arena);
    }
    /* An instance that the set leaves alone keeps its template's bounds. */
    if (dropped || (bounded && !unbounded))
        KB_EACH (bounds, decl->bounds)
            add_edit(arena, edits, *bounds, "");
    if (dropped) /* nvcc wants a body for an internal kernel that host code launches */
        add_edit(arena, edits, decl->body, decl->is_internal ? "{}" : ";");
    if (apart) /* the main file instantiates them, each with its bound */
        add_edit(arena, edits, decl->instantiation, "");
    if (here && decl->defined)
        add_edit(arena, edits, (kb_span){decl->insert_at, decl->insert_at}, here);
}

/* clang folds an internal variable to its first value, unless it is static and host code takes its address.
 */
static void keep_variable(const kb_static_variable *variable, kb_arena *arena, edit_list *edits) {
    add_edit(arena, edits, (kb_span){variable->static_at, variable->static_at}, " static ");
    add_edit(arena, edits, (kb_span){variable->end, variable->end},
             kb_format(arena,
                       " static __attribute__((host, used)) const volatile void *kbake_keep_%s() "
                       "{ return &%s; }",
                       variable->name, variable->name));
}

static int by_place(const void *a, const void *b) {
    const edit *x = a, *y = b;
    if (x->span.start != y->span.start)
        return x->span.start < y->span.start ? -1 : 1;
    if (x->span.end != y->span.end)
        return x->span.end < y->span.end ? -1 : 1;
    return x->order < y->order ? -1 : 1;
}

static kb_bytes edited(kb_bytes text, edit_list *edits, kb_arena *arena) {
    if (!edits->count)
        return text;
    qsort(edits->at, edits->count, sizeof *edits->at, by_place);
    kb_buf result = {0};
    size_t done = 0;
    KB_EACH (next, *edits) {
        if (next->span.start < done) /* a body that two heads share */
            continue;
        kb_buf_add(&result, text.data + done, next->span.start - done);
        kb_buf_puts(&result, next->text);
        for (done = next->span.start; done < next->span.end; done++)
            if (text.data[done] == '\n')
                kb_buf_puts(&result, "\n");
    }
    kb_buf_add(&result, text.data + done, text.size - done);
    return kb_buf_take(&result, arena);
}

void kb_rewrite_files(const kb_project *project, const kb_variant *variant, size_t translation,
                      kb_arena *arena, kb_task *task) {
    const kb_tree *tree = project->tree;
    for (size_t i = KB_DEFINES_NODE + 1; i < tree->nodes.count; i++) {
        const kb_node *node = &tree->nodes.at[i];
        edit_list edits = {0};
        if (!project->translations.at[translation].reaches[i])
            continue;
        KB_EACH (decl, node->outline.kernels)
            edit_kernel(project, variant, decl, arena, &edits);
        if (variant->target.vendor == KB_HIP)
            KB_EACH (variable, node->outline.variables)
                keep_variable(variable, arena, &edits);
        /* NVRTC takes a byte-order mark for code. */
        add_edit(arena, &edits, (kb_span){0, kb_lexer_of(node->file.text).at}, "   ");
        if (project->unit.force_inline)
            KB_EACH (function, node->outline.functions)
                add_edit(arena, &edits, (kb_span){function->at, function->at},
                         function->is_inline ? " __attribute__((always_inline)) "
                                             : " inline __attribute__((always_inline)) ");
        kb_file file = node->file;
        file.text = edited(file.text, &edits, arena);
        KB_ADD(arena, task->files, file);
    }
    task->dirs = tree->dirs;
    task->include_dirs = tree->include_dirs;
}
