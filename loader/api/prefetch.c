/* Background selection. A prefetch makes a module and lists it; threads claim its parts one at a time, and
 * the load that asks for the same takes the module over, finished or not. */
#include "api/api.h"

#include "base/system.h"
#include "select/options.h"

void kb_background_init(kb_background *background) {
    pthread_mutex_init(&background->lock, NULL);
    pthread_cond_init(&background->changed, NULL);
    pthread_cond_init(&background->finished, NULL);
}

static bool wake(kbake_archive *archive);

/* Called, and returns, with the lock held. */
static void work_on(kb_background *background, kbake_module *module) {
    size_t part = module->next_part++;
    module->busy++;
    module->queued = false; /* until it is known to have more parts */
    pthread_mutex_unlock(&background->lock);
    kb_begin();
    size_t count = kb_module_prepare(module, NULL) ? 0 : module->parts.count;
    if (part + 1 < count) {
        pthread_mutex_lock(&background->lock);
        module->queued = true;
        wake(module->archive);
        pthread_mutex_unlock(&background->lock);
    }
    if (part < count)
        kb_part_prefetch(&module->parts.at[part]);
    pthread_mutex_lock(&background->lock);
    module->busy--;
    pthread_cond_broadcast(&background->finished);
}

static void *work(void *argument) {
    kb_background *background = argument;
    pthread_mutex_lock(&background->lock);
    while (!background->closing) {
        kbake_module *module = background->first;
        while (module && (!module->queued || module->cancelled))
            module = module->next;
        if (module) {
            work_on(background, module);
            continue;
        }
        background->idle++;
        pthread_cond_wait(&background->changed, &background->lock);
    }
    pthread_mutex_unlock(&background->lock);
    return NULL;
}

/* Gets a thread going for one more piece of work; false if there is none at all. The caller holds the lock.
 */
static bool wake(kbake_archive *archive) {
    kb_background *background = &archive->background;
    if (!background->most_threads)
        background->most_threads = archive->options.jobs ? archive->options.jobs : kb_core_count();
    if (background->idle) {
        background->idle--;
        pthread_cond_signal(&background->changed);
    } else if (!background->closing && background->threads.count < background->most_threads) {
        size_t slot = background->threads.count;
        KB_ADD(&archive->arena, background->threads, 0);
        if (background->threads.count > slot &&
            !kb_start_thread(&background->threads.at[slot], work, background))
            background->threads.count = slot;
    }
    return background->threads.count > 0;
}

static kbake_module *find(const kb_background *background, const kb_request *request) {
    kbake_module *module = background->first;
    while (module && (module->taken || !kb_same_request(&module->request, request)))
        module = module->next;
    return module;
}

static kb_status prefetch_one(kbake_archive *archive, const char *name, const kbake_load_options *options) {
    kb_background *background = &archive->background;
    kbake_module *module;
    kb_device device;
    kb_status status = kb_module_new(archive, name, options, &module);
    if (status)
        return status;
    /* Only this thread knows its current device. */
    if (!*module->request.target && kb_uses_a_device() &&
        !kb_module_find_device(module, KB_CURRENT_DEVICE, &device))
        (void)kb_module_prepare(module, &device);
    pthread_mutex_lock(&background->lock);
    bool wanted = !find(background, &module->request);
    if (wanted) {
        kbake_module **last = &background->first;
        while (*last)
            last = &(*last)->next;
        *last = module;
        module->listed = true;
        module->queued = wake(archive); /* with no thread, the load does the work */
    }
    pthread_mutex_unlock(&background->lock);
    if (!wanted)
        kb_module_free(module);
    return kb_memory_status();
}

static bool is_ready(kbake_archive *archive, const char *name, const kbake_load_options *options,
                     kb_arena *arena) {
    kb_request request;
    if (kb_read_request(!archive->settled, name, options, arena, &request))
        return false;
    pthread_mutex_lock(&archive->background.lock);
    const kbake_module *module = find(&archive->background, &request);
    bool ready = module && !module->queued && !module->busy;
    pthread_mutex_unlock(&archive->background.lock);
    return ready;
}

static kb_strings names_meant(const kbake_archive *archive, const char *module, kb_arena *arena) {
    kb_strings names = {0};
    KB_EACH (member, archive->members)
        KB_EACH (unit, member->reader->catalog.units)
            if (!module || kb_same(module, unit->module))
                kb_strings_add_new(arena, &names, unit->module);
    return names;
}

kbake_status kbake_prefetch(kbake_archive *archive, const char *module, const kbake_load_options *options) {
    kb_begin();
    if (!archive)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "the archive is NULL");
    kb_arena arena = {0};
    kb_strings names = names_meant(archive, module, &arena);
    kb_status status = module && !names.count ? kb_fail_unknown_module(archive, module) : KBAKE_OK;
    for (size_t i = 0; !status && i < names.count; i++)
        status = prefetch_one(archive, names.at[i], options);
    kb_arena_free(&arena);
    return kb_checked(status);
}

int kbake_ready(kbake_archive *archive, const char *module, const kbake_load_options *options) {
    kb_begin();
    kb_arena arena = {0};
    kb_strings names = archive ? names_meant(archive, module, &arena) : (kb_strings){0};
    bool ready = names.count && !kb_no_memory();
    for (size_t i = 0; ready && i < names.count; i++)
        ready = is_ready(archive, names.at[i], options, &arena);
    kb_arena_free(&arena);
    return ready;
}

kbake_module *kb_background_take(kb_background *background, const kb_request *request) {
    pthread_mutex_lock(&background->lock);
    kbake_module *module = find(background, request);
    if (module)
        module->taken = true;
    pthread_mutex_unlock(&background->lock);
    return module;
}

void kb_background_forget(kb_background *background, kbake_module *module) {
    if (!module->listed)
        return;
    module->cancelled = true;
    pthread_mutex_lock(&background->lock);
    while (module->busy)
        pthread_cond_wait(&background->finished, &background->lock);
    kbake_module **link = &background->first;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    pthread_mutex_unlock(&background->lock);
}

void kb_background_stop(kb_background *background) {
    pthread_mutex_lock(&background->lock);
    background->closing = true;
    for (kbake_module *module = background->first; module; module = module->next)
        module->cancelled = true;
    pthread_cond_broadcast(&background->changed);
    pthread_mutex_unlock(&background->lock);
    KB_EACH (thread, background->threads)
        pthread_join(*thread, NULL);
    for (kbake_module *module = background->first, *next; module; module = next) {
        next = module->next;
        kb_module_free(module);
    }
    pthread_cond_destroy(&background->changed);
    pthread_cond_destroy(&background->finished);
    pthread_mutex_destroy(&background->lock);
}
