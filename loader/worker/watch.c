/* Turns the tracer on for a task, and its notes into the reply's reads. */
#include "worker/worker.h"

#include "base/map.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

KB_EMBED(kb_tracer, KB_TRACER_FILE);

static int notes = -1;
static kb_trace *trace;

static const char *path_of(kb_work *work, int fd) {
    return kb_format(work->arena, "/proc/%d/fd/%d", getpid(), fd);
}

/* Only the pages that are written take memory. */
static void make_trace(void) {
    struct rlimit limit;
    size_t size = 256 << 20;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        size = limit.rlim_cur;
    notes = kb_memory_file("kbake-trace");
    void *address = size > sizeof *trace && ftruncate(notes, (off_t)size) == 0
                        ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, notes, 0)
                        : MAP_FAILED;
    if (address != MAP_FAILED)
        (trace = address)->room = size - sizeof *trace - 1; /* so that a NUL follows */
}

void kb_watch_start(kb_work *work) {
    if (notes < 0) {
        int tracer = kb_memory_file("kbake-tracer");
        if (kb_write_all(tracer, (kb_bytes){(const uint8_t *)kb_tracer, (size_t)(kb_tracer_end - kb_tracer)}))
            setenv("LD_PRELOAD", path_of(work, tracer), 1);
        make_trace();
    }
    if (!trace)
        return;
    memset(trace->records, 0, trace->used < trace->room ? trace->used : trace->room);
    trace->used = 0;
    setenv(KB_TRACE_VARIABLE, path_of(work, notes), 1);
}

static bool is_passing(const kb_work *work, const char *path) {
    return kb_starts_with_any(path, "/proc/ /sys/ /dev/ kbake-main-") || kb_starts_with(path, work->dir) ||
           kb_ends_with(path, ".gch") || kb_ends_with(path, ".pch") || kb_ends_with(path, "kbake/kernel.h") ||
           kb_contains_any(path, work->ops->scratch) ||
           (kb_starts_with(path, ".kbake") && !kb_starts_with(path, KB_PROJECT_LINK "/") &&
            !kb_starts_with(path, KB_ROOT_LINK "/"));
}

/* Undoes the links by which folders with unusual names are passed. */
static const char *plain_path(kb_work *work, const char *path) {
    char target[4096] = "";
    path += kb_starts_with(path, KB_WORKING_DIR) ? strlen(KB_WORKING_DIR) : 0;
    while (kb_starts_with(path, "./"))
        path += 2;
    const char *rest = kb_starts_with(path, KB_DIR_LINK) ? strchr(path + strlen(KB_DIR_LINK), '/') : NULL;
    return rest && readlink(kb_strndup(work->arena, path, (size_t)(rest - path)), target, sizeof target - 1) >
                       0
               ? kb_format(work->arena, "%s%s", target + (*target == '/' ? 0 : strlen("../")), rest)
               : path;
}

static uint64_t state_now(const char *path) {
    struct stat info;
    return kb_state_of(stat(path, &info) == 0 ? &info : NULL);
}

static void add_read(kb_work *work, kb_map *seen, kb_read read) {
    kb_reads *reads = &work->reply.reads;
    size_t at = kb_map_add(work->arena, seen, kb_bytes_of(read.path), reads->count);
    if (at >= reads->count)
        KB_ADD(work->arena, *reads, read);
    else if (read.kind)
        reads->at[at].kind = read.kind;
}

void kb_watch_end(kb_work *work) {
    const kb_task *task = work->task;
    kb_map seen = {0};
    bool watched = getenv(KB_TRACE_VARIABLE), program = kb_is_program(task->tool);
    bool saw_input = task->operation != KB_PREPROCESS || !program;
    unsetenv(KB_TRACE_VARIABLE);
    kb_bytes all = watched ? (kb_bytes){trace->records, trace->used} : (kb_bytes){0};
    watched = watched && all.size <= trace->room;
    for (size_t at = 0; watched && at + KB_TRACE_PATH_AT < all.size;) {
        const char *path = (const char *)all.data + at + KB_TRACE_PATH_AT;
        kb_read read = {plain_path(work, path), all.data[at + sizeof read.state] % KB_READ_KINDS, 0};
        memcpy(&read.state, all.data + at, sizeof read.state);
        at += KB_TRACE_PATH_AT + strlen(path) + 1;
        saw_input |= kb_same(read.path, KB_MACROS_FILE);
        if (*path && read.state != KB_STATE_OTHER && !is_passing(work, read.path))
            add_read(work, &seen, read);
    }
    kb_strings libraries = program ? (kb_strings){0} : kb_loaded_libraries(work->arena);
    KB_EACH (path, libraries)
        add_read(work, &seen, (kb_read){*path, KB_READ_LIBRARY, state_now(*path)});
    work->reply.traced = watched && saw_input;
}
