/* Floating-point modes and their compiler flags. */
#ifndef KB_MODE_H
#define KB_MODE_H

#include "model/target.h"

typedef struct {
    const char *name;
    bool deterministic;
    const char *flags[KB_VENDORS]; /* one to a line */
} kb_mode;

enum { KB_STANDARD, KB_FAST, KB_DETERMINISTIC, KB_BUILTIN_MODES };

extern const kb_mode kb_builtin_modes[KB_BUILTIN_MODES];

const kb_mode *kb_builtin_mode(const char *name); /* NULL if there is none */

/* A module's options joined with a mode's flags. A deterministic mode removes what would undo it. */
kb_strings kb_mode_options(kb_arena *arena, const kb_mode *mode, kb_vendor vendor, const kb_strings *options);

/* What nvJitLink must be told for LTO to keep to nvcc's or NVRTC's options. */
kb_strings kb_lto_options(kb_arena *arena, const kb_strings *options);

#endif
