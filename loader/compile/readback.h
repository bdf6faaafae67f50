/* Holds a compiler's output against what was asked for. */
#ifndef KB_READBACK_H
#define KB_READBACK_H

#include "compile/task.h"
#include "model/variant.h"

/* `found` lists all that an image holds. `symbols` has, for each of the unit's kernels, its symbol or NULL.
 */

/* Whether some kernel's expression fits several instances. */
bool kb_is_ambiguous(const kb_unit *unit, const kb_image *found, const char **symbols, kb_arena *arena);
void kb_read_probes(const kb_unit *unit, const kb_image *found, const char **symbols);

/* Fills the image's kernels and variables. A kernel that is absent or lacks its bound is KBAKE_ERROR_COMPILE.
 */
kb_status kb_read_back(const kb_variant *variant, const kb_image *found, const char **symbols,
                       const char *log, kb_arena *arena, kb_image *image);

/* A compiler's log without its resource report. */
const char *kb_plain_log(kb_arena *arena, const char *log);

#endif
