/* What `plan` and `build` share: from the command line to a plan, and a cell as output. */
#ifndef KB_MATRIX_OPTIONS_H
#define KB_MATRIX_OPTIONS_H

#include "cli/command.h"
#include "matrix/plan.h"

#include <jansson.h>

extern const kb_option kb_matrix_options[];

/* Reads the manifest that is the first operand. */
kb_status kb_manifest_from_args(kb_args *args, kb_manifest *out_manifest);
/* Makes the plan, keeps the shard asked for, and prints the warnings, which are errors under --strict. */
kb_status kb_plan_from_args(kb_args *args, kb_manifest *manifest, kb_plan_options options, kb_plan *out_plan);

json_t *kb_cell_json(const kb_catalog *catalog, const kb_cell *cell, const kb_key *key);
#define KB_CELL_HEADINGS "module\tarch\tmode\tbounds\tprofile\tform\tkey"
const char *kb_cell_columns(const kb_catalog *catalog, const kb_cell *cell, const kb_key *key,
                            kb_arena *arena);

#endif
