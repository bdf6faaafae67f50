/* What a first manifest should say of some sources, found by compiling them. */
#ifndef KB_DRAFT_H
#define KB_DRAFT_H

#include "compile/compile.h"

typedef struct {
    kb_unit unit; /* to start with, its one source, include folders and defines */
    bool is_module;
    size_t kernels;
    const char *failure; /* of its compile, or NULL */
} kb_draft_source;

typedef struct {
    const char *dir; /* the manifest's */
    kb_target target;
    KB_LIST(kb_draft_source) sources;
    kb_profile constants; /* those that the sources name, each as 1 */
} kb_draft;

/* Sources that others include are left out. Those with no kernel are taken for helpers, and linked into every
 * module. */
kb_status kb_complete_draft(kb_draft *draft, const kb_compiler *compiler, kb_arena *arena);

#endif
