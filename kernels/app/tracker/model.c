#include "model.h"

#include "app/random.h"

#include <math.h>
#include <string.h>

#define N TRACK_PARAMETERS

static double path_factor(const double state[N]) {
    return sqrt(1 + state[TRACK_TX] * state[TRACK_TX] + state[TRACK_TY] * state[TRACK_TY]);
}

static void rate_of(const struct fit_settings *settings, const double state[N], double z, double rate[N]) {
    double field = 0;
    for (int k = FIELD_TERMS - 1; k >= 0; k--)
        field = field * (z / FIELD_LENGTH) + settings->field[k];
    double bend = -BEND_PER_TESLA * field * state[TRACK_QP] * path_factor(state);
    rate[TRACK_X] = state[TRACK_TX];
    rate[TRACK_Y] = state[TRACK_TY];
    rate[TRACK_TX] = bend * (1 + state[TRACK_TX] * state[TRACK_TX]);
    rate[TRACK_TY] = bend * state[TRACK_TX] * state[TRACK_TY];
    rate[TRACK_QP] = 0;
}

static void transport(const struct fit_settings *settings, double state[N], int from, int to) {
    static const double nodes[4] = {0, 0.5, 0.5, 1};
    static const double weights[4] = {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6};
    double h = (double)(to - from) * PLANE_GAP / FIT_STEPS;
    for (int step = 0; step < FIT_STEPS; step++) {
        double z = (double)from * PLANE_GAP + step * h;
        double start[N];
        double rate[N] = {0};
        memcpy(start, state, sizeof start);
        for (int k = 0; k < 4; k++) {
            double probe[N];
            for (int i = 0; i < N; i++)
                probe[i] = start[i] + nodes[k] * h * rate[i];
            rate_of(settings, probe, z + nodes[k] * h, rate);
            for (int i = 0; i < N; i++)
                state[i] += weights[k] * h * rate[i];
        }
    }
}

static double shape_shift(const double state[N], int layer, int axis) {
    double terms[2][SHAPE_ORDER];
    for (int a = 0; a < 2; a++) {
        terms[a][0] = 1;
        terms[a][1] = state[TRACK_TX + a] / path_factor(state);
        for (int k = 2; k < SHAPE_ORDER; k++)
            terms[a][k] = 2 * terms[a][1] * terms[a][k - 1] - terms[a][k - 2];
    }
    double sum = 0;
    for (int i = 0; i < SHAPE_ORDER; i++) {
        for (int j = 0; j < SHAPE_ORDER; j++)
            sum += terms[axis][i] * terms[1 - axis][j] / ((1 + i + 2 * j) * (1 + i + 2 * j));
    }
    return (layer % 2 ? -SHAPE_SCALE : SHAPE_SCALE) * sum;
}

static double scattering_variance(const double state[N]) {
    double factor = path_factor(state);
    return PLANE_SCATTERING * state[TRACK_QP] * state[TRACK_QP] * factor * factor * factor;
}

struct candidate model_simulate(const struct fit_settings *settings, uint64_t *seed) {
    static const double ranges[N] = {2, 2, 0.2, 0.2, 0.5};
    double state[N];
    for (int i = 0; i < N; i++)
        state[i] = random_between(seed, -ranges[i], ranges[i]);

    struct candidate candidate = {0};
    for (int layer = 0; layer < settings->layers; layer++) {
        for (int axis = 0; axis < 2; axis++) {
            double error = shape_shift(state, layer, axis) + settings->resolution * random_normal(seed);
            candidate.hits[layer][axis] = (float)(state[axis] + error);
        }
        for (int axis = 0; axis < 2; axis++)
            state[TRACK_TX + axis] += sqrt(scattering_variance(state)) * random_normal(seed);
        transport(settings, state, layer, layer + 1);
    }
    return candidate;
}

static void loosen(const struct fit_settings *settings, struct fitted *track) {
    double position = (double)FIT_LOOSENING * settings->resolution;
    const double errors[N] = {position, position, position / PLANE_GAP, position / PLANE_GAP, 1};
    memset(track->covariance, 0, sizeof track->covariance);
    for (int i = 0; i < N; i++)
        track->covariance[i][i] = errors[i] * errors[i];
    track->chi2 = 0;
}

static void scatter(struct fitted *track) {
    double variance = scattering_variance(track->state);
    for (int i = TRACK_TX; i <= TRACK_TY; i++) {
        for (int j = TRACK_TX; j <= TRACK_TY; j++)
            track->covariance[i][j] += variance * ((i == j) + track->state[i] * track->state[j]);
    }
}

static void predict(const struct fit_settings *settings, struct fitted *track, int from, int to) {
    const double nudge = 1e-7;
    const struct fitted before = *track;
    transport(settings, track->state, from, to);

    double jacobian[N][N];
    for (int j = 0; j < N; j++) {
        double nudged[N];
        memcpy(nudged, before.state, sizeof nudged);
        nudged[j] += nudge;
        transport(settings, nudged, from, to);
        for (int i = 0; i < N; i++)
            jacobian[i][j] = (nudged[i] - track->state[i]) / nudge;
    }

    memset(track->covariance, 0, sizeof track->covariance);
    for (int i = 0; i < N; i++) {
        for (int k = 0; k < N; k++) {
            double product = 0;
            for (int j = 0; j < N; j++)
                product += jacobian[i][j] * before.covariance[j][k];
            for (int j = 0; j < N; j++)
                track->covariance[i][j] += product * jacobian[j][k];
        }
    }
}

static void update(const struct fit_settings *settings, struct fitted *track, int axis, double measured) {
    const struct fitted before = *track;
    double residual = measured - before.state[axis];
    double variance = before.covariance[axis][axis] + (double)settings->resolution * settings->resolution;
    for (int i = 0; i < N; i++) {
        double gain = before.covariance[i][axis] / variance;
        track->state[i] += gain * residual;
        for (int j = 0; j < N; j++)
            track->covariance[i][j] -= gain * before.covariance[axis][j];
    }
    track->chi2 += residual * residual / variance;
}

static void add_hit(const struct fit_settings *settings, struct fitted *track, int layer,
                    const float hit[2]) {
    double measured[2];
    for (int axis = 0; axis < 2; axis++)
        measured[axis] =
            hit[axis] - (settings->shape_correction ? shape_shift(track->state, layer, axis) : 0);
    for (int axis = 0; axis < 2; axis++)
        update(settings, track, axis, measured[axis]);
}

struct fitted model_fit(const struct fit_settings *settings, const struct candidate *candidate) {
    struct fitted track = {0};
    for (int axis = 0; axis < 2; axis++) {
        track.state[axis] = candidate->hits[0][axis];
        track.state[TRACK_TX + axis] = (candidate->hits[1][axis] - track.state[axis]) / PLANE_GAP;
    }
    for (int pass = 0; pass < FIT_PASSES; pass++) {
        loosen(settings, &track);
        for (int n = 0; n < settings->layers; n++) {
            int layer = pass % 2 ? settings->layers - 1 - n : n;
            if (n > 0) {
                scatter(&track);
                predict(settings, &track, pass % 2 ? layer + 1 : layer - 1, layer);
            }
            add_hit(settings, &track, layer, candidate->hits[layer]);
        }
    }
    return track;
}
