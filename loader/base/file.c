#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/memfd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void (*kb_on_look)(const char *path, bool listed);

static const char *looked_at(const char *path, bool listed) {
#ifndef KB_FOR_LOADING
    if (kb_on_look)
        kb_on_look(path, listed);
#endif
    (void)listed;
    return path;
}

bool kb_read_at(int fd, void *data, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (uint8_t *)data + done, size - done, (off_t)(offset + done));
        if (got == 0)
            errno = ENODATA;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* A write past the limit on file size, or to a pipe with no reader, raises a signal that would end the
 * application. It is held back and taken here. */
bool kb_write_all(int fd, kb_bytes bytes) {
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGXFSZ);
    sigaddset(&fatal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    int cause = 0;
    for (size_t done = 0; !cause && done < bytes.size;) {
        ssize_t put = write(fd, bytes.data + done, bytes.size - done);
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            cause = errno;
    }
    if (cause == EFBIG || cause == EPIPE)
        (void)sigtimedwait(&fatal, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return !cause;
}

static kb_status read_all(int fd, const char *path, size_t limit, kb_buf *content) {
    struct stat info;
    bool too_large = fstat(fd, &info) == 0 && (uint64_t)info.st_size > limit;
    while (!too_large) {
        uint8_t piece[16384];
        ssize_t got = read(fd, piece, sizeof piece);
        if (got == 0)
            return KBAKE_OK;
        if (got > 0)
            kb_buf_add(content, piece, (size_t)got);
        else if (errno != EINTR)
            return kb_fail_errno("read", path);
        KB_CHECK_MEMORY();
        too_large = content->size > limit;
    }
    return kb_fail(KBAKE_ERROR_LIMIT, "%s: larger than the limit of %zu bytes", path, limit);
}

kb_status kb_read_file(const char *path, size_t limit, kb_arena *arena, kb_bytes *out_bytes) {
    *out_bytes = kb_bytes_of("");
    int fd = open(looked_at(path, false), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return kb_fail_errno("open", path);
    kb_buf content = {0};
    kb_status status = read_all(fd, path, limit, &content);
    close(fd);
    if (!status)
        *out_bytes = kb_buf_take(&content, arena);
    kb_buf_free(&content);
    return kb_checked(status);
}

static bool write_to(const char *path, int flags, mode_t mode, kb_bytes bytes) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode);
    if (fd < 0)
        return false;
    bool written = kb_write_all(fd, bytes);
    return (close(fd) == 0) && written;
}

/* glibc has memfd_create() only since 2.27. */
int kb_memory_file(const char *name) {
    enum { FLAGS = MFD_CLOEXEC | MFD_ALLOW_SEALING, EXECUTABLE = 0x10 /* since Linux 6.3 */ };
    long fd = syscall(SYS_memfd_create, name, FLAGS | EXECUTABLE);
    return (int)(fd < 0 ? syscall(SYS_memfd_create, name, FLAGS) : fd);
}

void kb_close_all(const int *fds, size_t count) {
    int cause = errno;
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    errno = cause;
}

kb_status kb_write_file(const char *path, kb_bytes bytes, mode_t mode) {
    return write_to(path, O_TRUNC, mode, bytes) ? KBAKE_OK : kb_fail_errno("write", path);
}

bool kb_append_file(const char *path, kb_bytes bytes) {
    return write_to(path, O_APPEND, 0666, bytes);
}

bool kb_stat(const char *path, struct stat *out_info) {
    return stat(looked_at(path, false), out_info) == 0;
}

bool kb_is_file(const char *path) {
    struct stat info;
    return kb_stat(path, &info) && S_ISREG(info.st_mode);
}

bool kb_is_dir(const char *path) {
    struct stat info;
    return kb_stat(path, &info) && S_ISDIR(info.st_mode);
}

kb_status kb_make_dirs(const char *path, mode_t mode) {
    char part[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof part) {
        errno = ENAMETOOLONG;
        return kb_fail_errno("create the folder", path);
    }
    if (kb_is_dir(path))
        return KBAKE_OK;
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(part, path, end);
        part[end] = 0;
        int cause = mkdir(part, mode) == 0 ? 0 : errno;
        if (cause && !kb_is_dir(part)) {
            errno = cause == EEXIST ? ENOTDIR : cause;
            return kb_fail_errno("create the folder", part);
        }
    }
    return KBAKE_OK;
}

static int remove_one(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

void kb_remove_tree(const char *path) {
    (void)nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

kb_strings kb_list_dir(kb_arena *arena, const char *path) {
    kb_strings names = {0};
    DIR *dir = opendir(looked_at(path, true));
    if (!dir) {
        if (errno == ENOMEM)
            kb_note_no_memory();
        return names;
    }
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!kb_same(entry->d_name, ".") && !kb_same(entry->d_name, ".."))
            kb_strings_add(arena, &names, kb_strdup(arena, entry->d_name));
    closedir(dir);
    kb_strings_sort(&names);
    return names;
}

const char *kb_dirname(kb_arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return !slash ? "." : slash == path ? "/" : kb_strndup(arena, path, (size_t)(slash - path));
}

const char *kb_basename(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *kb_path_join(kb_arena *arena, const char *dir, const char *path) {
    return *path == '/' || kb_same(dir, ".") ? path : kb_format(arena, "%s/%s", dir, path);
}

const char *kb_path_normal(kb_arena *arena, const char *path) {
    char *normal = kb_alloc(arena, strlen(path) + 2, 1);
    if (!normal)
        return "";
    size_t root = *path == '/', size = root, floor = root;
    normal[0] = '/';
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        bool up = length == 2 && kb_starts_with(path, "..");
        if (up && size > floor) {
            while (size > floor && normal[--size] != '/')
                continue;
        } else if (!(length == 1 && *path == '.') && !(up && root)) {
            if (size > root)
                normal[size++] = '/';
            memcpy(normal + size, path, length);
            size += length;
            floor = up ? size : floor;
        }
        path += length;
    }
    normal[size] = 0;
    return size ? normal : ".";
}

const char *kb_real_path(kb_arena *arena, const char *path) {
    char real[PATH_MAX];
    if (realpath(looked_at(path, false), real))
        return kb_strdup(arena, real);
    if (errno == ENOMEM)
        kb_note_no_memory();
    return NULL;
}

const char *kb_absolute_path(kb_arena *arena, const char *path) {
    char here[PATH_MAX];
    return *path == '/' || !getcwd(here, sizeof here) ? kb_strdup(arena, path)
                                                      : kb_path_join(arena, here, path);
}

const char *kb_find_program(kb_arena *arena, const char *name) {
    const char *search = secure_getenv("PATH");
    kb_strings dirs = kb_split(arena, strchr(name, '/') ? "." : search ? search : "/usr/bin:/bin", ":");
    KB_EACH (dir, dirs) {
        const char *path = kb_path_join(arena, *dir, name);
        if (kb_is_file(path) && access(path, X_OK) == 0)
            return kb_absolute_path(arena, path);
    }
    return NULL;
}
