/* A stand-in for the CUDA runtime, to be preloaded before the shared one. It works on the fake driver, whose
 * variables apply. It picks an image as the runtime does, and looks up in it every name that a unit has
 * registered, which the trace shows as "found" or "absent". It reads no compressed code. */
#include <elf.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuInit(unsigned flags);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuModuleLoadData(void **module, const void *image);
int cuModuleUnload(void *module);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuModuleGetGlobal_v2(void **address, size_t *size, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                   void **extra);

/* Names that start with two underscores are given as labels. */
#define CALL(type, name, label, ...)                                                                         \
    type name(__VA_ARGS__) __asm__(label);                                                                   \
    type name(__VA_ARGS__)

enum { INVALID_SYMBOL = 13, INVALID_FUNCTION = 98, INVALID_DEVICE = 101, NO_IMAGE = 209, NOT_FOUND = 500 };
enum { MOST_DEVICES = 8, MAJOR = 75, MINOR = 76 };

typedef struct {
    unsigned x, y, z;
} dim3;

typedef struct {
    const unsigned char *code;
    void *modules[MOST_DEVICES];
} unit;

typedef struct entry {
    struct entry *next;
    unit *unit;
    const void *address;
    const char *name;
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *entries;
static _Thread_local int device, last_error;
static _Thread_local struct {
    dim3 grid, block;
    size_t shared;
    void *stream;
} configured;

static int result(int error) {
    last_error = error ? error : last_error;
    return error;
}

static void trace(const char *what, const char *name, unsigned number) {
    const char *path = getenv("FAKE_GPU_TRACE");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file)
        return;
    fprintf(file, number ? "%s %s%u\n" : "%s %s\n", what, name, number);
    fclose(file);
}

static uint32_t number_at(const unsigned char *at) {
    uint32_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

/* The newest cubin that runs on the device, or else the newest PTX. */
static const void *choose(const unsigned char *code, unsigned level) {
    enum { HEADER = 16, CUBIN = 2, LEVEL_AT = 28, BEFORE_PTX = 1000 };
    const unsigned char *best = NULL;
    unsigned best_rank = 0;
    if (number_at(code) != 0xba55ed50)
        return code;
    for (const unsigned char *at = code + HEADER; at < code + HEADER + number_at(code + 8);
         at += number_at(at + 4) + number_at(at + 8)) {
        unsigned its = number_at(at + LEVEL_AT), rank = its + (*at == CUBIN ? BEFORE_PTX : 0);
        if (its <= level && (*at != CUBIN || its / 10 == level / 10) && rank > best_rank)
            best = at + number_at(at + 4), best_rank = rank;
    }
    return best;
}

static void trace_image(const unsigned char *image) {
    const char *target = strstr((const char *)image, "\n.target sm_");
    Elf64_Ehdr header;
    if (target) {
        trace("image", "compute_", (unsigned)strtoul(target + strlen("\n.target sm_"), NULL, 10));
        return;
    }
    memcpy(&header, image, sizeof header);
    trace("image", "sm_", header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
}

static int activate(int ordinal) {
    void *context;
    return cuDevicePrimaryCtxRetain(&context, ordinal) || cuCtxSetCurrent(context) ? INVALID_DEVICE : 0;
}

static int load(unit *its) {
    int major, minor;
    void *found;
    if (cuInit(0) || activate(device) || cuDeviceGetAttribute(&major, MAJOR, device) ||
        cuDeviceGetAttribute(&minor, MINOR, device))
        return INVALID_DEVICE;
    if (its->modules[device])
        return 0;
    const void *image = choose(its->code, (unsigned)(10 * major + minor));
    if (!image || cuModuleLoadData(&its->modules[device], image))
        return NO_IMAGE;
    trace_image(image);
    for (const entry *each = entries; each; each = each->next)
        if (each->unit == its)
            trace(cuModuleGetFunction(&found, its->modules[device], each->name) ? "absent" : "found",
                  each->name, 0);
    return 0;
}

/* `unknown` is the error for an address that nothing has registered. */
static int look_up(const void *address, int unknown, void **out_function, void **out_memory) {
    size_t size;
    pthread_mutex_lock(&lock);
    const entry *its = entries;
    while (its && its->address != address)
        its = its->next;
    int error = its ? load(its->unit) : unknown;
    if (!error && (cuModuleGetFunction(out_function, its->unit->modules[device], its->name) ||
                   cuModuleGetGlobal_v2(out_memory, &size, its->unit->modules[device], its->name)))
        error = NOT_FOUND;
    pthread_mutex_unlock(&lock);
    return result(error);
}

CALL(unit *, add_code, "__cudaRegisterFatBinary", const unsigned char *const *wrapper) {
    unit *its = calloc(1, sizeof *its);
    if (its)
        its->code = wrapper[1];
    trace("register", "unit", 0);
    return its;
}

CALL(void, end_code, "__cudaRegisterFatBinaryEnd", const unit *its) {
    (void)its;
}

CALL(void, remove_code, "__cudaUnregisterFatBinary", unit *its) {
    pthread_mutex_lock(&lock);
    for (entry **link = &entries, *each; (each = *link);) {
        if (each->unit != its) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        free(each);
    }
    for (int i = 0; i < MOST_DEVICES; i++)
        if (its->modules[i] && !activate(i))
            cuModuleUnload(its->modules[i]);
    pthread_mutex_unlock(&lock);
    free(its);
}

CALL(void, add_kernel, "__cudaRegisterFunction", unit *its, const void *address, const char *same,
     const char *name) {
    entry *new = malloc(sizeof *new);
    (void)same;
    if (!new)
        abort();
    pthread_mutex_lock(&lock);
    *new = (entry){entries, its, address, name};
    entries = new;
    pthread_mutex_unlock(&lock);
}

CALL(void, add_variable, "__cudaRegisterVar", unit *its, const void *address, const char *same,
     const char *name) {
    add_kernel(its, address, same, name);
}

CALL(void, add_managed, "__cudaRegisterManagedVar", unit *its, void **address, const char *same,
     const char *name, int external, size_t size) {
    (void)external;
    *address = calloc(1, size);
    add_kernel(its, address, same, name);
}

CALL(char, start_module, "__cudaInitModule", const unit *its) {
    return its ? 1 : 0;
}

CALL(unsigned, push, "__cudaPushCallConfiguration", dim3 grid, dim3 block, size_t shared, void *stream) {
    configured.grid = grid, configured.block = block, configured.shared = shared, configured.stream = stream;
    return 0;
}

CALL(int, pop, "__cudaPopCallConfiguration", dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    *grid = configured.grid, *block = configured.block, *shared = configured.shared;
    *stream = configured.stream;
    return 0;
}

/* A handle is not the kernel's address, as in the real one. */
CALL(int, get_kernel, "__cudaGetKernel", const char **handle, const char *address) {
    *handle = address ? address + 1 : NULL;
    return result(address ? 0 : INVALID_FUNCTION);
}

CALL(int, launch, "cudaLaunchKernel", const void *address, dim3 grid, dim3 block, void **arguments,
     size_t shared, void *stream) {
    void *function, *memory;
    int error = look_up(address, INVALID_FUNCTION, &function, &memory);
    return error ? error
                 : result(cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                         (unsigned)shared, stream, arguments, NULL));
}

CALL(int, launch_handle, "__cudaLaunchKernel", const char *handle, dim3 grid, dim3 block, void **arguments,
     size_t shared, void *stream) {
    return launch(handle ? handle - 1 : NULL, grid, block, arguments, shared, stream);
}

CALL(int, to_symbol, "cudaMemcpyToSymbol", const void *address, const void *data, size_t size) {
    void *function, *memory;
    int error = look_up(address, INVALID_SYMBOL, &function, &memory);
    if (!error)
        memcpy(memory, data, size);
    return error;
}

CALL(int, from_symbol, "cudaMemcpyFromSymbol", void *data, const void *address, size_t size) {
    void *function, *memory;
    int error = look_up(address, INVALID_SYMBOL, &function, &memory);
    if (!error)
        memcpy(data, memory, size);
    return error;
}

CALL(int, allocate, "cudaMalloc", void **memory, size_t size) {
    *memory = calloc(1, size);
    return 0;
}

CALL(int, copy, "cudaMemcpy", void *to, const void *from, size_t size) {
    memcpy(to, from, size);
    return 0;
}

CALL(int, set_device, "cudaSetDevice", int ordinal) {
    int error = activate(ordinal);
    device = error ? device : ordinal;
    return result(error);
}

CALL(int, synchronise, "cudaDeviceSynchronize", void) {
    return 0;
}

CALL(int, take_error, "cudaGetLastError", void) {
    int error = last_error;
    last_error = 0;
    return error;
}
