/* Temporary files and folders that cannot pile up. The owner holds a lock on each, which the kernel releases
 * when the owner dies; whoever next creates one in the same folder removes those that nobody holds. */
#ifndef KB_TEMP_H
#define KB_TEMP_H

#include "base/file.h"

#include <limits.h>

#define KB_TEMP_PREFIX ".kbake-tmp-"

/* Zero-filled, it is nothing, and may be discarded. */
typedef struct {
    int fd;
    char path[PATH_MAX];
} kb_temp;

kb_status kb_temp_file(const char *dir, mode_t mode, kb_temp *out_temp);
/* A private folder in TMPDIR, or in the first usual place that can be written. */
kb_status kb_temp_dir(kb_temp *out_temp);
/* Renames a file into place, after fsync if `durable`. It is discarded on failure. */
kb_status kb_temp_publish(kb_temp *temp, const char *path, bool durable);
void kb_temp_discard(kb_temp *temp);
void kb_temp_sweep(const char *dir);

/* Whether `path` still names the open file: a sweep can take it between open and lock. */
bool kb_still_named(int fd, const char *path);

/* Writes a file whole or not at all. A device or pipe is written in place. */
kb_status kb_replace_file(const char *path, kb_bytes bytes, mode_t mode);

#endif
