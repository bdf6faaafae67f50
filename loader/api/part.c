/* One part of a module: from a selected image to kernels on the device. */
#include "api/handles.h"

static kb_status fill_constants(kb_part *part) {
    const kb_driver *driver = part->module->device.driver;
    const kb_variant *variant = &part->variant;
    for (size_t i = 0; i < variant->unit->scan.uses.count; i++) {
        if (!variant->values[i].in_memory)
            continue;
        const kb_constant *constant = variant->values[i].constant;
        const char *name = kb_format(&part->arena, KB_CONSTANT_PREFIX "%s", constant->name);
        kb_bytes bytes = kb_constant_bytes(&part->arena, constant);
        KB_CHECK_MEMORY();
        KB_EACH (variable, part->image.variables) { /* the compiler drops one that no code reads */
            void *address = NULL;
            size_t size = 0;
            if (!kb_same(variable->name, name))
                continue;
            KB_TRY(kb_driver_verdict(driver,
                                     driver->calls.global(&address, &size, part->native, variable->symbol),
                                     "find a constant"));
            if (size < bytes.size)
                return kb_fail(KBAKE_ERROR_NO_VARIANT, "constant '%s' has %zu bytes on the device, not %zu",
                               constant->name, size, bytes.size);
            KB_TRY(kb_driver_result(driver, driver->calls.upload(address, bytes.data, bytes.size),
                                    "write a constant"));
        }
    }
    return variant->generic ? kb_driver_result(driver, driver->calls.synchronize(NULL), "write the constants")
                            : KBAKE_OK;
}

static kb_status describe_kernels(kb_part *part) {
    const kb_unit *unit = part->variant.unit;
    const kb_kernel_list *infos = &part->image.kernels;
    part->kernels = kb_alloc(&part->arena, infos->count, sizeof *part->kernels);
    KB_TRY(part->kernels ? kb_assign_bounds(&part->variant, infos, &part->arena, &part->bounds)
                         : KBAKE_ERROR_MEMORY);
    for (size_t i = 0; i < infos->count; i++) {
        static const kbake_parameter none = {0};
        const kb_kernel_info *info = &infos->at[i];
        kb_bound bound = part->bounds[i].bound;
        unsigned blocks = bound.threads ? bound.blocks : info->min_blocks;
        blocks += !blocks;
        part->kernels[i] =
            (kbake_kernel){.name = unit->kernels.count ? unit->kernels.at[i].name : info->name,
                           .symbol = info->symbol,
                           .block = info->max_threads ? info->max_threads : KB_DEFAULT_THREADS,
                           .grid = bound.grid ? bound.grid : blocks * part->module->device.multiprocessors,
                           .max_threads = info->max_threads,
                           .min_blocks = blocks,
                           .forced_grid = bound.grid,
                           .registers = info->registers,
                           .shared_bytes = info->shared_bytes,
                           .local_bytes = info->local_bytes,
                           .report = &part->report,
                           .parameters = part->image.format_1     ? NULL
                                         : info->parameters.count ? info->parameters.at
                                                                  : &none,
                           .parameter_count = info->parameters.count};
    }
    return KBAKE_OK;
}

/* What the driver made of PTX is known only to the driver. */
static void ask_resources(const kb_driver *driver, kbake_kernel *kernel) {
    const struct {
        int attribute;
        unsigned *field;
    } wanted[] = {{KB_FUNCTION_REGISTERS, &kernel->registers},
                  {KB_FUNCTION_SHARED_BYTES, &kernel->shared_bytes},
                  {KB_FUNCTION_LOCAL_BYTES, &kernel->local_bytes}};
    for (size_t i = 0; i < KB_COUNT(wanted); i++) {
        int value;
        if (driver->calls.function_attribute(&value, wanted[i].attribute, kernel->function) == 0)
            *wanted[i].field = (unsigned)value;
    }
}

static kb_status find_function(kb_part *part, kbake_kernel *kernel) {
    const kb_driver *driver = part->module->device.driver;
    KB_TRY(kb_driver_verdict(driver, driver->calls.function(&kernel->function, part->native, kernel->symbol),
                             "load a kernel"));
    if (part->report.origin == KBAKE_ORIGIN_PTX)
        ask_resources(driver, kernel);
    return KBAKE_OK;
}

/* A unit that lists no kernel may have thousands. Its first shows whether the driver takes the image. */
static kb_status load_image(kb_part *part) {
    const kb_driver *driver = part->module->device.driver;
    void *native = NULL;
    KB_TRY(kb_driver_verdict(driver, driver->calls.load(&native, part->report.image), "load it"));
    part->native = native;
    for (size_t i = 0; i < part->image.kernels.count && (!i || part->unit->kernels.count); i++)
        KB_TRY(find_function(part, &part->kernels[i]));
    return fill_constants(part);
}

static kb_status accept_image(kb_part *part) {
    const kb_device *device = &part->module->device;
    const kb_driver *driver = device->driver;
    KB_TRY(describe_kernels(part));
    if (!driver)
        return KBAKE_OK;
    intptr_t before;
    KB_TRY(driver->enter(device, &before));
    kb_status status = load_image(part);
    if (status && part->native) {
        driver->calls.unload(part->native);
        part->native = NULL;
    }
    driver->leave(device, before);
    if (status != KBAKE_ERROR_NO_VARIANT)
        return status;
    const char *isa =
        part->report.origin == KBAKE_ORIGIN_PTX ? strstr(part->report.image, "\n.version ") : NULL;
    isa = isa ? kb_format(&part->arena, " as PTX %.*s", (int)strcspn(isa + strlen("\n.version "), "\n"),
                          isa + strlen("\n.version "))
              : "";
    return kb_fail(status, "%s (made by %s%s; the driver is of release %u.%u)", kb_error(),
                   part->image.compiler, isa, driver->release / 100, driver->release % 100);
}

void kb_part_prefetch(kb_part *part) {
    kb_lock(&part->lock);
    if (!part->tried) {
        part->tried = true;
        double start = kb_now();
        kb_status status = kb_checked(kb_select(part, NULL));
        part->selected = !status;
        part->failure_text = status ? kb_strdup(&part->arena, kb_error()) : "";
        part->failure = kb_no_memory() ? KBAKE_OK : status; /* the load may have more luck */
        part->report.seconds += kb_now() - start;
    }
    kb_unlock(&part->lock);
}

static void announce(const kb_part *part) {
    kb_timing_note_load(part);
    const kbake_archive *archive = part->module->archive;
    const kbake_report *report = &part->report;
    const char *name = part->unit->module;
    if (archive->options.verbose)
        kb_log(&archive->logger, KBAKE_LOG_INFO, "module '%s': %s image for %s in %.3f ms, by %s, key %s\n%s",
               name, kbake_origin_name(report->origin), report->target, 1e3 * report->seconds,
               report->compiler, report->key, report->steps);
    if (archive->options.print_bounds)
        kb_log(&archive->logger, KBAKE_LOG_INFO, "// module '%s' on %s\n%s", name, part->module->target.name,
               report->bounds);
}

static kb_status finish(kb_part *part) {
    kb_status status = part->failure;
    part->failure = KBAKE_OK;
    if (status)
        return kb_fail(status, "%s", part->failure_text);
    double start = kb_now();
    status = part->selected ? accept_image(part) : KBAKE_ERROR_NO_VARIANT;
    if (status == KBAKE_ERROR_NO_VARIANT)
        status = kb_select(part, accept_image);
    part->tried = true;
    part->selected = part->loaded = !status;
    part->report.seconds += kb_now() - start;
    if (status)
        return status;
    if (part->native) {
        part->report.image = NULL;
        if (!part->module->device.driver->borrows_images)
            kb_arena_free(&part->code);
    }
    announce(part);
    return KBAKE_OK;
}

kb_status kb_part_finish(kb_part *part) {
    kb_lock(&part->lock);
    kb_status status = part->loaded ? KBAKE_OK : finish(part);
    kb_unlock(&part->lock);
    return kb_checked(status);
}

kb_status kb_part_kernel(kb_part *part, size_t index, const kbake_kernel **out_kernel) {
    const kb_device *device = &part->module->device;
    intptr_t before;
    kb_lock(&part->lock);
    kb_status status = kb_checked(part->loaded ? KBAKE_OK : finish(part));
    if (!status && part->native && !part->kernels[index].function &&
        !(status = device->driver->enter(device, &before))) {
        status = find_function(part, &part->kernels[index]) ? KBAKE_ERROR_DRIVER : KBAKE_OK;
        device->driver->leave(device, before);
    }
    *out_kernel = status ? NULL : &part->kernels[index];
    kb_unlock(&part->lock);
    return status;
}

void kb_part_free(kb_part *part) {
    kb_timing_write(part->module);
    const kb_device *device = &part->module->device;
    intptr_t before;
    if (part->native && !device->driver->enter(device, &before)) {
        device->driver->calls.unload(part->native);
        device->driver->leave(device, before);
    }
    kb_arena_free(&part->code);
    kb_arena_free(&part->arena);
    pthread_mutex_destroy(&part->lock);
}
