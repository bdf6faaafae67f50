/* One part of a module: from a selected image to kernels on the device. */
#include "api/api.h"

#include "base/system.h"

/* Into `image`, or with none on the device. */
static kb_status fill_constants(kb_part *part, uint8_t *image) {
    const kb_device *device = &part->module->device;
    const kb_variant *variant = &part->variant;
    for (size_t i = 0; i < variant->unit->scan.uses.count; i++) {
        if (!variant->values[i].in_memory)
            continue;
        const kb_constant *constant = variant->values[i].constant;
        const char *name =
            kb_format(&part->arena, KB_CONSTANT_PREFIX "%s", kb_flat_name(&part->arena, constant->name));
        kb_bytes bytes = kb_constant_bytes(&part->arena, constant);
        KB_CHECK_MEMORY();
        KB_EACH (variable, part->image.variables) { /* the compiler drops one that no code reads */
            void *address = NULL;
            size_t size = 0;
            if (!kb_same(variable->name, name))
                continue;
            if (image) {
                device->ops->preset(image, variable->symbol, bytes);
                continue;
            }
            KB_TRY(device->ops->find_variable(device, part->native, variable->symbol, &address, &size));
            if (size < bytes.size)
                return kb_fail(KBAKE_ERROR_NO_VARIANT, "constant '%s' has %zu bytes on the device, not %zu",
                               constant->name, size, bytes.size);
            KB_TRY(device->ops->write(device, address, bytes));
        }
    }
    return KBAKE_OK;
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
        unsigned filling = blocks * part->module->device.multiprocessors;
        const kb_shapes *shapes = &info->shapes;
        part->kernels[i] =
            (kbake_kernel){.name = unit->kernels.count ? unit->kernels.at[i].name : info->name,
                           .symbol = info->symbol,
                           .block = info->max_threads ? info->max_threads : KB_DEFAULT_THREADS,
                           .grid = bound.grid || !filling ? bound.grid
                                                          : kb_whole_clusters(filling, shapes->cluster,
                                                                              shapes->grid_counts_clusters),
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
                           .parameter_count = info->parameters.count,
                           .grid_counts_clusters = shapes->grid_counts_clusters,
                           .parameter_kinds = info->kinds};
        memcpy(part->kernels[i].block_shape, shapes->block, sizeof shapes->block);
        memcpy(part->kernels[i].cluster_shape, shapes->cluster, sizeof shapes->cluster);
    }
    return KBAKE_OK;
}

static kb_status find_function(kb_part *part, kbake_kernel *kernel) {
    const kb_device *device = &part->module->device;
    return device->ops->find_kernel(device, part->native, part->report.origin == KBAKE_ORIGIN_PTX, kernel);
}

/* A unit that lists no kernel may have thousands. Its first shows whether the driver takes the image. */
static kb_status load_image(kb_part *part) {
    const kb_device *device = &part->module->device;
    void *native = NULL;
    /* A GPU's driver checks this itself. */
    if (kb_on_request(device->target.backend) && !kb_target_fit(&part->variant.target, &device->target))
        return kb_fail(KBAKE_ERROR_NO_VARIANT, "it does not run on %s", device->target.name);
    kb_bytes image = part->image.parts.at[0];
    if (kb_on_request(device->target.backend) && device->ops->preset && part->variant.generic) {
        image = kb_copy(&part->arena, image);
        KB_CHECK_MEMORY();
        KB_TRY(fill_constants(part, (uint8_t *)image.data));
    }
    kb_status status = device->ops->load(device, image, &native);
    part->native = status ? NULL : native;
    KB_TRY(status);
    for (size_t i = 0; i < part->image.kernels.count && (!i || part->unit->kernels.count); i++)
        KB_TRY(find_function(part, &part->kernels[i]));
    return fill_constants(part, NULL);
}

static void unload_image(kb_part *part) {
    if (part->native)
        part->module->device.ops->unload(&part->module->device, part->native);
    part->native = NULL;
}

static kb_status accept_image(kb_part *part) {
    const kb_device *device = &part->module->device;
    KB_TRY(describe_kernels(part));
    kb_status status = device->ops ? load_image(part) : KBAKE_OK;
    if (status)
        unload_image(part);
    if (status != KBAKE_ERROR_NO_VARIANT)
        return status;
    if (kb_on_request(device->target.backend)) /* it has no release */
        return kb_fail(status, "%s (made by %s)", kb_error(), part->image.compiler);
    const char *ir = part->report.origin == KBAKE_ORIGIN_PTX
                         ? device->ops->describe_ir(part->report.image, &part->arena)
                         : "";
    return kb_fail(status, "%s (made by %s%s%s; the driver is of release %u.%u)", kb_error(),
                   part->image.compiler, *ir ? " as " : "", ir, device->release / 100, device->release % 100);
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
        kb_log(&archive->logger, KBAKE_LOG_INFO,
               "module '%s': %s image for %s in %.3f ms, by %s, key %s\n%s%s", name,
               kbake_origin_name(report->origin), report->target, 1e3 * report->seconds, report->compiler,
               report->key, report->steps, report->specialised);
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
        if (!part->module->device.ops->borrows_images)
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
    kb_lock(&part->lock);
    kb_status status = kb_checked(part->loaded ? KBAKE_OK : finish(part));
    if (!status && part->native && !part->kernels[index].function)
        status = find_function(part, &part->kernels[index]) ? KBAKE_ERROR_DRIVER : KBAKE_OK;
    *out_kernel = status ? NULL : &part->kernels[index];
    kb_unlock(&part->lock);
    return status;
}

void kb_part_free(kb_part *part) {
    kb_timing_write(part->module);
    unload_image(part);
    kb_arena_free(&part->code);
    kb_arena_free(&part->arena);
    pthread_mutex_destroy(&part->lock);
}
