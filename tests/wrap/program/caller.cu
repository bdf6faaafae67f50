// With callee.cu, relocatable code.
#include "gpu.cuh"

extern __device__ int base;
__device__ int scaled(int value);

static __global__ void twin(int *out) {
    out[0] = scaled(base + FACTOR);
}

extern "C" int other() {
    int *out = allocate(), four = 4;
    (void)GPU(MemcpyToSymbol)(base, &four, sizeof four);
    twin<<<1, 1>>>(out);
    return report(GPU(GetLastError)(), out, 1);
}
