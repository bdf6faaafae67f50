#include "device/runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

enum { FUNCTION_SHARED_BYTES = 1, FUNCTION_LOCAL_BYTES = 3, FUNCTION_REGISTERS = 4 };

static bool failed(const kb_runtime *runtime, int result) {
    if (result && runtime->forget_error)
        runtime->forget_error();
    return result;
}

kb_status kb_runtime_result(const kb_runtime *runtime, int result, const char *action) {
    return failed(runtime, result) ? kb_fail(KBAKE_ERROR_DRIVER, "%s could not %s: %s", runtime->title,
                                             action, runtime->error_name(result))
                                   : KBAKE_OK;
}

void kb_name_device(kb_device *device, const char *name) {
    kb_backend_id backend = device->target.backend;
    if (!kb_target_parse_device(name, &device->target))
        return;
    device->target = (kb_target){.backend = backend};
    snprintf(device->target.name, sizeof device->target.name, "%s", name);
}

/* The path of the copy that the process has loaded, or NULL. */
static const char *loaded_copy(const kb_runtime *runtime, kb_arena *arena) {
    size_t stem = (size_t)(strstr(runtime->library_names, ".so") - runtime->library_names) + strlen(".so");
    kb_strings loaded = kb_loaded_libraries(arena);
    KB_EACH (path, loaded)
        if (strncmp(strrchr(*path, '/') + 1, runtime->library_names, stem) == 0)
            return *path;
    return NULL;
}

bool kb_runtime_is_in_use(void *state) {
    kb_arena arena = {0};
    bool loaded = loaded_copy(state, &arena);
    kb_arena_free(&arena);
    return loaded;
}

kb_status kb_runtime_open(void *state) {
    const kb_runtime *runtime = state;
    kb_arena arena = {0};
    kb_strings names = kb_split(&arena, runtime->library_names, " ");
    if (runtime->last_resort)
        kb_strings_add(&arena, &names, runtime->last_resort(&arena));
    const char *loaded = loaded_copy(runtime, &arena), *fault = NULL;
    char absent[128];
    void *library = loaded ? dlopen(loaded, RTLD_NOW) : NULL;
    for (size_t i = 0; !library && i < names.count; i++) {
        const char *cause = (library = dlopen(names.at[i], RTLD_NOW)) ? NULL : dlerror();
        if (cause && !fault &&
            !(kb_starts_with(cause, names.at[i]) && strstr(cause, strerror_r(ENOENT, absent, sizeof absent))))
            fault = kb_format(&arena, "%s: %s", names.at[i], cause);
    }
    kb_status status = KBAKE_OK;
    if (!library)
        status = fault ? kb_fail(KBAKE_ERROR_DRIVER, "%s cannot be used: %s", runtime->title, fault)
                       : kb_fail(KBAKE_ERROR_DRIVER, "%s is not installed (tried %s)", runtime->title,
                                 kb_join(&arena, &names, ", "));
    else if (runtime->bind(library))
        status = kb_fail(KBAKE_ERROR_DRIVER, "%s cannot be used: %s", runtime->title, kb_error());
    kb_arena_free(&arena);
    return status;
}

/* Calls are made between these two. The second takes their result, and sorts it. */
typedef struct {
    const kb_device *device;
    const kb_runtime *runtime;
    const kb_runtime_calls *calls;
    intptr_t before;
} visit;

static kb_status enter(const kb_device *device, visit *v) {
    const kb_runtime *runtime = device->ops->state;
    *v = (visit){device, runtime, &runtime->calls, 0};
    return device->ops->enter(device, &v->before);
}

static void leave_quietly(const visit *v, int result) {
    failed(v->runtime, result);
    v->device->ops->leave(v->device, v->before);
}

static kb_status leave(const visit *v, int result, const char *action) {
    leave_quietly(v, 0);
    kb_status status = kb_runtime_result(v->runtime, result, action);
    for (const uint16_t *error = v->runtime->image_errors; *error; error++)
        status = *error == result ? KBAKE_ERROR_NO_VARIANT : status;
    return status;
}

kb_status kb_runtime_load(const kb_device *device, kb_bytes image, void **out_code) {
    visit v;
    kb_status status = enter(device, &v);
    return status ? status : leave(&v, v.calls->load(out_code, image.data), "load it");
}

kb_status kb_runtime_find_kernel(const kb_device *device, void *code, bool measure, kbake_kernel *kernel) {
    const struct {
        int attribute;
        unsigned *field;
    } wanted[] = {{FUNCTION_REGISTERS, &kernel->registers},
                  {FUNCTION_SHARED_BYTES, &kernel->shared_bytes},
                  {FUNCTION_LOCAL_BYTES, &kernel->local_bytes}};
    visit v;
    kb_status status = enter(device, &v);
    if (status)
        return status;
    int result = v.calls->function(&kernel->function, code, kernel->symbol), value;
    for (size_t i = 0; measure && !result && i < KB_COUNT(wanted); i++)
        if (!failed(v.runtime, v.calls->function_attribute(&value, wanted[i].attribute, kernel->function)))
            *wanted[i].field = (unsigned)value;
    return leave(&v, result, "load a kernel");
}

kb_status kb_runtime_find_variable(const kb_device *device, void *code, const char *symbol,
                                   void **out_address, size_t *out_size) {
    visit v;
    kb_status status = enter(device, &v);
    return status ? status
                  : leave(&v, v.calls->global(out_address, out_size, code, symbol), "find a variable");
}

void kb_runtime_unload(const kb_device *device, void *code) {
    visit v;
    if (!enter(device, &v))
        leave_quietly(&v, v.calls->unload(code));
}

kb_status kb_runtime_write(const kb_device *device, void *address, kb_bytes bytes) {
    visit v;
    kb_status status = enter(device, &v);
    if (status)
        return status;
    /* The copy may still be under way, and other streams do not wait for it. */
    int result = v.calls->upload(address, bytes.data, bytes.size);
    return leave(&v, result ? result : v.calls->synchronize(NULL), "write a variable") ? KBAKE_ERROR_DRIVER
                                                                                       : KBAKE_OK;
}

kb_status kb_runtime_launch(const kb_device *device, const kbake_kernel *kernel, const kb_launch *l) {
    const kb_runtime *runtime = device->ops->state;
    return kb_runtime_result(runtime,
                             runtime->calls.launch(kernel->function, l->grid[0], l->grid[1], l->grid[2],
                                                   l->block[0], l->block[1], l->block[2], l->shared_bytes,
                                                   l->stream, l->arguments, NULL),
                             "launch");
}

void kb_shrink_grid(kb_launch *l, unsigned at_once) {
    unsigned most = at_once * (l->cluster[0] && !l->counts_clusters ? l->cluster[0] : 1);
    if (l->may_shrink && most && l->grid[0] > most)
        l->grid[0] = most;
}

unsigned kb_runtime_resident(const kb_device *device, const kbake_kernel *kernel, const kb_launch *l) {
    const kb_runtime *runtime = device->ops->state;
    int count = 0, threads = (int)(l->block[0] * l->block[1] * l->block[2]);
    if (runtime->calls.resident_blocks)
        failed(runtime, runtime->calls.resident_blocks(&count, kernel->function, threads, l->shared_bytes));
    return (unsigned)count * device->multiprocessors;
}

/* A launch into a graph runs later. */
bool kb_runtime_mark(const kb_device *device, void *stream, void **mark) {
    const kb_runtime *runtime = device->ops->state;
    const kb_runtime_calls *calls = &runtime->calls;
    int capturing = 0;
    return calls->event_create &&
           !(calls->is_capturing &&
             (failed(runtime, calls->is_capturing(stream, &capturing)) || capturing)) &&
           !failed(runtime, (!*mark && calls->event_create(mark, 0)) || calls->event_record(*mark, stream));
}

bool kb_runtime_time_between(const kb_device *device, void *start, void *end, double *out_nanoseconds) {
    float milliseconds = 0;
    visit v;
    if (enter(device, &v))
        return false;
    bool known = !v.calls->event_wait(end) && !v.calls->event_elapsed(&milliseconds, start, end);
    leave_quietly(&v, !known);
    *out_nanoseconds = 1e6 * milliseconds;
    return known;
}

void kb_runtime_free_mark(const kb_device *device, void *mark) {
    visit v;
    if (!enter(device, &v))
        leave_quietly(&v, v.calls->event_destroy(mark));
}
