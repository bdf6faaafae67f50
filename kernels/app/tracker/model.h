/* Tracks on the CPU, in double precision: a simulation, and the fit that the kernel is held against. */
#ifndef APP_TRACKER_MODEL_H
#define APP_TRACKER_MODEL_H

#include "tracker/detector.h"

#include <stdint.h>

/* Two planes cannot measure a curvature, and past the last the field map means nothing. */
#define MIN_LAYERS 3
#define MAX_LAYERS 16

struct candidate {
    float hits[MAX_LAYERS][2];
};

struct fitted {
    double state[TRACK_PARAMETERS];
    double covariance[TRACK_PARAMETERS][TRACK_PARAMETERS];
    double chi2;
};

/* The hits always bear the shift that the shape correction removes. */
struct candidate model_simulate(const struct fit_settings *settings, uint64_t *seed);

/* Uses full matrices and numerical derivatives, so as not to share the kernel's algebra. */
struct fitted model_fit(const struct fit_settings *settings, const struct candidate *candidate);

#endif
