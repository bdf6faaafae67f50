/* Reads one archive. Everything is read into private memory and checked there against a hash that leads back
 * to the signed header, before it is parsed or decompressed. Any thread may use an open reader. */
#ifndef KB_READER_H
#define KB_READER_H

#include "archive/trust.h"
#include "base/map.h"
#include "model/catalog.h"

#include <pthread.h>

typedef struct {
    kb_bytes bytes;
    bool folded;
} kb_unpacked;

typedef struct {
    const char *path;
    int fd;          /* -1 for an archive in memory, */
    kb_bytes memory; /* which is here */
    kb_front front;
    kb_public_key signer; /* the trusted key whose signature was checked */
    kb_header header;
    kb_catalog catalog;

    pthread_mutex_t lock;
    kb_arena arena;
    kb_map kept; /* pages and base blobs, by their digests, until the reader is closed */
    KB_LIST(kb_unpacked) kept_list;
    size_t kept_size;
    struct ZSTD_DCtx_s *spare_decoder;
} kb_reader;

/* Reads `memory` if it has data, else the file. With no `trust` the signatures are not checked: only for
 * tools that show or sign an archive, and never to load code. */
kb_status kb_reader_open(const char *path, kb_bytes memory, const kb_trust *trust, kb_reader **out_reader);
void kb_reader_close(kb_reader *reader);
/* KBAKE_ERROR_POLICY for an archive of another name (unless that is NULL) or an older generation. */
kb_status kb_reader_demand(const kb_reader *reader, const char *name, uint64_t min_generation);

kb_status kb_reader_read(const kb_reader *reader, uint64_t offset, void *data, size_t size);
/* The page may be put in the arena. */
kb_status kb_reader_page(kb_reader *reader, const kb_ref *ref, size_t row_size, kb_arena *arena,
                         kb_bytes *out_page);
kb_status kb_reader_find(kb_reader *reader, const kb_key *key, kb_ref *out_ref, bool *out_found);
/* The content is aligned, and lives as long as both the arena and the reader. */
kb_status kb_reader_blob(kb_reader *reader, const kb_ref *ref, kb_arena *arena, kb_bytes *out_content);

#endif
