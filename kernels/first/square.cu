extern "C" __global__ void square(int number, int *result) {
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *result = number * number;
}
