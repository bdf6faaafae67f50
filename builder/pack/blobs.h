/* The pack: each distinct blob once, compressed against the earlier one that it most resembles. The result
 * depends on the blobs and their order alone. */
#ifndef KB_BLOBS_H
#define KB_BLOBS_H

#include "archive/format.h"
#include "compile/store.h"
#include "pack/contents.h"

typedef struct {
    const kb_entry *entry;
    size_t family; /* only blobs of one family rest on one another: damaged code never takes the sources with
                      it */
    size_t base;   /* or KB_ABSENT */
    unsigned depth;
    bool is_base;
    bool thorough; /* worth ten times the time to compress, and a slower first load */
    kb_ref ref;
} kb_blob;

typedef struct {
    const kb_contents *contents;
    kb_store *store; /* remembers compressed blobs; may be NULL */
    unsigned threads;
    const atomic_bool *cancelled; /* may be NULL */
    KB_LIST(kb_blob) blobs;
    kb_temp file;
    uint64_t size;
} kb_pack;

/* Appends the blobs to the pack's file, and fills in their refs. */
kb_status kb_pack_blobs(kb_pack *pack);
/* Appends one that has no base. */
kb_status kb_pack_alone(kb_pack *pack, kb_bytes content, kb_ref *out_ref);

#endif
