/* From the command line to a workshop, a manifest and a plan. */
#ifndef KB_MATRIX_OPTIONS_H
#define KB_MATRIX_OPTIONS_H

#include "cli/command.h"
#include "matrix/plan.h"
#include "matrix/workshop.h"

/* For a command that calls kb_manifest_from_args(). The first table below has them. */
#define KB_MANIFEST_OPTIONS                                                                                  \
    {"generation", 0, "N", "the archive's generation, in place of the manifest's", 0}, {                     \
        "commands", 0, "PATH", "the compile commands or notes, in place of the manifest's", 0                \
    }

extern const kb_option kb_matrix_options[], kb_workshop_options[];

/* The build cache's settings, as options; and the number of jobs. */
kb_status kb_workshop_settings(kb_args *args, kbake_options *out_options, unsigned *out_threads);
/* The manifest may be NULL. */
kb_status kb_workshop_from_args(kb_args *args, const kb_manifest *manifest, kb_workshop *shop);
/* Reads the manifest that is the first operand, opens the workshop and has the sources surveyed. Close the
 * workshop whether or not this fails. */
kb_status kb_manifest_from_args(kb_args *args, kb_workshop *shop, kb_manifest *out_manifest);
/* Prints the warnings from the `first` on. Under --strict any is an error. */
kb_status kb_give_warnings(const kb_args *args, const kb_manifest *manifest, size_t first);
/* Makes the plan, keeps the shard asked for, and gives the warnings. */
kb_status kb_plan_from_args(kb_args *args, kb_manifest *manifest, kb_plan_options options, kb_plan *out_plan);

#endif
