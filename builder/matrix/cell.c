/* Adds one cell to a plan. */
#include "matrix/plan.h"

/* Compilers ignore such a bound with at most a warning. Real tables hold them, so it is no error. */
static void check_occupancy(kb_plan *plan, const kb_planned *planned) {
    const kb_variant *variant = &planned->variant;
    const kb_arch *arch = variant->target.arch;
    const kb_uses *uses = &variant->unit->scan.uses;
    for (size_t i = 0; arch && variant->form == KB_FORM_IMAGE && i < uses->count + variant->rules.count;
         i++) {
        kb_bound bound =
            i < uses->count ? variant->values[i].bound : variant->rules.at[i - uses->count].bound;
        unsigned resident =
            (bound.threads + arch->warp_size - 1u) / arch->warp_size * arch->warp_size * bound.blocks;
        if (resident <= arch->max_threads && bound.blocks <= arch->max_blocks)
            continue;
        const char *changes = *planned->cell.extra
                                  ? kb_format(plan->arena, " + %s (from a miss log)", planned->cell.extra)
                                  : "";
        const char *text = kb_format(
            plan->arena,
            "%s: bounds set '%s'%s: kernel '%s' cannot reach an occupancy of %u blocks of %u threads "
            "on %s, whose multiprocessor holds %u threads and %u blocks",
            plan->manifest->path, planned->cell.bounds, changes,
            i < uses->count ? uses->at[i].name : variant->rules.at[i - uses->count].name, bound.blocks,
            bound.threads, variant->target.name, arch->max_threads, arch->max_blocks);
        size_t count = plan->warned.count;
        if (kb_map_add(plan->arena, &plan->warned, kb_bytes_of(text), count) == count)
            kb_strings_add(plan->arena, &plan->manifest->warnings, text);
    }
}

kb_status kb_plan_add(kb_plan *plan, kb_cell cell, const kb_choice *choice, const kb_target *target,
                      const kb_target *column, bool only_new) {
    const kb_unit *unit = &plan->manifest->catalog.units.at[cell.unit];
    kb_planned planned = {0};
    if (plan->cells.list.count >= KB_MOST_CELLS)
        return kb_fail(KBAKE_ERROR_LIMIT, "%s: more than the limit of %d variants", plan->manifest->path,
                       KB_MOST_CELLS);
    KB_TRY(kb_variant_make(unit, choice, target, column, cell.form, plan->arena, &planned.variant));
    planned.key = kb_variant_key(&planned.variant);
    size_t index = kb_map_get(&plan->variant_of_key, (kb_bytes){planned.key.sha256.bytes, KB_SHA256_SIZE});
    if (index != KB_ABSENT && only_new)
        return KBAKE_OK;
    cell.ordinal = plan->cells.list.count;
    cell.entry = (unsigned)(index == KB_ABSENT ? plan->variants.count : index);
    cell.generic = planned.variant.generic;
    cell.target = target->name;
    cell.mode = choice->mode->name;
    cell.bounds = choice->bounds[1]->name;
    cell.profile = choice->constants[1]->name;
    KB_ADD(plan->arena, plan->cells.list, cell);
    if (index == KB_ABSENT) {
        planned.cell = cell;
        kb_map_add(plan->arena, &plan->variant_of_key,
                   kb_copy(plan->arena, (kb_bytes){planned.key.sha256.bytes, KB_SHA256_SIZE}), cell.entry);
        KB_ADD(plan->arena, plan->variants, planned);
        check_occupancy(plan, &planned);
    }
    return kb_memory_status();
}
