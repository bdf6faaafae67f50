// Written as O2's kernels are: macros give its name and bounds, a shared array is sized by those, and its
// settings are constants in a header that the application prints.
#include "settings.h"

#ifndef GPUCA_LB_Mirror
#define GPUCA_LB_Mirror 64, 1
#endif

#define FIRST_OF(first, ...) first
#define THREADS(...) FIRST_OF(__VA_ARGS__, 0)
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(GPUCA_LB_##name) krnl_##name

__constant__ int offset;

KERNEL(Mirror)(int *out) {
    __shared__ int row[THREADS(GPUCA_LB_Mirror)];
    row[threadIdx.x] = offset + Settings::step * (int)threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = row[THREADS(GPUCA_LB_Mirror) - 1 - threadIdx.x];
}
