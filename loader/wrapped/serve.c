#include "wrapped/serve.h"

#include "base/file.h"
#include "select/options.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

/* An archive stays open until the process ends. */
typedef struct opened {
    struct opened *next;
    const char *path, *keys;
    kbake_archive *archive;
    kb_status status;
    const char *failure;
    atomic_uint told; /* a bit for each status, since what fails for one unit mostly fails for all */
} opened;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for these three, and a module's device */
static kb_arena lasting;
static opened *archives;
static kb_devices devices[KB_BACKENDS];

void kb_tell(const char *format, ...) {
    kb_buf text = {0};
    va_list arguments;
    va_start(arguments, format);
    kb_buf_vprintf(&text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "kbake: %s\n", kb_buf_text(&text));
    kb_buf_free(&text);
}

static void tell_logged(void *user, kbake_log_level level, const char *message) {
    (void)user;
    kb_tell("%s%s", level == KBAKE_LOG_WARNING ? "warning: " : "", message);
}

/* A shared library's archive may also lie where an executable's would. */
static kb_status open_beside(const char *binary, const kb_stub_unit *unit, kbake_archive **out_archive) {
    static const char *const dirs[] = {".", "../share/kbake"};
    kbake_options options = {.size = sizeof options, .trusted_keys = unit->keys, .log = tell_logged};
    kb_status status = kbake_open(unit->archive, &options, out_archive);
    for (size_t i = 0; status == KBAKE_ERROR_IO && binary && *unit->archive != '/' && i < KB_COUNT(dirs);
         i++) {
        const char *path =
            kb_format(&lasting, "%s/%s/%s", kb_dirname(&lasting, binary), dirs[i], unit->archive);
        if (kb_is_file(path) || kb_is_dir(path))
            status = kbake_open(path, &options, out_archive);
    }
    return status;
}

static opened *archive_of(const kb_stub_unit *unit) {
    Dl_info binary = {0};
    dladdr(unit, &binary);
    pthread_mutex_lock(&lock);
    opened *found = archives;
    while (found && !(kb_same(found->path, unit->archive) && kb_same(found->keys, unit->keys)))
        found = found->next;
    if (!found && (found = kb_alloc(&lasting, 1, sizeof *found))) {
        found->status = open_beside(binary.dli_fname, unit, &found->archive);
        found->failure = kb_strdup(&lasting, kb_error());
        found->path = kb_strdup(&lasting, unit->archive);
        found->keys = kb_strdup(&lasting, unit->keys);
        found->next = archives;
        archives = found;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static kb_status fail_outdated(const kbake_archive *archive) {
    return kb_fail(KBAKE_ERROR_OUTDATED,
                   "%s is outdated: it was built from other sources or flags than this program; build the "
                   "program, and then the archive",
                   archive->members.at[0].info.path);
}

static const kb_unit *unit_of(const kbake_archive *archive, const char *identity) {
    KB_EACH (member, archive->members)
        KB_EACH (unit, member->reader->catalog.units)
            if (unit->translations.count && kb_same(unit->identity, identity))
                return unit;
    return NULL;
}

static kb_status select_image(kbake_module *module, const kb_stub_unit *unit, const kb_device *device) {
    KB_TRY(kb_module_prepare(module, device));
    kb_part *part = module->parts.at;
    if (!part->unit->translations.count || !kb_same(part->unit->identity, unit->identity))
        return fail_outdated(module->archive); /* one that comes earlier on the path has the module's name */
    if (module->request.generic)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "a wrapped program has no generic variant; unset KBAKE_GENERIC");
    return kb_part_finish(part);
}

static kb_status add_serving(kbake_archive *archive, const char *name, const kb_stub_unit *unit,
                             const kb_device *device, kb_served *served) {
    kb_serving serving = {.device = device->target};
    KB_TRY(kb_module_new(archive, name, NULL, &serving.module));
    kb_status status = kb_checked(select_image(serving.module, unit, device));
    const kb_kernel_list *kernels = status ? &(kb_kernel_list){0} : &serving.module->parts.at->image.kernels;
    for (size_t i = 0; i < kernels->count; i++)
        kb_map_add(&served->arena, &serving.by_symbol, kb_bytes_of(kernels->at[i].symbol), i);
    size_t before = served->servings.count;
    if (!(status = kb_checked(status)))
        KB_ADD(&served->arena, served->servings, serving);
    if (served->servings.count == before)
        kb_module_free(serving.module);
    return kb_checked(status);
}

/* One of each target. */
static kb_devices devices_of(kb_backend_id backend) {
    pthread_mutex_lock(&lock);
    kb_devices all = devices[backend];
    pthread_mutex_unlock(&lock);
    if (all.count)
        return all;
    kb_arena arena = {0}; /* not under the lock: the dynamic linker's may be held by a thread that wants it */
    kb_map seen = {0};
    kb_devices listed = kb_list_devices(backend, &arena);
    KB_EACH (device, listed)
        if (kb_map_mark(&arena, &seen, device->target.name))
            KB_ADD(&arena, all, *device);
    pthread_mutex_lock(&lock);
    kb_arena_adopt(&lasting, &arena);
    devices[backend] = kb_no_memory() ? (kb_devices){0} : all;
    pthread_mutex_unlock(&lock);
    return all;
}

/* An image that would run on the device may have been passed over. */
static const char *explain(kb_status status, const kb_unit *stored, const kb_device *device,
                           kb_arena *arena) {
    const kb_target *expected = kb_host_target(stored, &device->target);
    if (status != KBAKE_ERROR_NO_VARIANT || !expected)
        return kb_strdup(arena, kb_error());
    return kb_format(arena, "only the program for %s suits its host code on this GPU: %s", expected->name,
                     kb_error());
}

/* After a failure for one device, the others may still be served. */
static kb_status serve_devices(const opened *from, const kb_stub_unit *unit, kb_served *served) {
    if (from->status)
        return kb_fail(from->status, "%s", from->failure);
    const kb_unit *stored = unit_of(from->archive, unit->identity);
    const char *cause = "";
    if (!stored || served->backend >= KB_BACKENDS)
        return fail_outdated(from->archive);
    kb_devices all = devices_of(served->backend);
    kb_status status = KBAKE_OK;
    KB_TRY(all.count ? KBAKE_OK : KBAKE_ERROR_DRIVER);
    KB_EACH (device, all) {
        kb_status its = add_serving(from->archive, stored->module, unit, device, served);
        if (its && !status)
            status = its, cause = explain(its, stored, device, &served->arena);
    }
    return status ? kb_fail(status, "%s", cause) : KBAKE_OK;
}

/* A bad signature is never a reason to fall back, and neither is a wrong request. */
static bool own_code_will_do(const opened *from, kb_status status, kb_served *served) {
    kb_request request;
    const kb_mode *mode = kb_builtin_modes;
    bool absent = status == KBAKE_ERROR_IO || status == KBAKE_ERROR_OUTDATED ||
                  status == KBAKE_ERROR_NO_VARIANT || status == KBAKE_ERROR_COMPILE ||
                  status == KBAKE_ERROR_DRIVER;
    if (!absent || kb_read_request(true, "", NULL, &served->arena, &request) || *request.profile ||
        *request.constants)
        return false;
    if (*request.mode)
        mode = kb_builtin_mode(request.mode);
    else if (from->archive)
        mode = from->archive->members.at[0].reader->catalog.modes.at;
    return mode && kb_same(mode->name, kb_builtin_modes[KB_STANDARD].name);
}

static const void *pack(kb_served *served) {
    kb_packed_list list = {0};
    KB_EACH (serving, served->servings) {
        const kb_part *part = serving->module->parts.at;
        KB_ADD(&served->arena, list,
               (kb_packed){&serving->device, &part->variant.target, part->image.parts.at[0],
                           part->report.origin == KBAKE_ORIGIN_PTX});
    }
    return list.count && !kb_no_memory() ? kb_backends[served->backend].runtime->pack(&list, &served->arena)
                                         : NULL;
}

void kb_serve(const kb_stub_unit *unit, const void *own_code, kb_served *out_served) {
    kb_begin();
    *out_served = (kb_served){.backend = kb_backend_named(unit->backend)};
    opened *from = archive_of(unit);
    kb_status status = from ? serve_devices(from, unit, out_served) : KBAKE_ERROR_MEMORY;
    out_served->code = pack(out_served);
    if (!(status = kb_checked(status)))
        return;
    const char *cause = kb_strdup(&out_served->arena, kb_error());
    bool own = from && unit->keeps_code && own_code_will_do(from, status, out_served);
    if (!from || !(atomic_fetch_or(&from->told, 1u << status) & 1u << status))
        kb_tell(own ? "warning: %s runs the compiler's own code: %s" : "error: no GPU code for %s: %s",
                unit->source, cause);
    if (own) {
        kb_served_free(out_served);
        out_served->code = own_code;
    }
}

void kb_served_free(kb_served *served) {
    KB_EACH (serving, served->servings)
        kb_module_free(serving->module);
    kb_arena_free(&served->arena);
    *served = (kb_served){0};
}

const char *kb_served_symbol(const kb_served *served, const char *name, bool is_kernel) {
    const kb_serving *first = served->servings.at;
    if (!first || kb_map_has(&first->by_symbol, name))
        return name;
    const kb_part *part = first->module->parts.at;
    bool (*is_for)(const char *, const char *) = kb_backends[served->backend].runtime->is_linked_name;
    if (is_for && part->report.origin != KBAKE_ORIGIN_ARCHIVE && part->unit->link == KB_WHOLE) {
        KB_EACH (kernel, part->image.kernels)
            if (is_kernel && is_for(kernel->symbol, name))
                return kernel->symbol;
        KB_EACH (variable, part->image.variables)
            if (!is_kernel && is_for(variable->symbol, name))
                return variable->symbol;
    }
    return is_kernel ? NULL : name;
}

static unsigned bound_in(const kb_serving *serving, const char *symbol) {
    const kb_kernel_list *kernels = &serving->module->parts.at->image.kernels;
    size_t at = kb_map_get(&serving->by_symbol, kb_bytes_of(symbol));
    return at < kernels->count && kernels->at[at].bounded ? kernels->at[at].max_threads : UINT_MAX;
}

unsigned kb_served_bound(const kb_served *served, const char *symbol) {
    unsigned least = UINT_MAX;
    KB_EACH (serving, served->servings) {
        unsigned bound = bound_in(serving, symbol);
        least = bound < least ? bound : least;
    }
    return least;
}

bool kb_served_is_timed(const kb_served *served) {
    return served->servings.count && kb_times_launches(served->servings.at->module);
}

/* Events belong to one device, so a module is timed on the first that runs it. */
static bool times_on(kbake_module *module, const kb_device *device) {
    pthread_mutex_lock(&lock);
    if (!module->device.ops)
        module->device = *device;
    bool same = module->device.ordinal == device->ordinal && module->device.context == device->context;
    pthread_mutex_unlock(&lock);
    return same;
}

kb_series *kb_served_launch(const kb_served *served, const char *symbol, const kb_launch *launch,
                            atomic_bool *told) {
    const unsigned *block = launch->block;
    kb_device device;
    kb_begin();
    if (kb_find_device(&served->backend, 1, KB_ACTIVE_DEVICE, 0, NULL, &device))
        return NULL;
    KB_EACH (serving, served->servings) {
        kbake_module *module = serving->module;
        size_t at = kb_map_get(&serving->by_symbol, kb_bytes_of(symbol));
        if (at == KB_ABSENT || !kb_same(serving->device.name, device.target.name))
            continue;
        const kbake_kernel *kernel = &module->parts.at->kernels[at];
        if (kb_shape_size(block) <= bound_in(serving, symbol))
            return kb_served_is_timed(served) && times_on(module, &device) ? kb_timing_start(kernel, launch)
                                                                           : NULL;
        if (!atomic_exchange(told, true))
            kb_tell(
                "error: kernel '%s' is bounded to %u threads (bounds set '%s'%s%s), "
                "and a block of %u x %u x %u has more",
                kernel->name, kernel->max_threads, module->choice.bounds[1]->name,
                module->choice.bounds[0] ? " + " : "", module->request.bounds_path, block[0], block[1],
                block[2]);
    }
    return NULL;
}
