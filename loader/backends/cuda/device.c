#include "device/runtime.h"

#include <stddef.h>
#include <stdio.h>

static kb_runtime runtime;
static unsigned release;

typedef struct {
    enum { COOPERATIVE = 2, CLUSTER_DIMENSION = 4 } id;
    _Alignas(8) unsigned value[16];
} launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    launch_attribute *attributes;
    unsigned attribute_count;
} launch_config;

static struct own_calls {
    int (*error_name)(int result, const char **name);
    int (*current)(void **context);
    int (*set_current)(void *context);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*context_device)(int *device);
    int (*device)(int *device, int ordinal);
    int (*retain_primary)(void **context, int device);
    int (*allow)(void *function, int attribute, int value);
    int (*launch)(const launch_config *config, void *function, void **arguments, void **extra);
    int (*resident_clusters)(int *count, void *function, const launch_config *config);
} cu;

#define OWN(name, member)                                                                                    \
    { name, offsetof(struct own_calls, member), false }
#define OPTIONAL(name, member)                                                                               \
    { name, offsetof(struct own_calls, member), true }
static const kb_symbol own_symbols[] = {
    OWN("GetErrorName", error_name),
    OWN("CtxGetCurrent", current),
    OWN("CtxSetCurrent", set_current),
    OWN("CtxPushCurrent_v2", push),
    OWN("CtxPopCurrent_v2", pop),
    OWN("CtxGetDevice", context_device),
    OWN("DeviceGet", device),
    OWN("DevicePrimaryCtxRetain", retain_primary),
    OPTIONAL("FuncSetAttribute", allow),
    OPTIONAL("LaunchKernelEx", launch),
    OPTIONAL("OccupancyMaxActiveClusters", resident_clusters),
};

static const kb_symbol common_symbols[] = {
    KB_RUNTIME_CALL("Init", init),
    KB_RUNTIME_CALL("DriverGetVersion", version),
    KB_RUNTIME_CALL("DeviceGetAttribute", attribute),
    KB_RUNTIME_CALL("ModuleLoadData", load),
    KB_RUNTIME_CALL("ModuleUnload", unload),
    KB_RUNTIME_CALL("ModuleGetFunction", function),
    KB_RUNTIME_CALL("FuncGetAttribute", function_attribute),
    KB_RUNTIME_CALL("ModuleGetGlobal_v2", global),
    KB_RUNTIME_CALL("MemcpyHtoD_v2", upload),
    KB_RUNTIME_CALL("StreamSynchronize", synchronize),
    KB_RUNTIME_CALL("LaunchKernel", launch),
    KB_OPTIONAL_CALL("OccupancyMaxActiveBlocksPerMultiprocessor", resident_blocks),
    KB_OPTIONAL_CALL("EventCreate", event_create),
    KB_OPTIONAL_CALL("EventRecord", event_record),
    KB_OPTIONAL_CALL("EventSynchronize", event_wait),
    KB_OPTIONAL_CALL("EventElapsedTime", event_elapsed),
    KB_OPTIONAL_CALL("EventDestroy_v2", event_destroy),
    KB_OPTIONAL_CALL("StreamIsCapturing", is_capturing),
};

enum { MULTIPROCESSORS = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_SHARED_BYTES = 97 };
enum { STATIC_SHARED_BYTES = 1, DYNAMIC_SHARED_BYTES = 8, LARGE_CLUSTERS = 14 };
enum { USUAL_SHARED_BYTES = 48 << 10, USUAL_CLUSTER = 8, FIRST_WITH_CLUSTERS = 90 };

static kb_status check(int result, const char *action) {
    return kb_runtime_result(&runtime, result, action);
}

static const char *error_name(int result) {
    const char *name = NULL;
    return cu.error_name(result, &name) == 0 && name ? name : "an unknown error";
}

static kb_status bind(void *library) {
    kb_runtime_calls *calls = &runtime.calls;
    int version = 0;
    KB_TRY(kb_bind_symbols(library, "cu", own_symbols, KB_COUNT(own_symbols), &cu));
    KB_TRY(kb_bind_symbols(library, "cu", common_symbols, KB_COUNT(common_symbols), calls));
    KB_TRY(check(calls->init(0), "start"));
    KB_TRY(check(calls->version(&version), "tell its version"));
    release = (unsigned)(version / 1000 * 100 + version % 1000 / 10);
    return KBAKE_OK;
}

static kb_status find(kb_device_query query, int ordinal, kb_device *device) {
    const kb_runtime_calls *calls = &runtime.calls;
    int major = 0, minor = 0, multiprocessors = 0;
    if (query != KB_NUMBERED_DEVICE)
        KB_TRY(check(cu.current(&device->context), "tell the current context"));
    KB_TRY(check(device->context ? cu.context_device(&device->ordinal) : cu.device(&device->ordinal, ordinal),
                 "find the device"));
    if (!device->context && query == KB_ACTIVE_DEVICE) { /* never released: the thread goes on using it */
        KB_TRY(check(cu.retain_primary(&device->context, device->ordinal), "create a context"));
        KB_TRY(check(cu.set_current(device->context), "make the context current"));
    }
    KB_TRY(check(calls->attribute(&major, CAPABILITY_MAJOR, device->ordinal), "describe the device"));
    KB_TRY(check(calls->attribute(&minor, CAPABILITY_MINOR, device->ordinal), "describe the device"));
    KB_TRY(
        check(calls->attribute(&multiprocessors, MULTIPROCESSORS, device->ordinal), "describe the device"));
    device->release = release;
    device->multiprocessors = (unsigned)multiprocessors;
    char name[32];
    snprintf(name, sizeof name, "sm_%d%d", major, minor);
    kb_name_device(device, name);
    return KBAKE_OK;
}

static kb_status enter(const kb_device *device, intptr_t *pushed) {
    void *context = NULL;
    KB_TRY(check(cu.current(&context), "tell the current context"));
    *pushed = context != device->context;
    return *pushed ? check(cu.push(device->context), "enter the module's context") : KBAKE_OK;
}

static void leave(const kb_device *device, intptr_t pushed) {
    void *context = device->context;
    if (pushed)
        cu.pop(&context);
}

/* It allows all that there is, so that threads which launch one kernel cannot lower each other's limit. */
static kb_status allow_shared(const kb_device *device, const kbake_kernel *kernel, unsigned bytes) {
    int most = 0, own = 0;
    KB_TRY(check(runtime.calls.attribute(&most, MOST_SHARED_BYTES, device->ordinal), "describe the device"));
    KB_TRY(
        check(runtime.calls.function_attribute(&own, STATIC_SHARED_BYTES, kernel->function), "describe it"));
    if ((int64_t)bytes > most - own)
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "the device has room for %d bytes of dynamic shared memory, not %u", most - own,
                       bytes);
    return check(cu.allow(kernel->function, DYNAMIC_SHARED_BYTES, most - own), "allow its shared memory");
}

static kb_status launch_with_attributes(const kb_device *device, const kbake_kernel *kernel, kb_launch *l) {
    launch_attribute attributes[2] = {{COOPERATIVE, {l->cooperative}},
                                      {CLUSTER_DIMENSION, {l->cluster[0], l->cluster[1], l->cluster[2]}}};
    launch_config config = {{l->grid[0], l->grid[1], l->grid[2]},
                            {l->block[0], l->block[1], l->block[2]},
                            l->shared_bytes,
                            l->stream,
                            attributes,
                            l->cluster[0] && !l->kernel_has_cluster ? 2 : 1};
    int clusters = 0;
    if (l->may_shrink && l->cluster[0])
        (void)cu.resident_clusters(&clusters, kernel->function, &config);
    if (l->may_shrink)
        kb_shrink_grid(l, l->cluster[0] ? (unsigned)clusters : kb_runtime_resident(device, kernel, l));
    config.grid[0] = l->grid[0];
    return check(cu.launch(&config, kernel->function, l->arguments, NULL), "launch");
}

static kb_status launch(const kb_device *device, const kbake_kernel *kernel, kb_launch *l) {
    unsigned cluster = l->cluster[0] * l->cluster[1] * l->cluster[2];
    if (cluster > 1 && device->target.level < FIRST_WITH_CLUSTERS)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "%s has no clusters of blocks", device->target.name);
    if (device->target.level < FIRST_WITH_CLUSTERS)
        l->cluster[0] = 0;
    if (cu.allow && (uint64_t)l->shared_bytes + kernel->shared_bytes > USUAL_SHARED_BYTES)
        KB_TRY(allow_shared(device, kernel, l->shared_bytes));
    if (cu.allow && cluster > USUAL_CLUSTER)
        KB_TRY(check(cu.allow(kernel->function, LARGE_CLUSTERS, 1), "allow its clusters"));
    if (!l->cooperative && (!l->cluster[0] || l->kernel_has_cluster))
        return kb_runtime_launch(device, kernel, l);
    return cu.launch && cu.resident_clusters
               ? launch_with_attributes(device, kernel, l)
               : kb_fail(KBAKE_ERROR_DRIVER, "such a launch needs a driver for CUDA 12 or later");
}

static const uint16_t image_errors[] = {
    200, /* INVALID_IMAGE */
    209, /* NO_BINARY_FOR_GPU */
    218, /* INVALID_PTX */
    221, /* JIT_COMPILER_NOT_FOUND */
    222, /* UNSUPPORTED_PTX_VERSION */
    223, /* JIT_COMPILATION_DISABLED */
    300, /* INVALID_SOURCE */
    302, /* SHARED_OBJECT_SYMBOL_NOT_FOUND */
    303, /* SHARED_OBJECT_INIT_FAILED */
    500, /* NOT_FOUND */
    0,
};

static kb_runtime runtime = {.title = "the CUDA driver",
                             .library_names = "libcuda.so.1",
                             .image_errors = image_errors,
                             .bind = bind,
                             .error_name = error_name};

static const char *describe_ir(const char *ptx, kb_arena *arena) {
    static const char directive[] = "\n.version ";
    const char *version = strstr(ptx, directive);
    version = version ? version + strlen(directive) : "";
    return kb_format(arena, "PTX %.*s", (int)strcspn(version, "\n"), version);
}

const kb_device_ops kb_cuda_device = {KB_RUNTIME_OPS(runtime), .find = find,     .enter = enter,
                                      .leave = leave,          .launch = launch, .describe_ir = describe_ir};
