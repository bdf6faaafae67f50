/* Cached results that hold while the files that were read for them stay as they were.
 *
 * A key covers what kbake hands to a tool. What the tool reads besides is known only after it has run, so an
 * entry carries that as its basis: the digests of lists, each an entry of its own, of paths and their
 * contents. */
#ifndef KB_MEMO_H
#define KB_MEMO_H

#include "compile/tools.h"

typedef struct {
    KB_LIST(kb_digest) lists;
    bool unsure; /* some reads are not known, so nothing that rests on it is kept */
} kb_basis;

/* Adds the reply's absolute paths. */
void kb_basis_add(kb_tools *tools, const kb_task *task, const kb_reply *reply, kb_arena *arena,
                  kb_basis *basis);
void kb_basis_join(kb_arena *arena, kb_basis *basis, const kb_basis *other);

/* Ends a key, with the build id of kbake. */
kb_digest kb_memo_key(kb_codec *codec);
/* Adds the values of the variables that its tools see. */
void kb_put_variables(kb_codec *codec, kb_backend_id backend);
/* Adds what decides the tools for a unit: each one that may be picked. With `link_only`, the linkers alone.
 */
void kb_put_tools(kb_codec *codec, kb_tools *tools, const kb_unit *unit, const kb_target *target,
                  bool link_only);

/* A hit adds the entry's basis to `basis`. */
bool kb_memo_get(kb_tools *tools, kb_store *store, const kb_digest *key, kb_arena *arena, kb_basis *basis,
                 kb_bytes *out_content);
/* The same, or else the right to make the entry. Release the lock in both cases. */
bool kb_memo_claim(kb_tools *tools, kb_store *store, const kb_digest *key, kb_arena *arena, kb_basis *basis,
                   kb_bytes *out_content, kb_store_lock *out_lock);
void kb_memo_put(kb_store *store, const kb_digest *key, const kb_basis *basis, kb_bytes content);

/* A file's times move in ticks, of up to two seconds. Until its tick is over, they may hide a second edit. */
bool kb_is_settled(const struct stat *info);
/* Zeros if there is no such file. */
kb_digest kb_file_digest(kb_tools *tools, const char *path);

#endif
