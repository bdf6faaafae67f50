#include "formula.h"

#include <kbake/kernel.h>

extern "C" __global__ void KBAKE_BOUNDS(squares) squares(unsigned count, unsigned *results) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        results[i] = SQUARE(i);
}
