/* A module's life: made from a wish, prepared for a target, finished part by part, freed. */
#include "api/handles.h"

#include "base/text.h"

#include <stdlib.h>

kb_status kb_module_new(kbake_archive *archive, const char *name, const kbake_load_options *options,
                        kbake_module **out_module) {
    kb_arena arena = {0};
    kbake_module *module = kb_alloc(&arena, 1, sizeof *module);
    *out_module = NULL;
    if (!module)
        return KBAKE_ERROR_MEMORY;
    module->arena = arena;
    module->archive = archive;
    pthread_mutex_init(&module->lock, NULL);
    kb_status status = kb_read_wish(archive, name, options, &module->arena, &module->wish);
    if (status)
        kb_module_free(module);
    else
        *out_module = module;
    return status;
}

void kb_module_free(kbake_module *module) {
    KB_EACH (part, module->parts)
        kb_part_free(part);
    pthread_mutex_destroy(&module->lock);
    kb_arena arena = module->arena;
    kb_arena_free(&arena);
}

static const kb_unit *find_unit(const kb_member *member, const char *name, kb_vendor vendor) {
    KB_EACH (unit, member->reader->catalog.units)
        if (unit->vendor == vendor && kb_same(unit->module, name))
            return unit;
    return NULL;
}

kb_status kb_fail_unknown_module(const kbake_archive *archive, const char *name) {
    kb_arena arena = {0};
    kb_strings known = {0};
    KB_EACH (member, archive->members)
        KB_EACH (unit, member->reader->catalog.units)
            kb_strings_add_new(&arena, &known, unit->module);
    kb_set_unknown_error("module", name, &known);
    kb_arena_free(&arena);
    return KBAKE_ERROR_NOT_FOUND;
}

/* The vendors that the module is for, starting with one that it is prebuilt for. */
static kb_status list_vendors(const kbake_module *module, kb_vendor vendors[KB_VENDORS], size_t *count) {
    bool has[KB_VENDORS] = {false}, prebuilt[KB_VENDORS] = {false};
    KB_EACH (member, module->archive->members) {
        for (kb_vendor vendor = 0; vendor < KB_VENDORS; vendor++)
            has[vendor] |= find_unit(member, module->wish.module, vendor) != NULL;
        KB_EACH (target, member->reader->catalog.targets)
            prebuilt[target->vendor] = true;
    }
    *count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (kb_vendor vendor = 0; vendor < KB_VENDORS; vendor++)
            if (has[vendor] && prebuilt[vendor] == !pass)
                vendors[(*count)++] = vendor;
    return *count ? KBAKE_OK : kb_fail_unknown_module(module->archive, module->wish.module);
}

kb_status kb_module_find_device(const kbake_module *module, bool activate, kb_device *out_device) {
    kb_vendor vendors[KB_VENDORS];
    size_t count;
    KB_TRY(list_vendors(module, vendors, &count));
    if (*module->wish.target) {
        kb_target target;
        KB_TRY(kb_target_parse(module->wish.target, &target));
        vendors[0] = target.vendor, count = 1;
    }
    return kb_find_device(vendors, count, module->wish.device, activate, out_device);
}

static bool is_prebuilt_for(const kb_member *member, const kb_target *device) {
    KB_EACH (target, member->reader->catalog.targets)
        if (kb_target_fit(target, device))
            return true;
    return false;
}

/* The first archive with the module fixes its sources, so that an older one further down the path cannot
 * serve. Of those with these sources, one that has the device's target and the names asked for describes the
 * module. */
static kb_status find_home(kbake_module *module) {
    const char *name = module->wish.module;
    const kb_unit *first = NULL;
    bool outdated = true;
    KB_EACH (member, module->archive->members) {
        const kb_unit *unit = find_unit(member, name, module->target.vendor);
        if (unit && (!first || (outdated && !member->outdated)))
            first = unit, outdated = member->outdated;
    }
    if (!first) {
        kb_vendor vendors[KB_VENDORS];
        size_t count;
        KB_TRY(list_vendors(module, vendors, &count));
        return kb_fail(KBAKE_ERROR_NO_VARIANT, "module '%s' is for %s only, and cannot serve %s", name,
                       kb_vendor_names[vendors[0]], module->target.name);
    }
    kb_status status = KBAKE_ERROR_NOT_FOUND;
    for (int pass = 0; pass < 2; pass++)
        KB_EACH (member, module->archive->members) {
            const kb_unit *unit = find_unit(member, name, module->target.vendor);
            if (!unit || member->outdated != outdated ||
                !kb_same_digest(&unit->scan.tree, &first->scan.tree) ||
                is_prebuilt_for(member, &module->target) != !pass)
                continue;
            module->home = member;
            status =
                kb_choose(&member->reader->catalog, &module->wish.request, &module->arena, &module->choice);
            if (status != KBAKE_ERROR_NOT_FOUND)
                return status;
        }
    return status;
}

/* A misspelt kernel would leave the bounds as they were, with nothing to show for it. */
static void warn_of_unused_bounds(kbake_module *module) {
    const kb_bounds_set *file = module->choice.bounds[0];
    kb_strings unused = {0};
    for (size_t i = 0; file && i < file->rows.count; i++) {
        const kb_bounds_row *row = &file->rows.at[i];
        bool used = false;
        KB_EACH (member, module->archive->members)
            used = used ||
                   kb_catalog_uses(&member->reader->catalog,
                                   *row->parameter ? KB_USE_PARAMETER : KB_USE_BOUND, row->name) ||
                   (*row->parameter &&
                    kb_bounds_find(module->choice.bounds[1], row->name, true, &module->target));
        if (!used)
            kb_strings_add(&module->arena, &unused, row->name);
    }
    if (unused.count)
        kb_log(&module->archive->logger, KBAKE_LOG_WARNING,
               "%s: no module has a kernel or parameter named %s", file->name,
               kb_join(&module->arena, &unused, ", "));
}

static kb_status prepare(kbake_module *module, const kb_device *device) {
    kb_device found;
    if (!device && !*module->wish.target) {
        KB_TRY(kb_module_find_device(module, false, &found));
        device = &found;
    }
    if (device)
        module->target = device->target, module->driver_release = device->driver->release;
    if (*module->wish.target)
        KB_TRY(kb_target_parse(module->wish.target, &module->target));
    KB_TRY(find_home(module));
    warn_of_unused_bounds(module);
    const kb_catalog *catalog = &module->home->reader->catalog;
    size_t count = 0;
    KB_EACH (unit, catalog->units)
        count += unit->vendor == module->target.vendor && kb_same(unit->module, module->wish.module);
    module->parts.at = kb_alloc(&module->arena, count, sizeof(kb_part));
    KB_CHECK_ALLOCATED(module->parts.at);
    KB_EACH (unit, catalog->units)
        if (unit->vendor == module->target.vendor && kb_same(unit->module, module->wish.module)) {
            kb_part *part = &module->parts.at[module->parts.count++];
            part->module = module;
            part->unit = unit;
            pthread_mutex_init(&part->lock, NULL);
        }
    module->prepared = true;
    return KBAKE_OK;
}

kb_status kb_module_prepare(kbake_module *module, const kb_device *device) {
    kb_lock(&module->lock);
    kb_status status = module->prepared ? KBAKE_OK : prepare(module, device);
    kb_unlock(&module->lock);
    return status;
}

/* Trades a new module for a prefetched one, unless that was prepared for another device's target. */
static kb_status adopt_prefetched(kbake_module **module, const kb_device *device) {
    kbake_module *early = kb_background_take(&(*module)->archive->background, &(*module)->wish);
    if (early && !kb_module_prepare(early, device) &&
        (*early->wish.target || !device || kb_same(early->target.name, device->target.name))) {
        kb_module_free(*module);
        *module = early;
        return KBAKE_OK;
    }
    kbake_unload(early);
    return kb_module_prepare(*module, device);
}

static kb_status complete(kbake_module **module, bool on_device) {
    kb_device device = {0};
    if (on_device)
        KB_TRY(kb_module_find_device(*module, true, &device));
    else if (!*(*module)->wish.target)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "kbake_resolve needs a target in its options");
    KB_TRY(adopt_prefetched(module, on_device ? &device : NULL));
    (*module)->device = device;
    KB_EACH (part, (*module)->parts)
        if (!part->unit->lazy)
            KB_TRY(kb_part_finish(part));
    return kb_list_kernels(*module);
}

static kb_status get_module(kbake_archive *archive, const char *name, const kbake_load_options *options,
                            bool on_device, kbake_module **out_module) {
    kbake_module *module;
    kb_begin();
    if (out_module)
        *out_module = NULL;
    if (!archive || !name || !out_module)
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "the archive, the module's name or the place for its handle is NULL");
    kb_status status = kb_module_new(archive, name, options, &module);
    if (!status)
        status = kb_checked(complete(&module, on_device));
    if (status)
        kbake_unload(module);
    else
        *out_module = module;
    return status;
}

kbake_status kbake_load(kbake_archive *archive, const char *module, const kbake_load_options *options,
                        kbake_module **out_module) {
    return get_module(archive, module, options, true, out_module);
}

kbake_status kbake_resolve(kbake_archive *archive, const char *module, const kbake_load_options *options,
                           kbake_module **out_module) {
    return get_module(archive, module, options, false, out_module);
}

void kbake_unload(kbake_module *module) {
    if (!module)
        return;
    kb_background_forget(&module->archive->background, module);
    kb_module_free(module);
}
