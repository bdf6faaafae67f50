#include "gpu.cuh"

#ifndef VALUE
#define VALUE 7
#endif

// app.cu has one of this name too.
static __global__ void twin(int *out) {
    out[0] = VALUE;
}

extern "C" int other() {
    int *out = allocate();
    twin<<<1, 1>>>(out);
    return report(GPU(GetLastError)(), out, 1);
}
