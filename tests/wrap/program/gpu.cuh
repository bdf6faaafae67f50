// One spelling for both vendors' runtimes.
#pragma once
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#endif
#include <stdio.h>

enum { WORDS = 8 };

static inline int *allocate() {
    int *out = 0, zeros[WORDS] = {0};
    (void)GPU(Malloc)((void **)&out, sizeof zeros);
    (void)GPU(Memcpy)(out, zeros, sizeof zeros, GPU(MemcpyHostToDevice));
    return out;
}

// `error` is that of the last launch. Gives the program's exit status.
static inline int report(int error, const int *out, int count) {
    int words[WORDS] = {0};
    (void)GPU(DeviceSynchronize)();
    (void)GPU(Memcpy)(words, out, sizeof words, GPU(MemcpyDeviceToHost));
    for (int i = 0; i < count; i++)
        printf("%d ", words[i]);
    printf("error %d\n", error);
    return error != 0;
}
