#include "gpu/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

static kb_driver *const drivers[KB_VENDORS] = {&kb_cuda_driver, &kb_hip_driver};
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ready[KB_VENDORS];

kb_status kb_driver_result(const kb_driver *driver, int result, const char *action) {
    return result ? kb_fail(KBAKE_ERROR_DRIVER, "%s could not %s: %s", driver->title, action,
                            driver->error_name(result))
                  : KBAKE_OK;
}

kb_status kb_driver_verdict(const kb_driver *driver, int result, const char *action) {
    kb_status status = kb_driver_result(driver, result, action);
    for (const uint16_t *error = driver->image_errors; *error; error++)
        if (*error == result)
            return KBAKE_ERROR_NO_VARIANT;
    return status;
}

/* The path of the copy that the process has loaded, or NULL. */
static const char *loaded_copy(const kb_driver *driver, kb_arena *arena) {
    size_t stem = (size_t)(strstr(driver->library_names, ".so") - driver->library_names) + strlen(".so");
    kb_strings loaded = kb_loaded_libraries(arena);
    KB_EACH (path, loaded)
        if (strncmp(strrchr(*path, '/') + 1, driver->library_names, stem) == 0)
            return *path;
    return NULL;
}

bool kb_driver_is_loaded(void) {
    kb_arena arena = {0};
    bool loaded = false;
    for (kb_vendor vendor = 0; vendor < KB_VENDORS; vendor++)
        loaded = loaded || ready[vendor] || loaded_copy(drivers[vendor], &arena);
    kb_arena_free(&arena);
    return loaded;
}

static kb_status open_driver(kb_vendor vendor, const char *loaded, kb_arena *arena) {
    kb_driver *driver = drivers[vendor];
    kb_strings names = kb_split(arena, driver->library_names, " ");
    const char *rocm = secure_getenv("ROCM_PATH");
    if (vendor == KB_HIP)
        kb_strings_add(arena, &names, kb_format(arena, "%s/lib/libamdhip64.so", rocm ? rocm : "/opt/rocm"));
    void *library = loaded ? dlopen(loaded, RTLD_NOW) : NULL;
    for (size_t i = 0; !library && i < names.count; i++)
        library = dlopen(names.at[i], RTLD_NOW);
    if (!library)
        return kb_fail(KBAKE_ERROR_DRIVER, "%s is not installed (tried %s)", driver->title,
                       kb_join(arena, &names, ", "));
    if (driver->bind(library))
        return kb_fail(KBAKE_ERROR_DRIVER, "%s cannot be used: %s", driver->title, kb_error());
    ready[vendor] = true;
    return KBAKE_OK;
}

static kb_status open_any(const kb_vendor *vendors, size_t count, kb_vendor *found) {
    kb_arena arena = {0};
    kb_strings causes = {0};
    kb_status status = KBAKE_ERROR_DRIVER;
    pthread_mutex_lock(&opening);
    for (size_t i = 0; status && i < 2 * count; i++) {
        *found = vendors[i % count];
        const char *loaded = loaded_copy(drivers[*found], &arena);
        if (i < count ? !loaded : loaded != NULL)
            continue;
        status = ready[*found] ? KBAKE_OK : open_driver(*found, loaded, &arena);
        if (status)
            kb_strings_add(&arena, &causes, kb_strdup(&arena, kb_error()));
    }
    pthread_mutex_unlock(&opening);
    if (status)
        kb_set_error("no GPU: %s", kb_join(&arena, &causes, "; "));
    kb_arena_free(&arena);
    return status;
}

kb_status kb_find_device(const kb_vendor *vendors, size_t count, int ordinal, bool activate,
                         kb_device *out_device) {
    size_t first = 0;
    while (first < count && !ready[vendors[first]])
        first++;
    kb_vendor vendor = first < count ? vendors[first] : KB_CUDA;
    if (first == count)
        KB_TRY(open_any(vendors, count, &vendor));
    *out_device = (kb_device){.driver = drivers[vendor]};
    return drivers[vendor]->current(ordinal, activate, out_device);
}
