/* Reads the timing file that the loader writes. */
#ifndef KB_TIMINGS_H
#define KB_TIMINGS_H

#include "base/memory.h"
#include "tune/stats.h"

#include <jansson.h>

typedef struct {
    const char *name;
    const char *bound; /* the name that a kernel's bound goes by */
    bool step;
    double launches; /* the first ones included, which `milliseconds` leaves out */
    kb_stats milliseconds;
} kb_timing;

typedef KB_LIST(kb_timing) kb_timings;

/* Adds to the entry of the same name and kind, if there is one. */
void kb_timings_add(kb_timings *timings, const kb_timing *timing, kb_arena *arena);
/* Adds the file's times to `timings`, and its distinct lines of kind "load" to the array. A missing file has
 * none. */
kb_status kb_timings_read(const char *path, kb_arena *arena, kb_timings *timings, json_t *loads);

/* A string field, or "". */
const char *kb_field_text(const json_t *object, const char *key);

#endif
