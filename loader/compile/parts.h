/* What makes a build's code that of its listed kernels: instantiating them, and for a part, cutting out the
 * rest. */
#ifndef KB_PARTS_H
#define KB_PARTS_H

#include "compile/declarations.h"

/* From the most changed text to the least. Each is tried when the compiler refuses the one before. */
typedef enum {
    KB_WITHOUT_HOST_CODE, /* which would instantiate other kernels */
    KB_INSTANTIATED,
    KB_AS_IT_IS, /* for names that are no C++ at the end of the sources */
    KB_APPROACHES
} kb_approach;

/* Sets the order and the changes, with no bounds. False if the approach does not apply, or adds nothing. */
bool kb_prepare_order(kb_declarations *d, kb_approach approach);
void kb_cut_out(kb_declarations *d, kb_declaration *declaration);

/* Warns of each variable that a deterministic part and the rest of its module may mean to share. */
void kb_warn_of_shared_variables(const kb_declarations *d, kb_image *image);

#endif
