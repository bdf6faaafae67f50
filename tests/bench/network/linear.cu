#include "common.cuh"

// 32 weights of `Bits` bits each, with a scale and an offset.
template <int Bits> struct Group {
    __half scale, offset;
    uint32_t words[Bits];

    __device__ float operator[](int i) const {
        int bit = i * Bits;
        uint32_t both = __funnelshift_r(words[bit / 32], words[min(bit / 32 + 1, Bits - 1)], bit % 32);
        return float(scale) * (both & ((1u << Bits) - 1)) + float(offset);
    }
};

// A warp takes one row of weights, for `Batch` inputs at once.
template <class T, int Bits, int Batch>
__global__ void __launch_bounds__(BLOCK)
    project(T *out, const Group<Bits> *weights, const T *in, int rows, int groups) {
    int row = (blockIdx.x * BLOCK + threadIdx.x) / WARP;
    if (row >= rows)
        return;
    float sums[Batch] = {};
    for (int g = threadIdx.x % WARP; g < groups; g += WARP) {
        const Group<Bits> group = weights[int64_t(row) * groups + g];
#pragma unroll
        for (int i = 0; i < 32; i++)
            for (int b = 0; b < Batch; b++)
                sums[b] += group[i] * float(in[(b * groups + g) * 32 + i]);
    }
    for (int b = 0; b < Batch; b++) {
        float sum = warp_sum(sums[b]);
        if (threadIdx.x % WARP == 0)
            out[b * rows + row] = T(sum / (1 + expf(-sum)));
    }
}

void linear(Tensor &out, const void *weights, int bits, const Tensor &in) {
    int rows = out.shape[1], groups = in.shape[1] / 32;
    with_format(out.format, [&](auto zero) {
        using T = decltype(zero);
        with_size<3, 4, 5, 8>(bits, [&](auto width) {
            constexpr int Bits = decltype(width)::value;
            with_size<1, 4>(in.shape[0], [&](auto batch) {
                project<T, Bits, batch><<<(rows * WARP + BLOCK - 1) / BLOCK, BLOCK>>>(
                    (T *)out.data, (const Group<Bits> *)weights, (const T *)in.data, rows, groups);
            });
        });
    });
    check_launch("linear");
}
