/* What a compiler is given to preprocess: a variant's macros, and a main file that brings in the sources. */
#ifndef KB_PRELUDE_H
#define KB_PRELUDE_H

#include "model/backend.h"
#include "model/variant.h"
#include "source/project.h"

/* A hole, "?kbake3?", stands for a value, so that a text can be preprocessed once for many variants. The
 * preprocessor carries it along as it would the value, and objects wherever it would read it: in #if, in a
 * pasted token, in a file's name. */
typedef enum {
    KB_NO_HOLES,
    KB_BOUND_HOLES,
    KB_ALL_HOLES,
    KB_READ_MARKS /* in place of holes: see copies.h */
} kb_holes;

/* After the sources come this word, then each listed kernel's expression and last the macros that the sources
 * test, each ended by the word. */
#define KB_TAIL "kbake_tail"
#define KB_ARRAY_PREFIX "kbake_array_"
/* What KBAKE_CONST leaves of a nested name is this, the name and "()". */
#define KB_NESTED_MARK "KBAKE_CONST_"

/* What stands for a constant in the sources. */
const char *kb_constant_text(const kb_value *value, const kb_compile_ops *language, kb_arena *arena);
/* Of one that is an array or in memory. Only the last can be `elsewhere`. */
const char *kb_declare_constant(const kb_value *value, const kb_compile_ops *language, bool elsewhere,
                                kb_arena *arena);

/* Sets the task's files, macros and main file; it has its tool and `project_dir`. Returns the holes' values.
 */
kb_strings kb_write_prelude(const kb_project *project, const kb_variant *variant, size_t translation,
                            kb_holes holes, kb_arena *arena, kb_task *task);

/* False if the result might differ from that of a text without holes. *out_first is the first hole's place.
 */
bool kb_fill_holes(kb_bytes text, const kb_strings *values, kb_buf *result, size_t *out_first);

/* The words that the project's conditions test and that it does not define, sorted. */
kb_strings kb_tested_macros(const kb_tree *tree, kb_arena *arena);

#endif
