#include "release/coverage.h"

#include "api/api.h"
#include "manifest/target_list.h"

typedef struct {
    kbake_archive *archive;
    kb_axes asked;
    bool modules_named;
    kb_arena *arena;
    kb_coverage *coverage;
} checker;

static bool has_module(const kb_catalog *catalog, const char *module, kb_backend_id backend) {
    KB_EACH (unit, catalog->units)
        if ((backend == KB_BACKENDS || unit->backend == backend) &&
            (!module || kb_same(unit->module, module)))
            return true;
    return false;
}

/* NULL stands for any module, and KB_BACKENDS for any back end. */
static bool offers(const checker *c, const char *module, kb_backend_id backend) {
    KB_EACH (member, c->archive->members)
        if (has_module(&member->reader->catalog, module, backend))
            return true;
    return false;
}

static void add_name(const checker *c, kb_strings *list, const char *name) {
    kb_strings_add_new(c->arena, list, kb_strdup(c->arena, name));
}

static kb_axes axes_for(const checker *c, const char *module) {
    kb_axes all = {0};
    KB_EACH (member, c->archive->members) {
        const kb_catalog *catalog = &member->reader->catalog;
        if (!has_module(catalog, module, KB_BACKENDS))
            continue;
        KB_EACH (target, catalog->targets)
            if (has_module(catalog, module, target->backend) && !kb_stands_for_devices(target))
                add_name(c, &all.archs, target->name);
        KB_EACH (mode, catalog->modes)
            add_name(c, &all.modes, mode->name);
        KB_EACH (set, catalog->sets)
            add_name(c, &all.sets, set->name);
        KB_EACH (profile, catalog->profiles)
            add_name(c, &all.profiles, profile->name);
    }
    return (kb_axes){.archs = c->asked.archs.count ? c->asked.archs : all.archs,
                     .modes = c->asked.modes.count ? c->asked.modes : all.modes,
                     .sets = c->asked.sets.count ? c->asked.sets : all.sets,
                     .profiles = c->asked.profiles.count ? c->asked.profiles : all.profiles};
}

static kb_status check_point(const checker *c, kb_gap point) {
    kbake_load_options options = {.size = sizeof options,
                                  .target = point.arch,
                                  .mode = point.mode,
                                  .bounds = point.bounds,
                                  .profile = point.profile};
    kbake_module *module;
    const char *miss = NULL;
    kb_status status = kb_module_new(c->archive, point.module, &options, &module);
    status = status ? status : kb_module_prepare(module, NULL);
    for (size_t i = 0; !status && i < module->parts.count; i++) {
        status = kb_part_finish(&module->parts.at[i]);
        miss = module->parts.at[i].miss;
        unsigned *least = &c->coverage->least_drivers[module->target.backend];
        if (!status && module->parts.at[i].least_driver > *least)
            *least = module->parts.at[i].least_driver;
    }
    c->coverage->checked++;
    if (status == KBAKE_ERROR_NO_VARIANT) {
        point.reason = kb_strdup(c->arena, miss ? miss : kb_error());
        KB_ADD(c->arena, c->coverage->gaps, point);
        status = kb_memory_status();
    }
    kbake_unload(module);
    return status;
}

static kb_status check_module(const checker *c, const char *module) {
    kb_axes axes = axes_for(c, module);
    KB_TRY(offers(c, module, KB_BACKENDS) ? KBAKE_OK : kb_fail_unknown_module(c->archive, module));
    KB_EACH (arch, axes.archs) {
        kb_target target;
        KB_TRY(kb_target_parse(*arch, &target));
        /* One vendor's module is not expected of the other, unless it is asked for or nothing else is there.
         */
        if (!c->modules_named && !offers(c, module, target.backend) && offers(c, NULL, target.backend))
            continue;
        KB_EACH (mode, axes.modes)
            KB_EACH (set, axes.sets)
                KB_EACH (profile, axes.profiles)
                    KB_TRY(check_point(c, (kb_gap){module, *arch, *mode, *set, *profile, NULL}));
    }
    return KBAKE_OK;
}

/* A vendor stands for the archives' targets of it. */
static kb_status add_targets(const checker *c, const char *arch, kb_targets *targets) {
    size_t before = targets->count;
    if (kb_backend_named(arch) == KB_BACKENDS)
        return kb_targets_add(c->arena, arch, targets);
    KB_EACH (member, c->archive->members)
        KB_EACH (target, member->reader->catalog.targets)
            if (kb_same(arch, kb_backend_name(target->backend)) && !kb_stands_for_devices(target))
                KB_ADD(c->arena, *targets, *target);
    return targets->count > before ? KBAKE_OK
                                   : kb_fail(KBAKE_ERROR_NO_VARIANT, "no %s target is prebuilt", arch);
}

static kb_status check(checker *c) {
    kb_targets targets = {0};
    kb_target_entries entries = {0};
    KB_EACH (list, c->asked.archs)
        KB_TRY(kb_split_target_list(*list, c->arena, &entries));
    KB_EACH (entry, entries)
        KB_TRY(add_targets(c, entry->name, &targets));
    c->asked.archs = (kb_strings){0};
    KB_EACH (target, targets)
        add_name(c, &c->asked.archs, target->name);
    if (!c->modules_named)
        KB_EACH (member, c->archive->members)
            KB_EACH (unit, member->reader->catalog.units)
                add_name(c, &c->asked.modules, unit->module);
    KB_EACH (module, c->asked.modules)
        KB_TRY(check_module(c, *module));
    return KBAKE_OK;
}

kb_status kb_check_coverage(const char *path, const kb_trust *trust, const kb_axes *axes, kb_arena *arena,
                            kb_coverage *out_coverage) {
    kbake_options options = {.size = sizeof options, .ignore_environment = 1, .no_cache = 1, .no_compile = 1};
    checker c = {
        .asked = *axes, .modules_named = axes->modules.count, .arena = arena, .coverage = out_coverage};
    *out_coverage = (kb_coverage){0};
    KB_TRY(kb_open_settled(path, &options, trust, &c.archive));
    c.archive->driver_release = axes->driver_release;
    kb_status status = kb_checked(check(&c));
    kbake_close(c.archive);
    return status;
}
