// Carries a track from plane to plane through the field, with the derivatives that its covariance needs.
#ifndef TRACKER_TRANSPORT_CUH
#define TRACKER_TRANSPORT_CUH

#include <kbake/kernel.h>

#include "detector.h"

// Row 0 is x, y, tx and ty. Rows 1 to 3 are their derivatives by the tx, ty and q/p at the start. The field
// depends on z alone, so the derivatives by x and y are trivial.
struct Path {
    float v[4][4];
};

__device__ __forceinline__ float field_at(float z) {
    const float u = z * (1.0f / FIELD_LENGTH);
    float sum = KBAKE_CONST(field)[FIELD_TERMS - 1];
#pragma unroll
    for (int k = FIELD_TERMS - 2; k >= 0; k--)
        sum = sum * u + KBAKE_CONST(field)[k];
    return sum;
}

// The path's rate of change along z: the Lorentz force, and its linearisation for the derivatives.
__device__ __forceinline__ Path rate_of(const Path &path, float qp, float z) {
    const float tx = path.v[0][TRACK_TX];
    const float ty = path.v[0][TRACK_TY];
    const float norm2 = 1.0f + tx * tx + ty * ty;
    const float bend = -BEND_PER_TESLA * field_at(z) * sqrtf(norm2);
    const float ax = bend * (1.0f + tx * tx);
    const float ay = bend * tx * ty;
    const float inverse = 1.0f / norm2;
    const float ax_tx = qp * tx * (ax * inverse + 2.0f * bend);
    const float ax_ty = qp * ty * ax * inverse;
    const float ay_tx = qp * (tx * ay * inverse + bend * ty);
    const float ay_ty = qp * (ty * ay * inverse + bend * tx);

    Path rate;
#pragma unroll
    for (int row = 0; row < 4; row++) {
        const float dtx = path.v[row][TRACK_TX];
        const float dty = path.v[row][TRACK_TY];
        rate.v[row][TRACK_X] = dtx;
        rate.v[row][TRACK_Y] = dty;
        rate.v[row][TRACK_TX] = row == 0 ? qp * ax : ax_tx * dtx + ax_ty * dty;
        rate.v[row][TRACK_TY] = row == 0 ? qp * ay : ay_tx * dtx + ay_ty * dty;
    }
    rate.v[3][TRACK_TX] += ax;
    rate.v[3][TRACK_TY] += ay;
    return rate;
}

__device__ __forceinline__ Path add_scaled(Path path, float factor, const Path &other) {
#pragma unroll
    for (int row = 0; row < 4; row++) {
#pragma unroll
        for (int i = 0; i < 4; i++)
            path.v[row][i] += factor * other.v[row][i];
    }
    return path;
}

// Fourth-order Runge-Kutta from z to z + distance.
__device__ __forceinline__ Path transport(const float (&state)[TRACK_PARAMETERS], float z, float distance) {
    Path path = {{{state[TRACK_X], state[TRACK_Y], state[TRACK_TX], state[TRACK_TY]},
                  {0.0f, 0.0f, 1.0f, 0.0f},
                  {0.0f, 0.0f, 0.0f, 1.0f},
                  {0.0f, 0.0f, 0.0f, 0.0f}}};
    const float qp = state[TRACK_QP];
    const float h = distance * (1.0f / FIT_STEPS);
#pragma unroll
    for (int step = 0; step < FIT_STEPS; step++, z += h) {
        const Path k1 = rate_of(path, qp, z);
        const Path k2 = rate_of(add_scaled(path, 0.5f * h, k1), qp, z + 0.5f * h);
        const Path k3 = rate_of(add_scaled(path, 0.5f * h, k2), qp, z + 0.5f * h);
        const Path k4 = rate_of(add_scaled(path, h, k3), qp, z + h);
        const Path sum = add_scaled(add_scaled(add_scaled(k1, 2.0f, k2), 2.0f, k3), 1.0f, k4);
        path = add_scaled(path, h * (1.0f / 6.0f), sum);
    }
    return path;
}

#endif
