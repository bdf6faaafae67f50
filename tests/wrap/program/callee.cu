#include "gpu.cuh"

__device__ int base;
__device__ int scaled(int value) {
    return FACTOR * value;
}
