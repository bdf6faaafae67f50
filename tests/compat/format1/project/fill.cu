template <class T> __global__ void fill(T *x) {
    x[threadIdx.x] = 1;
}
