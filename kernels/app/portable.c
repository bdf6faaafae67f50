/* Runs kernels/portable/springs.c on each CPU level that this machine has, or on its GPU. */
#include "device.h"
#include "fail.h"
#include "stage.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CHECKED = 64, CHECKED_STEPS = 1000, TIMED = 16384, TIMED_STEPS = 2000, ROUNDS = 9 };

typedef void swing_function(float *places, int count, int steps);

static float *start(int count) {
    float *places = allocate((size_t)count, sizeof *places);
    for (int i = 0; i < count; i++)
        places[i] = (float)i / (float)count - 0.5f;
    return places;
}

/* The same steps, each rounded by itself: this file is compiled with no fused products. */
static float expected(float x) {
    float speed = 0;
    for (int step = 0; step < CHECKED_STEPS; step++) {
        float square = x * x, push = 0.004f * (float)(128 - abs(step % 512 - 256));
        float force = x * (1 - square * (1 - square * (0.05f - square * 0.004f))) - 0.2f * speed;
        speed += 0.01f * (force + push);
        x += 0.01f * speed;
    }
    return x;
}

/* Prints a line's start, and frees the results. */
static void check(const kbake_kernel *kernel, float *places) {
    float *first = start(CHECKED);
    uint32_t hash = 0;
    for (int i = 0; i < CHECKED; i++) {
        uint32_t bits;
        memcpy(&bits, &places[i], sizeof bits);
        hash = hash * 31 + bits;
        if (places[i] != expected(first[i]))
            fail("%s: spring %d is at %a, not %a", kernel->report->target, i, places[i], expected(first[i]));
    }
    printf("%-10s %-8s exact, bits %08" PRIx32, kernel->report->target,
           kbake_origin_name(kernel->report->origin), hash);
    free(first);
    free(places);
}

static const kbake_kernel *load(kbake_archive *archive, const char *target, const char *mode,
                                kbake_module **module) {
    const kbake_kernel *kernel;
    require(kbake_load(archive, "springs", &(kbake_load_options){.target = target, .mode = mode}, module));
    require(kbake_get_kernel(*module, "swing", &kernel));
    return kernel;
}

static swing_function *function_of(const kbake_kernel *kernel) {
    swing_function *function;
    memcpy(&function, &kernel->function, sizeof function);
    return function;
}

static double best_ms(swing_function *swing) {
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        float *places = start(TIMED);
        clock_t before = clock();
        swing(places, TIMED, TIMED_STEPS);
        double ms = 1e3 * (double)(clock() - before) / CLOCKS_PER_SEC;
        best = round && best < ms ? best : ms;
        free(places);
    }
    return best;
}

static void on_cpu(kbake_archive *archive) {
    static const char *const levels[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};
    kbake_module *best, *exact, *fast;
    const char *chosen = load(archive, "cpu", "fast", &best)->report->target;
    bool last = false;
    for (size_t i = 0; !last; i++) {
        const char *level = strncmp(chosen, "x86", 3) == 0 ? levels[i] : chosen;
        const kbake_kernel *kernel = load(archive, level, "deterministic", &exact);
        float *places = start(CHECKED);
        last = strcmp(level, chosen) == 0;
        function_of(kernel)(places, CHECKED, CHECKED_STEPS);
        check(kernel, places);
        printf("; fast mode takes %6.2f ms%s\n", best_ms(function_of(load(archive, level, "fast", &fast))),
               last ? " (chosen)" : "");
        kbake_unload(exact);
        kbake_unload(fast);
    }
    kbake_unload(best);
}

static void on_gpu(kbake_archive *archive) {
    kbake_module *module;
    const kbake_kernel *kernel = load(archive, NULL, "deterministic", &module);
    int count = CHECKED, steps = CHECKED_STEPS;
    float *places = start(count);
    device_open(kernel);
    void *memory = device_alloc(sizeof(float[CHECKED]));
    device_upload(memory, places, sizeof(float[CHECKED]));
    require(kbake_launch(kernel, (CHECKED - 1) / kernel->block + 1, 0, NULL,
                         (void *[]){&memory, &count, &steps}));
    device_download(places, memory, sizeof(float[CHECKED]));
    check(kernel, places);
    puts("");
    device_free(memory);
    kbake_unload(module);
}

int main(int argc, char **argv) {
    if (argc != 4 || (strcmp(argv[3], "cpu") != 0 && strcmp(argv[3], "gpu") != 0)) {
        fputs("usage: kbake-portable ARCHIVE KEY.pub cpu|gpu\n", stderr);
        return 2;
    }
    kbake_archive *archive = open_archive(argv[1], argv[2]);
    (strcmp(argv[3], "cpu") == 0 ? on_cpu : on_gpu)(archive);
    kbake_close(archive);
    return 0;
}
