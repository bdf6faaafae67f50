// A blur that takes its size and strength as arguments. Once they are baked in, its loops unroll, its weights
// are constants and its divisions go. usage: blur [SIDE [RADIUS [LAUNCHES]]]
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <vector>

struct Blur {
    int side, radius;
    float falloff;
};

static __host__ __device__ float blurred(const float *image, Blur blur, int at) {
    int x = at % blur.side + blur.side, y = at / blur.side + blur.side;
    float sum = 0, weights = 0;
    for (int dy = -blur.radius; dy <= blur.radius; dy++)
        for (int dx = -blur.radius; dx <= blur.radius; dx++) {
            float weight = 1 / (1 + blur.falloff * (dx * dx + dy * dy));
            sum += weight * image[(y + dy) % blur.side * blur.side + (x + dx) % blur.side];
            weights += weight;
        }
    return sum / weights;
}

__global__ void blur(float *out, const float *image, Blur how) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < how.side * how.side)
        out[at] = blurred(image, how, at);
}

static void require(GPU(Error_t) error) {
    if (!error)
        return;
    fprintf(stderr, "blur: %s\n", GPU(GetErrorName)(error));
    exit(1);
}

int main(int count, char **words) {
    Blur how = {count > 1 ? atoi(words[1]) : 3000, count > 2 ? atoi(words[2]) : 2, 0.4f};
    int launches = count > 3 ? atoi(words[3]) : 100;
    if (how.side < 1 || how.side > 30000 || how.radius < 0 || how.radius > how.side || launches < 1)
        return fputs("usage: blur [SIDE [RADIUS [LAUNCHES]]]\n", stderr), 2;
    int pixels = how.side * how.side, wrong = 0;
    size_t size = pixels * sizeof(float);
    std::vector<float> image(pixels), result(pixels);
    for (int i = 0; i < pixels; i++)
        image[i] = i % 251;
    float *in, *out, milliseconds;
    GPU(Event_t) start, end;
    require(GPU(Malloc)(&in, size));
    require(GPU(Malloc)(&out, size));
    require(GPU(Memcpy)(in, image.data(), size, GPU(MemcpyHostToDevice)));
    require(GPU(EventCreate)(&start));
    require(GPU(EventCreate)(&end));
    for (int i = 0; i <= launches; i++) { // the first warms up
        blur<<<(pixels + 127) / 128, 128>>>(out, in, how);
        require(GPU(GetLastError)());
        require(GPU(EventRecord)(i ? end : start));
    }
    require(GPU(Memcpy)(result.data(), out, size, GPU(MemcpyDeviceToHost)));
    require(GPU(EventElapsedTime)(&milliseconds, start, end));
    for (int i = 0; i < pixels; i += 1 + pixels / 10000)
        wrong += !(fabsf(result[i] - blurred(image.data(), how, i)) < 1e-2f);
    printf("%.5f ms for each launch, %d pixels wrong\n", milliseconds / launches, wrong);
    return wrong != 0;
}
