/* The text that the compiler sees for one variant: the private copies of the files, and the main file. */
#ifndef KB_REWRITE_H
#define KB_REWRITE_H

#include "model/variant.h"
#include "source/project.h"

/* Adds the translation's files to the task. Kernels get their bounds, other parts' kernels lose their bodies,
 * and every line keeps its number. */
void kb_rewrite_files(const kb_project *project, const kb_variant *variant, size_t translation,
                      kb_arena *arena, kb_task *task);

/* Sets the task's main file, which defines the variant's macros and brings in the sources. The task has its
 * tool and files. With `probe`, the image also gets a pointer to each kernel that is named by an expression.
 */
void kb_write_main(const kb_project *project, const kb_variant *variant, size_t translation, bool probe,
                   kb_arena *arena, kb_task *task);

/* "__launch_bounds__(256, 2)", in the vendor's terms; empty for no bound. */
const char *kb_bounds_attribute(kb_bound bound, const kb_target *target, kb_arena *arena);
/* Whether a kernel shares its template with one that has another bound, so that the declaration cannot hold
 * it. */
bool kb_needs_own_bound(const kb_project *project, const kb_variant *variant, size_t kernel);

#endif
