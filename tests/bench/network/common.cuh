// The layers of a small language model, written as such libraries are: templates over the number formats,
// launched by host code in the same file. Only nvcc takes them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#ifndef BLOCK
#define BLOCK 256
#endif

constexpr int WARP = 32;

enum class Format { f32, f16, bf16 };

struct Tensor {
    void *data;
    Format format;
    std::vector<int> shape;
};

inline void check_launch(const std::string &layer) {
    if (cudaError_t error = cudaGetLastError()) {
        std::fprintf(stderr, "%s: %s\n", layer.c_str(), cudaGetErrorString(error));
        std::abort();
    }
}

template <class Call> void with_format(Format format, Call call) {
    if (format == Format::f32)
        call(float{});
    else if (format == Format::f16)
        call(__half{});
    else
        call(__nv_bfloat16{});
}

template <int... Sizes, class Call> void with_size(int size, Call call) {
    ((size == Sizes ? call(std::integral_constant<int, Sizes>{}) : void()), ...);
}

__device__ inline float warp_sum(float value) {
#pragma unroll
    for (int distance = WARP / 2; distance; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}
