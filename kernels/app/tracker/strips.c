#include "strips.h"

#include "app/device.h"
#include "app/fail.h"
#include "app/random.h"
#include "tracker/detector.h"

#include <stdlib.h>

/* Noise on every strip, and a particle's charge on about one in sixteen, which spreads to its neighbours. */
static uint16_t *simulate_charges(size_t count) {
    uint16_t *charges = allocate(count, sizeof *charges);
    uint64_t seed = 1;
    double previous = 0;
    double current = 0;
    for (size_t i = 0; i < count; i++) {
        double next = random_between(&seed, 0, 16) < 1 ? random_between(&seed, 30, 200) : 0;
        charges[i] = (uint16_t)(0.3 * previous + current + 0.3 * next + random_between(&seed, 0, 8));
        previous = current;
        current = next;
    }
    return charges;
}

static void check_clusters(struct stage *stage, const uint16_t *charges, int count, const int *peaks,
                           const float *centres) {
    for (int i = 0; i < count; i++) {
        int highest = i;
        int charge = 0;
        int moment = 0;
        for (int j = i - CLUSTER_RADIUS; j <= i + CLUSTER_RADIUS; j++) {
            if (j < 0 || j >= count)
                continue;
            if (charges[j] > charges[i] || (charges[j] == charges[i] && j < i))
                highest = j;
            charge += charges[j];
            moment += (j - i) * charges[j];
        }
        bool peak = highest == i && charges[i] >= CLUSTER_THRESHOLD;
        stage_expect(stage, "peak", (size_t)i, peaks[i], peak, 0);
        stage_expect(stage, "centre", (size_t)i, centres[i], peak ? (double)moment / charge : 0, 1e-5);
    }
}

static void run_scan(struct stage *stage, void *device_peaks, const int *peaks, int count, int repeat) {
    size_t strips = (size_t)count;
    size_t sensors = (strips + SENSOR_STRIPS - 1) / SENSOR_STRIPS;
    void *device_offsets = device_alloc(strips * sizeof(int));
    void *device_totals = device_alloc(sensors * sizeof(int));
    void *arguments[] = {&device_peaks, &count, &device_offsets, &device_totals};
    stage_run(stage, &(struct launch){.arguments = arguments, .repeat = repeat});

    int *offsets = stage_fetch(stage, device_offsets, strips * sizeof *offsets);
    int *totals = stage_fetch(stage, device_totals, sensors * sizeof *totals);
    for (size_t sensor = 0; sensor < sensors; sensor++) {
        double total = 0;
        for (size_t i = sensor * SENSOR_STRIPS; i < (sensor + 1) * SENSOR_STRIPS && i < strips; i++) {
            stage_expect(stage, "offset", i, offsets[i], total, 0);
            total += peaks[i];
        }
        stage_expect(stage, "total", sensor, totals[sensor], total, 0);
    }
    free(offsets);
    free(totals);
    device_free(device_offsets);
    device_free(device_totals);
}

void strips_run(struct stage *cluster, struct stage *scan, int count, int repeat) {
    size_t strips = (size_t)count;
    uint16_t *charges = simulate_charges(strips);
    void *device_charges = device_alloc(strips * sizeof *charges);
    void *device_peaks = device_alloc(strips * sizeof(int));
    void *device_centres = device_alloc(strips * sizeof(float));
    device_upload(device_charges, charges, strips * sizeof *charges);
    void *arguments[] = {&device_charges, &count, &device_peaks, &device_centres};
    stage_run(cluster, &(struct launch){.arguments = arguments, .repeat = repeat});

    int *peaks = stage_fetch(cluster, device_peaks, strips * sizeof *peaks);
    float *centres = stage_fetch(cluster, device_centres, strips * sizeof *centres);
    check_clusters(cluster, charges, count, peaks, centres);
    run_scan(scan, device_peaks, peaks, count, repeat);

    free(charges);
    free(peaks);
    free(centres);
    device_free(device_charges);
    device_free(device_peaks);
    device_free(device_centres);
}
