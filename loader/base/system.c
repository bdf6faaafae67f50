#include "base/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

double kb_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static unsigned long long quota_cores(void) {
    char text[64] = "", *rest;
    int fd = open("/sys/fs/cgroup/cpu.max", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    (void)!read(fd, text, sizeof text - 1);
    close(fd);
    unsigned long long quota = strtoull(text, &rest, 10), period = strtoull(rest, NULL, 10);
    return period ? (quota + period - 1) / period : 0;
}

unsigned kb_core_count(void) {
    cpu_set_t set;
    long cores =
        sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
    unsigned long long quota = quota_cores();
    return cores < 1 ? 1 : quota && quota < (unsigned long)cores ? (unsigned)quota : (unsigned)cores;
}

bool kb_start_thread(pthread_t *out_thread, void *(*run)(void *), void *argument) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(out_thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result == 0;
}

kb_status kb_bind_symbols(void *library, const char *prefix, const kb_symbol *symbols, size_t count,
                          void *functions) {
    for (size_t i = 0; i < count; i++) {
        char name[96];
        snprintf(name, sizeof name, "%s%s", prefix, symbols[i].name);
        void *address = dlsym(library, name);
        if (!address && !symbols[i].optional)
            return kb_fail(KBAKE_ERROR_DRIVER, "it lacks the function %s", name);
        memcpy((char *)functions + symbols[i].offset, &address, sizeof address);
    }
    return KBAKE_OK;
}

typedef struct {
    kb_arena *arena;
    kb_strings paths;
} library_list;

static int note_library(struct dl_phdr_info *info, size_t size, void *user) {
    library_list *list = user;
    (void)size;
    if (info->dlpi_name && strchr(info->dlpi_name, '/'))
        kb_strings_add(list->arena, &list->paths, kb_strdup(list->arena, info->dlpi_name));
    return 0;
}

kb_strings kb_loaded_libraries(kb_arena *arena) {
    library_list list = {.arena = arena};
    dl_iterate_phdr(note_library, &list);
    return list.paths;
}
