/* Guesses where a type's scalars lie, from its definition in preprocessed text. The guess gives names to
 * bytes and no more: guards compare the bytes themselves. Its caller holds the size against the compiler's.
 */
#ifndef KB_LAYOUT_H
#define KB_LAYOUT_H

#include "model/recording.h"
#include "source/definitions.h"

typedef struct {
    const char *path; /* "" for the type itself, or ".mesh.step" */
    kb_type type;
    bool is_pointer;
    unsigned offset;
} kb_scalar;

typedef struct {
    unsigned size, alignment;   /* with no alignment, it is not known */
    KB_LIST(kb_scalar) scalars; /* but for those in arrays and unions */
} kb_layout;

/* Set the first three. */
typedef struct {
    kb_bytes text;
    const kb_compile_ops *language;
    kb_arena *arena;
    kb_definitions definitions; /* read when a type first needs them */
    bool has_definitions;
    unsigned fuel;
} kb_layouts;

/* Of the parameter that the lexer stands before, in any text. `scope` is as "ns::". */
kb_layout kb_layout_of(kb_layouts *layouts, kb_lexer declaration, const char *scope);

#endif
