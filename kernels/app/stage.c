#include "stage.h"

#include "device.h"
#include "fail.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MISMATCHES_SHOWN 5

void require(kbake_status status) {
    if (status == KBAKE_OK)
        return;
    if (status == KBAKE_ERROR_DRIVER && !device_present()) {
        fprintf(stderr, "%s\n", kbake_last_error());
        exit(EXIT_NO_GPU);
    }
    fail("%s", kbake_last_error());
}

static void print_message(void *user, kbake_log_level level, const char *message) {
    (void)user;
    fprintf(stderr, "%s%s\n", level == KBAKE_LOG_WARNING ? "warning: " : "", message);
}

kbake_archive *open_archive(const char *path, const char *key_file) {
    kbake_options options = {.size = sizeof options, .trusted_key_file = key_file, .log = print_message};
    kbake_archive *archive = NULL;
    require(kbake_open(path, &options, &archive));
    return archive;
}

struct stage stage_load(kbake_archive *archive, const char *module, const char *kernel,
                        const kbake_load_options *options) {
    struct stage stage = {.name = module};
    require(kbake_load(archive, module, options, &stage.module));
    require(kbake_get_kernel(stage.module, kernel, &stage.kernel));
    device_open(stage.kernel);
    return stage;
}

static int compare_times(const void *left, const void *right) {
    float a = *(const float *)left;
    float b = *(const float *)right;
    return (a > b) - (a < b);
}

void stage_run(struct stage *stage, const struct launch *launch) {
    size_t repeat = (size_t)launch->repeat;
    float *times = allocate(repeat + 1, sizeof *times);
    void *start = device_event_new();
    void *stop = device_event_new();
    for (size_t i = 0; i <= repeat; i++) {
        if (launch->zeroed)
            device_memset(launch->zeroed, 0, launch->zeroed_size);
        device_event_record(start);
        require(kbake_launch(stage->kernel, 0, 0, NULL, launch->arguments));
        device_event_record(stop);
        times[i] = device_elapsed_ms(start, stop);
    }
    float *warm = times + 1;
    qsort(warm, repeat, sizeof *warm, compare_times);
    stage->median_ms = (warm[(repeat - 1) / 2] + warm[repeat / 2]) / 2;
    device_event_free(start);
    device_event_free(stop);
    free(times);
}

void *stage_fetch(struct stage *stage, void *memory, size_t size) {
    unsigned char *data = allocate(size, 1);
    device_download(data, memory, size);
    /* Each step is a bijection, so a change to any one word changes the hash. */
    uint64_t hash = stage->hash + size;
    for (size_t i = 0; i < size; i += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, data + i, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    stage->hash = hash;
    return data;
}

void stage_expect(struct stage *stage, const char *what, size_t index, double value, double expected,
                  double tolerance) {
    if (fabs(value - expected) <= tolerance)
        return;
    if (stage->wrong++ < MISMATCHES_SHOWN)
        fprintf(stderr, "%s: %s[%zu] is %.9g, not %.9g\n", stage->name, what, index, value, expected);
}
