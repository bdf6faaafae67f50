#include "model/assign.h"

#include <limits.h>

kb_name_index kb_index_kernels(const kb_kernel_list *kernels, kb_arena *arena) {
    kb_name_index index = {0};
    KB_EACH (kernel, *kernels)
        kb_index_add(&index, arena, kernel->signature, kernel->symbol);
    return index;
}

kb_status kb_fail_ambiguous(const char *what, const char *name, const kb_kernel_list *kernels,
                            const kb_indexes *fits, kb_arena *arena) {
    enum { MOST_LISTED = 20 };
    kb_strings names = {0};
    for (size_t i = 0; i < fits->count && i < MOST_LISTED; i++) {
        const kb_kernel_info *kernel = &kernels->at[fits->at[i]];
        kb_strings_add(arena, &names, kb_format(arena, "\n  %s (%s)", kernel->signature, kernel->symbol));
    }
    return kb_fail(KBAKE_ERROR_ARGUMENT, "%s '%s' is ambiguous, and could be any of:%s%s", what, name,
                   kb_join(arena, &names, ""),
                   fits->count > MOST_LISTED ? kb_format(arena, "\n  and %zu more", fits->count - MOST_LISTED)
                                             : "");
}

typedef struct {
    const kb_kernel_list *kernels;
    kb_arena *arena;
    kb_name_index index;
    kb_assignment *assignments;
    unsigned *ranks; /* of the rule that each kernel has so far */
} assigner;

/* An earlier layer wins, then a name for the one kernel over its template's, then the fuller name. */
static kb_status apply_rule(assigner *a, const kb_rule *rule) {
    kb_indexes fits = kb_index_find(&a->index, rule->name, a->arena);
    kb_name asked = kb_name_parse(a->arena, rule->name);
    KB_CHECK_ALLOCATED(a->index.names.at || !fits.count);
    KB_EACH (fit, fits) {
        const kb_name *name = &a->index.names.at[*fit];
        bool family = *name->arguments && !*asked.arguments && kb_same(name->base, asked.base);
        if (fits.count > 1 && (!family || !kb_same(name->scope, a->index.names.at[fits.at[0]].scope)))
            return kb_fail_ambiguous("the bounds row", rule->name, a->kernels, &fits, a->arena);
        unsigned rank = UINT_MAX - (8 * rule->layer + 4 * family + 3 - kb_name_fit(&asked, name));
        if (rank > a->ranks[*fit])
            a->assignments[*fit] = (kb_assignment){rule->name, rule->bound}, a->ranks[*fit] = rank;
    }
    return KBAKE_OK;
}

static kb_status apply_rules(assigner *a, const kb_variant *variant) {
    enum { ASSUMED = 3 }; /* behind all layers */
    const kb_uses *uses = &variant->unit->scan.uses;
    if (!variant->rules.count && !uses->count)
        return KBAKE_OK;
    a->index = kb_index_kernels(a->kernels, a->arena);
    a->ranks = kb_alloc(a->arena, a->kernels->count, sizeof *a->ranks);
    KB_CHECK_ALLOCATED(a->ranks);
    for (size_t i = 0; i < uses->count; i++)
        if (variant->values[i].assumed)
            KB_TRY(apply_rule(a, &(kb_rule){uses->at[i].name, variant->values[i].bound, ASSUMED}));
    KB_EACH (rule, variant->rules)
        if (rule->bound.threads || kb_find_use(uses, KB_USE_BOUND, rule->name) == KB_ABSENT)
            KB_TRY(apply_rule(a, rule));
    return KBAKE_OK;
}

static kb_status assign(const kb_variant *variant, const kb_kernel_list *kernels, bool by_rules,
                        kb_arena *arena, kb_assignment **out_assignments) {
    const kb_scan *scan = &variant->unit->scan;
    assigner a = {.kernels = kernels,
                  .arena = arena,
                  .assignments = kb_alloc(arena, kernels->count, sizeof(kb_assignment))};
    *out_assignments = a.assignments;
    KB_TRY(!a.assignments ? KBAKE_ERROR_MEMORY : by_rules ? apply_rules(&a, variant) : KBAKE_OK);
    kb_map named = {0}; /* uses, then rules */
    for (size_t i = 0; i < scan->uses.count; i++)
        if (scan->uses.at[i].kind == KB_USE_BOUND)
            kb_map_add(arena, &named, kb_bytes_of(scan->uses.at[i].name), i);
    for (size_t i = 0; i < variant->rules.count; i++)
        kb_map_add(arena, &named, kb_bytes_of(variant->rules.at[i].name), scan->uses.count + i);
    for (size_t i = 0; a.assignments && i < kernels->count; i++) {
        /* The argument of KBAKE_BOUNDS goes before the kernel's own name. */
        const char *names[] = {i < scan->kernel_bounds.count ? scan->kernel_bounds.at[i] : "",
                               kernels->at[i].row};
        for (size_t j = 0; j < KB_COUNT(names); j++) {
            size_t at = *names[j] ? kb_map_get(&named, kb_bytes_of(names[j])) : KB_ABSENT;
            kb_bound bound = at == KB_ABSENT         ? (kb_bound){0}
                             : at < scan->uses.count ? variant->values[at].bound
                                                     : variant->rules.at[at - scan->uses.count].bound;
            if (*names[j] && (bound.threads || !a.assignments[i].bound.threads))
                a.assignments[i] = (kb_assignment){names[j], bound};
        }
    }
    return kb_memory_status();
}

kb_status kb_assign_bounds(const kb_variant *variant, const kb_kernel_list *kernels, kb_arena *arena,
                           kb_assignment **out_assignments) {
    return assign(variant, kernels, !variant->unit->kernels.count, arena, out_assignments);
}

kb_status kb_assign_by_rows(const kb_variant *variant, const kb_kernel_list *kernels, kb_arena *arena,
                            kb_assignment **out_assignments) {
    return assign(variant, kernels, false, arena, out_assignments);
}

bool kb_has_bounds_of(const kb_variant *variant, const kb_kernel_list *kernels, kb_arena *arena) {
    kb_assignment *wanted;
    bool same = !kb_assign_bounds(variant, kernels, arena, &wanted);
    for (size_t i = 0; same && i < kernels->count; i++) {
        const kb_kernel_info *kernel = &kernels->at[i];
        same = kernel->bounded ? kernel->max_threads == wanted[i].bound.threads &&
                                     kernel->min_blocks == wanted[i].bound.blocks
                               : !wanted[i].bound.threads;
    }
    return same;
}
