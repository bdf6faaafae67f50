#include "api/api.h"

kbake_status kbake_launch_3d(const kbake_kernel *kernel, const unsigned grid[3], const unsigned block[3],
                             unsigned shared_bytes, void *stream, void **arguments) {
    kb_begin();
    if (!kernel || !kernel->function || !grid || !block)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "a launch needs a kernel from kbake_load, a grid and a block");
    uint64_t plane = (uint64_t)block[0] * block[1];
    if (kernel->max_threads && (plane > kernel->max_threads || plane * block[2] > kernel->max_threads))
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "kernel '%s' is bounded to %u threads, and a block of %u x %u x %u has more",
                       kernel->name, kernel->max_threads, block[0], block[1], block[2]);
    const kbake_module *module = kb_part_of(kernel)->module;
    kb_series *timed = module->archive->options.timing_file ? kb_timing_start(kernel, stream) : NULL;
    kb_status status =
        module->device.ops->launch(&module->device, kernel, grid, block, shared_bytes, stream, arguments);
    if (timed)
        kb_timing_stop(timed, !status, stream);
    return status ? kb_fail(status, "kernel '%s': %s", kernel->name, kb_error()) : KBAKE_OK;
}

kbake_status kbake_launch(const kbake_kernel *kernel, unsigned grid, unsigned shared_bytes, void *stream,
                          void **arguments) {
    const unsigned grid_3d[] = {grid || !kernel ? grid : kernel->grid, 1, 1},
                   block_3d[] = {kernel ? kernel->block : 0, 1, 1};
    return kbake_launch_3d(kernel, grid_3d, block_3d, shared_bytes, stream, arguments);
}
