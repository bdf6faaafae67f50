/* What `tune` and `measure` share: where they start, and how they measure. */
#ifndef KB_TUNE_OPTIONS_H
#define KB_TUNE_OPTIONS_H

#include "cli/command.h"
#include "tune/meter.h"
#include "tune/start.h"

extern const kb_option kb_start_options[], kb_meter_options[];

kb_status kb_start_from_args(kb_args *args, kb_start *out_start);
/* `tuned` is what to time unless an option says. Close the meter whether or not this fails. */
kb_status kb_meter_from_args(kb_args *args, const kb_strings *tuned, uint64_t repeat, kb_meter *meter);

#endif
