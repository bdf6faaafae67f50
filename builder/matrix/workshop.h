/* What a command compiles with: the tools, the build cache, and the options for workers. */
#ifndef KB_WORKSHOP_H
#define KB_WORKSHOP_H

#include "compile/compile.h"
#include "manifest/manifest.h"

#define KB_DEFAULT_BUILD_CACHE_BYTES ((uint64_t)5 << 30)

/* It must stay where it is once opened. Zero-filled, it may be closed. */
typedef struct {
    kb_store store;  /* the build cache, or a temporary one in which variants share their objects */
    kb_store *cache; /* NULL when it is temporary */
    kb_tools tools;
    kb_workers workers;   /* the opening thread's */
    kb_compiler compiler; /* of these */
    unsigned threads;
    kb_temp scratch;
    atomic_bool warned;
    bool open;
} kb_workshop;

/* Tools come from the manifest, which may be NULL, and then from the options. Catches interrupts. */
kb_status kb_workshop_open(kb_workshop *shop, const kb_manifest *manifest, const kbake_options *options,
                           kb_arena *arena);
void kb_workshop_close(kb_workshop *shop);

#endif
