#include "shift.h"

#include <kbake/kernel.h>

extern "C" __global__ void KBAKE_BOUNDS(scale) scale(float *x) {
    x[threadIdx.x] = x[threadIdx.x] * KBAKE_CONST(factor) * KBAKE_CONST(gains)[0] + shift;
}
