/* What the public functions share. */
#ifndef KB_API_H
#define KB_API_H

#include "select/handles.h"

/* open.c: the same as kbake_open(), for a caller that has read the variables and the keys itself. */
kb_status kb_open_settled(const char *path, const kbake_options *options, const kb_trust *trust,
                          kbake_archive **out_archive);

/* module.c */
kb_status kb_module_new(kbake_archive *archive, const char *name, const kbake_load_options *options,
                        kbake_module **out_module);
void kb_module_free(kbake_module *module);

/* part.c */
/* Selects the part's image if that is still to do, keeping any failure for kb_part_finish() to report. */
void kb_part_prefetch(kb_part *part);
/* Selects it, and loads it if the module has a device. */
kb_status kb_part_finish(kb_part *part);
/* Finishes the part, and gives the kernel its function. */
kb_status kb_part_kernel(kb_part *part, size_t index, const kbake_kernel **out_kernel);
void kb_part_free(kb_part *part);

/* lookup.c */
/* Once the parts that are not lazy are finished. */
kb_status kb_list_kernels(kbake_module *module);
kb_status kb_find_kernel(kbake_module *module, const char *name, const kbake_kernel **out_kernel);

/* record.c, or load_only.c */
typedef struct kb_recorder kb_recorder;
enum { KB_RING = 128 }; /* launches whose times may be still to come */
/* For an archive that has just been opened with a file to record to. */
kb_status kb_start_recording(kbake_archive *archive);
kb_recorder *kb_recorder_new(const kb_part *part, size_t index);
/* A launch's values wait in a slot of the ring until it is counted, with 0 for no time. */
void kb_recorder_note(kb_recorder *recorder, size_t slot, const kb_launch *launch);
void kb_recorder_count(kb_recorder *recorder, size_t slot, double nanoseconds);
void kb_recorder_end(kb_recorder *recorder, bool write);

/* timing.c */
static inline bool kb_times_launches(const kbake_module *module) {
    return module->archive->options.timing_file || module->archive->options.record_file;
}
typedef struct kb_series kb_series;
/* These two enclose a launch, and hold a lock between them. NULL: out of memory, and nothing to stop. */
kb_series *kb_timing_start(const kbake_kernel *kernel, const kb_launch *launch);
void kb_timing_stop(kb_series *series, bool launched, void *stream);
/* Writes and forgets the module's times, or with NULL all. */
void kb_timing_write(const kbake_module *module);

/* tuning.c, or load_only.c: writes to the timing file, if there is one. */
void kb_timing_note_load(const kb_part *part);

/* prefetch.c */
void kb_background_init(kb_background *background);
void kb_background_stop(kb_background *background);
/* The prefetched module that answers to the request, or NULL. Threads may still be working on it. */
kbake_module *kb_background_take(kb_background *background, const kb_request *request);
/* Returns when no thread will touch the module again. */
void kb_background_forget(kb_background *background, kbake_module *module);

#endif
