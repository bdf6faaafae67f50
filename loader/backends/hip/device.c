#include "device/runtime.h"

#include "base/text.h"

#include <stdlib.h>

static kb_runtime runtime;
static unsigned release;

static struct own_calls {
    const char *(*error_name)(int result);
    int (*count)(int *count);
    int (*device)(int *ordinal);
    int (*set_device)(int ordinal);
    int (*properties)(void *properties, int ordinal);
    int (*properties_since_6)(void *properties, int ordinal);
    int (*take_error)(void);
    int (*launch_cooperative)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                              unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                              void *stream, void **arguments);
} hip;

#define OWN(name, member, optional)                                                                          \
    { name, offsetof(struct own_calls, member), optional }
static const kb_symbol own_symbols[] = {
    OWN("GetErrorName", error_name, false),
    OWN("GetDeviceCount", count, false),
    OWN("GetDevice", device, false),
    OWN("SetDevice", set_device, false),
    OWN("GetDeviceProperties", properties, true),
    OWN("GetDevicePropertiesR0600", properties_since_6, true),
    OWN("GetLastError", take_error, true),
    OWN("ModuleLaunchCooperativeKernel", launch_cooperative, true),
};

static const kb_symbol common_symbols[] = {
    KB_RUNTIME_CALL("Init", init),
    KB_RUNTIME_CALL("RuntimeGetVersion", version),
    KB_RUNTIME_CALL("DeviceGetAttribute", attribute),
    KB_RUNTIME_CALL("ModuleLoadData", load),
    KB_RUNTIME_CALL("ModuleUnload", unload),
    KB_RUNTIME_CALL("ModuleGetFunction", function),
    KB_RUNTIME_CALL("FuncGetAttribute", function_attribute),
    KB_RUNTIME_CALL("ModuleGetGlobal", global),
    KB_RUNTIME_CALL("MemcpyHtoD", upload),
    KB_RUNTIME_CALL("StreamSynchronize", synchronize),
    KB_RUNTIME_CALL("ModuleLaunchKernel", launch),
    KB_OPTIONAL_CALL("ModuleOccupancyMaxActiveBlocksPerMultiprocessor", resident_blocks),
    KB_OPTIONAL_CALL("EventCreateWithFlags", event_create),
    KB_OPTIONAL_CALL("EventRecord", event_record),
    KB_OPTIONAL_CALL("EventSynchronize", event_wait),
    KB_OPTIONAL_CALL("EventElapsedTime", event_elapsed),
    KB_OPTIONAL_CALL("EventDestroy", event_destroy),
    KB_OPTIONAL_CALL("StreamIsCapturing", is_capturing),
};

enum { MULTIPROCESSORS = 63, NO_DEVICE = 100, PROPERTIES_ROOM = 8192, MARKETING_NAME_SIZE = 256 };

static kb_status check(int result, const char *action) {
    return kb_runtime_result(&runtime, result, action);
}

static const char *error_name(int result) {
    return hip.error_name(result);
}

/* From ROCm 7 on, a call that succeeds leaves the last error as it is. */
static void forget_error(void) {
    if (hip.take_error)
        hip.take_error();
}

static kb_status bind(void *library) {
    kb_runtime_calls *calls = &runtime.calls;
    int version = 0, count = 0;
    KB_TRY(kb_bind_symbols(library, "hip", own_symbols, KB_COUNT(own_symbols), &hip));
    KB_TRY(kb_bind_symbols(library, "hip", common_symbols, KB_COUNT(common_symbols), calls));
    if (hip.properties_since_6)
        hip.properties = hip.properties_since_6;
    if (!hip.properties)
        return kb_fail(KBAKE_ERROR_DRIVER, "it lacks the function hipGetDeviceProperties");
    KB_TRY(check(calls->init(0), "start"));
    KB_TRY(check(hip.count(&count) || count < 1 ? NO_DEVICE : 0, "find a device"));
    KB_TRY(check(calls->version(&version), "tell its version"));
    release = (unsigned)(version / 100000);
    return KBAKE_OK;
}

/* The properties' layout changes between releases, but only gcnArchName holds such text past the first field.
 */
static kb_status read_target(kb_device *device) {
    _Alignas(16) char properties[PROPERTIES_ROOM] = "";
    KB_TRY(check(hip.properties(properties, device->ordinal), "describe the device"));
    for (size_t at = MARKETING_NAME_SIZE; at + sizeof device->target.name < sizeof properties; at++)
        if (kb_starts_with(properties + at, "gfx") && kb_is_digit(properties[at + 3])) {
            kb_name_device(device, properties + at);
            return KBAKE_OK;
        }
    return kb_fail(KBAKE_ERROR_DRIVER, "the HIP runtime does not name device %d's target", device->ordinal);
}

/* A HIP thread always has a current device. */
static kb_status find(kb_device_query query, int ordinal, kb_device *device) {
    int multiprocessors = 0, count = 0;
    device->ordinal = ordinal;
    KB_TRY(check(query == KB_NUMBERED_DEVICE ? hip.count(&count) : hip.device(&device->ordinal),
                 "find the device"));
    if (query == KB_NUMBERED_DEVICE && ordinal >= count)
        return kb_fail(KBAKE_ERROR_DRIVER, "there is no device %d", ordinal);
    KB_TRY(check(runtime.calls.attribute(&multiprocessors, MULTIPROCESSORS, device->ordinal),
                 "describe the device"));
    device->release = release;
    device->multiprocessors = (unsigned)multiprocessors;
    return read_target(device);
}

static kb_status enter(const kb_device *device, intptr_t *before) {
    int ordinal = 0;
    KB_TRY(check(hip.device(&ordinal), "find the device"));
    *before = ordinal;
    return ordinal == device->ordinal
               ? KBAKE_OK
               : check(hip.set_device(device->ordinal), "switch to the module's device");
}

static void leave(const kb_device *device, intptr_t before) {
    if (before != device->ordinal)
        hip.set_device((int)before);
}

static kb_status launch(const kb_device *device, const kbake_kernel *kernel, kb_launch *l) {
    if (l->cluster[0] * l->cluster[1] * l->cluster[2] > 1)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "HIP has no clusters of blocks");
    if (!l->cooperative)
        return kb_runtime_launch(device, kernel, l);
    if (!hip.launch_cooperative)
        return kb_fail(KBAKE_ERROR_DRIVER, "a cooperative launch needs ROCm 5.5 or later");
    kb_shrink_grid(l, kb_runtime_resident(device, kernel, l));
    return check(hip.launch_cooperative(kernel->function, l->grid[0], l->grid[1], l->grid[2], l->block[0],
                                        l->block[1], l->block[2], l->shared_bytes, l->stream, l->arguments),
                 "launch");
}

static const char *in_rocm(kb_arena *arena) {
    const char *rocm = secure_getenv("ROCM_PATH");
    return kb_format(arena, "%s/lib/libamdhip64.so", rocm ? rocm : "/opt/rocm");
}

static const uint16_t image_errors[] = {
    98,  /* InvalidDeviceFunction */
    200, /* InvalidImage */
    209, /* NoBinaryForGpu */
    218, /* InvalidKernelFile */
    300, /* InvalidSource */
    302, /* SharedObjectSymbolNotFound */
    303, /* SharedObjectInitFailed */
    500, /* NotFound */
    0,
};

static kb_runtime runtime = {.title = "the HIP runtime",
                             .library_names =
                                 "libamdhip64.so.8 libamdhip64.so.7 libamdhip64.so.6 libamdhip64.so.5",
                             .last_resort = in_rocm,
                             .image_errors = image_errors,
                             .bind = bind,
                             .error_name = error_name,
                             .forget_error = forget_error};

/* Some releases keep a loaded image's address. */
const kb_device_ops kb_hip_device = {KB_RUNTIME_OPS(runtime), .find = find,     .enter = enter,
                                     .leave = leave,          .launch = launch, .borrows_images = true};
