"""Kernels that each demand something of a launch. Each stores the shapes that it ran with."""

SOURCE = """#include <cooperative_groups.h>
struct Seen { dim3 grid, block, cluster; unsigned sum; };
static __device__ void note(Seen *s) {
    if (threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z)
        return;
    s->grid = gridDim, s->block = blockDim, s->cluster = __clusterDim();
}
extern "C" {
__global__ void plain(Seen *s) { note(s); }
__global__ void __block_size__((16, 4, 2)) shaped(Seen *s) { note(s); }
__global__ void __cluster_dims__(4, 2, 1) clustered(Seen *s) { note(s); }
__global__ void __block_size__((32, 2, 1), (2, 1, 1)) both(Seen *s) { note(s); }
__global__ void __cluster_dims__() any_cluster(Seen *s) { note(s); }
__global__ void roomy(Seen *s, unsigned words) {
    extern __shared__ unsigned dynamic[];
    __shared__ volatile unsigned fixed[1024];
    if (threadIdx.x == 1)
        dynamic[words - 1] = 40, fixed[words % 1024] = 2;
    __syncthreads();
    s->sum = dynamic[words - 1] + fixed[words % 1024];
}
__global__ void together(Seen *s, unsigned *count) {
    if (!threadIdx.x)
        atomicAdd(count, 1);
    cooperative_groups::this_grid().sync();
    note(s);
    if (!threadIdx.x && !blockIdx.x)
        s->sum = *(volatile unsigned *)count;
}
}
"""


def build(project, arch, **module):
    project.write("m.cu", SOURCE)
    project.build(
        {
            "name": "launches",
            "archs": [arch],
            "bounds": {"default": {"together": [64, 16]}},
            "modules": [{"name": "m", "sources": ["m.cu"], **module}],
        }
    )
    return project
