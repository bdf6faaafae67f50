// A program for nvcc or hipcc that knows nothing of kbake. The last digits that it prints show whether the
// compiler has fused a multiplication and an addition.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif
#include <stdio.h>

__constant__ float factor;

template <int TERMS> __global__ void series(float *sums) {
    float sum = threadIdx.x;
    for (int i = 0; i < TERMS; i++)
        sum = sum * factor + 0.1f;
    sums[threadIdx.x] = sum;
}

static bool failed(GPU(Error_t) error) {
    if (error)
        fprintf(stderr, "sum: %s\n", GPU(GetErrorName)(error));
    return error;
}

int main() {
    float ratio = 1.01f, sums[4], *on_gpu;
    if (failed(GPU(Malloc)(&on_gpu, sizeof sums)) ||
        failed(GPU(MemcpyToSymbol)(factor, &ratio, sizeof ratio)))
        return 1;
    series<100><<<1, 4>>>(on_gpu);
    if (failed(GPU(GetLastError)()) ||
        failed(GPU(Memcpy)(sums, on_gpu, sizeof sums, GPU(MemcpyDeviceToHost))))
        return 1;
    printf("%.6f %.6f %.6f %.6f\n", sums[0], sums[1], sums[2], sums[3]);
}
