/* The disk cache, for the loader and the builder alike: a folder with one file for each key.
 *
 *   entries/KEY   "kbakec1\n", the key, the SHA-256 of the content, the content
 *   tmp/          files being written, and locks
 *
 * It is correct without locks, since an entry appears by rename and is checked when read. Nothing here fails:
 * a fault is a miss or a lost entry, and is warned of once. */
#ifndef KB_STORE_H
#define KB_STORE_H

#include "base/hash.h"
#include "base/log.h"

#include <limits.h>
#include <stdatomic.h>

#define KB_DEFAULT_CACHE_BYTES ((uint64_t)1 << 30)

/* Any thread may use it. With no `dir` it holds nothing. */
typedef struct {
    const char *dir;
    uint64_t max_bytes;
    bool shared; /* others may write to it */
    bool no_lock;
    unsigned most_wait; /* seconds, for a lock */
    const atomic_bool *cancelled;
    const kb_logger *logger;
    atomic_bool *warned; /* NULL for no warning */
    atomic_bool grown;
} kb_store;

/* XDG's place for it; NULL when there is no home. */
const char *kb_store_default_dir(kb_arena *arena);

/* Creates the folder, and checks that only its user can write to it, unless it is `shared`. If it cannot be
 * used, warns, leaves the cause as the thread's message and clears `dir`. */
bool kb_store_open(kb_store *store);

bool kb_store_get(kb_store *store, const kb_digest *key, kb_arena *arena, kb_bytes *out_content);
void kb_store_put(kb_store *store, const kb_digest *key, kb_bytes content);
void kb_store_remove(kb_store *store, const kb_digest *key);

typedef struct {
    int fd; /* -1 when there is no lock */
    char path[PATH_MAX];
} kb_store_lock;

/* The right to make an entry: others wait in here until kb_store_release(), the holder's death or
 * `most_wait`. False if another still has it. Release it in both cases. */
bool kb_store_take_lock(kb_store *store, const kb_digest *key, bool wait, kb_store_lock *out_lock);
void kb_store_release(kb_store_lock *lock);

typedef struct {
    uint64_t entries, bytes;
} kb_store_usage;

/* Removes the entries that were used longest ago until `keep_bytes` hold the rest, and returns what is left.
 */
kb_store_usage kb_store_trim(kb_store *store, uint64_t keep_bytes);
/* Trims to `max_bytes` if anything was put since the last time. */
void kb_store_tidy(kb_store *store);

#endif
