/* What the loader and the worker both know of OpenCL, which they open with no header. */
#ifndef KB_OPENCL_H
#define KB_OPENCL_H

#include "base/system.h"
#include "model/reads.h"

#include <inttypes.h>
#include <stdio.h>

#define KB_ICD_LOADER "libOpenCL.so.1"
#define KB_CL_VARIABLES "OCL_ICD_VENDORS OCL_ICD_FILENAMES OPENCL_VENDOR_PATH POCL_DEVICES RUSTICL_ENABLE"

typedef int kb_cl_query(void *object, unsigned name, size_t room, void *value, size_t *size);

typedef struct {
    int (*GetPlatformIDs)(unsigned room, void **platforms, unsigned *count);
    int (*GetDeviceIDs)(void *platform, uint64_t type, unsigned room, void **devices, unsigned *count);
    kb_cl_query *GetPlatformInfo, *GetDeviceInfo, *GetContextInfo, *GetProgramInfo, *GetKernelInfo;
    void *(*CreateContext)(const void *properties, unsigned count, void **devices, void *notify, void *user,
                           int *error);
    void *(*CreateProgramWithSource)(void *context, unsigned count, const char **texts, const size_t *sizes,
                                     int *error);
    void *(*CreateProgramWithBinary)(void *context, unsigned count, void **devices, const size_t *sizes,
                                     const uint8_t **binaries, int *results, int *error);
    int (*BuildProgram)(void *program, unsigned count, void **devices, const char *options, void *notify,
                        void *user);
    int (*GetProgramBuildInfo)(void *program, void *device, unsigned name, size_t room, void *value,
                               size_t *size);
    void *(*CreateKernel)(void *program, const char *name, int *error);
    int (*GetKernelWorkGroupInfo)(void *kernel, void *device, unsigned name, size_t room, void *value,
                                  size_t *size);
    int (*ReleaseKernel)(void *kernel), (*ReleaseProgram)(void *program), (*ReleaseContext)(void *context);
} kb_cl;

#define KB_CL(name)                                                                                          \
    { #name, offsetof(kb_cl, name), false }
#define KB_CL_SYMBOLS                                                                                        \
    KB_CL(GetPlatformIDs), KB_CL(GetDeviceIDs), KB_CL(GetPlatformInfo), KB_CL(GetDeviceInfo),                \
        KB_CL(CreateKernel), KB_CL(BuildProgram), KB_CL(ReleaseKernel), KB_CL(ReleaseProgram)

enum { KB_CL_MOST_DEVICES = 64, KB_CL_NAME_SIZE = 48 };

/* device.c. The setting with which a worker finds this process's drivers, or NULL if it needs none. */
const char *kb_cl_worker_variable(kb_arena *arena);

/* Those of all platforms. Returns their count. */
static inline unsigned kb_cl_devices(const kb_cl *cl, void *devices[KB_CL_MOST_DEVICES]) {
    void *platforms[KB_CL_MOST_DEVICES];
    unsigned count = 0, found = 0, more;
    if (cl->GetPlatformIDs(KB_CL_MOST_DEVICES, platforms, &count))
        return 0;
    for (unsigned i = 0; i < count && i < KB_CL_MOST_DEVICES && found < KB_CL_MOST_DEVICES; i++)
        if (!cl->GetDeviceIDs(platforms[i], UINT32_MAX, KB_CL_MOST_DEVICES - found, devices + found, &more))
            found += more;
    return found < KB_CL_MOST_DEVICES ? found : KB_CL_MOST_DEVICES;
}

/* A device's target: a checksum of its platform's name and version, and its own name, version and driver. */
static inline void kb_cl_target(const kb_cl *cl, void *device, char name[KB_CL_NAME_SIZE]) {
    enum { DEVICE_PLATFORM = 0x1031, FIRST_OF_DEVICE = 0x1000 };
    static const unsigned facts[] = {0x0902, 0x0901, 0x102b, 0x102f, 0x102d};
    void *platform = NULL;
    uint64_t sum = 0;
    cl->GetDeviceInfo(device, DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    for (size_t i = 0; i < KB_COUNT(facts); i++) {
        char text[1024] = "";
        bool own = facts[i] >= FIRST_OF_DEVICE;
        (own ? cl->GetDeviceInfo : cl->GetPlatformInfo)(own ? device : platform, facts[i], sizeof text - 1,
                                                        text, NULL);
        sum = kb_checksum(sum, text, strlen(text) + 1);
    }
    snprintf(name, KB_CL_NAME_SIZE, "opencl:%016" PRIx64, sum);
}

#endif
