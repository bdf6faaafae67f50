/* Opens a synthetic archive, looks up COUNT entries from FIRST on, and prints the time and the peak memory.
 */
#include "bench.h"

#include <string.h>

/* Not getrusage(), whose peak starts at that of the parent process. */
static unsigned long peak_bytes(void) {
    char line[256];
    unsigned long kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        bench_fail("/proc/self/status", "cannot be read");
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kilobytes = strtoul(line + strlen("VmHWM:"), NULL, 10);
    fclose(status);
    return kilobytes * 1024;
}

static void look_up(kbake_archive *archive, unsigned long value) {
    char constants[64], expected[64];
    kbake_module *module;
    const kbake_kernel *kernel;
    snprintf(constants, sizeof constants, "factor=%lu", value);
    snprintf(expected, sizeof expected, SYNTHETIC_IMAGE, value % SYNTHETIC_IMAGES);
    bench_check(kbake_resolve(archive, "scale",
                              &(kbake_load_options){.target = "sm_80", .constants = constants}, &module));
    bench_check(kbake_get_kernel(module, "scale", &kernel));
    if (kernel->report->image_size != strlen(expected) ||
        memcmp(kernel->report->image, expected, strlen(expected)) != 0)
        bench_fail(constants, "served another entry's image");
    kbake_unload(module);
}

int main(int argc, char **argv) {
    if (argc != 5)
        bench_fail("usage", "kbake-bench-lookup A.kba NAME.pub FIRST COUNT");
    unsigned long first = strtoul(argv[3], NULL, 10), count = strtoul(argv[4], NULL, 10), found = 0;
    kbake_archive *archive;
    double start = bench_now();
    bench_check(kbake_open(
        argv[1], &(kbake_options){.trusted_key_file = argv[2], .no_cache = 1, .no_compile = 1}, &archive));
    double opened = bench_now();
    for (; found < count; found++)
        look_up(archive, first + found);
    double end = bench_now();
    printf("{\"found\": %lu, \"seconds\": %.9f, \"lookup_seconds\": %.9f, \"peak_bytes\": %lu}\n", found,
           end - start, end - opened, peak_bytes());
    kbake_close(archive);
    return 0;
}
