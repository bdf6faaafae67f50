#include "base/temp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/random.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Where locks do not work, or work on one host only, age alone shows that a file was abandoned. */
enum { ABANDONED_SECONDS = 24 * 60 * 60, ATTEMPTS = 16 };

bool kb_still_named(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino &&
           opened.st_dev == named.st_dev;
}

/* Names carry the host, so that no node takes another's file for dead on a file system with local locks. */
static uint32_t host_tag(void) {
    char name[256] = "";
    uint32_t tag = 0;
    (void)gethostname(name, sizeof name - 1);
    for (const char *c = name; *c; c++)
        tag = tag * 31 + (uint8_t)*c;
    return tag;
}

static void sweep_one(const char *path, bool ours) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat info;
    /* A shared lock: NFS grants an exclusive one only to a writer. */
    bool unheld = flock(fd, LOCK_SH | LOCK_NB) == 0, held = !unheld && errno == EWOULDBLOCK;
    if (!held && fstat(fd, &info) == 0 && info.st_uid == geteuid() && kb_still_named(fd, path) &&
        ((unheld && ours) || time(NULL) - info.st_mtime > ABANDONED_SECONDS))
        kb_remove_tree(path);
    close(fd);
}

void kb_temp_sweep(const char *dir) {
    DIR *listing = opendir(dir);
    if (!listing)
        return;
    char ours[32], path[PATH_MAX];
    snprintf(ours, sizeof ours, KB_TEMP_PREFIX "%08" PRIx32, host_tag());
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (kb_starts_with(entry->d_name, KB_TEMP_PREFIX) &&
            snprintf(path, sizeof path, "%s/%s", dir, entry->d_name) < (int)sizeof path)
            sweep_one(path, kb_starts_with(entry->d_name, ours) || kb_ends_with(entry->d_name, ".lock"));
    closedir(listing);
}

static int create(const char *path, bool folder, mode_t mode) {
    if (!folder)
        return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (mkdir(path, mode) != 0)
        return -1;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT)
        errno = EEXIST; /* swept at once: try another name */
    return fd;
}

static kb_status make(const char *dir, bool folder, mode_t mode, kb_temp *temp) {
    kb_temp_sweep(dir);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        uint64_t random = (uint64_t)getpid() << 32 | (uint32_t)(clock() + attempt);
        (void)syscall(SYS_getrandom, &random, sizeof random, GRND_NONBLOCK);
        errno = ENAMETOOLONG;
        if (snprintf(temp->path, sizeof temp->path, "%s/" KB_TEMP_PREFIX "%08" PRIx32 "-%016" PRIx64, dir,
                     host_tag(), random) >= (int)sizeof temp->path)
            break;
        temp->fd = create(temp->path, folder, mode);
        if (temp->fd < 0 && errno != EEXIST)
            break;
        if (temp->fd < 0)
            continue;
        bool taken = flock(temp->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!taken && kb_still_named(temp->fd, temp->path))
            return KBAKE_OK;
        (void)remove(temp->path);
        close(temp->fd);
        errno = ESTALE;
    }
    temp->path[0] = 0;
    return kb_fail_errno("create a file in the folder", dir);
}

kb_status kb_temp_file(const char *dir, mode_t mode, kb_temp *out_temp) {
    return make(dir, false, mode, out_temp);
}

kb_status kb_temp_dir(kb_temp *out_temp) {
    const char *places[] = {secure_getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    kb_status status = KBAKE_ERROR_IO;
    for (size_t i = 0; status && i < KB_COUNT(places); i++)
        if (places[i] && *places[i] == '/')
            status = make(places[i], true, 0700, out_temp);
    return status;
}

kb_status kb_temp_publish(kb_temp *temp, const char *path, bool durable) {
    kb_status status = KBAKE_OK;
    if ((durable && fsync(temp->fd) != 0 && errno != EINVAL) || rename(temp->path, path) != 0)
        status = kb_fail_errno("write", path);
    kb_temp_discard(temp);
    return status;
}

void kb_temp_discard(kb_temp *temp) {
    if (!temp->path[0])
        return;
    if (unlink(temp->path) != 0 && errno != ENOENT)
        kb_remove_tree(temp->path);
    close(temp->fd);
    temp->path[0] = 0;
}

kb_status kb_replace_file(const char *path, kb_bytes bytes, mode_t mode) {
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return kb_write_file(path, bytes, mode);
    kb_arena arena = {0};
    kb_temp temp = {0};
    kb_status status = kb_checked(kb_temp_file(kb_dirname(&arena, path), mode, &temp));
    kb_arena_free(&arena);
    if (!status && !kb_write_all(temp.fd, bytes))
        status = kb_fail_errno("write", path);
    if (!status)
        status = kb_temp_publish(&temp, path, true);
    kb_temp_discard(&temp);
    return status;
}
