/* `squares` runs a kernel and checks its results. `squares TARGET` shows which image such a GPU would get. */
#include ARCHIVE_HEADER
#include "formula.h"

#include <dlfcn.h>
#include <kbake/kbake.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 50000 };

static void require(bool ok, const char *problem) {
    if (!ok) {
        fprintf(stderr, "squares: %s\n", problem);
        exit(1);
    }
}

static void check(kbake_status status) {
    require(status == KBAKE_OK, kbake_last_error());
}

/* A real application calls its CUDA or HIP runtime. This one borrows from the driver that kbake_load()
 * opened, so that it builds with neither. */
static void find_driver_call(const char *cuda_name, const char *hip_name, bool hip, void *out_function) {
    static const char *const hip_libraries[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"};
    void *driver = hip ? NULL : dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    for (size_t i = 0; hip && !driver && i < sizeof hip_libraries / sizeof *hip_libraries; i++)
        driver = dlopen(hip_libraries[i], RTLD_NOW | RTLD_NOLOAD);
    void *symbol = driver ? dlsym(driver, hip ? hip_name : cuda_name) : NULL;
    require(symbol != NULL, "the driver lacks a memory function");
    memcpy(out_function, &symbol, sizeof symbol);
}

static void run(const kbake_kernel *kernel) {
    static unsigned results[COUNT];
    int (*allocate)(void **, size_t), (*download)(void *, void *, size_t), (*release)(void *);
    bool hip = strncmp(kernel->report->target, "gfx", 3) == 0;
    find_driver_call("cuMemAlloc_v2", "hipMalloc", hip, &allocate);
    find_driver_call("cuMemcpyDtoH_v2", "hipMemcpyDtoH", hip, &download);
    find_driver_call("cuMemFree_v2", "hipFree", hip, &release);

    unsigned count = COUNT;
    void *memory = NULL;
    require(allocate(&memory, sizeof results) == 0, "cannot allocate GPU memory");
    check(kbake_launch(kernel, 0, 0, NULL, (void *[]){&count, &memory}));
    require(download(results, memory, sizeof results) == 0 && release(memory) == 0, "the kernel failed");
    for (unsigned i = 0; i < count; i++)
        require(results[i] == SQUARE(i), "a result is wrong");
    printf("%u squares are right\n", count);
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: squares [TARGET]\n", stderr);
        return 2;
    }
    kbake_options options = {.size = sizeof options,
                             .trusted_keys = SQUARES_TRUSTED_KEYS,
                             .name = SQUARES_NAME,
                             .min_generation = SQUARES_GENERATION,
                             .source_digest = SQUARES_SOURCE_DIGEST};
    kbake_load_options wish = {.size = sizeof wish, .target = argv[1]};
    kbake_archive *archive;
    kbake_module *module;
    const kbake_kernel *kernel;
    check(kbake_open("squares-kernels", &options, &archive));
    check((wish.target ? kbake_resolve : kbake_load)(archive, "squares", &wish, &module));
    check(kbake_get_kernel(module, "squares", &kernel));

    const kbake_archive_info *info;
    for (size_t i = 0; (info = kbake_get_info(archive, i)); i++)
        printf("opened %s\n", info->path);
    printf("%s from %s, %u threads a block\n", kernel->report->target,
           kbake_origin_name(kernel->report->origin), kernel->block);
    if (!wish.target)
        run(kernel);
    kbake_unload(module);
    kbake_close(archive);
    return 0;
}
