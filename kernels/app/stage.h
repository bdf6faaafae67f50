/* One kernel of an example: loaded, timed and checked. */
#ifndef APP_STAGE_H
#define APP_STAGE_H

#include <kbake/kbake.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct stage {
    const char *name;
    kbake_module *module;
    const kbake_kernel *kernel;
    double median_ms;
    uint64_t hash; /* of all output */
    size_t wrong;  /* values that differ from the CPU's */
};

struct launch {
    void **arguments;
    int repeat;
    void *zeroed; /* device memory to clear before each launch, or NULL */
    size_t zeroed_size;
};

/* Ends the program unless the status is KBAKE_OK: with EXIT_NO_GPU if the machine has no GPU, else with 1. */
void require(kbake_status status);

/* Opens an archive with libkbake's messages going to standard error. */
kbake_archive *open_archive(const char *path, const char *key_file);

/* Also opens the device layer. The caller unloads the stage's module. */
struct stage stage_load(kbake_archive *archive, const char *module, const char *kernel,
                        const kbake_load_options *options);

/* Launches once to warm up, then launch->repeat times for the median. */
void stage_run(struct stage *stage, const struct launch *launch);

/* A host copy of output, for the caller to free. It goes into the hash, and `size` is a multiple of 4. */
void *stage_fetch(struct stage *stage, void *memory, size_t size);

/* Counts a value that is off by more than the tolerance or is no number, and prints the first few. */
void stage_expect(struct stage *stage, const char *what, size_t index, double value, double expected,
                  double tolerance);

#endif
