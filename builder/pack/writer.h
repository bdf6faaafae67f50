/* Writes an archive. Its bytes depend on the contents and the keys alone. */
#ifndef KB_WRITER_H
#define KB_WRITER_H

#include "compile/store.h"
#include "pack/contents.h"
#include "pack/signing.h"

#include <jansson.h>

typedef struct {
    const char *path;
    kb_signers signers; /* none: the archive is unsigned */
    kb_store *store;    /* may be NULL */
    unsigned threads;
    const atomic_bool *cancelled; /* may be NULL */
} kb_write_options;

/* Where the bytes went. */
typedef struct {
    uint64_t total, index, sources, raw_code, code[KB_FORMS];
    kb_digest header; /* which tells this archive from any other */
} kb_sizes;

/* The file appears whole or not at all. Sets each unit's built_by, and turns the cells' entries into rows. */
kb_status kb_write_archive(kb_contents *contents, const kb_write_options *options, kb_sizes *out_sizes);

/* describe.c: the expanded manifest, for people. NULL on failure. */
json_t *kb_describe(const char *name, const char *version, uint64_t generation, const kb_catalog *catalog);

#endif
