#include <cub/block/block_radix_sort.cuh>

#include <kbake/kernel.h>

#include "detector.h"

// Ranks the tracks of each event by chi-square, best first. CUDA only. The includes stand first so that all
// variants can share one precompiled header.
//
// CUB fixes the block size at compile time: launch with exactly the bound's threads.
extern "C" __global__ void KBAKE_BOUNDS(sort)
    sort(const float *__restrict__ chi2, int count, int *__restrict__ order) {
    constexpr int threads = KBAKE_MAX_THREADS(sort);
    constexpr int items = (EVENT_TRACKS + threads - 1) / threads;
    using Sorter = cub::BlockRadixSort<unsigned, threads, items, int>;
    __shared__ typename Sorter::TempStorage storage;
    const int events = (count + EVENT_TRACKS - 1) / EVENT_TRACKS;

    for (int event = blockIdx.x; event < events; event += gridDim.x) {
        const int first = event * EVENT_TRACKS;
        const int length = count - first < EVENT_TRACKS ? count - first : EVENT_TRACKS;
        unsigned keys[items];
        int tracks[items];
        // Floats that are not negative sort as their bits do. The sort is stable, so padding stays last
        // and ties fall the same way for every block size.
        for (int k = 0; k < items; k++) {
            const int i = threadIdx.x * items + k;
            keys[k] = i < length ? __float_as_uint(chi2[first + i]) : 0xffffffffu;
            tracks[k] = first + i;
        }
        Sorter(storage).SortBlockedToStriped(keys, tracks);
        for (int k = 0; k < items; k++) {
            const int rank = k * threads + threadIdx.x;
            if (rank < length)
                order[first + rank] = tracks[k];
        }
        __syncthreads();
    }
}
