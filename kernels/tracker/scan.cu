// Exclusive prefix sums within each sensor, which give every cluster its place in a dense list.
#include <kbake/kernel.h>

#include "detector.h"

template <typename T> __device__ inline T warp_inclusive_sum(T value, int lane) {
    for (int distance = 1; distance < KBAKE_WARP_SIZE; distance *= 2) {
#ifdef __HIP__
        const T below = __shfl_up(value, distance);
#else
        const T below = __shfl_up_sync(0xffffffffu, value, distance);
#endif
        if (lane >= distance)
            value += below;
    }
    return value;
}

// T is an integer type: the order of the additions follows the block size, so floats would round differently.
template <typename T>
__global__ void KBAKE_BOUNDS(scan)
    scan(const T *__restrict__ values, int count, T *__restrict__ offsets, T *__restrict__ totals) {
    __shared__ T warp_sums[(KBAKE_MAX_THREADS(scan) + KBAKE_WARP_SIZE - 1) / KBAKE_WARP_SIZE];
    const int thread = threadIdx.x;
    const int threads = blockDim.x;
    const int lane = thread % KBAKE_WARP_SIZE;
    const int warp = thread / KBAKE_WARP_SIZE;
    const int warps = (threads + KBAKE_WARP_SIZE - 1) / KBAKE_WARP_SIZE;
    const int sensors = (count + SENSOR_STRIPS - 1) / SENSOR_STRIPS;

    for (int sensor = blockIdx.x; sensor < sensors; sensor += gridDim.x) {
        const int begin = sensor * SENSOR_STRIPS;
        const int end = count - begin < SENSOR_STRIPS ? count : begin + SENSOR_STRIPS;
        T total = 0;
        for (int first = begin; first < end; first += threads) {
            const int i = first + thread;
            const T value = i < end ? values[i] : 0;
            const T inclusive = warp_inclusive_sum(value, lane);
            // The block may end in the middle of a wavefront of 64.
            if (lane == KBAKE_WARP_SIZE - 1 || thread == threads - 1)
                warp_sums[warp] = inclusive;
            __syncthreads();

            T before = 0;
            for (int w = 0; w < warps; w++) {
                if (w == warp)
                    before = total;
                total += warp_sums[w];
            }
            if (i < end)
                offsets[i] = before + inclusive - value;
            __syncthreads();
        }
        if (thread == 0)
            totals[sensor] = total;
    }
}
