/* Reads recordings, and gives a manifest's units the bodies that they call for. */
#ifndef KB_RECORDINGS_H
#define KB_RECORDINGS_H

#include "manifest/manifest.h"
#include "model/recording.h"

/* Zero-filled to start. Entries for one kernel of the same sources become one, but exact ones stay apart from
 * the others. */
typedef struct {
    kb_recording kernels;
    kb_strings places; /* of each one's first entry */
    kb_map index;
} kb_recordings;

kb_status kb_recordings_read(const char *path, kb_arena *arena, kb_recordings *recordings);
/* The entry that `like` would be merged into, or NULL. */
kb_recorded *kb_recordings_find(const kb_recordings *recordings, const kb_recorded *like, kb_arena *arena);
double kb_recorded_time(const kb_recording *recording);
/* Whether it takes enough of that time to be worth more code. */
bool kb_recorded_matters(const kb_recorded *recorded, double total_nanoseconds);

/* Once the compilers have shown which files the units have. */
kb_status kb_apply_recordings(kb_manifest *manifest, kb_arena *arena);

#endif
