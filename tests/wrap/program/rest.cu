// What loads a unit before any plain launch does.
#include "gpu.cuh"

#include <string.h>

extern "C" __global__ void store(int *out, int value) {
    *out = value;
}

#ifdef MANAGED
__managed__ int word = 4;
__global__ void twice() {
    word *= 2;
}

int main() {
    word += 1;
    twice<<<1, 1>>>();
    int error = GPU(GetLastError)(), *out = allocate();
    (void)GPU(DeviceSynchronize)();
    store<<<1, 1>>>(out, word);
    return report(error, out, 2);
}
#elif !defined(NO_MAIN)
int main(int, char **words) {
    int *out = allocate(), error;
    if (!strcmp(words[1], "attributes")) {
        GPU(FuncAttributes) attributes;
        error = GPU(FuncGetAttributes)(&attributes, (const void *)store);
        store<<<1, 1>>>(out, attributes.maxThreadsPerBlock);
        return report(error, out, 1);
    }
    GPU(Stream_t) stream;
    GPU(Graph_t) graph;
    GPU(GraphExec_t) ready;
    error = GPU(StreamCreate)(&stream);
    error |= GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal));
    store<<<1, 1, 0, stream>>>(out, 6);
    error |= GPU(StreamEndCapture)(stream, &graph);
    error |= GPU(GraphInstantiateWithFlags)(&ready, graph, 0);
    return report(error | GPU(GraphLaunch)(ready, stream), out, 1);
}
#endif
