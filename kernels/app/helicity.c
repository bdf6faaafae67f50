/* kbake-helicity: runs one module of the helicity example. The CPU computes the same matrix elements from
 * their closed forms, and so shares no code with the kernel. */
#include "arguments.h"
#include "device.h"
#include "fail.h"
#include "random.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>

#define TOLERANCE 1e-7
#define TWO_PI 6.283185307179586

struct momentum {
    double e, x, y, z;
};

/* The kernel's Event. */
struct event {
    struct momentum electron, positron, out[3];
};

static const double charges[2] = {-1.0, 2.0 / 3.0};

static double dot(struct momentum a, struct momentum b) {
    return a.e * b.e - a.x * b.x - a.y * b.y - a.z * b.z;
}

/* Beams of energy 1. No outgoing particle is soft, or close to another or to a beam, where the matrix
 * elements have poles. */
static struct event make_event(uint64_t *seed) {
    double e0 = random_between(seed, 0.55, 0.95);
    double e1 = random_between(seed, 0.55, 0.95);
    double cosine = 1 - 2 * (e0 + e1 - 1) / (e0 * e1);
    double sine = sqrt(1 - cosine * cosine);
    const double plane[3][3] = {
        {e0, e0, 0}, {e1, e1 * cosine, e1 * sine}, {2 - e0 - e1, -e0 - e1 * cosine, -e1 * sine}};

    double spin = random_between(seed, 0, TWO_PI);
    double tilt = random_between(seed, -1.4, 1.4);
    struct event event = {.electron = {1, 0, 0, 1}, .positron = {1, 0, 0, -1}};
    for (int i = 0; i < 3; i++) {
        double u = plane[i][1] * cos(spin) - plane[i][2] * sin(spin);
        double v = plane[i][1] * sin(spin) + plane[i][2] * cos(spin);
        event.out[i] = (struct momentum){plane[i][0], u, v * cos(tilt), v * sin(tilt)};
    }
    return event;
}

static double three_photons(const struct event *event) {
    double sum = 0;
    double poles = 1;
    for (int i = 0; i < 3; i++) {
        double a = dot(event->electron, event->out[i]);
        double b = dot(event->positron, event->out[i]);
        sum += a * b * (a * a + b * b);
        poles *= a * b;
    }
    return 2 * pow(charges[0], 6) * dot(event->electron, event->positron) * sum / poles;
}

/* A term like that of the process without the photon, times the square of the radiating current. */
static double quarks_and_photon(const struct event *event) {
    const struct momentum p[4] = {event->electron, event->positron, event->out[0], event->out[1]};
    const double flow[4] = {charges[0], -charges[0], -charges[1], charges[1]};
    double transfers = 0;
    double radiation = 0;
    for (int i = 0; i < 4; i++) {
        for (int j = i + 1; j < 4; j++) {
            double pair = dot(p[i], p[j]);
            radiation -= 2 * flow[i] * flow[j] * pair / (dot(p[i], event->out[2]) * dot(p[j], event->out[2]));
            if (i < 2 && j >= 2)
                transfers += pair * pair;
        }
    }
    return pow(charges[0] * charges[1], 2) * radiation * transfers / (dot(p[0], p[1]) * dot(p[2], p[3]));
}

static void run(struct stage *stage, int count, int repeat) {
    size_t length = (size_t)count;
    struct event *events = allocate(length, sizeof *events);
    uint64_t seed = 1;
    for (size_t i = 0; i < length; i++)
        events[i] = make_event(&seed);
    void *input = device_alloc(length * sizeof *events);
    void *output = device_alloc(2 * length * sizeof(double));
    device_upload(input, events, length * sizeof *events);

    require(kbake_set_variable(stage->module, "charges", charges, sizeof charges));
    stage_run(stage, &(struct launch){.arguments = (void *[]){&input, &count, &output}, .repeat = repeat});

    double *results = stage_fetch(stage, output, 2 * length * sizeof *results);
    for (size_t i = 0; i < length; i++) {
        double photons = three_photons(&events[i]);
        double quarks = quarks_and_photon(&events[i]);
        stage_expect(stage, "photons", i, results[2 * i], photons, TOLERANCE * photons);
        /* The radiating current has zeros, near which only an absolute error is meaningful. */
        stage_expect(stage, "quarks", i, results[2 * i + 1], quarks, TOLERANCE * (quarks + 1));
    }
    free(results);
    free(events);
    device_free(input);
    device_free(output);
}

int main(int argc, char **argv) {
    static const struct syntax syntax = {
        .usage = "kbake-helicity ARCHIVE KEY.pub MODULE [--events N] [--repeat N] [--json]",
        .operands = 3,
        .size_option = "--events",
        .default_size = 200000,
    };
    struct arguments arguments = arguments_parse(&syntax, argc, argv);
    kbake_archive *archive = open_archive(arguments.archive, arguments.key_file);
    struct stage stage = stage_load(archive, arguments.module, "matrix_elements", NULL);
    run(&stage, arguments.size, arguments.repeat);
    int status = report(&stage, 1, arguments.json);
    kbake_unload(stage.module);
    kbake_close(archive);
    return status;
}
