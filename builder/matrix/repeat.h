/* A build in which nothing has changed is not run again. The cache keeps its archive, beside the state of
 * every path that it looked at. Any difference leads to an ordinary build, which goes by contents. */
#ifndef KB_REPEAT_H
#define KB_REPEAT_H

#include "compile/store.h"

typedef struct {
    kb_bytes archive;
    const char *summary; /* as JSON */
    kb_strings warnings, notes;
} kb_outcome;

/* Ends a key that has the build's arguments: adds the folder, the environment and kbake itself. */
kb_digest kb_repeat_key(kb_codec *arguments, kb_arena *arena);
bool kb_repeat_get(kb_store *store, const kb_digest *key, unsigned threads, kb_arena *arena,
                   kb_outcome *out_outcome);

/* All threads' paths are noted between these two. With no outcome, nothing is kept. */
void kb_repeat_watch(const char *output);
void kb_repeat_put(kb_store *store, const kb_digest *key, kb_outcome *outcome);

#endif
