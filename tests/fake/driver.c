/* A stand-in for libcuda.so.1 or, with FAKE_HIP, libamdhip64.so.6, which is for the faults and devices that
 * the soft GPU cannot give. It runs no kernel, but holds its caller to the real drivers' rules: a module
 * belongs to one context, a HIP module's image stays until it is unloaded, and large shared memory and
 * clusters must be allowed first.
 *
 *   FAKE_GPU_DEVICES     the devices' targets, separated by commas (default sm_90, or gfx90a:sramecc+:xnack-)
 *   FAKE_GPU_VERSION     what the driver says its version is
 *   FAKE_GPU_REJECT      "ptx", "elf", or how many of the first images to reject
 *   FAKE_GPU_ERROR       the result of rejecting one (default: that it does not suit the device)
 *   FAKE_GPU_LAUNCH_MS   what each launch adds to the events' clock (default 1)
 *   FAKE_GPU_TRACE       a file that gains a line for each call that changes something
 */
#include <elf.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef FAKE_HIP
#define NAME(cuda, hip) hip
#else
#define NAME(cuda, hip) cuda
#endif
#define CALL(cuda, hip, ...)                                                                                 \
    int NAME(cuda, hip)(__VA_ARGS__);                                                                        \
    int NAME(cuda, hip)(__VA_ARGS__)

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    NO_BINARY = 209,
    UNSUPPORTED_PTX = 222,
    NOT_FOUND = 500
};
enum { MULTIPROCESSORS = 100, MOST_DEVICES = 8, MOST_ITEMS = 1024, TEXT_SIZE = 256 };
enum { USUAL_SHARED = 48 << 10, MOST_SHARED = 227 << 10, USUAL_CLUSTER = 8 };

typedef struct {
    struct module *module;
    char name[TEXT_SIZE];
    unsigned char *memory;
    unsigned allowed_shared, large_clusters;
} item;

typedef struct module {
    const char *image;
    char *copy;
    size_t size;
    int device;
    atomic_size_t count;
    item items[MOST_ITEMS];
} module;

static _Thread_local int current = NAME(-1, 0);
static _Thread_local int last_error; /* which, as in ROCm 7, a later success leaves alone */
static atomic_long loads, launches;

__attribute__((format(printf, 1, 2))) static void trace(const char *format, ...) {
    const char *path = getenv("FAKE_GPU_TRACE");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value ? value : otherwise;
}

/* It ends at a comma or at the end. NULL if there is no such device. */
static const char *target_of(int device) {
    const char *at = setting("FAKE_GPU_DEVICES", NAME("sm_90", "gfx90a:sramecc+:xnack-"));
    for (int i = 0; at && i < device; i++)
        at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL;
    return at && *at && device >= 0 && device < MOST_DEVICES ? at : NULL;
}

static const char *error_name(int result) {
    return result == NO_BINARY         ? "ERROR_NO_BINARY_FOR_GPU"
           : result == UNSUPPORTED_PTX ? "ERROR_UNSUPPORTED_PTX_VERSION"
           : result == INVALID_CONTEXT ? "ERROR_INVALID_CONTEXT"
                                       : "ERROR_OTHER";
}

static bool is_elf(const char *image) {
    return strncmp(image, ELFMAG, SELFMAG) == 0;
}

static size_t size_of(const char *image) {
    Elf64_Ehdr header;
    if (!is_elf(image))
        return strlen(image);
    memcpy(&header, image, sizeof header);
    return header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
}

/* The size of a symbol, or 0 if the image lacks it. */
static size_t symbol_size(const module *m, const char *name) {
    if (!is_elf(m->copy))
        return strstr(m->copy, name) ? TEXT_SIZE : 0;
    const Elf64_Ehdr *header = (const void *)m->copy;
    const Elf64_Shdr *sections = (const void *)(m->copy + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const void *)(m->copy + table->sh_offset);
        for (size_t i = 0;
             table->sh_type == NAME(SHT_SYMTAB, SHT_DYNSYM) && i < table->sh_size / sizeof *symbols; i++)
            if (strcmp(m->copy + sections[table->sh_link].sh_offset + symbols[i].st_name, name) == 0)
                return symbols[i].st_size;
    }
    return 0;
}

static int find_item(module *m, const char *name, item **found) {
    if (m->device != current)
        return INVALID_CONTEXT;
    for (*found = m->items; *found < m->items + m->count; ++*found)
        if (strcmp((*found)->name, name) == 0)
            return 0;
    size_t size = symbol_size(m, name);
    if (!size || m->count == MOST_ITEMS)
        return NOT_FOUND;
    *found = &m->items[m->count++];
    **found = (item){.module = m, .memory = calloc(size, 1), .allowed_shared = USUAL_SHARED};
    snprintf((*found)->name, TEXT_SIZE, "%s", name);
    return 0;
}

CALL(cuInit, hipInit, unsigned flags) {
    trace("init\n");
    return flags || !target_of(0) ? INVALID_DEVICE : 0;
}

CALL(cuDriverGetVersion, hipRuntimeGetVersion, int *version) {
    *version = (int)strtol(setting("FAKE_GPU_VERSION", NAME("13000", "60342134")), NULL, 10);
    return 0;
}

CALL(cuDeviceGetCount, hipGetDeviceCount, int *count) {
    for (*count = 0; target_of(*count);)
        ++*count;
    return 0;
}

CALL(cuDeviceGetAttribute, hipDeviceGetAttribute, int *value, int attribute, int device) {
    enum { MAJOR = 75, MINOR = 76, SHARED = 97 };
    const char *target = target_of(device);
    if (!target)
        return INVALID_DEVICE;
    int capability = (int)strtol(target + strlen("sm_"), NULL, 10);
    *value = attribute == NAME(16, 63) ? MULTIPROCESSORS
             : attribute == SHARED     ? MOST_SHARED
             : attribute == MAJOR      ? capability / 10
             : attribute == MINOR      ? capability % 10
                                       : 0;
    return 0;
}

CALL(cuCtxGetDevice, hipGetDevice, int *device) {
    *device = current;
    return current < 0 ? INVALID_CONTEXT : 0;
}

CALL(cuModuleLoadData, hipModuleLoadData, module **loaded, const char *image) {
    const char *reject = setting("FAKE_GPU_REJECT", "0"), *kind = is_elf(image) ? "elf" : "ptx";
    if (current < 0)
        return INVALID_CONTEXT;
    if (strstr(reject, kind) || loads++ < strtol(reject, NULL, 10)) {
        int chosen = (int)strtol(setting("FAKE_GPU_ERROR", "0"), NULL, 10);
        return last_error = chosen ? chosen : is_elf(image) ? NO_BINARY : UNSUPPORTED_PTX;
    }
    size_t size = size_of(image);
    module *m = calloc(1, sizeof *m);
    char *copy = calloc(size + 1, 1);
    if (!m || !copy) {
        free(m);
        free(copy);
        return OUT_OF_MEMORY;
    }
    m->image = NAME(copy, image), m->copy = memcpy(copy, image, size), m->size = size, m->device = current;
    trace("load %s device %d\n", kind, current);
    *loaded = m;
    return 0;
}

CALL(cuModuleUnload, hipModuleUnload, module *m) {
    if (m->device != current)
        return INVALID_CONTEXT;
    trace("unload device %d image %s\n", current,
          memcmp(m->image, m->copy, m->size) == 0 ? "intact" : "gone");
    for (size_t i = 0; i < m->count; i++)
        free(m->items[i].memory);
    free(m->copy);
    free(m);
    return 0;
}

CALL(cuModuleGetFunction, hipModuleGetFunction, item **function, module *m, const char *name) {
    return find_item(m, name, function);
}

CALL(cuFuncGetAttribute, hipFuncGetAttribute, int *value, int attribute, const item *function) {
    *value = 40 + attribute;
    return function ? 0 : INVALID_VALUE;
}

CALL(cuModuleGetGlobal_v2, hipModuleGetGlobal, void **address, size_t *size, module *m, const char *name) {
    item *variable;
    int result = find_item(m, name, &variable);
    if (!result)
        *address = variable->memory, *size = symbol_size(m, name);
    return result;
}

CALL(cuMemcpyHtoD_v2, hipMemcpyHtoD, void *address, const void *data, size_t size) {
    memcpy(address, data, size);
    return 0;
}

CALL(cuMemcpyDtoH_v2, hipMemcpyDtoH, void *data, const void *address, size_t size) {
    memcpy(data, address, size);
    return 0;
}

CALL(cuStreamSynchronize, hipStreamSynchronize, const void *stream) {
    (void)stream;
    return 0;
}

CALL(cuLaunchKernel, hipModuleLaunchKernel, const item *function, unsigned grid_x, unsigned grid_y,
     unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
     const void *stream, void **arguments, void **extra) {
    (void)stream, (void)arguments;
    if (function->module->device != current)
        return INVALID_CONTEXT;
    if (shared_bytes > function->allowed_shared)
        return INVALID_VALUE;
    trace("launch %s grid %u %u %u block %u %u %u shared %u\n", function->name, grid_x, grid_y, grid_z,
          block_x, block_y, block_z, shared_bytes);
    launches++;
    return extra ? INVALID_VALUE : 0;
}

CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,
     int *count, const item *function, int threads, size_t shared_bytes) {
    (void)function, (void)threads;
    *count = shared_bytes > MOST_SHARED / 2 ? 1 : 2;
    return 0;
}

CALL(cuEventCreate, hipEventCreateWithFlags, long **event, unsigned flags) {
    (void)flags;
    *event = calloc(1, sizeof **event);
    return *event ? 0 : OUT_OF_MEMORY;
}

CALL(cuEventDestroy_v2, hipEventDestroy, long *event) {
    free(event);
    return 0;
}

CALL(cuEventRecord, hipEventRecord, long *event, const void *stream) {
    (void)stream;
    trace("record\n");
    *event = launches;
    return 0;
}

CALL(cuEventSynchronize, hipEventSynchronize, const long *event) {
    return event ? 0 : INVALID_VALUE;
}

CALL(cuEventQuery, hipEventQuery, const long *event) {
    return event ? 0 : INVALID_VALUE;
}

CALL(cuEventElapsedTime, hipEventElapsedTime, float *milliseconds, const long *start, const long *end) {
    *milliseconds = (float)(*end - *start) * strtof(setting("FAKE_GPU_LAUNCH_MS", "1"), NULL);
    return 0;
}

CALL(cuStreamIsCapturing, hipStreamIsCapturing, const void *stream, int *status) {
    (void)stream;
    *status = 0;
    return 0;
}

#ifdef FAKE_HIP

const char *hipGetErrorName(int result);
const char *hipGetErrorName(int result) {
    return error_name(result);
}

CALL(, hipGetLastError, void) {
    int error = last_error;
    last_error = 0;
    return error;
}

CALL(, hipModuleLaunchCooperativeKernel, const item *function, unsigned grid_x, unsigned grid_y,
     unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
     const void *stream, void **arguments) {
    trace("with cooperation\n");
    return hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                                 stream, arguments, NULL);
}

CALL(, hipSetDevice, int device) {
    current = target_of(device) ? device : current;
    return target_of(device) ? 0 : INVALID_DEVICE;
}

CALL(, hipGetDevicePropertiesR0600, char *properties, int device) {
    enum { SIZE = 1472, ARCH_NAME_AT = 1160 };
    const char *target = target_of(device);
    if (!target)
        return INVALID_DEVICE;
    memset(properties, 0, SIZE);
    snprintf(properties, TEXT_SIZE, "gfx000 in the marketing name");
    snprintf(properties + ARCH_NAME_AT, TEXT_SIZE, "%.*s", (int)strcspn(target, ","), target);
    return 0;
}

#else

static int contexts[MOST_DEVICES];
static _Thread_local int pushed_over;

CALL(cuGetErrorName, , int result, const char **name) {
    *name = error_name(result);
    return 0;
}

CALL(cuFuncSetAttribute, , item *function, int attribute, int value) {
    enum { DYNAMIC_SHARED = 8, LARGE_CLUSTERS = 14 };
    if (attribute != DYNAMIC_SHARED && attribute != LARGE_CLUSTERS)
        return INVALID_VALUE;
    *(attribute == DYNAMIC_SHARED ? &function->allowed_shared : &function->large_clusters) = (unsigned)value;
    return 0;
}

typedef struct {
    int id;
    _Alignas(8) unsigned value[16];
} launch_attribute;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    const void *stream;
    const launch_attribute *attributes;
    unsigned attribute_count;
} launch_config;

CALL(cuLaunchKernelEx, , const launch_config *c, const item *function, void **arguments, void **extra) {
    enum { COOPERATIVE = 2, CLUSTER = 4 };
    for (const launch_attribute *a = c->attributes; a < c->attributes + c->attribute_count; a++) {
        if (a->id == COOPERATIVE && a->value[0])
            trace("with cooperation\n");
        if (a->id != CLUSTER)
            continue;
        if (a->value[0] * a->value[1] * a->value[2] > USUAL_CLUSTER && !function->large_clusters)
            return INVALID_VALUE;
        trace("with cluster %u %u %u\n", a->value[0], a->value[1], a->value[2]);
    }
    return cuLaunchKernel(function, c->grid[0], c->grid[1], c->grid[2], c->block[0], c->block[1], c->block[2],
                          c->shared_bytes, c->stream, arguments, extra);
}

CALL(cuOccupancyMaxActiveClusters, , int *count, const item *function, const launch_config *config) {
    (void)function, (void)config;
    *count = 7;
    return 0;
}

CALL(cuDeviceGet, , int *device, int ordinal) {
    *device = ordinal;
    return target_of(ordinal) ? 0 : INVALID_DEVICE;
}

CALL(cuDevicePrimaryCtxRetain, , int **context, int device) {
    *context = target_of(device) ? &contexts[device] : NULL;
    return *context ? 0 : INVALID_DEVICE;
}

CALL(cuCtxGetCurrent, , int **context) {
    *context = current < 0 ? NULL : &contexts[current];
    return 0;
}

CALL(cuCtxSetCurrent, , const int *context) {
    current = context ? (int)(context - contexts) : -1;
    return 0;
}

CALL(cuCtxPushCurrent_v2, , const int *context) {
    pushed_over = current;
    return cuCtxSetCurrent(context);
}

CALL(cuCtxPopCurrent_v2, , int **context) {
    cuCtxGetCurrent(context);
    current = pushed_over;
    return 0;
}

#endif
