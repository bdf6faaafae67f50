// A Kalman filter with one track to a thread, all of it in registers.
//
// Constants: `layers` (int), `shape_correction` (bool), `resolution` (float), `field` (FIELD_TERMS floats).
// The generic variant reads them from memory, so none may size an array or stand in an #if.
// Only + - * / and sqrt are used, which IEEE 754 defines to the bit.
#include <kbake/kernel.h>

#include "detector.h"
#include "transport.cuh"

struct Track {
    float state[TRACK_PARAMETERS];
    float triangle[TRACK_PARAMETERS * (TRACK_PARAMETERS + 1) / 2];
    float chi2;

    // Indices must be known once loops are unrolled, or the track moves from registers to the stack.
    __device__ __forceinline__ float &covariance(int i, int j) {
        return i >= j ? triangle[i * (i + 1) / 2 + j] : triangle[j * (j + 1) / 2 + i];
    }
};

// Forgets the hits of the last pass, and keeps its result as the point to linearise about.
__device__ __forceinline__ void loosen(Track &track) {
    const float position = FIT_LOOSENING * KBAKE_CONST(resolution);
    const float slope = position * (1.0f / PLANE_GAP);
    track = {{track.state[0], track.state[1], track.state[2], track.state[3], track.state[4]}, {}, 0.0f};
    track.covariance(TRACK_X, TRACK_X) = track.covariance(TRACK_Y, TRACK_Y) = position * position;
    track.covariance(TRACK_TX, TRACK_TX) = track.covariance(TRACK_TY, TRACK_TY) = slope * slope;
    track.covariance(TRACK_QP, TRACK_QP) = 1.0f;
}

__device__ __forceinline__ void scatter(Track &track) {
    const float tx = track.state[TRACK_TX];
    const float ty = track.state[TRACK_TY];
    const float qp = track.state[TRACK_QP];
    const float norm2 = 1.0f + tx * tx + ty * ty;
    const float variance = PLANE_SCATTERING * qp * qp * norm2 * sqrtf(norm2);
    track.covariance(TRACK_TX, TRACK_TX) += variance * (1.0f + tx * tx);
    track.covariance(TRACK_TX, TRACK_TY) += variance * tx * ty;
    track.covariance(TRACK_TY, TRACK_TY) += variance * (1.0f + ty * ty);
}

// Row i of the transport's Jacobian, times a vector.
__device__ __forceinline__ float jacobian_row(const Path &path, int i, const float (&v)[TRACK_PARAMETERS]) {
    if (i == TRACK_QP)
        return v[TRACK_QP];
    const float sum = path.v[1][i] * v[TRACK_TX] + path.v[2][i] * v[TRACK_TY] + path.v[3][i] * v[TRACK_QP];
    return i < TRACK_TX ? v[i] + sum : sum;
}

__device__ __forceinline__ void predict(Track &track, float z, float distance) {
    const Path path = transport(track.state, z, distance);
    float product[TRACK_PARAMETERS][TRACK_PARAMETERS];
#pragma unroll
    for (int j = 0; j < TRACK_PARAMETERS; j++) {
        float column[TRACK_PARAMETERS];
#pragma unroll
        for (int i = 0; i < TRACK_PARAMETERS; i++)
            column[i] = track.covariance(i, j);
#pragma unroll
        for (int i = 0; i < TRACK_PARAMETERS; i++)
            product[i][j] = jacobian_row(path, i, column);
    }
#pragma unroll
    for (int i = 0; i < TRACK_PARAMETERS; i++) {
#pragma unroll
        for (int j = 0; j < TRACK_PARAMETERS; j++) {
            if (j <= i)
                track.covariance(i, j) = jacobian_row(path, j, product[i]);
        }
        if (i != TRACK_QP)
            track.state[i] = path.v[0][i];
    }
}

// The errors of x and y are independent, so each is a measurement of its own and no matrix is inverted.
__device__ __forceinline__ void update(Track &track, int axis, float measured) {
    const float residual = measured - track.state[axis];
    const float variance = KBAKE_CONST(resolution) * KBAKE_CONST(resolution);
    const float weight = 1.0f / (track.covariance(axis, axis) + variance);
    float column[TRACK_PARAMETERS];
#pragma unroll
    for (int i = 0; i < TRACK_PARAMETERS; i++)
        column[i] = track.covariance(i, axis);
#pragma unroll
    for (int i = 0; i < TRACK_PARAMETERS; i++) {
        const float gain = column[i] * weight;
        track.state[i] += gain * residual;
#pragma unroll
        for (int j = 0; j < TRACK_PARAMETERS; j++) {
            if (j <= i)
                track.covariance(i, j) -= gain * column[j];
        }
    }
    track.chi2 += residual * residual * weight;
}

__device__ __forceinline__ void chebyshev(float x, float (&terms)[SHAPE_ORDER]) {
    terms[0] = 1.0f;
    terms[1] = x;
#pragma unroll
    for (int k = 2; k < SHAPE_ORDER; k++)
        terms[k] = 2.0f * x * terms[k - 1] - terms[k - 2];
}

__device__ __forceinline__ float shape_shift(const float (&along)[SHAPE_ORDER],
                                             const float (&across)[SHAPE_ORDER]) {
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < SHAPE_ORDER; i++) {
        float row = 0.0f;
#pragma unroll
        for (int j = 0; j < SHAPE_ORDER; j++)
            row += across[j] * (1.0f / (float)((1 + i + 2 * j) * (1 + i + 2 * j)));
        sum += along[i] * row;
    }
    return sum;
}

// A slanted track leaves a lopsided cluster, whose centre is off by a series in the direction cosines.
// Every other sensor faces backwards, which turns the sign.
__device__ __forceinline__ void correct_shape(const Track &track, int layer, float &x, float &y) {
    const float tx = track.state[TRACK_TX];
    const float ty = track.state[TRACK_TY];
    const float inverse = 1.0f / sqrtf(1.0f + tx * tx + ty * ty);
    const float scale = layer % 2 ? -SHAPE_SCALE : SHAPE_SCALE;
    float u[SHAPE_ORDER];
    float v[SHAPE_ORDER];
    chebyshev(tx * inverse, u);
    chebyshev(ty * inverse, v);
    x -= scale * shape_shift(u, v);
    y -= scale * shape_shift(v, u);
}

// `hits` has a column of `count` floats for x and for y in each layer, and `tracks` has TRACK_COLUMNS.
extern "C" __global__ void KBAKE_BOUNDS(fit)
    fit(const float *__restrict__ hits, int count, float *__restrict__ tracks) {
    const long long stride = (long long)gridDim.x * blockDim.x;
    for (long long t = (long long)blockIdx.x * blockDim.x + threadIdx.x; t < count; t += stride) {
        const float *hit = hits + t;
        Track track = {};
        track.state[TRACK_X] = hit[0];
        track.state[TRACK_Y] = hit[count];
        track.state[TRACK_TX] = (hit[2 * count] - hit[0]) * (1.0f / PLANE_GAP);
        track.state[TRACK_TY] = (hit[3 * count] - hit[count]) * (1.0f / PLANE_GAP);

        // Unrolled, these two loops would overflow the instruction cache.
#pragma unroll 1
        for (int pass = 0; pass < FIT_PASSES; pass++) {
            const int direction = pass % 2 ? -1 : 1;
            int layer = pass % 2 ? KBAKE_CONST(layers) - 1 : 0;
            loosen(track);
#pragma unroll 1
            for (int n = 0; n < KBAKE_CONST(layers); n++, layer += direction) {
                float x = hit[2 * layer * count];
                float y = hit[(2 * layer + 1) * count];
                if (n > 0) {
                    scatter(track);
                    predict(track, (float)(layer - direction) * PLANE_GAP, (float)direction * PLANE_GAP);
                }
                if (KBAKE_CONST(shape_correction))
                    correct_shape(track, layer, x, y);
                update(track, TRACK_X, x);
                update(track, TRACK_Y, y);
            }
        }

#pragma unroll
        for (int i = 0; i < TRACK_PARAMETERS; i++)
            tracks[i * count + t] = track.state[i];
        tracks[TRACK_CHI2 * count + t] = track.chi2;
    }
}

// Tells the host which constants are in force, wherever they came from.
extern "C" __global__ void get_settings(fit_settings *settings) {
    if (blockIdx.x != 0 || threadIdx.x != 0)
        return;
    settings->layers = KBAKE_CONST(layers);
    settings->shape_correction = KBAKE_CONST(shape_correction);
    settings->resolution = KBAKE_CONST(resolution);
#pragma unroll
    for (int k = 0; k < FIELD_TERMS; k++)
        settings->field[k] = KBAKE_CONST(field)[k];
}
