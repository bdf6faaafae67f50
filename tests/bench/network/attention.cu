#include "common.cuh"

#include <cub/block/block_reduce.cuh>

template <class T>
__global__ void __launch_bounds__(BLOCK) normalise(T *out, const T *in, const float *gain, int width) {
    using Reduce = cub::BlockReduce<float, BLOCK>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ float scale;
    in += int64_t(blockIdx.x) * width, out += int64_t(blockIdx.x) * width;
    float squares = 0;
    for (int i = threadIdx.x; i < width; i += BLOCK)
        squares += float(in[i]) * float(in[i]);
    squares = Reduce(storage).Sum(squares);
    if (!threadIdx.x)
        scale = rsqrtf(squares / width + 1e-6f);
    __syncthreads();
    for (int i = threadIdx.x; i < width; i += BLOCK)
        out[i] = T(float(in[i]) * scale * gain[i]);
}

template <class T>
__global__ void __launch_bounds__(BLOCK) rotate(T *values, int head, int pairs, float base) {
    int pair = blockIdx.x * BLOCK + threadIdx.x, position = pair / (head / 2);
    if (pair >= pairs)
        return;
    float sine, cosine, x = values[2 * pair], y = values[2 * pair + 1];
    sincosf(position * powf(base, -2.0f * (pair % (head / 2)) / head), &sine, &cosine);
    values[2 * pair] = T(x * cosine - y * sine);
    values[2 * pair + 1] = T(x * sine + y * cosine);
}

// A warp takes one query, and keeps the softmax's maximum and sum as it goes.
template <class T, int Head>
__global__ void __launch_bounds__(BLOCK)
    attend(T *out, const T *queries, const T *keys, const T *values, int length) {
    constexpr int SHARE = Head / WARP, TILE = 8;
    int row = (blockIdx.x * BLOCK + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
    if (row >= length)
        return;
    float query[SHARE], sum[SHARE] = {}, highest = -INFINITY, total = 0;
    for (int i = 0; i < SHARE; i++)
        query[i] = float(queries[row * Head + i * WARP + lane]) * rsqrtf(Head);
    for (int first = 0; first <= row; first += TILE) {
        float scores[TILE], next = highest;
#pragma unroll
        for (int j = 0; j < TILE; j++) {
            float dot = 0;
            for (int i = 0; i < SHARE; i++)
                dot += query[i] * float(keys[min(first + j, row) * Head + i * WARP + lane]);
            scores[j] = first + j <= row ? warp_sum(dot) : -INFINITY;
            next = fmaxf(next, scores[j]);
        }
        float fade = expf(highest - next);
        highest = next, total *= fade;
        for (int i = 0; i < SHARE; i++)
            sum[i] *= fade;
#pragma unroll
        for (int j = 0; j < TILE; j++) {
            float weight = expf(scores[j] - highest);
            total += weight;
            for (int i = 0; i < SHARE; i++)
                sum[i] += weight * float(values[min(first + j, row) * Head + i * WARP + lane]);
        }
    }
    for (int i = 0; i < SHARE; i++)
        out[row * Head + i * WARP + lane] = T(sum[i] / total);
}

void attention(Tensor &out, Tensor &queries, Tensor &keys, const Tensor &values, const float *gain) {
    int length = queries.shape[0], head = queries.shape[1], pairs = length * head / 2;
    with_format(out.format, [&](auto zero) {
        using T = decltype(zero);
        for (Tensor *each : {&queries, &keys}) {
            normalise<<<length, BLOCK>>>((T *)each->data, (const T *)each->data, gain, head);
            rotate<<<(pairs + BLOCK - 1) / BLOCK, BLOCK>>>((T *)each->data, head, pairs, 1e4f);
        }
        with_size<64, 96, 128, 256>(head, [&](auto size) {
            attend<T, size><<<(length * WARP + BLOCK - 1) / BLOCK, BLOCK>>>(
                (T *)out.data, (const T *)queries.data, (const T *)keys.data, (const T *)values.data, length);
        });
    });
    check_launch("attention");
}
