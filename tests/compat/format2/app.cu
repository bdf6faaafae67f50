// app.o and app.kba were made from this file, with a key that was then thrown away:
//   kbake wrap --commands commands --trust key.pub --archive app.kba nvcc -arch=sm_90 -c app.cu
//   kbake build kbake.json -o app.kba --key key.key
// run.json is what a run of it recorded on the fake runtime.
__global__ void share(int *x, int parts) {
    *x /= parts;
}

int main() {
    int *x;
    cudaMalloc((void **)&x, sizeof *x);
    share<<<1, 1>>>(x, 4);
    return cudaGetLastError();
}
