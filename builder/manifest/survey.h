/* What a first manifest should say of some sources, found without a compiler. */
#ifndef KB_SURVEY_H
#define KB_SURVEY_H

#include "source/tree.h"

typedef struct {
    KB_LIST(kb_kernel_spec) kernels;
    kb_strings constants;
    kb_strings notes; /* one for each kernel that is left out */
    bool launches;    /* a kernel launches a kernel */
} kb_survey;

kb_survey kb_survey_tree(const kb_tree *tree, kb_arena *arena);

#endif
