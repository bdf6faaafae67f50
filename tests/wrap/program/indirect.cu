// One kernel, launched by the host, by a graph with the same and with other values, and by the device.
#include "gpu.cuh"

__device__ int next;

__global__ void share(int *out, int parts) {
    out[atomicAdd(&next, 1)] = 120 / parts;
}

__global__ void parent(int *out, int parts) {
    share<<<1, 1>>>(out, parts);
}

int main() {
    int *out = allocate(), parts = 5;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    cudaGraphNode_t node;
    cudaKernelNodeParams changed;
    void *arguments[] = {&out, &parts};
    size_t count = 1;
    cudaStreamCreate(&stream);
    share<<<1, 1, 0, stream>>>(out, 4);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    share<<<1, 1, 0, stream>>>(out, 4);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&ready, graph, 0);
    cudaGraphLaunch(ready, stream);
    cudaGraphGetNodes(graph, &node, &count);
    cudaGraphKernelNodeGetParams(node, &changed);
    changed.kernelParams = arguments;
    cudaGraphExecKernelNodeSetParams(ready, node, &changed);
    cudaGraphLaunch(ready, stream);
    parent<<<1, 1, 0, stream>>>(out, 4);
    parent<<<1, 1, 0, stream>>>(out, 6);
    return report(cudaGetLastError(), out, 5);
}
