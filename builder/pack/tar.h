/* The tar file around an archive's parts. */
#ifndef KB_TAR_H
#define KB_TAR_H

#include "archive/format.h"
#include "base/temp.h"

/* Writes every member, with zeros for the header and the signatures. Fills in the header's offsets, its file
 * size and the hash of the body. `path` is for messages. */
kb_status kb_write_tar(int fd, const char *path, kb_bytes index, const kb_temp *pack, uint64_t pack_size,
                       kb_bytes manifest, kb_header *header);
/* Puts the header and the signatures in their places. */
kb_status kb_write_front(int fd, const char *path, const kb_front *front);

#endif
