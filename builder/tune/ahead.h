/* Compiles trials into the application's disk cache before it asks for them, by making the same requests of
 * the same archives. Modules that a trial leaves alone are found in the archive, and cost nothing. */
#ifndef KB_AHEAD_H
#define KB_AHEAD_H

#include "tune/meter.h"

typedef struct {
    kbake_archive *archive;
    bool owner; /* of the archive, which other requests may share */
    const char *place, *module, *kernel;
    kbake_load_options options;
} kb_ahead_request;

/* Zero-filled, it compiles nothing. */
typedef struct {
    KB_LIST(kb_ahead_request) requests;
    const kb_meter *meter;
    kb_arena *arena;
    size_t compiled;
    double longest_seconds;
} kb_ahead;

/* Follows the meter's loads. What cannot be compiled ahead is warned of, and left to the application. */
kb_status kb_ahead_open(const kb_meter *meter, kbake_options options, unsigned jobs, kb_arena *arena,
                        kb_ahead *out_ahead);
void kb_ahead_close(kb_ahead *ahead);

/* Starts the compiles for a trial, under a number of the caller's. */
kb_status kb_ahead_start(kb_ahead *ahead, size_t number, const char *bounds_text);
/* Waits for them. *out_refusal is NULL, or what the compiler said against this trial. */
kb_status kb_ahead_finish(kb_ahead *ahead, size_t number, const char **out_refusal);

#endif
