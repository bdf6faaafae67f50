#include "device/runtime.h"

#include <dlfcn.h>

enum { FUNCTION_SHARED_BYTES = 1, FUNCTION_LOCAL_BYTES = 3, FUNCTION_REGISTERS = 4 };

kb_status kb_runtime_result(const kb_runtime *runtime, int result, const char *action) {
    return result ? kb_fail(KBAKE_ERROR_DRIVER, "%s could not %s: %s", runtime->title, action,
                            runtime->error_name(result))
                  : KBAKE_OK;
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
    const char *loaded = loaded_copy(runtime, &arena);
    void *library = loaded ? dlopen(loaded, RTLD_NOW) : NULL;
    for (size_t i = 0; !library && i < names.count; i++)
        library = dlopen(names.at[i], RTLD_NOW);
    kb_status status = KBAKE_OK;
    if (!library)
        status = kb_fail(KBAKE_ERROR_DRIVER, "%s is not installed (tried %s)", runtime->title,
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
    return runtime->enter(device, &v->before);
}

static kb_status leave(const visit *v, int result, const char *action) {
    v->runtime->leave(v->device, v->before);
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
        if (v.calls->function_attribute(&value, wanted[i].attribute, kernel->function) == 0)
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
    if (enter(device, &v))
        return;
    v.calls->unload(code);
    (void)leave(&v, 0, "");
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

kb_status kb_runtime_launch(const kb_device *device, const kbake_kernel *kernel, const unsigned grid[3],
                            const unsigned block[3], unsigned shared_bytes, void *stream, void **arguments) {
    const kb_runtime *runtime = device->ops->state;
    return kb_runtime_result(runtime,
                             runtime->calls.launch(kernel->function, grid[0], grid[1], grid[2], block[0],
                                                   block[1], block[2], shared_bytes, stream, arguments, NULL),
                             "launch");
}

/* A launch into a graph runs later. */
bool kb_runtime_mark(const kb_device *device, void *stream, void **mark) {
    const kb_runtime_calls *calls = &((const kb_runtime *)device->ops->state)->calls;
    int capturing = 0;
    return calls->event_create &&
           !(calls->is_capturing && (calls->is_capturing(stream, &capturing) || capturing)) &&
           (*mark || !calls->event_create(mark, 0)) && !calls->event_record(*mark, stream);
}

bool kb_runtime_time_between(const kb_device *device, void *start, void *end, double *out_nanoseconds) {
    float milliseconds = 0;
    visit v;
    if (enter(device, &v))
        return false;
    bool known = !v.calls->event_wait(end) && !v.calls->event_elapsed(&milliseconds, start, end);
    (void)leave(&v, 0, "");
    *out_nanoseconds = 1e6 * milliseconds;
    return known;
}

void kb_runtime_free_mark(const kb_device *device, void *mark) {
    visit v;
    if (enter(device, &v))
        return;
    v.calls->event_destroy(mark);
    (void)leave(&v, 0, "");
}
