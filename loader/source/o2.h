/* ALICE O2's macros for bounds and parameters. Sources size arrays by them, so a set's rows must be their
 * values, whatever the sources define. */
#ifndef KB_O2_H
#define KB_O2_H

#include "base/map.h"
#include "model/catalog.h"

#define KB_O2_PREFIX "GPUCA_"
#define KB_O2_BOUND KB_O2_PREFIX "LB_"
#define KB_O2_PARAMETER KB_O2_PREFIX "PAR_"

typedef enum {
    KB_O2_READ,
    KB_O2_PASTED,  /* the start of a name that the preprocessor completes */
    KB_O2_TESTED,  /* for being defined */
    KB_O2_GUARDED, /* tested only to be given a default */
    KB_O2_SET      /* by #define or #undef */
} kb_o2_role;

typedef struct {
    kb_use_kind kind;
    const char *row;
    kb_o2_role role;
    size_t at;
    kb_indexes values; /* of a #define: where each value starts, and where the last ends */
} kb_o2_word;

typedef KB_LIST(kb_o2_word) kb_o2_words;

bool kb_has_o2_words(kb_bytes text);
kb_o2_words kb_find_o2_words(kb_bytes text, kb_arena *arena);

/* The row of a kernel that O2 has named after it, if the unit reads that; else "". */
const char *kb_o2_row_of(const kb_uses *uses, const char *kernel, kb_arena *arena);

#endif
