#include "util/jobs.h"

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define JOB_BYTES 1e9 /* an allowance for one compile */
#define GROUPS "/sys/fs/cgroup"

static const char *text_of(const char *dir, const char *name, kb_arena *arena) {
    kb_bytes bytes;
    return kb_read_file(kb_path_join(arena, dir, name), KB_MAX_TEXT, arena, &bytes)
               ? ""
               : (const char *)bytes.data;
}

static double number_after(const char *text, const char *words) {
    const char *found = strstr(text, words);
    return found ? strtod(found + strlen(words), NULL) : 0;
}

/* A limit that is absent, or "max", reads as 0. */
static double within(double jobs, double limit, double allowed) {
    return limit > 0 && allowed < jobs ? allowed : jobs;
}

/* The names are those of the first hierarchy, or of the unified one. Cached files give way. */
static double within_group(double jobs, const char *dir, bool unified, kb_arena *arena) {
    double limit = strtod(text_of(dir, unified ? "memory.max" : "memory.limit_in_bytes", arena), NULL),
           used = number_after(text_of(dir, "memory.stat", arena), unified ? "anon " : "total_rss ");
    char *rest;
    double quota = strtod(text_of(dir, "cpu.max", arena), &rest), period = strtod(rest, NULL);
    jobs = within(jobs, period, period > 0 ? (quota + period - 1) / period : 0);
    return within(jobs, limit, (limit - used) / JOB_BYTES);
}

unsigned kb_job_count(void) {
    kb_arena arena = {0};
    double available = 1024 * number_after(text_of("/proc", "meminfo", &arena), "MemAvailable:"),
           jobs = within(kb_core_count(), available, available / JOB_BYTES);
    kb_strings groups = kb_split(&arena, text_of("/proc/self", "cgroup", &arena), "\n");
    KB_EACH (line, groups) {
        bool unified = kb_starts_with(*line, "0::/");
        const char *root = unified ? GROUPS : GROUPS "/memory", *path = strchr(*line, '/');
        if (!unified && !strstr(*line, ":memory:/"))
            continue;
        for (const char *dir = kb_format(&arena, "%s%s", root, path); kb_starts_with(dir, root);
             dir = kb_dirname(&arena, dir))
            jobs = within_group(jobs, dir, unified, &arena);
    }
    kb_arena_free(&arena);
    return jobs < 1 ? 1 : (unsigned)jobs;
}

static int server = -1;

static bool is_pipe(const char *path, struct stat *out_info) {
    return stat(path, out_info) == 0 && S_ISFIFO(out_info->st_mode);
}

/* It is "fifo:PATH", or "R,W" for two descriptors, which make closes for a rule that has no '+'. They are
 * opened anew, since others share their flags. */
void kb_join_job_server(void) {
    static const char option[] = "--jobserver-auth=", fifo[] = "fifo:";
    const char *value = NULL;
    for (const char *at = getenv("MAKEFLAGS"); at && (at = strstr(at, option));)
        value = at += strlen(option);
    if (!value || server >= 0)
        return;
    kb_arena arena = {0};
    value = kb_strndup(&arena, value, strcspn(value, " "));
    kb_strings ends = kb_split(&arena, value, ",");
    const char *paths[2];
    struct stat infos[2];
    for (size_t i = 0; i < KB_COUNT(paths); i++)
        paths[i] = kb_starts_with(value, fifo)
                       ? value + strlen(fifo)
                       : kb_format(&arena, "/proc/self/fd/%s", i < ends.count ? ends.at[i] : "");
    if (is_pipe(paths[0], &infos[0]) && is_pipe(paths[1], &infos[1]) && infos[0].st_ino == infos[1].st_ino)
        server = open(paths[0], O_RDWR | O_NONBLOCK | O_CLOEXEC);
    kb_arena_free(&arena);
}

bool kb_take_job(char *out_token) {
    enum { WAIT_MS = 5 };
    return server < 0 || (poll(&(struct pollfd){.fd = server, .events = POLLIN}, 1, WAIT_MS) > 0 &&
                          read(server, out_token, 1) == 1);
}

void kb_return_job(char token) {
    if (server >= 0)
        (void)!write(server, &token, 1);
}
