/* Lists of targets, as CMake, PyTorch and ROCm write them. */
#ifndef KB_TARGET_LIST_H
#define KB_TARGET_LIST_H

#include "model/target.h"

typedef struct {
    const char *name; /* a target, alias, group or vendor */
    bool image, ptx;  /* what it asks for */
} kb_target_entry;

typedef KB_LIST(kb_target_entry) kb_target_entries;

/* Adds the text's entries. `native` asks this machine's drivers. */
kb_status kb_split_target_list(const char *text, kb_arena *arena, kb_target_entries *entries);
/* Adds the text's targets to `images` and `ptx`, which may be one list. */
kb_status kb_read_target_list(const char *text, kb_arena *arena, kb_targets *images, kb_targets *ptx);

#endif
