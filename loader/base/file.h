/* Files, folders and paths. */
#ifndef KB_FILE_H
#define KB_FILE_H

#include "base/memory.h"

#include <sys/stat.h>
#include <sys/types.h>

/* The most that is read from one file or held in one blob. */
#define KB_MAX_BLOB ((size_t)1 << 30)

/* These two carry on after short transfers and signals. A read past the end fails with ENODATA. */
bool kb_read_at(int fd, void *data, size_t size, uint64_t offset);
bool kb_write_all(int fd, kb_bytes bytes);

/* A file in memory that can be run and sealed, and is closed on exec. */
int kb_memory_file(const char *name);

/* Passes over those that are negative, and leaves errno alone. */
void kb_close_all(const int *fds, size_t count);

/* The content is followed by a NUL. A pipe will do. More than `limit` bytes is KBAKE_ERROR_LIMIT. */
kb_status kb_read_file(const char *path, size_t limit, kb_arena *arena, kb_bytes *out_bytes);
/* In place, for private folders. temp.h publishes a file whole or not at all. */
kb_status kb_write_file(const char *path, kb_bytes bytes, mode_t mode);
/* One write, so that the lines of several processes do not mix. Leaves the thread's message alone. */
bool kb_append_file(const char *path, kb_bytes bytes);

/* If set, it hears of each path that a function here reads, lists or asks after. A build relies on that to
 * know that nothing has changed, so ask with kb_stat(). */
extern void (*kb_on_look)(const char *path, bool listed);
bool kb_stat(const char *path, struct stat *out_info);
bool kb_is_file(const char *path);
bool kb_is_dir(const char *path);
kb_status kb_make_dirs(const char *path, mode_t mode);
/* Never follows a link. */
void kb_remove_tree(const char *path);
/* The names in a folder, sorted; none if it cannot be read. */
kb_strings kb_list_dir(kb_arena *arena, const char *path);

const char *kb_dirname(kb_arena *arena, const char *path);
const char *kb_basename(const char *path);
/* `path` itself if it is absolute. */
const char *kb_path_join(kb_arena *arena, const char *dir, const char *path);
/* Drops ".", and ".." where it follows a name, by spelling alone. */
const char *kb_path_normal(kb_arena *arena, const char *path);
/* NULL if there is no such file. */
const char *kb_real_path(kb_arena *arena, const char *path);
const char *kb_absolute_path(kb_arena *arena, const char *path);
/* Searches PATH for a name with no slash. NULL if there is no such program. */
const char *kb_find_program(kb_arena *arena, const char *name);

#endif
