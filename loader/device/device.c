#include "device/device.h"

#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool ready[KB_BACKENDS];

static bool is_in_use(kb_backend_id id) {
    return ready[id] ||
           (!kb_on_request(id) && kb_backends[id].device->is_in_use(kb_backends[id].device->state));
}

bool kb_uses_a_device(void) {
    KB_EACH_BACKEND (id)
        if (!kb_on_request(id) && is_in_use(id))
            return true;
    return false;
}

static kb_status open_any(const kb_backend_id *backends, size_t count, kb_backend_id *found) {
    kb_arena arena = {0};
    kb_strings causes = {0};
    bool tried[KB_BACKENDS] = {false};
    kb_status status = KBAKE_ERROR_DRIVER;
    pthread_mutex_lock(&opening);
    for (size_t i = 0; status && i < 2 * count; i++) {
        kb_backend_id id = *found = backends[i % count];
        if (tried[id] || (i < count && !is_in_use(id)))
            continue;
        tried[id] = true;
        status = ready[id] || (kb_on_request(id) && !kb_backends[id].device->open)
                     ? KBAKE_OK
                     : kb_backends[id].device->open(kb_backends[id].device->state);
        ready[id] = !status;
        if (status)
            kb_strings_add(&arena, &causes, kb_strdup(&arena, kb_error()));
    }
    pthread_mutex_unlock(&opening);
    if (status)
        kb_set_error("no GPU: %s", kb_join(&arena, &causes, "; "));
    kb_arena_free(&arena);
    return status;
}

kb_status kb_find_device(const kb_backend_id *backends, size_t count, kb_device_query query, int ordinal,
                         void *context, kb_device *out_device) {
    size_t first = 0;
    while (first < count && !ready[backends[first]])
        first++;
    kb_backend_id id = first < count ? backends[first] : 0;
    KB_TRY(first < count ? KBAKE_OK : open_any(backends, count, &id));
    *out_device = (kb_device){
        .ops = kb_backends[id].device, .context = kb_on_request(id) ? context : NULL, .target.backend = id};
    return out_device->ops->find(query, ordinal, out_device);
}

kb_devices kb_list_devices(kb_backend_id backend, kb_arena *arena) {
    kb_devices all = {0};
    kb_device device = {0};
    for (int i = 0; i < KB_MOST_DEVICES &&
                    !kb_find_device(&backend, 1, KB_NUMBERED_DEVICE, i, NULL, &device) && device.ordinal == i;
         i++)
        KB_ADD(arena, all, device);
    return all;
}
