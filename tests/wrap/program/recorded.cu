// Kernels whose arguments stay the same, in the forms that people pass them.
// usage: recorded [LAUNCHES [N [FACTOR [THREADS [OFFSET]]]]], where FACTOR is a float's bits in hex.
#include "gpu.cuh"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 1024, KERNELS = 9 };

__device__ unsigned total;

__global__ void divide(unsigned *out, const unsigned *__restrict__ in, const int n, float factor, int step) {
    __shared__ unsigned tile[MOST];
    unsigned sum = step;
    for (int i = 0; i < n; i++)
        sum += in[threadIdx.x + i] / n;
    tile[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x)
        return;
    out[0] = tile[blockDim.x - 1];
    out[1] = __float_as_uint(factor);
    total += n;
}

namespace mesh {
typedef struct {
    short cells;
    double width;
} Axis;
enum class Edge : char { open, wall };
struct Base {
    bool doubled;
};
template <class T> struct Settings : Base {
    Axis x;
    const unsigned *weights;
    Edge edge;
    T gain;
    int2 window;
    __device__ int span() const {
        return window.y - window.x;
    }
};
} // namespace mesh

__global__ void members(unsigned *out, mesh::Settings<int> s, uint64_t address) {
    unsigned sum = s.x.width > 1 && address;
    for (int i = 0; i < s.span(); i++)
        sum += s.weights[i] / s.x.cells * s.gain;
    out[2] = s.edge == mesh::Edge::wall && s.doubled ? 2 * sum : sum;
}

template <class T, int SLOT> __global__ void instance(unsigned *out, T divisor) {
    out[SLOT] = out[0] / divisor;
}

template <class... Values> __global__ void packed(unsigned *out, Values... values) {
    const int all[] = {values...};
    out[5] = out[0] % all[0] + all[1];
}

static __global__ void overloaded(unsigned *out, int divisor) {
    out[6] = out[0] / divisor;
}

static __global__ void overloaded(unsigned *out, short divisor, int more) {
    out[7] = out[0] / divisor + more;
}

extern "C" __global__ void unmangled(unsigned *out, size_t slot, const unsigned *absent) {
    out[slot] = absent ? *absent : total;
}

__global__ void named(unsigned *out, int slot) {
    out[slot] = sizeof __func__;
}

static unsigned number(int count, char **words, int index, unsigned otherwise) {
    return index < count ? strtoul(words[index], 0, 0) : otherwise;
}

int main(int count, char **words) {
    unsigned launches = number(count, words, 1, 6), bits = number(count, words, 3, 0x3f000000);
    int n = number(count, words, 2, 7), threads = number(count, words, 4, 64);
    unsigned *out, *in, host[2 * MOST];
    float factor;
    memcpy(&factor, &bits, sizeof factor);
    for (unsigned i = 0; i < 2 * MOST; i++)
        host[i] = 1000 + 3 * i;
    (void)GPU(Malloc)((void **)&out, sizeof host);
    (void)GPU(Malloc)((void **)&in, sizeof host);
    (void)GPU(Memcpy)(in, host, sizeof host, GPU(MemcpyHostToDevice));
    in += number(count, words, 5, 0);
    mesh::Settings<int> s;
    memset(&s, 0xa5, sizeof s);
    s.doubled = true, s.x = {(short)n, 2.5}, s.weights = in, s.edge = mesh::Edge::wall, s.gain = -3;
    s.window = make_int2(1, n);
    for (unsigned step = 0; step < launches; step++) {
        divide<<<1, threads>>>(out, in, n, factor, step);
        members<<<1, 1>>>(out, s, (uint64_t)in);
        instance<int, 3><<<1, 1>>>(out, n);
        instance<short, 4><<<1, 1>>>(out, n + 2);
        packed<<<1, 1>>>(out, n, 5);
        overloaded<<<1, 1>>>(out, n + 4);
        overloaded<<<1, 1>>>(out, (short)(n + 6), 1);
        unmangled<<<1, 1>>>(out, 8, 0);
        named<<<1, 1>>>(out, 9);
    }
    int error = GPU(GetLastError)();
    (void)GPU(Memcpy)(host, out, sizeof host, GPU(MemcpyDeviceToHost));
    for (int i = 0; i <= KERNELS; i++)
        printf("%u ", host[i]);
    printf("error %d\n", error);
    return error != 0;
}
