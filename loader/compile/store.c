#include "compile/store.h"

#include "base/system.h"
#include "base/temp.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char magic[8];
    kb_digest key, content;
} entry_head;

static const char magic[8] = "kbakec1\n";

const char *kb_store_default_dir(kb_arena *arena) {
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (cache && *cache == '/')
        return kb_format(arena, "%s/kbake", cache);
    return home && *home == '/' ? kb_format(arena, "%s/.cache/kbake", home) : NULL;
}

static void warn_once(kb_store *store) {
    if (store->warned && !atomic_exchange(store->warned, true))
        kb_log(store->logger, KBAKE_LOG_WARNING, "going on without the disk cache: %s", kb_error());
}

static bool is_private(const kb_store *store, const struct stat *info) {
    return store->shared ||
           ((info->st_uid == geteuid() || info->st_uid == 0) && !(info->st_mode & (S_IWGRP | S_IWOTH)));
}

static bool path_in(const kb_store *store, const char *before, const kb_digest *key, const char *after,
                    char path[PATH_MAX]) {
    char hex[KB_HEX_SIZE] = "";
    if (key)
        kb_hex(key->bytes, sizeof key->bytes, hex);
    return store->dir && snprintf(path, PATH_MAX, "%s/%s%s%s", store->dir, before, hex, after) < PATH_MAX;
}

static kb_status check_dir(const kb_store *store, const char *name) {
    char path[PATH_MAX];
    struct stat info;
    if (!path_in(store, name, NULL, "", path))
        return kb_fail(KBAKE_ERROR_IO, "%s: the path is too long", store->dir);
    KB_TRY(kb_make_dirs(path, store->shared ? 0777 : 0700));
    if (stat(path, &info) == 0 && !is_private(store, &info))
        return kb_fail(KBAKE_ERROR_POLICY,
                       "%s: others can write to this folder, and code from it is not signed", path);
    return KBAKE_OK;
}

bool kb_store_open(kb_store *store) {
    if (!store->dir)
        kb_set_error("there is no home folder to keep it in; set KBAKE_CACHE_DIR");
    else if (!check_dir(store, "") && !check_dir(store, "entries") && !check_dir(store, "tmp"))
        return true;
    warn_once(store);
    store->dir = NULL;
    return false;
}

static bool read_entry(const kb_store *store, int fd, const kb_digest *key, kb_arena *arena,
                       kb_bytes *content) {
    struct stat info;
    entry_head head;
    if (fstat(fd, &info) != 0 || !is_private(store, &info) ||
        (uint64_t)info.st_size - sizeof head > KB_MAX_BLOB || !kb_read_at(fd, &head, sizeof head, 0) ||
        memcmp(head.magic, magic, sizeof magic) != 0 || !kb_same_digest(&head.key, key))
        return false;
    size_t size = (size_t)info.st_size - sizeof head;
    uint8_t *data = kb_alloc_raw(arena, size);
    if (!data || !kb_read_at(fd, data, size, sizeof head))
        return false;
    *content = (kb_bytes){data, size};
    kb_digest digest = kb_sha256(*content);
    return kb_same_digest(&digest, &head.content);
}

bool kb_store_get(kb_store *store, const kb_digest *key, kb_arena *arena, kb_bytes *out_content) {
    char path[PATH_MAX];
    int fd = path_in(store, "entries/", key, "", path)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return false;
    bool found = read_entry(store, fd, key, arena, out_content) && !kb_no_memory();
    if (found)
        (void)futimens(fd, NULL);
    close(fd);
    return found;
}

void kb_store_put(kb_store *store, const kb_digest *key, kb_bytes content) {
    char dir[PATH_MAX], path[PATH_MAX];
    if (!path_in(store, "tmp", NULL, "", dir) || !path_in(store, "entries/", key, "", path))
        return;
    entry_head head = {.key = *key, .content = kb_sha256(content)};
    memcpy(head.magic, magic, sizeof magic);
    kb_temp temp = {0};
    kb_status status = kb_checked(kb_temp_file(dir, store->shared ? 0666 : 0600, &temp));
    if (!status && !(kb_write_all(temp.fd, (kb_bytes){(const uint8_t *)&head, sizeof head}) &&
                     kb_write_all(temp.fd, content)))
        status = kb_fail_errno("write", dir);
    if (!status)
        status = kb_temp_publish(&temp, path, false);
    kb_temp_discard(&temp);
    if (status)
        warn_once(store);
    store->grown = true;
}

void kb_store_remove(kb_store *store, const kb_digest *key) {
    char path[PATH_MAX];
    if (path_in(store, "entries/", key, "", path))
        (void)unlink(path);
}

bool kb_store_take_lock(kb_store *store, const kb_digest *key, bool wait, kb_store_lock *out_lock) {
    enum { MOST_MISMATCHES = 16 }; /* where names and inodes never agree, there is no lock to be had */
    kb_store_lock *lock = out_lock;
    double deadline = kb_now() + store->most_wait;
    unsigned mismatches = 0;
    lock->fd = -1;
    if (store->no_lock || !path_in(store, "tmp/" KB_TEMP_PREFIX, key, ".lock", lock->path))
        return true;
    for (unsigned pause_us = 1000;; pause_us += pause_us < 20000 ? pause_us : 0) {
        lock->fd = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, store->shared ? 0666 : 0600);
        if (lock->fd < 0)
            return true;
        int cause = flock(lock->fd, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        if (!cause && kb_still_named(lock->fd, lock->path))
            return true;
        close(lock->fd);
        lock->fd = -1;
        if (cause ? cause != EWOULDBLOCK && cause != EINTR : ++mismatches > MOST_MISMATCHES) {
            (void)unlink(lock->path); /* this file system has no locks */
            return true;
        }
        if (!wait || kb_now() > deadline || (store->cancelled && *store->cancelled))
            return false;
        usleep(pause_us);
    }
}

void kb_store_release(kb_store_lock *lock) {
    if (lock->fd < 0)
        return;
    (void)unlink(lock->path);
    (void)flock(lock->fd, LOCK_UN); /* a forked child may share the descriptor */
    close(lock->fd);
    lock->fd = -1;
}

typedef struct {
    const char *path;
    uint64_t size;
    struct timespec used;
} entry;

static int by_use(const void *a, const void *b) {
    const struct timespec *x = &((const entry *)a)->used, *y = &((const entry *)b)->used;
    return x->tv_sec != y->tv_sec ? (x->tv_sec > y->tv_sec) - (x->tv_sec < y->tv_sec)
                                  : (x->tv_nsec > y->tv_nsec) - (x->tv_nsec < y->tv_nsec);
}

kb_store_usage kb_store_trim(kb_store *store, uint64_t keep_bytes) {
    kb_store_usage usage = {0};
    char dir[PATH_MAX];
    if (path_in(store, "tmp", NULL, "", dir))
        kb_temp_sweep(dir);
    if (!path_in(store, "entries", NULL, "", dir))
        return usage;
    kb_arena arena = {0};
    KB_LIST(entry) entries = {0};
    kb_strings names = kb_list_dir(&arena, dir);
    KB_EACH (name, names) {
        struct stat info;
        const char *path = kb_path_join(&arena, dir, *name);
        if (strspn(*name, "0123456789abcdef") == KB_HEX_SIZE - 1 && lstat(path, &info) == 0) {
            KB_ADD(&arena, entries, (entry){path, (uint64_t)info.st_size, info.st_mtim});
            usage.entries++, usage.bytes += (uint64_t)info.st_size;
        }
    }
    if (entries.count && usage.bytes > keep_bytes)
        qsort(entries.at, entries.count, sizeof *entries.at, by_use);
    KB_EACH (oldest, entries)
        if (usage.bytes > keep_bytes && (unlink(oldest->path) == 0 || errno == ENOENT))
            usage.entries--, usage.bytes -= oldest->size;
    kb_arena_free(&arena);
    return usage;
}

void kb_store_tidy(kb_store *store) {
    if (atomic_exchange(&store->grown, false))
        kb_store_trim(store, store->max_bytes);
}
