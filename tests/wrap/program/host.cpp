// Host code that launches another file's kernel.
#include "gpu.cuh"

extern "C" void store(int *out, int value);

int main() {
    int *out = allocate(), value = 9;
    void *arguments[] = {&out, &value};
    return report(GPU(LaunchKernel)((const void *)store, dim3(1), dim3(1), arguments, 0, 0), out, 1);
}
