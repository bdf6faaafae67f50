/* Floating-point modes and their compiler flags. */
#ifndef KB_MODE_H
#define KB_MODE_H

#include "model/target.h"

typedef struct {
    const char *name;
    bool deterministic;
    const char *flags[KB_BACKENDS]; /* one to a line; NULL for a built-in mode's own */
} kb_mode;

enum { KB_STANDARD, KB_FAST, KB_DETERMINISTIC, KB_BUILTIN_MODES };

extern const kb_mode kb_builtin_modes[KB_BUILTIN_MODES];

const kb_mode *kb_builtin_mode(const char *name); /* NULL if there is none */

const char *kb_mode_flags(const kb_mode *mode, kb_backend_id backend);

#endif
