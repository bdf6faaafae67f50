/* A set of bounds, from any of the forms that it is written in. */
#ifndef KB_SETS_H
#define KB_SETS_H

#include "manifest/json.h"
#include "model/bounds.h"
#include "model/dump.h"

/* The text of a file of bounds, or that which stands for a dump. */
kb_status kb_read_bounds_text(const char *path, const kb_dump_names *names, kb_arena *arena,
                              const char **out_text);
/* A bounds file, a dump, a CSV table or a JSON table, told apart by content. */
kb_status kb_bounds_load(const char *path, const kb_dump_names *names, kb_arena *arena, kb_strings *warnings,
                         kb_bounds_set *out_set);
kb_status kb_bounds_from_text(const char *text, const char *path, kb_arena *arena, kb_strings *warnings,
                              kb_bounds_set *out_set);
kb_status kb_bounds_from_json(kb_json node, kb_strings *warnings, kb_bounds_set *out_set);

#endif
