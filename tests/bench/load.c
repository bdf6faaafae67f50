/* Times loads on an NVIDIA GPU, from an existing context to functions ready to launch.
 *
 *   kbake-bench-load files    KERNEL FILE...                      cubins, fatbins or PTX, through the driver
 *   kbake-bench-load archive  KERNEL A.kba NAME.pub MODE/SET...   the module of the kernel's name
 *   kbake-bench-load prefetch KERNEL A.kba NAME.pub MODE/SET...   the same, prefetched before the context is
 * made
 */
#include "bench.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    int (*init)(unsigned flags);
    int (*retain_primary)(void **context, int device);
    int (*set_current)(void *context);
    int (*load)(void **module, const void *image);
    int (*function)(void **function, void *module, const char *name);
} cu;

static void bind_function(void *library, const char *name, void *pointer) {
    void *address = library ? dlsym(library, name) : NULL;
    if (!address)
        bench_fail(name, "the CUDA driver is not installed, or lacks it");
    memcpy(pointer, &address, sizeof address);
}

static void create_context(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *context;
    bind_function(library, "cuInit", &cu.init);
    bind_function(library, "cuDevicePrimaryCtxRetain", &cu.retain_primary);
    bind_function(library, "cuCtxSetCurrent", &cu.set_current);
    bind_function(library, "cuModuleLoadData", &cu.load);
    bind_function(library, "cuModuleGetFunction", &cu.function);
    if (cu.init(0) || cu.retain_primary(&context, 0) || cu.set_current(context))
        bench_fail("the CUDA driver", "cannot create a context");
}

static void load_file(const char *path, const char *kernel) {
    struct stat info;
    void *module, *function;
    int fd = open(path, O_RDONLY);
    char *image = fd >= 0 && fstat(fd, &info) == 0 ? malloc((size_t)info.st_size + 1) : NULL;
    if (!image || read(fd, image, (size_t)info.st_size) != info.st_size)
        bench_fail(path, "cannot be read");
    close(fd);
    image[info.st_size] = 0;
    if (cu.load(&module, image) || cu.function(&function, module, kernel))
        bench_fail(path, "the driver refused it");
    free(image);
}

static void time_files(const char *kernel, char **paths, int count) {
    create_context();
    double start = bench_now();
    for (int i = 0; i < count; i++)
        load_file(paths[i], kernel);
    printf("{\"seconds\": %.9f}\n", bench_now() - start);
}

static kbake_load_options *read_variants(char **names, int count) {
    kbake_load_options *variants = calloc((size_t)count, sizeof *variants);
    for (int i = 0; i < count; i++) {
        char *slash = strchr(names[i], '/');
        if (!variants || !slash)
            bench_fail(names[i], "not MODE/SET");
        *slash = 0;
        variants[i] = (kbake_load_options){.mode = names[i], .bounds = slash + 1};
    }
    return variants;
}

static void time_archive(const char *name, char **words, int count, int prefetch) {
    kbake_load_options *variants = read_variants(words + 2, count);
    kbake_archive *archive;
    double begun = bench_now();
    bench_check(kbake_open(
        words[0], &(kbake_options){.trusted_key_file = words[1], .no_cache = 1, .no_compile = 1}, &archive));
    double opened = bench_now();
    for (int i = 0; prefetch && i < count; i++)
        bench_check(kbake_prefetch(archive, name, &variants[i]));
    double asked = bench_now();
    create_context();
    double start = bench_now();
    for (int i = 0; i < count; i++) {
        kbake_module *module;
        const kbake_kernel *kernel;
        bench_check(kbake_load(archive, name, &variants[i], &module));
        bench_check(kbake_get_kernel(module, name, &kernel));
    }
    printf(
        "{\"seconds\": %.9f, \"open_seconds\": %.9f, \"prefetch_seconds\": %.9f, \"context_seconds\": "
        "%.9f}\n",
        bench_now() - start, opened - begun, asked - opened, start - asked);
    free(variants);
}

int main(int argc, char **argv) {
    if (argc > 3 && strcmp(argv[1], "files") == 0)
        time_files(argv[2], argv + 3, argc - 3);
    else if (argc > 5 && (strcmp(argv[1], "archive") == 0 || strcmp(argv[1], "prefetch") == 0))
        time_archive(argv[2], argv + 3, argc - 5, strcmp(argv[1], "prefetch") == 0);
    else
        bench_fail(
            "usage",
            "kbake-bench-load files KERNEL FILE... | archive|prefetch KERNEL A.kba NAME.pub MODE/SET...");
    return 0;
}
