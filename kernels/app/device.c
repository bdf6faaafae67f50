#include "device.h"

#include "fail.h"

#include <dlfcn.h>
#include <string.h>

enum vendor { CUDA, HIP, VENDORS };

/* On 64-bit hosts these calls have one ABI in both drivers: a CUdeviceptr is passed as a pointer is. */
#define DRIVER_CALLS(X)                                                                                      \
    X(init, "cuInit", "hipInit", unsigned)                                                                   \
    X(count, "cuDeviceGetCount", "hipGetDeviceCount", int *)                                                 \
    X(alloc, "cuMemAlloc_v2", "hipMalloc", void **, size_t)                                                  \
    X(release, "cuMemFree_v2", "hipFree", void *)                                                            \
    X(upload, "cuMemcpyHtoD_v2", "hipMemcpyHtoD", void *, const void *, size_t)                              \
    X(download, "cuMemcpyDtoH_v2", "hipMemcpyDtoH", void *, void *, size_t)                                  \
    X(fill, "cuMemsetD8_v2", "hipMemsetD8", void *, unsigned char, size_t)                                   \
    X(synchronise, "cuCtxSynchronize", "hipDeviceSynchronize", void)                                         \
    X(event_new, "cuEventCreate", "hipEventCreateWithFlags", void **, unsigned)                              \
    X(event_free, "cuEventDestroy_v2", "hipEventDestroy", void *)                                            \
    X(event_record, "cuEventRecord", "hipEventRecord", void *, void *)                                       \
    X(event_wait, "cuEventSynchronize", "hipEventSynchronize", void *)                                       \
    X(elapsed, "cuEventElapsedTime", "hipEventElapsedTime", float *, void *, void *)

struct driver {
    enum vendor vendor;
#define DECLARE(field, cuda, hip, ...) int (*field)(__VA_ARGS__);
    DRIVER_CALLS(DECLARE)
#undef DECLARE
};

static const char *const libraries[VENDORS][5] = {
    [CUDA] = {"libcuda.so.1"},
    [HIP] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"},
};

static struct driver driver;

static void *open_library(enum vendor vendor, int flags) {
    void *library = NULL;
    for (const char *const *name = libraries[vendor]; *name && !library; name++)
        library = dlopen(*name, RTLD_NOW | flags);
    return library;
}

/* ISO C has no cast from an object pointer to a function pointer. */
static bool find_call(void *library, const char *name, void *out_function) {
    void *symbol = dlsym(library, name);
    memcpy(out_function, &symbol, sizeof symbol);
    return symbol != NULL;
}

static bool bind_driver(enum vendor vendor, struct driver *out_driver) {
    /* Of several installed releases, only the one that is loaded already knows the kernels. */
    void *library = open_library(vendor, RTLD_NOLOAD);
    if (!library)
        library = open_library(vendor, 0);
    if (!library)
        return false;
    bool found = true;
    out_driver->vendor = vendor;
#define FIND(field, cuda, hip, ...)                                                                          \
    found = find_call(library, vendor == CUDA ? (cuda) : (hip), &out_driver->field) && found;
    DRIVER_CALLS(FIND)
#undef FIND
    return found;
}

static void check(int error, const char *action) {
    if (error)
        fail("%s error %d while %s", driver.vendor == CUDA ? "CUDA" : "HIP", error, action);
}

bool device_present(void) {
    for (enum vendor vendor = CUDA; vendor < VENDORS; vendor++) {
        struct driver probe;
        int count = 0;
        if (bind_driver(vendor, &probe) && probe.init(0) == 0 && probe.count(&count) == 0 && count > 0)
            return true;
    }
    return false;
}

void device_open(const kbake_kernel *kernel) {
    const char *target = kernel->report->target;
    if (!bind_driver(strncmp(target, "gfx", 3) == 0 ? HIP : CUDA, &driver))
        fail("no usable driver library for %s", target);
}

bool device_is_cuda(void) {
    return driver.vendor == CUDA;
}

void *device_alloc(size_t size) {
    void *memory = NULL;
    check(driver.alloc(&memory, size), "allocating memory");
    device_memset(memory, 0xff, size);
    return memory;
}

void device_free(void *memory) {
    check(driver.release(memory), "freeing memory");
}

void device_upload(void *memory, const void *data, size_t size) {
    check(driver.upload(memory, data, size), "copying to the device");
}

void device_download(void *data, void *memory, size_t size) {
    check(driver.download(data, memory, size), "copying from the device");
}

void device_memset(void *memory, unsigned char value, size_t size) {
    check(driver.fill(memory, value, size), "filling memory");
}

void device_synchronise(void) {
    check(driver.synchronise(), "waiting for the device");
}

void *device_event_new(void) {
    void *event = NULL;
    check(driver.event_new(&event, 0), "creating an event");
    return event;
}

void device_event_free(void *event) {
    check(driver.event_free(event), "destroying an event");
}

void device_event_record(void *event) {
    check(driver.event_record(event, NULL), "recording an event");
}

float device_elapsed_ms(void *start, void *stop) {
    float ms = 0;
    check(driver.event_wait(stop), "waiting for a kernel");
    check(driver.elapsed(&ms, start, stop), "reading a timer");
    return ms;
}
