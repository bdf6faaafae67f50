/* Settles a launch's shapes, and holds them against what the kernel and the back end allow. */
#include "api/api.h"

#include "select/options.h"

/* Not from the struct, which may be the application's copy, and of an earlier release. */
static const kb_kernel_info *info_of(const kbake_kernel *kernel) {
    const kb_part *part = kb_part_of(kernel);
    const kb_kernel_list *all = &part->image.kernels;
    size_t at = ((uintptr_t)kernel - (uintptr_t)part->kernels) / sizeof *kernel;
    if (at >= all->count)
        for (at = 0; at + 1 < all->count && all->at[at].symbol != kernel->symbol;)
            at++;
    return &all->at[at];
}

static bool is_the_applications(const kbake_kernel *kernel) {
    kb_backend_id backend = kb_part_of(kernel)->module->target.backend;
    return kb_on_request(backend) && !kb_backends[backend].device->launch;
}

/* False, and `otherwise` in its place, if the shape is all zeros. */
static bool take_shape(unsigned shape[3], const unsigned *given, const unsigned otherwise[3]) {
    bool is_given = given[0] || given[1] || given[2];
    for (size_t axis = 0; axis < 3; axis++)
        shape[axis] = is_given ? given[axis] + !given[axis] : otherwise[axis];
    return is_given;
}

static kb_status check_shape(const char *what, const unsigned given[3], const unsigned own[3]) {
    return !own[0] || memcmp(given, own, 3 * sizeof *own) == 0
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_ARGUMENT, "it takes only a %s of %u x %u x %u", what, own[0], own[1],
                         own[2]);
}

static kb_status check(const kbake_kernel *kernel, const kb_shapes *own, const kb_launch *l) {
    kb_backend_id backend = kb_part_of(kernel)->module->target.backend;
    KB_TRY(check_shape("block", l->block, own->block));
    KB_TRY(check_shape("cluster", l->cluster, own->cluster));
    if (kernel->max_threads && kb_shape_size(l->block) > kernel->max_threads)
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "it is bounded to %u threads, and a block of %u x %u x %u has more",
                       kernel->max_threads, l->block[0], l->block[1], l->block[2]);
    for (size_t axis = 0; axis < 3; axis++) {
        if (l->cluster[axis] && !own->grid_counts_clusters && l->grid[axis] % l->cluster[axis])
            return kb_fail(KBAKE_ERROR_ARGUMENT,
                           "a grid of %u x %u x %u is not whole clusters of %u x %u x %u", l->grid[0],
                           l->grid[1], l->grid[2], l->cluster[0], l->cluster[1], l->cluster[2]);
        if (!kb_grid_fits(backend, l->grid[axis], l->block[axis]))
            return kb_fail(KBAKE_ERROR_ARGUMENT,
                           "%u blocks of %u threads are more than the %u threads of a grid", l->grid[axis],
                           l->block[axis], kb_backends[backend].targets->most_threads);
    }
    return KBAKE_OK;
}

/* Lays out `count` blocks so that they can be whole clusters. */
static void spread(kb_launch *l, const kb_shapes *own, unsigned count) {
    bool flat = !l->cluster[0] || own->grid_counts_clusters || count % kb_shape_size(l->cluster);
    l->grid[1] = flat ? 1 : l->cluster[1];
    l->grid[2] = flat ? 1 : l->cluster[2];
    l->grid[0] = count / (l->grid[1] * l->grid[2]);
}

/* `grid` and `block` are taken as they are; else the options give them, or `count` the blocks of the grid. */
static kb_status launch(const kbake_kernel *kernel, const kbake_launch_options *options, unsigned count,
                        const unsigned *grid, const unsigned *block, void **arguments) {
    kb_begin();
    if (!kernel || !kernel->function)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "a launch needs a kernel from kbake_load, a grid and a block");
    const kbake_module *module = kb_part_of(kernel)->module;
    if (is_the_applications(kernel))
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "kernel '%s' is for %s, where the application runs its `function`", kernel->name,
                       kb_backends[module->target.backend].targets->title);
    const kb_shapes *own = &info_of(kernel)->shapes;
    const unsigned row[3] = {kernel->block, 1, 1}, one = own->needs_cluster, any[3] = {one, one, one};
    kb_launch l = {.shared_bytes = options->shared_bytes,
                   .cooperative = options->cooperative,
                   .counts_clusters = own->grid_counts_clusters,
                   .kernel_has_cluster = own->cluster[0],
                   .stream = options->stream,
                   .arguments = arguments};
    take_shape(l.cluster, options->cluster, own->cluster[0] ? own->cluster : any);
    take_shape(l.block, options->block, block ? block : own->block[0] ? own->block : row);
    if (!take_shape(l.grid, options->grid, grid ? grid : row) && !grid) {
        l.may_shrink = l.cooperative && !kernel->forced_grid;
        spread(&l, own,
               count ? count
               : l.kernel_has_cluster || kernel->forced_grid
                   ? kernel->grid
                   : kb_whole_clusters(kernel->grid, l.cluster, false));
    }
    kb_status status = check(kernel, own, &l);
    kb_series *timed = !status && kb_times_launches(module) ? kb_timing_start(kernel, &l) : NULL;
    status = status ? status : module->device.ops->launch(&module->device, kernel, &l);
    if (timed)
        kb_timing_stop(timed, !status, l.stream);
    return status ? kb_fail(status, "kernel '%s': %s", kernel->name, kb_error()) : KBAKE_OK;
}

kbake_status kbake_launch_with(const kbake_kernel *kernel, const kbake_launch_options *options,
                               void **arguments) {
    kbake_launch_options own;
    kb_begin();
    KB_TRY(
        kb_copy_sized(&own, sizeof own, offsetof(kbake_launch_options, stream) + sizeof own.stream, options));
    return launch(kernel, &own, 0, NULL, NULL, arguments);
}

static kb_status check_arguments(const kbake_kernel *kernel, const size_t *sizes, const char *kinds,
                                 size_t count) {
    const kb_kernel_info *info = info_of(kernel);
    if (kb_part_of(kernel)->image.format_1)
        return kb_fail(KBAKE_ERROR_FORMAT, "format 1 records no parameters: rebuild the archive");
    if (count != info->parameters.count || (count && !sizes))
        return kb_fail(KBAKE_ERROR_ARGUMENT, "it takes %zu arguments, not %zu", info->parameters.count,
                       count);
    for (size_t i = 0; i < count; i++) {
        if (sizes[i] != info->parameters.at[i].size)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "argument %zu has %zu bytes, and its parameter %u", i + 1,
                           sizes[i], info->parameters.at[i].size);
        if (kinds && *info->kinds && kinds[i] != '?' && info->kinds[i] != '?' &&
            (kinds[i] == 'f') != (info->kinds[i] == 'f'))
            return kb_fail(KBAKE_ERROR_ARGUMENT, "argument %zu must%s be a floating-point number", i + 1,
                           kinds[i] == 'f' ? " not" : "");
    }
    return KBAKE_OK;
}

kbake_status kbake_launch_checked(const kbake_kernel *kernel, const kbake_launch_options *options,
                                  void **arguments, const size_t *sizes, const char *kinds, size_t count) {
    kb_begin();
    kb_status status =
        kernel && !is_the_applications(kernel) ? check_arguments(kernel, sizes, kinds, count) : KBAKE_OK;
    return status ? kb_fail(status, "kernel '%s': %s", kernel->name, kb_error())
                  : kbake_launch_with(kernel, options, arguments);
}

kbake_status kbake_launch_3d(const kbake_kernel *kernel, const unsigned grid[3], const unsigned block[3],
                             unsigned shared_bytes, void *stream, void **arguments) {
    return launch(grid && block ? kernel : NULL,
                  &(kbake_launch_options){.shared_bytes = shared_bytes, .stream = stream}, 0, grid, block,
                  arguments);
}

kbake_status kbake_launch(const kbake_kernel *kernel, unsigned grid, unsigned shared_bytes, void *stream,
                          void **arguments) {
    return launch(kernel, &(kbake_launch_options){.shared_bytes = shared_bytes, .stream = stream}, grid, NULL,
                  NULL, arguments);
}
