/* An application that prints its live settings as C++, as ALICE O2 does, and gets the code for them. */
#include "device.h"
#include "stage.h"

#include <kbake/kbake.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const names[] = {"krnl_Mirror"};
enum { KERNELS = sizeof names / sizeof *names, MOST_THREADS = 1024 };

static kbake_module *modules[KERNELS];
static const kbake_kernel *kernels[KERNELS];

static void load_kernels(kbake_archive *archive, const char *settings, const char *dump, int offset) {
    kbake_load_options variant = {.size = sizeof variant, .runtime_header = settings, .bounds_file = dump};
    require(kbake_prefetch(archive, NULL, &variant));
    for (size_t i = 0; i < KERNELS; i++) {
        require(kbake_load(archive, names[i], &variant, &modules[i]));
        require(kbake_get_kernel(modules[i], names[i], &kernels[i]));
        require(kbake_set_variable(modules[i], "offset", &offset, sizeof offset));
    }
}

int main(int argc, char **argv) {
    if (argc != 4 && argc != 5) {
        fputs("usage: kbake-settings ARCHIVE KEY.pub STEP [DUMP]\n", stderr);
        return 2;
    }
    char settings[100];
    int step = (int)strtol(argv[3], NULL, 10) % 1000, offset = 7, results[MOST_THREADS], wrong = 0;
    snprintf(settings, sizeof settings, "struct Settings {\n    static constexpr int step = %d;\n};\n", step);
    kbake_archive *archive;
    require(kbake_open(argv[1], &(kbake_options){.trusted_key_file = argv[2]}, &archive));
    load_kernels(archive, settings, argv[4], offset);

    int threads = (int)kernels[0]->block;
    device_open(kernels[0]);
    void *out = device_alloc(sizeof results);
    require(kbake_launch(kernels[0], 0, 0, NULL, (void *[]){&out}));
    device_download(results, out, sizeof results);
    for (int i = 0; i < threads; i++)
        wrong += results[i] != offset + step * (threads - 1 - i);
    printf("%s: %d threads, %u shared bytes, %d wrong\n", kbake_origin_name(kernels[0]->report->origin),
           threads, kernels[0]->shared_bytes, wrong);

    device_free(out);
    for (size_t i = 0; i < KERNELS; i++)
        kbake_unload(modules[i]);
    kbake_close(archive);
    return wrong != 0;
}
