/* What the library and the worker must agree on. */
#ifndef KB_HIP_H
#define KB_HIP_H

#define KB_HIP_VARIABLES "ROCM_PATH HIP_PATH HIP_CLANG_PATH DEVICE_LIB_PATH HIP_DEVICE_LIB_PATH"
#define KB_VERSION_OPTION "-mcode-object-version="

#endif
