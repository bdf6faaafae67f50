/* Measures one bounds file: runs the command, and finds its cost. `tune` and `measure` share this. */
#ifndef KB_METER_H
#define KB_METER_H

#include "base/temp.h"
#include "tune/timings.h"

#include <stdatomic.h>

typedef enum {
    KB_TRIAL_OK,
    KB_TRIAL_FAILED,
    KB_TRIAL_CRASHED,
    KB_TRIAL_TIMEOUT,
    KB_TRIAL_NO_COST,
    KB_TRIAL_COMPILE_ERROR,
    KB_TRIAL_UNRUNNABLE,
    KB_OUTCOMES
} kb_outcome;

extern const char *const kb_outcome_names[KB_OUTCOMES];

typedef enum { KB_COST_AUTO, KB_COST_LOADER, KB_COST_PRINTED, KB_COST_SOURCES } kb_cost_source;

extern const char *const kb_cost_source_names[KB_COST_SOURCES];

typedef struct {
    kb_outcome outcome;
    const char *message; /* why it is not KB_TRIAL_OK */
    double cost;
    double deviation; /* between runs, or for a single run between launches */
    double seconds;   /* of the longest run */
    kb_timings timings;
} kb_measurement;

typedef struct {
    kb_strings command, environment;
    kb_strings kernels, steps; /* what the loader's cost is made of; with neither, all kernels */
    kb_cost_source source;     /* the first cost settles it, so that all are in one unit */
    uint64_t repeat;
    double timeout;
    json_t *loads; /* what the command has loaded in the last measurement */
    const atomic_bool *interrupted;
    kb_temp dir;
    const char *bounds_file, *timing_file; /* NULL unless it tunes */
    pid_t guard;
    int to_guard;
} kb_meter;

/* The caller has set all before `loads`. */
kb_status kb_meter_open(kb_meter *meter, bool tunes, kb_arena *arena);
void kb_meter_close(kb_meter *meter);

/* A file in the meter's folder, which the command finds in the variable that has this name after KBAKE_. */
const char *kb_meter_file(kb_meter *meter, const char *variable, const char *name, kb_arena *arena);
/* One run, with no cost. */
kb_status kb_meter_run(const kb_meter *meter, kb_arena *arena, kb_measurement *out_run,
                       const char **out_output);
/* Stops at the first run that goes wrong, which is an outcome and no failure. */
kb_status kb_meter_measure(kb_meter *meter, const char *bounds_text, uint64_t runs, kb_arena *arena,
                           kb_measurement *out_measurement);

#endif
