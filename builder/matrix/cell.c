/* Adds one cell to a plan. */
#include "matrix/plan.h"

/* Compilers ignore such a bound with at most a warning. Real tables hold them, so it is no error. */
static void check_occupancy(kb_plan *plan, const kb_planned *planned) {
    const kb_variant *variant = &planned->variant;
    const kb_uses *uses = &variant->unit->scan.uses;
    for (size_t i = 0; variant->form == KB_FORM_IMAGE && i < uses->count + variant->rules.count; i++) {
        kb_bound bound =
            i < uses->count ? variant->values[i].bound : variant->rules.at[i - uses->count].bound;
        unsigned most = kb_most_blocks(&variant->target, bound.threads);
        bool launches = kb_grid_fits(variant->target.backend, bound.grid, bound.threads);
        if (bound.blocks <= most && launches)
            continue;
        const char *changes = *planned->cell.extra && !variant->header
                                  ? kb_format(plan->arena, " + %s (from a miss log)", planned->cell.extra)
                                  : "";
        const char *fault = launches
                                ? kb_format(plan->arena,
                                            "reach an occupancy of %u blocks of %u threads on %s, whose "
                                            "multiprocessor holds %u such blocks",
                                            bound.blocks, bound.threads, variant->target.name, most)
                                : kb_format(plan->arena, "launch a grid of %u blocks of %u threads on %s",
                                            bound.grid, bound.threads, variant->target.name);
        const char *text =
            kb_format(plan->arena, "%s: bounds set '%s'%s: kernel '%s' cannot %s", plan->manifest->path,
                      planned->cell.bounds, changes,
                      i < uses->count ? uses->at[i].name : variant->rules.at[i - uses->count].name, fault);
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
