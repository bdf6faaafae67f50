/* A condition on a configuration, in C's notation: "TILE * fit.threads <= 4096 && STORAGE != half". */
#ifndef KB_CONSTRAINT_H
#define KB_CONSTRAINT_H

#include "base/map.h"

typedef struct {
    int what; /* an operator, or how an operand is found */
    size_t variable;
    double number;
} kb_term;

typedef struct {
    KB_LIST(kb_term) terms; /* in postfix order */
    kb_indexes variables;
} kb_constraint;

/* A number is itself, and a name is equal only to itself. */
double kb_constraint_value(const char *text);

/* `variables` may have empty names. `words` are the names that values may have. */
kb_status kb_constraint_parse(const char *text, const kb_strings *variables, const kb_strings *words,
                              kb_arena *arena, kb_constraint *out_constraint);

typedef double kb_variable_fn(const void *user, size_t variable);
bool kb_constraint_holds(const kb_constraint *constraint, kb_variable_fn *value_of, const void *user);

#endif
