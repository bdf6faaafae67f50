/* An application of release 0.1, built against that release's header. It runs beside a frozen archive. */
#include "kbake/kbake.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void check(kbake_status status) {
    if (!status)
        return;
    fprintf(stderr, "%s: %s\n", kbake_status_name(status), kbake_last_error());
    exit(1);
}

/* Zeros at the end of a page, so that a library that reads its own, larger struct crashes. */
static void *before_a_guard(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0)
        exit(2);
    return pages + page - size;
}

static void count_message(void *user, kbake_log_level level, const char *message) {
    *(int *)user += level == KBAKE_LOG_INFO && strstr(message, "192, 2, 100");
}

int main(void) {
    int messages = 0;
    kbake_options *options = before_a_guard(sizeof *options);
    kbake_load_options *wish = before_a_guard(sizeof *wish); /* its size is left 0 */
    kbake_archive *archive;
    kbake_module *module;
    const kbake_kernel *kernel;
    *options = (kbake_options){.size = sizeof *options,
                               .trusted_key_file = "key.pub",
                               .name = "frozen",
                               .min_generation = 8,
                               .no_compile = 1,
                               .print_bounds = 1,
                               .log = count_message,
                               .log_user = &messages};
    printf("too old: %d\n", kbake_open("a.kba", options, &archive) == KBAKE_ERROR_POLICY);
    options->min_generation = 7;
    check(kbake_open("a.kba", options, &archive));
    const kbake_archive_info *info = kbake_get_info(archive, 0);
    printf("%s %s %d\n", info->name, info->version, (int)info->generation);

    wish->bounds_file = "tuned.h";
    wish->profile = "offline";
    check(kbake_prefetch(archive, "scale", wish));
    check(kbake_load(archive, "scale", wish, &module));
    check(kbake_get_kernel(module, kbake_kernel_name(module, 0), &kernel));
    printf("%s from %s for %s: %u threads, %u blocks, grid %u; logged %d\n", kernel->name,
           kbake_origin_name(kernel->report->origin), kernel->report->target, kernel->block,
           kernel->min_blocks, kernel->grid, messages);

    float shift = 2;
    void *address;
    size_t size;
    check(kbake_set_variable(module, "shift", &shift, sizeof shift));
    check(kbake_get_variable(module, "shift", NULL, &address, &size));
    check(kbake_launch(kernel, 0, 0, NULL, (void *[]){&address}));
    kbake_unload(module);
    kbake_close(archive);
    return 0;
}
