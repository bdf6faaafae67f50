/* Finds each of a module's COUNT kernels by a short C++ name, and prints the times. */
#include "bench.h"

static void find(kbake_module *module, unsigned long number) {
    char name[64];
    const kbake_kernel *kernel;
    snprintf(name, sizeof name, "step< %lu >", number);
    bench_check(kbake_get_kernel(module, name, &kernel));
}

int main(int argc, char **argv) {
    if (argc != 4)
        bench_fail("usage", "kbake-bench-names A.kba NAME.pub COUNT");
    unsigned long count = strtoul(argv[3], NULL, 10);
    kbake_archive *archive;
    kbake_module *module;
    bench_check(kbake_open(argv[1], &(kbake_options){.trusted_key_file = argv[2]}, &archive));
    bench_check(kbake_resolve(archive, "steps", &(kbake_load_options){.target = "sm_80"}, &module));
    double start = bench_now();
    find(module, 0);
    double indexed = bench_now();
    for (unsigned long i = 0; i < count; i++)
        find(module, i);
    printf("{\"first_seconds\": %.9f, \"each_seconds\": %.9f}\n", indexed - start,
           (bench_now() - indexed) / (double)count);
    kbake_unload(module);
    kbake_close(archive);
    return 0;
}
