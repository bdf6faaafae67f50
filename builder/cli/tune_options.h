/* What `tune`, `measure` and `specialise` share: where they start, and how they measure. */
#ifndef KB_TUNE_OPTIONS_H
#define KB_TUNE_OPTIONS_H

#include "cli/command.h"
#include "tune/meter.h"
#include "tune/start.h"

extern const kb_option kb_start_options[], kb_meter_options[];

kb_status kb_start_from_args(kb_args *args, kb_start *out_start);
/* `tuned` is what to time unless an option says, or NULL for no tuning. Close the meter whether or not this
 * fails. */
kb_status kb_meter_from_args(kb_args *args, const kb_strings *tuned, uint64_t repeat, kb_meter *meter);

enum { KB_MOST_RUNS = 1000 };

/* Before anything runs, so that a mistyped folder does not come to light after hours of measuring. */
kb_status kb_probe_output(const kb_args *args, const char *path, const kb_strings *inputs);

#endif
