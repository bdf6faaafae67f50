/* What the library and the worker must agree on. */
#ifndef KB_HIP_H
#define KB_HIP_H

#define KB_HIP_VARIABLES "ROCM_PATH HIP_PATH HIP_CLANG_PATH DEVICE_LIB_PATH HIP_DEVICE_LIB_PATH"
#define KB_VERSION_OPTION "-mcode-object-version="

/* The first release of ROCm to make and load code objects of a version; 0 for any that kbake supports. */
unsigned kb_hip_release_with(unsigned version);

#endif
