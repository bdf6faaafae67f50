#include "compile/readback.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    const kb_kernel_info *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    order = order ? order : strcmp(x->signature, y->signature);
    return order ? order : strcmp(x->symbol, y->symbol);
}

/* Each gets the shortest of its name, its signature and its symbol that no other has. */
static kb_kernel_list named_apart(const kb_kernel_list *found, kb_arena *arena) {
    kb_kernel_list kernels = {0};
    if (found->count)
        qsort(found->at, found->count, sizeof *found->at, by_name);
    KB_EACH (each, *found) {
        const kb_kernel_info *before = each > found->at ? each - 1 : NULL,
                             *after = each + 1 < found->at + found->count ? each + 1 : NULL;
        kb_kernel_info kernel = *each;
        if ((before && kb_same(before->signature, each->signature)) ||
            (after && kb_same(after->signature, each->signature)))
            kernel.name = each->symbol;
        else if ((before && kb_same(before->name, each->name)) || (after && kb_same(after->name, each->name)))
            kernel.name = each->signature;
        KB_ADD(arena, kernels, kernel);
    }
    return kernels;
}

static kb_status fail_absent(const kb_build *b, const char *expression, const kb_kernel_list *found) {
    enum { MOST_LISTED = 40 };
    kb_arena *arena = b->arena;
    kb_strings names = {0};
    for (size_t i = 0; i < found->count && i <= MOST_LISTED; i++)
        kb_strings_add(arena, &names, i < MOST_LISTED ? found->at[i].name : "...");
    return kb_fail(KBAKE_ERROR_COMPILE, "kernel '%s' is not in the compiled code, which has %s%s", expression,
                   names.count ? kb_join(arena, &names, ", ") : "no kernel",
                   kb_backends[b->variant->unit->backend].targets->has_no_threads
                       ? " (a static or hidden function cannot be one, and a template needs an instance)"
                   : strchr(expression, '<') ? ""
                                             : " (a template needs an \"expression\" such as scan<float>)");
}

kb_status kb_order_kernels(const kb_build *b, const kb_order *order, const kb_made *made,
                           kb_kernel_list *out_kernels) {
    kb_arena *arena = b->arena;
    const kb_kernel_list *found = &made->image.kernels;
    *out_kernels = b->expressions.count ? (kb_kernel_list){0} : named_apart(found, arena);
    if (!b->expressions.count)
        return kb_memory_status();
    kb_name_index index = kb_index_kernels(found, arena);
    bool *listed = kb_alloc(arena, found->count, sizeof *listed);
    KB_CHECK_ALLOCATED(listed);
    for (size_t i = 0; i < b->expressions.count; i++) {
        const char *expression = b->expressions.at[i];
        bool instantiated = order->homes[i] != KB_ABSENT;
        kb_indexes fits = kb_index_find(&index, made->symbols[i] ? made->symbols[i] : expression, arena);
        if (fits.count != 1 && instantiated) /* the compiler has made it, so a lone namesake is it */
            fits = kb_multimap_get(&index.entries, kb_name_parse(arena, expression).base);
        if (fits.count > 1 && instantiated && !made->symbols[i])
            return kb_fail(KBAKE_ERROR_NOT_FOUND, "kernel '%s' cannot be told from its namesakes",
                           expression);
        if (fits.count > 1) {
            (void)kb_fail_ambiguous("kernel", expression, found, &fits, arena);
            return kb_fail(KBAKE_ERROR_COMPILE, "%s\ngive one of these, or a cast, as its \"expression\"",
                           kb_error());
        }
        if (!fits.count)
            return fail_absent(b, expression, found);
        listed[fits.at[0]] = true;
        KB_ADD(arena, *out_kernels, found->at[fits.at[0]]);
    }
    for (size_t i = 0; i < found->count; i++)
        if (!listed[i])
            KB_ADD(arena, *out_kernels, found->at[i]);
    return kb_memory_status();
}

kb_status kb_keep_listed(const kb_build *b, kb_made *made) {
    size_t count = b->expressions.count;
    kb_order order = {.homes = kb_alloc(b->arena, count, sizeof(size_t))};
    kb_kernel_list kernels;
    KB_CHECK_ALLOCATED(order.homes && (made->symbols = kb_alloc(b->arena, count, sizeof(char *))));
    for (size_t i = 0; i < count; i++)
        order.homes[i] = KB_ABSENT;
    KB_TRY(kb_order_kernels(b, &order, made, &kernels));
    kernels.count = count ? count : kernels.count;
    KB_EACH (kernel, kernels)
        kernel->row = "";
    made->image.kernels = kernels;
    return KBAKE_OK;
}

kb_status kb_check_bound(const kb_build *b, const kb_kernel_info *kernel, kb_bound bound, bool stays) {
    bool shown = kb_build_shows_blocks(b);
    if (kernel->max_threads == bound.threads && (!shown || kernel->min_blocks == bound.blocks))
        return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_COMPILE,
                   "kernel '%s' should %s %u threads and %u blocks, but the compiled code says %u and %u; "
                   "write KBAKE_BOUNDS(name) as its only bound, or set \"split\"",
                   kernel->signature, stays ? "keep its" : "be bounded to", bound.threads, bound.blocks,
                   kernel->max_threads, shown ? kernel->min_blocks : bound.blocks);
}

kb_status kb_check_sizes(const kb_build *b, const kb_kernel_list *kernels, const kb_assignment *wanted) {
    const kb_variant *variant = b->variant;
    kb_name_index index = {0};
    kb_defines defines = kb_all_defines(variant->unit, b->arena);
    for (size_t i = 0; !variant->unit->kernels.count && i < variant->unit->scan.uses.count; i++) {
        const kb_use *use = &variant->unit->scan.uses.at[i];
        bool driving = false, named = !variant->values[i].assumed;
        KB_EACH (define, defines)
            driving |= (define->kind == KB_DEFINE_THREADS || define->kind == KB_DEFINE_BLOCKS) &&
                       kb_same(define->value, use->name);
        if (use->kind != KB_USE_BOUND || !driving)
            continue;
        index = index.names.count ? index : kb_index_kernels(kernels, b->arena);
        kb_indexes fits = kb_index_find(&index, use->name, b->arena);
        named = named && variant->values[i].bound.threads;
        KB_EACH (fit, fits) /* a split module is compiled whole only to name its kernels, with no rows */
            if (!variant->unit->lazy && wanted[*fit].bound.threads != variant->values[i].bound.threads)
                return kb_fail(KBAKE_ERROR_COMPILE,
                               "a define reads %u threads from '%s', but kernel '%s' is bounded to %u; give "
                               "the define and the kernel's row the same name",
                               variant->values[i].bound.threads, use->name, kernels->at[*fit].name,
                               wanted[*fit].bound.threads);
        KB_EACH (kernel, *kernels)
            named |= kb_same(kernel->row, use->name);
        if (!named && !fits.count)
            return kb_fail(KBAKE_ERROR_COMPILE,
                           "a define reads the bound of '%s', which names no kernel and no bounds row",
                           use->name);
    }
    return kb_memory_status();
}

kb_status kb_check_code_version(const kb_build *b, const kb_made *made) {
    unsigned asked = kb_build_code_version(b), release;
    if (!asked || !made->parts.count)
        return KBAKE_OK;
    unsigned version =
        kb_backends[b->variant->unit->backend].targets->code_version(made->parts.at[0], &release);
    return version == asked
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_COMPILE, "%s makes code object version %u, though %u is asked for",
                         b->tool->version, version, asked);
}
