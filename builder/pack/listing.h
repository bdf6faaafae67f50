/* A whole archive, read for the tools: every row of its index and every cell. */
#ifndef KB_LISTING_H
#define KB_LISTING_H

#include "archive/reader.h"
#include "model/image.h"
#include "pack/contents.h"
#include "util/output.h"

typedef struct {
    kb_key key;
    kb_ref ref;
} kb_row;

typedef struct {
    kb_reader *reader;
    KB_LIST(kb_row) rows;
    kb_cells cells;
} kb_listing;

/* With no `trust` the signatures are not checked. Close it whether or not this fails. The rows and the cells
 * last as long as the arena. */
kb_status kb_listing_open(const char *path, const kb_trust *trust, kb_arena *arena, kb_listing *out_listing);
void kb_listing_close(kb_listing *listing);

kb_status kb_listing_image(const kb_listing *listing, const kb_cell *cell, kb_arena *arena,
                           kb_image *out_image);

/* Checks every byte of the file: each signature, whoever's it is, the hash of the body, and each blob. */
kb_status kb_listing_verify(const kb_listing *listing);
/* The same, and writes the very bytes that it checks to `fd`, with zeros for the header and the signatures.
 * `path` is for messages. */
kb_status kb_listing_copy(const kb_listing *listing, int fd, const char *path);

/* What the application calls an image's kernel. */
static inline const char *kb_kernel_name(const kb_unit *unit, const kb_image *image, size_t index) {
    return unit->kernels.count ? unit->kernels.at[index].name : image->kernels.at[index].name;
}

/* Of its images or its IR together. */
size_t kb_code_size(const kb_image *image);

json_t *kb_cell_json(const kb_catalog *catalog, const kb_cell *cell, const kb_key *key);
#define KB_CELL_HEADINGS "module\tarch\tmode\tbounds\tprofile\tform\tkey"
const char *kb_cell_columns(const kb_catalog *catalog, const kb_cell *cell, const kb_key *key,
                            kb_arena *arena);

#endif
