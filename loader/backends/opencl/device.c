/* Programs in the application's own context. */
#include "backends/opencl/opencl.h"

#include "base/file.h"
#include "device/runtime.h"

#include <dlfcn.h>
#include <stdlib.h>

static kb_cl cl;

/* As it starts, Khronos' ICD loader writes a NUL over each colon of this list, in the environment itself. */
#define DRIVER_LIST "OCL_ICD_FILENAMES"

static void start_loader(void) {
    char *list = getenv(DRIVER_LIST);
    size_t length = list ? strlen(list) : 0;
    unsigned count;
    cl.GetPlatformIDs(0, NULL, &count);
    for (size_t i = 0; i < length; i++)
        if (!list[i])
            list[i] = ':';
}

/* Where the application started the loader, the list is lost. A platform begins with its driver's table of
 * functions, which leads to the driver's file. */
const char *kb_cl_worker_variable(kb_arena *arena) {
    enum { GET_PLATFORM_INFO = 1 };
    const char *list = getenv(DRIVER_LIST);
    void *platforms[KB_CL_MOST_DEVICES] = {0};
    if (!list || !cl.GetPlatformIDs || cl.GetPlatformIDs(KB_CL_MOST_DEVICES, platforms, NULL))
        return NULL;
    for (size_t i = 0; i < KB_COUNT(platforms) && platforms[i]; i++) {
        Dl_info driver;
        if (dladdr((*(void ***)platforms[i])[GET_PLATFORM_INFO], &driver))
            list = kb_format(arena, "%s:%s", list, kb_absolute_path(arena, driver.dli_fname));
    }
    return kb_format(arena, DRIVER_LIST "=%s", list);
}

static kb_status open_loader(void *state) {
    static const kb_symbol symbols[] = {KB_CL_SYMBOLS, KB_CL(GetContextInfo), KB_CL(CreateProgramWithBinary)};
    kb_arena arena = {0};
    (void)state, (void)kb_list_dir(&arena, "/etc/OpenCL/vendors"); /* for kb_on_look */
    kb_arena_free(&arena);
    void *library = dlopen(KB_ICD_LOADER, RTLD_NOW);
    if (!library)
        return kb_fail(KBAKE_ERROR_DRIVER, "OpenCL is not installed: %s", dlerror());
    KB_TRY(kb_bind_symbols(library, "cl", symbols, KB_COUNT(symbols), &cl));
    start_loader();
    return KBAKE_OK;
}

/* Of the context's devices, or with none of all. NULL if there is no such device. */
static void *id_of(const kb_device *device) {
    enum { CONTEXT_DEVICES = 0x1081 };
    void *ids[KB_CL_MOST_DEVICES] = {0};
    if (device->context)
        cl.GetContextInfo(device->context, CONTEXT_DEVICES, sizeof ids, ids, NULL);
    else
        kb_cl_devices(&cl, ids);
    return (unsigned)device->ordinal < KB_CL_MOST_DEVICES ? ids[device->ordinal] : NULL;
}

static kb_status find(kb_device_query query, int ordinal, kb_device *device) {
    enum { COMPUTE_UNITS = 0x1002 };
    char name[KB_CL_NAME_SIZE];
    if (query == KB_ACTIVE_DEVICE && !device->context)
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "OpenCL needs the application's `context` in the load's options, and their `size`");
    device->ordinal = ordinal;
    void *id = id_of(device);
    if (!id)
        return kb_fail(KBAKE_ERROR_DRIVER, "%s has no device %d", device->context ? "the context" : "OpenCL",
                       ordinal);
    cl.GetDeviceInfo(id, COMPUTE_UNITS, sizeof device->multiprocessors, &device->multiprocessors, NULL);
    kb_cl_target(&cl, id, name);
    kb_name_device(device, name);
    return KBAKE_OK;
}

typedef struct {
    void *program;
    kb_arena arena;
    KB_LIST(void *) kernels;
} loaded;

static void unload(const kb_device *device, void *code) {
    loaded *its = code;
    (void)device;
    KB_EACH (kernel, its->kernels)
        cl.ReleaseKernel(*kernel);
    if (its->program)
        cl.ReleaseProgram(its->program);
    kb_arena_free(&its->arena);
    free(its);
}

static kb_status result(int error, const char *action) {
    enum { OUT_OF_RESOURCES = -5, OUT_OF_HOST_MEMORY = -6 };
    return !error ? KBAKE_OK
                  : kb_fail(error == OUT_OF_RESOURCES || error == OUT_OF_HOST_MEMORY ? KBAKE_ERROR_DRIVER
                                                                                     : KBAKE_ERROR_NO_VARIANT,
                            "OpenCL could not %s: error %d", action, error);
}

static kb_status load(const kb_device *device, kb_bytes image, void **out_code) {
    void *id = id_of(device);
    int error = 0;
    loaded *its = *out_code = calloc(1, sizeof *its);
    if (!its)
        return kb_fail_memory();
    its->program =
        cl.CreateProgramWithBinary(device->context, 1, &id, &image.size, &image.data, NULL, &error);
    kb_status status =
        result(error ? error : cl.BuildProgram(its->program, 1, &id, "", NULL, NULL), "load it");
    if (status)
        unload(device, its);
    return status;
}

static kb_status find_kernel(const kb_device *device, void *code, bool measure, kbake_kernel *kernel) {
    loaded *its = code;
    int error = 0;
    (void)device, (void)measure;
    kernel->function = cl.CreateKernel(its->program, kernel->symbol, &error);
    if (!error)
        KB_ADD(&its->arena, its->kernels, kernel->function);
    return kb_checked(result(error, "make a kernel"));
}

static bool mark(const kb_device *device, void *queue, void **place) {
    (void)device, (void)queue, (void)place;
    return false;
}

const kb_device_ops kb_opencl_device = {.open = open_loader,
                                        .find = find,
                                        .load = load,
                                        .find_kernel = find_kernel,
                                        .unload = unload,
                                        .mark = mark};
