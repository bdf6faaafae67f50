// Finds clusters in a row of strips: a stencil over a tile in shared memory.
#include <kbake/kernel.h>

#include "detector.h"

// For each strip: whether a cluster peaks there, and if so its centre of charge, in strips from the peak.
extern "C" __global__ void KBAKE_BOUNDS(cluster)
    cluster(const unsigned short *__restrict__ charges, int count, int *__restrict__ peaks,
            float *__restrict__ centres) {
    __shared__ int tile[KBAKE_MAX_THREADS(cluster) + 2 * CLUSTER_RADIUS];
    const int thread = threadIdx.x;
    const int threads = blockDim.x;
    const int tiles = (count + threads - 1) / threads;

    for (int t = blockIdx.x; t < tiles; t += gridDim.x) {
        const int first = t * threads;
        for (int i = thread; i < threads + 2 * CLUSTER_RADIUS; i += threads) {
            const int strip = first + i - CLUSTER_RADIUS;
            tile[i] = strip >= 0 && strip < count ? charges[strip] : 0;
        }
        __syncthreads();

        if (first + thread < count) {
            const int *here = &tile[thread + CLUSTER_RADIUS];
            bool peak = here[0] >= CLUSTER_THRESHOLD;
            int charge = here[0];
            int moment = 0;
            for (int d = 1; d <= CLUSTER_RADIUS; d++) {
                // Of two equal strips, the left one is the peak.
                peak = peak && here[0] > here[-d] && here[0] >= here[d];
                charge += here[-d] + here[d];
                moment += d * (here[d] - here[-d]);
            }
            peaks[first + thread] = peak;
            centres[first + thread] = peak ? (float)moment / (float)charge : 0.0f;
        }
        __syncthreads();
    }
}
