#include "gpu/driver.h"

#include "base/text.h"

#include <stddef.h>

static struct own_calls {
    const char *(*error_name)(int result);
    int (*count)(int *count);
    int (*device)(int *ordinal);
    int (*set_device)(int ordinal);
    int (*properties)(void *properties, int ordinal);
    int (*properties_since_6)(void *properties, int ordinal);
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
};

#define COMMON(name, member)                                                                                 \
    { name, offsetof(kb_driver_calls, member), false }
#define TIMING(name, member)                                                                                 \
    { name, offsetof(kb_driver_calls, member), true }
static const kb_symbol common_symbols[] = {
    COMMON("Init", init),
    COMMON("RuntimeGetVersion", version),
    COMMON("DeviceGetAttribute", attribute),
    COMMON("ModuleLoadData", load),
    COMMON("ModuleUnload", unload),
    COMMON("ModuleGetFunction", function),
    COMMON("FuncGetAttribute", function_attribute),
    COMMON("ModuleGetGlobal", global),
    COMMON("MemcpyHtoD", upload),
    COMMON("StreamSynchronize", synchronize),
    COMMON("ModuleLaunchKernel", launch),
    TIMING("EventCreateWithFlags", event_create),
    TIMING("EventRecord", event_record),
    TIMING("EventSynchronize", event_wait),
    TIMING("EventElapsedTime", event_elapsed),
    TIMING("EventDestroy", event_destroy),
    TIMING("StreamIsCapturing", is_capturing),
};

enum { MULTIPROCESSORS = 63, NO_DEVICE = 100, PROPERTIES_ROOM = 8192, MARKETING_NAME_SIZE = 256 };

static kb_status check(int result, const char *action) {
    return kb_driver_result(&kb_hip_driver, result, action);
}

static const char *error_name(int result) {
    return hip.error_name(result);
}

static kb_status bind(void *library) {
    kb_driver_calls *calls = &kb_hip_driver.calls;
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
    kb_hip_driver.release = (unsigned)(version / 100000);
    return KBAKE_OK;
}

/* The properties' layout changes between releases, but only gcnArchName holds such text past the first field.
 */
static kb_status read_target(int ordinal, kb_target *target) {
    _Alignas(16) char properties[PROPERTIES_ROOM] = "";
    KB_TRY(check(hip.properties(properties, ordinal), "describe the device"));
    for (size_t at = MARKETING_NAME_SIZE; at + sizeof target->name < sizeof properties; at++)
        if (kb_starts_with(properties + at, "gfx") && kb_is_digit(properties[at + 3]) &&
            !kb_target_parse_device(properties + at, target))
            return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_DRIVER, "the HIP runtime does not name device %d's target", ordinal);
}

/* A HIP thread always has a current device. */
static kb_status current(int ordinal, bool activate, kb_device *device) {
    int multiprocessors = 0;
    (void)ordinal, (void)activate;
    KB_TRY(check(hip.device(&device->ordinal), "find the device"));
    KB_TRY(check(kb_hip_driver.calls.attribute(&multiprocessors, MULTIPROCESSORS, device->ordinal),
                 "describe the device"));
    device->multiprocessors = (unsigned)multiprocessors;
    return read_target(device->ordinal, &device->target);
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

kb_driver kb_hip_driver = {.title = "the HIP runtime",
                           .library_names =
                               "libamdhip64.so.8 libamdhip64.so.7 libamdhip64.so.6 libamdhip64.so.5",
                           .borrows_images = true,
                           .image_errors = image_errors,
                           .bind = bind,
                           .error_name = error_name,
                           .current = current,
                           .enter = enter,
                           .leave = leave};
