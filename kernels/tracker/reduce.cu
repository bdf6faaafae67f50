// Sums an array. The deterministic variant adds in an order that depends on the array's length alone.
#include <kbake/kernel.h>

#include "detector.h"

#define REDUCE_LANES 1024

// The tree is over lanes, which the threads share out, so it is the same for every block size. The whole
// block calls this, and thread 0 gets the sum.
template <typename Pointer> __device__ inline float block_sum(Pointer values, int count, float *lanes) {
    for (int lane = threadIdx.x; lane < REDUCE_LANES; lane += blockDim.x) {
        float sum = 0.0f;
        for (int i = lane; i < count; i += REDUCE_LANES)
            sum += values[i];
        lanes[lane] = sum;
    }
    for (int width = REDUCE_LANES / 2; width > 0; width /= 2) {
        __syncthreads();
        for (int lane = threadIdx.x; lane < width; lane += blockDim.x)
            lanes[lane] += lanes[lane + width];
    }
    __syncthreads();
    return threadIdx.x == 0 ? lanes[0] : 0.0f;
}

// `partials` is scratch space: a float for every REDUCE_CHUNK values.
extern "C" __global__ void KBAKE_BOUNDS(reduce)
    reduce(const float *__restrict__ values, int count, volatile float *partials, reduce_result *result) {
    __shared__ float lanes[REDUCE_LANES];
    const int chunks = (count + REDUCE_CHUNK - 1) / REDUCE_CHUNK;

    for (int chunk = blockIdx.x; chunk < chunks; chunk += gridDim.x) {
        const int first = chunk * REDUCE_CHUNK;
        const int length = count - first < REDUCE_CHUNK ? count - first : REDUCE_CHUNK;
        const float sum = block_sum(values + first, length, lanes);
        if (threadIdx.x == 0) {
#if KBAKE_DETERMINISTIC
            partials[chunk] = sum;
#else
            atomicAdd(&result->sum, sum);
#endif
        }
    }

#if KBAKE_DETERMINISTIC
    // The last block to finish adds the partial sums. No block waits for another, so any grid will do.
    __shared__ bool last;
    if (threadIdx.x == 0) {
        __threadfence();
        last = atomicAdd(&result->finished_blocks, 1u) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (last) {
        const float sum = block_sum(partials, chunks, lanes);
        if (threadIdx.x == 0)
            result->sum = sum;
    }
#endif
}
