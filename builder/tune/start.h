/* The starting bounds, and bounds files made from them. */
#ifndef KB_START_H
#define KB_START_H

#include "manifest/manifest.h"
#include "tune/configuration.h"

typedef struct {
    kbake_options options; /* these two are the caller's to set */
    kbake_load_options load;
    kb_manifest manifest;
    kb_targets targets; /* --arch, the application's or the manifest's; the first gives the bounds */
    const char *set;
    kb_bounds_set file; /* its rows replace the set's */
} kb_start;

kb_status kb_start_read(const char *manifest, kb_arena *arena, kb_start *start);
/* Takes the target and the set from the first of an application's loads, if it has any. */
kb_status kb_start_follow(kb_start *start, const json_t *loads, kb_arena *arena);
/* Every bound and parameter in force that a module uses. */
kb_status kb_start_rows(const kb_start *start, kb_arena *arena, kb_rows *out_rows);

#endif
