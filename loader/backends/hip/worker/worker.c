#include "backends/hip/worker/worker.h"

#include "backends/hip/hip.h"

/* Sources written for CUDA name these headers and calls; hipcc has the same under other names. */
#define AS_HIP(name) "#define cuda" #name " hip" #name "\n"
// clang-format off
static const char cuda_on_hip[] =
    "#pragma once\n"
    "#include <hip/hip_runtime.h>\n"
    "#include <kbake-textures.h>\n"
    AS_HIP(Error_t) AS_HIP(Success) AS_HIP(GetErrorString) AS_HIP(GetErrorName) AS_HIP(GetLastError)
    AS_HIP(PeekAtLastError) AS_HIP(Malloc) AS_HIP(MallocManaged) AS_HIP(Free) AS_HIP(Memset)
    AS_HIP(MemsetAsync) AS_HIP(Memcpy) AS_HIP(MemcpyAsync) AS_HIP(MemcpyToSymbol) AS_HIP(MemcpyFromSymbol)
    AS_HIP(MemcpyHostToDevice) AS_HIP(MemcpyDeviceToHost) AS_HIP(MemcpyDeviceToDevice) AS_HIP(MemcpyDefault)
    AS_HIP(DeviceSynchronize) AS_HIP(DeviceReset) AS_HIP(SetDevice) AS_HIP(GetDevice) AS_HIP(GetDeviceCount)
    AS_HIP(GetDeviceProperties) AS_HIP(Stream_t) AS_HIP(StreamCreate) AS_HIP(StreamDestroy)
    AS_HIP(StreamSynchronize) AS_HIP(Event_t) AS_HIP(EventCreate) AS_HIP(EventDestroy) AS_HIP(EventRecord)
    AS_HIP(EventSynchronize) AS_HIP(EventElapsedTime) AS_HIP(StreamCreateWithFlags) AS_HIP(StreamNonBlocking)
    AS_HIP(StreamWaitEvent) AS_HIP(EventCreateWithFlags) AS_HIP(EventDisableTiming) AS_HIP(ProfilerStart)
    AS_HIP(ProfilerStop) AS_HIP(MemGetInfo)
    "#define cudaDeviceProp hipDeviceProp_t\n"
    "#define cudaMallocHost hipHostMalloc\n"
    "#define cudaFreeHost hipHostFree\n";

static const char textures_on_hip[] =
    AS_HIP(TextureObject_t) AS_HIP(SurfaceObject_t) AS_HIP(CreateTextureObject) AS_HIP(DestroyTextureObject)
    AS_HIP(CreateSurfaceObject) AS_HIP(DestroySurfaceObject) AS_HIP(ResourceDesc) AS_HIP(ResourceViewDesc)
    AS_HIP(TextureDesc) AS_HIP(ChannelFormatDesc) AS_HIP(CreateChannelDesc) AS_HIP(ChannelFormatKindFloat)
    AS_HIP(ChannelFormatKindSigned) AS_HIP(ChannelFormatKindUnsigned) AS_HIP(ResourceTypeArray)
    AS_HIP(ResourceTypeLinear) AS_HIP(ResourceTypePitch2D) AS_HIP(ResourceTypeMipmappedArray)
    AS_HIP(AddressModeWrap) AS_HIP(AddressModeClamp) AS_HIP(AddressModeMirror) AS_HIP(AddressModeBorder)
    AS_HIP(FilterModePoint) AS_HIP(FilterModeLinear) AS_HIP(ReadModeElementType)
    AS_HIP(ReadModeNormalizedFloat) AS_HIP(BoundaryModeZero) AS_HIP(BoundaryModeClamp)
    AS_HIP(BoundaryModeTrap) AS_HIP(Array) AS_HIP(Array_t) AS_HIP(MallocArray) AS_HIP(Malloc3DArray)
    AS_HIP(MallocPitch) AS_HIP(FreeArray) AS_HIP(Extent) AS_HIP(PitchedPtr) AS_HIP(MemcpyToArray)
    AS_HIP(Memcpy2DToArray) AS_HIP(Memcpy2D) AS_HIP(Memcpy3D) AS_HIP(Memcpy3DParms)
    AS_HIP(ArraySurfaceLoadStore) AS_HIP(ArrayLayered) AS_HIP(ArrayCubemap)
    "#define make_cudaExtent make_hipExtent\n"
    "#define make_cudaPitchedPtr make_hipPitchedPtr\n"
    "#define make_cudaPos make_hipPos\n";
// clang-format on

static const kb_shim shims[] = {
    {"hip/hip_runtime.h", "", true}, /* built in */
    {"hip/hip_fp16.h", "", true},
    {KB_STOP_HEADER, "", true},
    {"cuda_runtime.h", cuda_on_hip, false},
    {"kbake-textures.h", textures_on_hip, false},
    {"cuda.h", "#include <cuda_runtime.h>\n", false},
    {"cuda_runtime_api.h", "#include <cuda_runtime.h>\n", false},
    {"device_launch_parameters.h", "", false},
    {"cuda_profiler_api.h", "#include <cuda_runtime.h>\n", false},
    {"cuda_fp16.h", "#include <hip/hip_fp16.h>\n", false},
    {"cooperative_groups.h", "#include <hip/hip_cooperative_groups.h>\n", false},
    {0},
};

static kb_status inspect(kb_work *work) {
    return work->task->output == KB_CODE_IMAGE
               ? kb_elf_inspect(&kb_amd_code_object, work->code, work->arena, &work->reply)
               : KBAKE_OK;
}

const kb_worker_ops kb_hip_worker = {
    .run = {[KB_ROLE_RTC] = kb_run_hiprtc, [KB_ROLE_TOOLCHAIN] = kb_run_hipcc},
    .inspect = inspect,
    .shims = shims,
    .variables = KB_HIP_VARIABLES " HIP_PLATFORM=amd AMD_COMGR_CACHE=0",
    .scratch = KB_STOP_HEADER " -hip-amdgcn-amd-amdhsa-"};
