/* An ensemble of driven springs, written once for CPUs, CUDA, HIP and OpenCL. Their motion is chaotic, so
 * one other bit anywhere soon changes every result. */
#include <kbake/kernel.h>

#if defined(__OPENCL_VERSION__)
#define SHARED_CODE static inline
#define KERNEL __kernel
#define MEMORY __global
#define THIS_SPRING get_global_id(0)
#elif defined(__CUDACC__) || defined(__HIP__)
#define SHARED_CODE static inline __device__
#define KERNEL extern "C" __global__
#define MEMORY
#define THIS_SPRING (blockIdx.x * blockDim.x + threadIdx.x)
#else
#define SHARED_CODE static inline
#endif

/* The drive is a triangle wave. */
SHARED_CODE float drive(int step) {
    int phase = step % 512;
    return KBAKE_CONST(push) * (float)(phase < 256 ? phase - 128 : 384 - phase);
}

SHARED_CODE void advance(float *place, float *speed, float push) {
    float x = *place, square = x * x;
    float force =
        x * (1.0f - square * (1.0f - square * (0.05f - square * 0.004f))) - KBAKE_CONST(friction) * *speed;
    *speed += 0.01f * (force + push);
    *place += 0.01f * *speed;
}

#ifdef KERNEL
KERNEL void KBAKE_BOUNDS(swing) swing(MEMORY float *places, int count, int steps) {
    int i = THIS_SPRING;
    if (i >= count)
        return;
    float place = places[i], speed = 0;
    for (int step = 0; step < steps; step++)
        advance(&place, &speed, drive(step));
    places[i] = place;
}
#else
void swing(float *places, int count, int steps);

/* A batch at a time, which the compiler makes into vectors. */
void swing(float *places, int count, int steps) {
    enum { BATCH = 256 };
    for (int first = 0; first < count; first += BATCH) {
        float place[BATCH] = {0}, speed[BATCH] = {0};
        for (int i = 0; i < BATCH && first + i < count; i++)
            place[i] = places[first + i];
        for (int step = 0; step < steps; step++) {
            float push = drive(step);
            for (int i = 0; i < BATCH; i++)
                advance(&place[i], &speed[i], push);
        }
        for (int i = 0; i < BATCH && first + i < count; i++)
            places[first + i] = place[i];
    }
}
#endif
