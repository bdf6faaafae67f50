#include "tracks.h"

#include "app/device.h"
#include "app/fail.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The input repeats after this many candidates, so the CPU fits few and still checks every track. It is a
 * prime, so no block size or grid lines up with it, and below EVENT_TRACKS, so the sort meets ties. */
#define DISTINCT 1021

/* Single precision against double: for a parameter as a share of its fitted error, else relative. */
#define PARAMETER_TOLERANCE 0.05
#define CHI2_TOLERANCE 0.01
#define SUM_TOLERANCE 1e-4

static struct fit_settings read_settings(const struct stage *fit) {
    const kbake_kernel *kernel = NULL;
    struct fit_settings settings;
    void *memory = device_alloc(sizeof settings);
    require(kbake_get_kernel(fit->module, "get_settings", &kernel));
    require(kbake_launch(kernel, 1, 0, NULL, (void *[]){&memory}));
    device_download(&settings, memory, sizeof settings);
    device_free(memory);
    if (settings.layers < MIN_LAYERS || settings.layers > MAX_LAYERS)
        fail("layers is %d, and must be from %d to %d", settings.layers, MIN_LAYERS, MAX_LAYERS);
    return settings;
}

static void *column_at(void *memory, size_t column, int count) {
    return (float *)memory + column * (size_t)count;
}

struct tracks tracks_new(const struct stage *fit, int count) {
    struct fit_settings settings = read_settings(fit);
    size_t length = (size_t)count;
    size_t columns = 2 * (size_t)settings.layers;
    struct tracks tracks = {
        .count = count,
        .expected = allocate(DISTINCT, sizeof(struct fitted)),
        .chi2 = allocate(length, sizeof(float)),
        .device_hits = device_alloc(columns * length * sizeof(float)),
        .device_tracks = device_alloc(TRACK_COLUMNS * length * sizeof(float)),
    };

    struct candidate *candidates = allocate(DISTINCT, sizeof *candidates);
    uint64_t seed = 2;
    for (size_t i = 0; i < DISTINCT; i++) {
        candidates[i] = model_simulate(&settings, &seed);
        tracks.expected[i] = model_fit(&settings, &candidates[i]);
    }
    float *values = allocate(length, sizeof *values);
    for (size_t column = 0; column < columns; column++) {
        for (size_t i = 0; i < length; i++)
            values[i] = i < DISTINCT ? candidates[i].hits[column / 2][column % 2] : values[i - DISTINCT];
        device_upload(column_at(tracks.device_hits, column, count), values, length * sizeof *values);
    }
    free(values);
    free(candidates);
    return tracks;
}

void tracks_free(struct tracks *tracks) {
    free(tracks->expected);
    free(tracks->chi2);
    device_free(tracks->device_hits);
    device_free(tracks->device_tracks);
}

void tracks_fit_once(struct tracks *tracks, const struct stage *fit) {
    void *arguments[] = {&tracks->device_hits, &tracks->count, &tracks->device_tracks};
    require(kbake_launch(fit->kernel, 0, 0, NULL, arguments));
    device_synchronise();
}

void tracks_fit(struct tracks *tracks, struct stage *stage, int repeat) {
    static const char *const names[TRACK_PARAMETERS] = {"x", "y", "tx", "ty", "q/p"};
    size_t length = (size_t)tracks->count;
    size_t size = TRACK_COLUMNS * length * sizeof(float);
    /* An earlier variant's results must not pass for this one's. */
    device_memset(tracks->device_tracks, 0xff, size);
    void *arguments[] = {&tracks->device_hits, &tracks->count, &tracks->device_tracks};
    stage_run(stage, &(struct launch){.arguments = arguments, .repeat = repeat});

    float *results = stage_fetch(stage, tracks->device_tracks, size);
    memcpy(tracks->chi2, results + TRACK_CHI2 * length, length * sizeof(float));
    for (size_t i = 0; i < length; i++) {
        const struct fitted *expected = &tracks->expected[i % DISTINCT];
        for (size_t k = 0; k < TRACK_PARAMETERS; k++)
            stage_expect(stage, names[k], i, results[k * length + i], expected->state[k],
                         PARAMETER_TOLERANCE * sqrt(expected->covariance[k][k]));
        stage_expect(stage, "chi2", i, tracks->chi2[i], expected->chi2,
                     CHI2_TOLERANCE * (expected->chi2 + 1));
    }
    free(results);
}

void tracks_reduce(struct tracks *tracks, struct stage *stage, int repeat) {
    size_t length = (size_t)tracks->count;
    void *chi2 = column_at(tracks->device_tracks, TRACK_CHI2, tracks->count);
    void *partials = device_alloc((length + REDUCE_CHUNK - 1) / REDUCE_CHUNK * sizeof(float));
    void *result = device_alloc(sizeof(struct reduce_result));
    stage_run(stage, &(struct launch){.arguments = (void *[]){&chi2, &tracks->count, &partials, &result},
                                      .repeat = repeat,
                                      .zeroed = result,
                                      .zeroed_size = sizeof(struct reduce_result)});

    double expected = 0;
    for (size_t i = 0; i < length; i++)
        expected += tracks->chi2[i];
    /* The sum alone: the count of blocks after it would make the hash depend on the grid. */
    float *sum = stage_fetch(stage, result, sizeof *sum);
    stage_expect(stage, "sum", 0, *sum, expected, SUM_TOLERANCE * expected);
    free(sum);
    device_free(partials);
    device_free(result);
}

/* Tracks of the event in strictly rising order of (chi-square, index) can only be its stable sort. */
static void check_event(struct stage *stage, const float *chi2, const int *order, int begin, int end) {
    int previous = -1;
    for (int rank = begin; rank < end; rank++) {
        int track = order[rank];
        bool right = track >= begin && track < end;
        if (right && previous >= 0)
            right = chi2[previous] < chi2[track] || (chi2[previous] == chi2[track] && previous < track);
        stage_expect(stage, "in order", (size_t)rank, right, true, 0);
        if (right)
            previous = track;
    }
}

void tracks_sort(struct tracks *tracks, struct stage *stage, int repeat) {
    int count = tracks->count;
    void *chi2 = column_at(tracks->device_tracks, TRACK_CHI2, count);
    void *device_order = device_alloc((size_t)count * sizeof(int));
    void *arguments[] = {&chi2, &count, &device_order};
    stage_run(stage, &(struct launch){.arguments = arguments, .repeat = repeat});

    int *order = stage_fetch(stage, device_order, (size_t)count * sizeof *order);
    for (int begin = 0; begin < count; begin += EVENT_TRACKS) {
        int end = count - begin < EVENT_TRACKS ? count : begin + EVENT_TRACKS;
        check_event(stage, tracks->chi2, order, begin, end);
    }
    free(order);
    device_free(device_order);
}
