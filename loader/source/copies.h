/* A project's files as a compiler is given them for one variant. Every line keeps its number. */
#ifndef KB_COPIES_H
#define KB_COPIES_H

#include "model/variant.h"
#include "source/project.h"

/* Stands beside each value of the O2 macro of the use with that index, to show whether it is read. */
#define KB_READ_MARK "kbake_read_"

static inline const char *kb_read_mark(size_t use, kb_arena *arena) {
    return kb_format(arena, " " KB_READ_MARK "%zu_ ", use);
}

/* With the application's header, without their own definitions of the O2 macros that the variant gives, and
 * with nested constants in a spelling that `#if` can take. With `marked`, the other O2 bounds get marks. */
kb_files kb_variant_files(const kb_project *project, const kb_variant *variant, bool marked, kb_arena *arena);

#endif
