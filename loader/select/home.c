/* A module's home: the target, the archive and the values that all its parts are selected for. */
#include "select/handles.h"

#include "base/text.h"

static const kb_unit *find_unit(const kb_member *member, const char *name, kb_backend_id backend) {
    KB_EACH (unit, member->reader->catalog.units)
        if (unit->backend == backend && kb_same(unit->module, name))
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

/* The back ends that the module is for, starting with one that it is prebuilt for. */
static kb_status list_backends(const kbake_module *module, kb_backend_id backends[KB_BACKENDS],
                               size_t *count) {
    bool has[KB_BACKENDS] = {false}, prebuilt[KB_BACKENDS + 1] = {false};
    KB_EACH (member, module->archive->members) {
        KB_EACH_BACKEND (backend)
            has[backend] |= find_unit(member, module->request.module, backend) != NULL;
        KB_EACH (target, member->reader->catalog.targets)
            prebuilt[target->backend] = true;
    }
    *count = 0;
    for (int pass = 0; pass < 2; pass++)
        KB_EACH_BACKEND (backend)
            if (has[backend] && prebuilt[backend] == !pass)
                backends[(*count)++] = backend;
    return *count ? KBAKE_OK : kb_fail_unknown_module(module->archive, module->request.module);
}

kb_status kb_module_find_device(const kbake_module *module, kb_device_query query, kb_device *out_device) {
    kb_backend_id backends[KB_BACKENDS];
    size_t count;
    KB_TRY(list_backends(module, backends, &count));
    if (*module->request.target) {
        kb_target target;
        KB_TRY(kb_target_parse(module->request.target, &target));
        backends[0] = target.backend, count = 1;
    } else if (kb_on_request(module->request.asked_for)) {
        backends[0] = module->request.asked_for, count = 1;
    } else if (kb_on_request(KB_BACKENDS) && count > 1) { /* a GPU is never replaced unasked */
        size_t all = count;
        for (size_t i = count = 0; i < all; i++)
            if (!kb_on_request(backends[i]))
                backends[count++] = backends[i];
        if (!count)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "module '%s' is for %s and %s: name one as the target",
                           module->request.module, kb_backend_name(backends[0]),
                           kb_backend_name(backends[1]));
    }
    return kb_find_device(backends, count, query, module->request.device, module->request.context,
                          out_device);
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
    const char *name = module->request.module;
    const kb_unit *first = NULL;
    bool outdated = true;
    KB_EACH (member, module->archive->members) {
        const kb_unit *unit = find_unit(member, name, module->target.backend);
        if (unit && (!first || (outdated && !member->outdated)))
            first = unit, outdated = member->outdated;
    }
    if (!first) {
        kb_backend_id backends[KB_BACKENDS];
        size_t count;
        KB_TRY(list_backends(module, backends, &count));
        return kb_fail(KBAKE_ERROR_NO_VARIANT, "module '%s' is for %s only, and cannot serve %s", name,
                       kb_backend_name(backends[0]), module->target.name);
    }
    kb_status status = KBAKE_ERROR_NOT_FOUND;
    for (int pass = 0; pass < 2; pass++)
        KB_EACH (member, module->archive->members) {
            const kb_unit *unit = find_unit(member, name, module->target.backend);
            if (!unit || member->outdated != outdated ||
                !kb_same_digest(&unit->scan.tree, &first->scan.tree) ||
                is_prebuilt_for(member, &module->target) != !pass)
                continue;
            module->home = member;
            status = kb_choose(&member->reader->catalog, &module->request, &module->arena, &module->choice);
            if (status != KBAKE_ERROR_NOT_FOUND)
                return status;
        }
    return status;
}

/* A misspelt kernel would leave the bounds as they were, with nothing to show for it. A table for a whole
 * application has many such rows, and is read at every load. */
static void warn_of_unused_bounds(kbake_module *module) {
    const kb_bounds_set *file = module->choice.bounds[0];
    enum { MOST_NAMED = 3 };
    kb_strings unused = {0};
    size_t count = 0;
    kb_bytes text = module->request.bounds_file;
    uint64_t sum = kb_checksum(0, text.data, text.size);
    if (!file || atomic_exchange(&module->archive->last_bounds_file, sum) == sum)
        return;
    for (size_t i = 0; i < file->rows.count; i++) {
        const kb_bounds_row *row = &file->rows.at[i];
        bool used = false;
        KB_EACH (member, module->archive->members)
            used = used ||
                   kb_catalog_uses(&member->reader->catalog,
                                   *row->parameter ? KB_USE_PARAMETER : KB_USE_BOUND, row->name) ||
                   (*row->parameter &&
                    kb_bounds_find(module->choice.bounds[1], row->name, true, &module->target));
        if (!used && count++ < MOST_NAMED)
            kb_strings_add(&module->arena, &unused, row->name);
    }
    if (unused.count)
        kb_log(&module->archive->logger, KBAKE_LOG_WARNING,
               "%s: no module has a kernel or parameter named %s%s", file->name,
               kb_join(&module->arena, &unused, ", "),
               count > MOST_NAMED ? kb_format(&module->arena, " and %zu more", count - MOST_NAMED) : "");
}

static kb_status prepare(kbake_module *module, const kb_device *device) {
    kb_device found;
    if (!device && !*module->request.target) {
        KB_TRY(kb_module_find_device(module, KB_CURRENT_DEVICE, &found));
        device = &found;
    }
    module->driver_release = device ? device->release : module->archive->driver_release;
    if (!device || *module->request.target)
        KB_TRY(kb_target_parse(module->request.target, &module->target));
    else if (*device->target.processor)
        module->target = device->target;
    else
        return kb_fail(
            KBAKE_ERROR_NO_VARIANT,
            "the device is a %s, which kbake does not know; name a target whose code it runs in KBAKE_TARGET",
            device->target.name);
    if (kb_is_below(device, &module->target))
        module->target = device->target;
    KB_TRY(find_home(module));
    warn_of_unused_bounds(module);
    const kb_catalog *catalog = &module->home->reader->catalog;
    size_t count = 0;
    KB_EACH (unit, catalog->units)
        count += unit->backend == module->target.backend && kb_same(unit->module, module->request.module);
    module->parts.at = kb_alloc(&module->arena, count, sizeof(kb_part));
    KB_CHECK_ALLOCATED(module->parts.at);
    KB_EACH (unit, catalog->units)
        if (unit->backend == module->target.backend && kb_same(unit->module, module->request.module)) {
            kb_part *part = &module->parts.at[module->parts.count++];
            part->module = module;
            part->unit = unit;
            pthread_mutex_init(&part->lock, NULL);
        }
    module->prepared = true;
    return KBAKE_OK;
}

void kb_lock(pthread_mutex_t *lock) {
    kb_hold_log();
    pthread_mutex_lock(lock);
}

void kb_unlock(pthread_mutex_t *lock) {
    pthread_mutex_unlock(lock);
    kb_release_log();
}

kb_status kb_module_prepare(kbake_module *module, const kb_device *device) {
    kb_lock(&module->lock);
    kb_status status = module->prepared ? KBAKE_OK : prepare(module, device);
    kb_unlock(&module->lock);
    return status;
}
