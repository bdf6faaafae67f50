/* A library for LD_PRELOAD that plays a faulty system. Its variables:
 *
 *   FAULT        one of `faults` below
 *   FAULT_IN     only for paths that start with this
 *   FAULT_FROM   only from the Nth call that changes something (default 1)
 *   FAULT_WORKER set: in compile workers, and not in the program that starts them
 *   FAULT_MARK   a folder to create when the fault strikes
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CREATE = 1,
    WRITE = 2,
    RENAME = 4,
    REMOVE = 8,
    LOCK = 16,
    READ = 32,
    SEND = 64,
    STAT = 128,
    SIGNAL = 256,
    HASH = 512
};
enum { DIE = -1, PRETEND = -2, CHANGES = CREATE | WRITE | RENAME | REMOVE | LOCK | SEND };

static const struct fault {
    const char *name;
    int calls, effect; /* an errno, DIE or PRETEND */
} faults[] = {{"kill", CHANGES, DIE},
              {"full", CREATE | WRITE | RENAME, ENOSPC},
              {"quota", WRITE, EDQUOT},
              {"read-only", CREATE | WRITE | RENAME | REMOVE, EROFS},
              {"no-locks", LOCK, ENOLCK},
              {"local-locks", LOCK, PRETEND},
              {"unseen", READ | REMOVE, ENOENT},
              {"nameless", STAT, ENOENT},
              {"stale", READ | REMOVE, ESTALE},
              {"no-signals", SIGNAL, PRETEND},
              {"no-hashes", HASH, PRETEND}};

static const struct fault *fault;
static char within[PATH_MAX], mark[PATH_MAX];
static long from = 1;
static atomic_long changes;

static bool path_of(const char *link, char path[PATH_MAX]) {
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = 0;
    return length > 0;
}

/* A worker clears its environment, so all is read here. */
__attribute__((constructor)) static void start(void) {
    const char *name = getenv("FAULT"), *in = getenv("FAULT_IN"), *first = getenv("FAULT_FROM"),
               *where = getenv("FAULT_MARK");
    char program[PATH_MAX];
    bool worker = path_of("/proc/self/exe", program) && strstr(program, "kbake-worker");
    for (size_t i = 0; name && i < sizeof faults / sizeof *faults; i++)
        if (strcmp(faults[i].name, name) == 0 && worker == (getenv("FAULT_WORKER") != NULL))
            fault = &faults[i];
    snprintf(within, sizeof within, "%s", in ? in : "");
    snprintf(mark, sizeof mark, "%s", where ? where : "");
    from = first ? strtol(first, NULL, 10) : 1;
}

/* True if the call is to return *result at once. */
static bool strikes(int call, const char *path, int *result) {
    if (!fault || !(fault->calls & call) || strncmp(path, within, strlen(within)) != 0 || ++changes < from)
        return false;
    syscall(SYS_mkdirat, AT_FDCWD, mark, 0700);
    if (fault->effect == DIE)
        raise(SIGKILL);
    *result = fault->effect == PRETEND ? 0 : -1;
    errno = fault->effect;
    return true;
}

static bool strikes_file(int call, int fd, int *result) {
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return fault && fd > STDERR_FILENO && path_of(link, path) &&
           (fault->effect == DIE || (*path == '/' && !strstr(path, "/memfd:"))) &&
           strikes(call, path, result);
}

#define PASS_ON(name, struck, ...)                                                                           \
    int result;                                                                                              \
    if (struck)                                                                                              \
        return result;                                                                                       \
    __typeof__(name) *next;                                                                                  \
    void *address = dlsym(RTLD_NEXT, #name);                                                                 \
    memcpy(&next, &address, sizeof address);                                                                 \
    return next(__VA_ARGS__)

int open64(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    PASS_ON(open64, strikes(flags & O_CREAT ? CREATE : READ, path, &result), path, flags, mode);
}

int lstat64(const char *path, struct stat64 *info) {
    PASS_ON(lstat64, strikes(STAT, path, &result), path, info);
}

int mkdir(const char *path, mode_t mode) {
    PASS_ON(mkdir, strikes(CREATE, path, &result), path, mode);
}

int rename(const char *old, const char *path) {
    PASS_ON(rename, strikes(RENAME, path, &result), old, path);
}

int unlink(const char *path) {
    PASS_ON(unlink, strikes(REMOVE, path, &result), path);
}

int remove(const char *path) {
    PASS_ON(remove, strikes(REMOVE, path, &result), path);
}

ssize_t write(int fd, const void *data, size_t size) {
    PASS_ON(write, strikes_file(WRITE, fd, &result), fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
    PASS_ON(pwrite64, strikes_file(WRITE, fd, &result), fd, data, size, at);
}

int fsync(int fd) {
    PASS_ON(fsync, strikes_file(WRITE, fd, &result), fd);
}

int flock(int fd, int operation) {
    PASS_ON(flock, strikes_file(LOCK, fd, &result), fd, operation);
}

ssize_t send(int fd, const void *data, size_t size, int flags) {
    PASS_ON(send, strikes_file(SEND, fd, &result), fd, data, size, flags);
}

int kill(pid_t process, int number) {
    PASS_ON(kill, strikes(SIGNAL, "", &result), process, number);
}

int EVP_Digest(const void *data, size_t size, void *digest, void *length, const void *kind, void *engine);
int EVP_Digest(const void *data, size_t size, void *digest, void *length, const void *kind, void *engine) {
    PASS_ON(EVP_Digest, strikes(HASH, "", &result), data, size, digest, length, kind, engine);
}

/* Locks that hold on one host only, as with Lustre's localflock: each process is a host of its own. */
int gethostname(char *name, size_t size) {
    PASS_ON(gethostname,
            (result = 0, fault && fault->effect == PRETEND && snprintf(name, size, "%d", getpid()) > 0), name,
            size);
}
