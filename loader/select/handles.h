/* What the public handles are, and the selection that fills them in. */
#ifndef KB_HANDLES_H
#define KB_HANDLES_H

#include "archive/reader.h"
#include "base/log.h"
#include "device/device.h"
#include "model/assign.h"

#include <stdatomic.h>

/* Modules that kbake_prefetch() has made, and the threads that work on them. */
typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;  /* there is work, or the archive is closing */
    pthread_cond_t finished; /* a thread has let go of a module */
    kbake_module *first;
    KB_LIST(pthread_t) threads;
    size_t idle, most_threads;
    bool closing;
} kb_background;

typedef struct {
    kb_reader *reader;
    kbake_archive_info info;
    bool outdated; /* by the application's source digest */
} kb_member;

struct kbake_archive {
    kb_arena arena; /* the background's, once the archive is open */
    kbake_options options;
    unsigned driver_release; /* to be assumed where no driver is asked, or 0 */
    bool settled;            /* the KBAKE_* variables override no load's options */
    kb_logger logger;
    KB_LIST(kb_member) members;
    atomic_bool warned_of_cache;
    _Atomic(uint64_t) last_bounds_file; /* its checksum */
    kb_background background;
};

/* One unit of a module, and the image that serves it. */
typedef struct {
    kbake_module *module;
    const kb_unit *unit;
    pthread_mutex_t lock; /* for all below */
    kb_arena arena;
    kb_arena code; /* of an image from an archive, until a driver has its own copy */
    bool tried, selected, loaded;
    kb_status failure; /* of a background selection, not yet reported */
    const char *failure_text;
    const char *miss; /* why no archive served it, or NULL */
    kb_variant variant;
    kb_image image;
    kbake_report report;
    unsigned least_driver; /* the release that the image needs, or 0 if it does not tell */
    void *native;
    kbake_kernel *kernels;
    kb_assignment *bounds; /* one for each of them */
} kb_part;

typedef struct {
    kb_part *part;
    size_t index;
} kb_kernel_place;

/* By its report, so that an application may launch from its own copy of the struct. */
static inline const kb_part *kb_part_of(const kbake_kernel *kernel) {
    return (const kb_part *)(const void *)((const char *)kernel->report - offsetof(kb_part, report));
}

struct kbake_module {
    kb_arena arena;
    kbake_archive *archive;
    kb_request request;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* for preparing, which sets these once */
    bool prepared;
    kb_target target;
    unsigned driver_release; /* 0 when it is not known */
    const kb_member *home;   /* the archive whose catalog describes the module */
    kb_choice choice;
    KB_LIST(kb_part) parts;

    kb_device device; /* no `ops`: the module is only resolved */

    /* Set when it is loaded, but for the index, which is made under the lock when a name is not among the
     * others. */
    kb_kernel_list kernels;
    KB_LIST(kb_kernel_place) places;
    kb_map by_name;
    kb_name_index index;

    /* Guarded by the background's lock. */
    kbake_module *next;
    bool listed, queued, taken;
    size_t next_part, busy;
};

/* home.c */
/* For the locks of parts and modules, under which messages may be logged. */
void kb_lock(pthread_mutex_t *lock);
void kb_unlock(pthread_mutex_t *lock);

/* Finds the module's target, archive, values and parts, once. With no `device` and no target it asks a
 * driver. */
kb_status kb_module_prepare(kbake_module *module, const kb_device *device);
/* A CPU level is a ceiling, so a processor below it is served as itself. `device` may be NULL. */
static inline bool kb_is_below(const kb_device *device, const kb_target *target) {
    return kb_on_request(target->backend) && device && *device->target.processor &&
           device->target.level < target->level && kb_target_fit(&device->target, target);
}

kb_status kb_module_find_device(const kbake_module *module, kb_device_query query, kb_device *out_device);
kb_status kb_fail_unknown_module(const kbake_archive *archive, const char *name);

/* select.c: sets the part's variant, image and report. `accept` may turn an image down with
 * KBAKE_ERROR_NO_VARIANT, and selection then goes on. */
kb_status kb_select(kb_part *part, kb_status (*accept)(kb_part *part));

#endif
