#include "matrix/plan.h"

#include "archive/format.h"

bool kb_are_siblings(const kb_planned *a, const kb_planned *b) {
    const kb_variant *x = &a->variant, *y = &b->variant;
    return x->unit == y->unit && x->form == y->form && x->mode == y->mode && x->generic == y->generic &&
           kb_same(x->target.name, y->target.name);
}

static bool is_excluded(const kb_manifest *manifest, const kb_unit *unit, const kb_target *target,
                        const kb_choice *choice) {
    KB_EACH (rule, manifest->exclusions)
        if ((!rule->modules.count || kb_strings_have(&rule->modules, unit->module)) &&
            kb_pattern_takes(&rule->cells, choice, choice->mode) &&
            kb_archs_allow(&rule->cells.archs, target))
            return true;
    return false;
}

static kb_status add_point(kb_plan *plan, kb_cell cell, const kb_choice *choice, const kb_target *target) {
    /* A GPU that the sets do not know takes their `default` column, and needs IR with those values. */
    kb_target unknown;
    const kb_unit *unit = &plan->manifest->catalog.units.at[cell.unit];
    if (is_excluded(plan->manifest, unit, cell.form == KB_FORM_IMAGE ? target : NULL, choice))
        return KBAKE_OK;
    KB_TRY(kb_plan_add(plan, cell, choice, target, target, choice->generic));
    if (cell.form == KB_FORM_IMAGE)
        return KBAKE_OK;
    cell.extra = kb_format(plan->arena, "%s%sdefault column", cell.extra, *cell.extra ? ", " : "");
    KB_TRY(kb_target_parse(kb_backends[unit->backend].targets->future, &unknown));
    return kb_plan_add(plan, cell, choice, target, &unknown, true);
}

static kb_status add_headers(kb_plan *plan, kb_cell cell, kb_choice choice, const kb_target *target) {
    KB_TRY(add_point(plan, cell, &choice, target));
    if (kb_same_digest(&plan->manifest->catalog.units.at[cell.unit].scan.header, &(kb_digest){0}))
        return KBAKE_OK;
    KB_EACH (header, plan->manifest->headers) {
        choice.header = &header->text;
        cell.extra = header->name;
        KB_TRY(add_point(plan, cell, &choice, target));
    }
    return KBAKE_OK;
}

static kb_status add_target(kb_plan *plan, kb_cell cell, const kb_target *target) {
    const kb_catalog *catalog = &plan->manifest->catalog;
    KB_EACH (mode, catalog->modes)
        for (int generic = 0; generic <= catalog->units.at[cell.unit].generic; generic++)
            KB_EACH (set, catalog->sets) {
                kb_choice choice = kb_choice_of(catalog, mode, set, NULL);
                choice.generic = generic;
                KB_EACH (profile, catalog->profiles) {
                    choice.constants[1] = profile;
                    KB_TRY(add_headers(plan, cell, choice, target));
                }
            }
    return KBAKE_OK;
}

/* The targets that a unit is built for in a form. */
static const kb_targets *targets_for(const kb_catalog *catalog, const kb_unit *unit, kb_form form) {
    static const kb_targets none = {0};
    if (form == KB_FORM_IMAGE)
        return &catalog->targets;
    return kb_unit_falls_back(unit, form == KB_FORM_LTO ? KB_STEP_LTO : KB_STEP_PTX) ? &unit->ir_targets
                                                                                     : &none;
}

static kb_status check_size(const kb_manifest *manifest) {
    const kb_catalog *catalog = &manifest->catalog;
    double cells = 0;
    for (size_t i = 0; i < catalog->units.count; i++)
        KB_EACH (target, catalog->targets)
            if (target->backend == catalog->units.at[i].backend &&
                kb_archs_allow(&manifest->unit_archs.at[i], target))
                cells += (double)catalog->modes.count * (double)catalog->sets.count *
                         (double)catalog->profiles.count * (double)(1 + manifest->headers.count);
    if (cells > KB_MOST_CELLS)
        return kb_fail(KBAKE_ERROR_LIMIT,
                       "%s: the matrix has %.0f cells before exclusions, and the limit is %d", manifest->path,
                       cells, KB_MOST_CELLS);
    return KBAKE_OK;
}

static kb_digest plan_digest(kb_plan *plan) {
    kb_codec codec = {0};
    kb_put_string(&codec, plan->manifest->name);
    kb_put_string(&codec, plan->manifest->version);
    kb_put_number(&codec, plan->manifest->generation);
    kb_codec_catalog(&codec, &plan->manifest->catalog, KB_FORMAT_VERSION);
    kb_codec_cells(&codec, &plan->cells);
    KB_EACH (planned, plan->variants)
        kb_put_digest(&codec, &planned->key.sha256);
    return kb_digest_of(&codec);
}

/* As when the commands or the sources are all another vendor's. */
static void warn_of_unused_targets(kb_manifest *manifest, kb_arena *arena) {
    bool used[KB_BACKENDS] = {0};
    KB_EACH (unit, manifest->catalog.units)
        used[unit->backend] = true;
    KB_EACH (target, manifest->catalog.targets)
        if (used[target->backend] && kb_stands_for_devices(target) &&
            (target == manifest->catalog.targets.at || target[-1].backend != target->backend))
            kb_strings_add(
                arena, &manifest->warnings,
                kb_format(arena, "%s: no %s device is present, so the archive has only the sources for it",
                          manifest->path, kb_backends[target->backend].targets->title));
        else if (!used[target->backend])
            kb_strings_add(arena, &manifest->warnings,
                           kb_format(arena, "%s: nothing is built for %s, since no module is for %s",
                                     manifest->path, target->name,
                                     kb_backends[target->backend].targets->title));
}

kb_status kb_plan_make(kb_manifest *manifest, const kb_plan_options *options, kb_arena *arena,
                       kb_plan *out_plan) {
    const kb_catalog *catalog = &manifest->catalog;
    *out_plan = (kb_plan){.manifest = manifest, .arena = arena};
    bool has_sources = false; /* that are worth an archive by themselves */
    KB_TRY(check_size(manifest));
    warn_of_unused_targets(manifest, arena);
    for (unsigned i = 0; i < catalog->units.count; i++) {
        const kb_unit *unit = &catalog->units.at[i];
        for (kb_form form = 0; form < KB_FORMS; form++)
            KB_EACH (target, *targets_for(catalog, unit, form)) {
                has_sources |= target->backend == unit->backend && kb_stands_for_devices(target);
                bool wanted = target->backend == unit->backend && !kb_stands_for_devices(target) &&
                              (form != KB_FORM_IMAGE || kb_archs_allow(&manifest->unit_archs.at[i], target));
                KB_TRY(wanted && options->wanted ? options->wanted(options->user, unit, target, form, &wanted)
                                                 : KBAKE_OK);
                KB_TRY(wanted ? add_target(out_plan, (kb_cell){.unit = i, .form = form, .extra = ""}, target)
                              : KBAKE_OK);
            }
    }
    KB_EACH (path, options->miss_logs)
        KB_TRY(kb_plan_add_misses(out_plan, options, *path));
    out_plan->cells.planned = out_plan->cells.list.count;
    out_plan->cells.plan = plan_digest(out_plan);
    if (!out_plan->cells.planned && !has_sources)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: no variant is left to build", manifest->path);
    return kb_memory_status();
}

/* Runs of siblings are dealt out in turn: they share work, and every shard gets some of every module. */
kb_status kb_plan_keep_shard(kb_plan *plan, unsigned shard, unsigned shards) {
    enum { LONGEST_RUN = 8 };
    size_t *moved_to = kb_alloc(plan->arena, plan->variants.count, sizeof *moved_to);
    size_t longest = plan->variants.count / shards / 2, kept = 0, run = 0, length = 0;
    KB_CHECK_ALLOCATED(moved_to);
    for (size_t i = 0; i < plan->variants.count; i++, length++) {
        if (i && (length >= longest || length >= LONGEST_RUN ||
                  !kb_are_siblings(&plan->variants.at[i - 1], &plan->variants.at[i])))
            run++, length = 0;
        moved_to[i] = run % shards + 1 == shard ? kept++ : KB_ABSENT;
    }
    for (size_t i = 0; i < plan->variants.count; i++)
        if (moved_to[i] != KB_ABSENT)
            plan->variants.at[moved_to[i]] = plan->variants.at[i];
    plan->variants.count = kept;
    kept = 0;
    KB_EACH (cell, plan->cells.list)
        if (moved_to[cell->entry] != KB_ABSENT) {
            cell->entry = (unsigned)moved_to[cell->entry];
            plan->cells.list.at[kept++] = *cell;
        }
    plan->cells.list.count = kept;
    plan->cells.shard = shard;
    plan->cells.shards = shards;
    return KBAKE_OK;
}

kb_plan_counts kb_plan_count(const kb_plan *plan) {
    kb_plan_counts counts = {0};
    KB_EACH (cell, plan->cells.list)
        counts.variants += cell->form == KB_FORM_IMAGE;
    KB_EACH (planned, plan->variants)
        ++*(planned->variant.form == KB_FORM_IMAGE ? &counts.distinct : &counts.fallbacks);
    return counts;
}
