/* The names of ALICE O2's binary dump, and writing one. model/dump.h reads it. */
#ifndef KB_MANIFEST_DUMP_H
#define KB_MANIFEST_DUMP_H

#include "manifest/json.h"
#include "model/bounds.h"
#include "model/dump.h"

/* {"kernels": [...], "parameters": [...], "string_parameters": [...]} */
kb_status kb_read_dump_names(kb_json node, kb_dump_names *out_names);
kb_status kb_load_dump_names(const char *path, kb_arena *arena, kb_dump_names *out_names);

/* `column` has one row of each name. Those that the dump has no place for are added to `left_out`. */
kb_status kb_write_dump(const kb_bounds_set *column, const kb_target *target, const kb_dump_names *names,
                        kb_arena *arena, kb_strings *left_out, kb_bytes *out_dump);

#endif
