/* Edits to a compiler's preprocessed text. Every line keeps its number. */
#ifndef KB_REWRITE_H
#define KB_REWRITE_H

#include "model/task.h"
#include "model/variant.h"
#include "source/outline.h"

/* One translation, preprocessed for a variant. */
typedef struct {
    kb_bytes text;      /* up to its tail */
    size_t first_value; /* where it may start to differ from a sibling's */
    kb_outline outline;
} kb_text;

/* What becomes of one declaration of a kernel. Zero-filled, nothing. */
typedef struct {
    const char *bound; /* an attribute to add */
    bool unbound;      /* its own bounds go */
    bool removed;
    const char *body;                       /* to stand for its own */
    const char *before, *opening, *closing; /* to go before it, and around its body */
} kb_change;

typedef struct {
    const kb_change **changes; /* one for each site */
    bool no_host_code;
    kb_strings tail; /* lines to follow the sources */
} kb_rewriting;

/* Sets the task's main text and its head. */
void kb_rewrite(const kb_text *text, const kb_variant *variant, size_t translation,
                const kb_rewriting *rewriting, kb_arena *arena, kb_task *task);

#endif
