/* A compiler's options. */
#ifndef KB_FLAGS_H
#define KB_FLAGS_H

#include "model/backend.h"

/* Whether a flag's name, without dashes or value, is in the list, which may be NULL. */
bool kb_flag_in(const char *list, const char *flag);
/* Joins each flag with a value that stands apart: "name=value" where the compiler allows it, else with a
 * newline. */
kb_strings kb_paired_flags(kb_backend_id backend, const kb_strings *options, kb_arena *arena);
/* A module's options joined with a mode's flags. A deterministic mode removes what would undo it. */
kb_strings kb_mode_options(kb_arena *arena, const kb_mode *mode, kb_backend_id backend,
                           const kb_strings *options);

#endif
