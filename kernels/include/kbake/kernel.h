/* Launch bounds, constants and the floating-point mode, for kernel sources.
 *
 *   KBAKE_BOUNDS(kernel)       the kernel's __launch_bounds__, in the vendor's own terms
 *   KBAKE_MAX_THREADS(kernel)  its threads per block, a constant expression; 256 when nothing bounds it
 *   KBAKE_MIN_BLOCKS(kernel)   its blocks per multiprocessor
 *   KBAKE_CONST(name)          a constant of the profile; a nested one is group.name
 *   KBAKE_PARAM(NAME)          a parameter of the bounds set
 *   KBAKE_DETERMINISTIC        1 in a deterministic mode, else 0
 *   KBAKE_GENERIC              1 where the constants are read from memory, else 0
 *   KBAKE_WARP_SIZE            the target's warp or wavefront size
 *
 * kbake defines all of these itself for each variant. What follows serves an ordinary nvcc or hipcc build, in
 * which bounds come from a bounds file (-include bounds.h) and the rest from -DKBAKE_CONST_name=value,
 * -DKBAKE_PARAM_NAME=value and -DKBAKE_DETERMINISTIC=1. A group is then a constexpr object named
 * KBAKE_CONST_group.
 */
#ifndef KBAKE_KERNEL_H
#define KBAKE_KERNEL_H
#ifndef KBAKE_BUILD

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#ifndef KBAKE_DETERMINISTIC
#define KBAKE_DETERMINISTIC 0
#endif
#define KBAKE_GENERIC 0

#if defined(__GFX8__) || defined(__GFX9__) ||                                                                \
    (defined(__AMDGCN_WAVEFRONT_SIZE) && __AMDGCN_WAVEFRONT_SIZE == 64)
#define KBAKE_WARP_SIZE 64
#else
#define KBAKE_WARP_SIZE 32
#endif

#define KBAKE_CONST(name) KBAKE_CONST_##name
#define KBAKE_PARAM(name) KBAKE_PARAM_##name

#if !defined(__CUDACC__) && !defined(__CUDACC_RTC__) && !defined(__HIP__) /* bounds are for GPUs */
#define KBAKE_MAX_THREADS(kernel) 256
#define KBAKE_MIN_BLOCKS(kernel) 1
#define KBAKE_BOUNDS(kernel)
#else

/* A macro cannot ask whether another is defined, so the bound is read from its spelling: "256, 2" when the
 * bounds file has the line, and the macro's own name, which holds no leading number, when it has not. */
namespace kbake_detail {
__host__ __device__ constexpr int number(const char *text, int value) {
    return *text >= '0' && *text <= '9' ? number(text + 1, value * 10 + (*text - '0')) : value;
}
__host__ __device__ constexpr int field(const char *text, int index) {
    return !*text                       ? 0
           : index == 0 && *text != ' ' ? number(text, 0)
                                        : field(text + 1, index - (*text == ','));
}
__host__ __device__ constexpr int first_set(int a, int b, int otherwise) {
    return a ? a : b ? b : otherwise;
}
template <int Value> struct constant {
    enum : int { value = Value };
};
} // namespace kbake_detail

#define KBAKE_SPELL_(...) #__VA_ARGS__
#define KBAKE_FIELD_(bound, index) kbake_detail::field(KBAKE_SPELL_(bound), index)
#define KBAKE_EITHER_(a, b, otherwise)                                                                       \
    ((int)kbake_detail::constant<kbake_detail::first_set(a, b, otherwise)>::value)

#define KBAKE_MAX_THREADS(kernel)                                                                            \
    KBAKE_EITHER_(KBAKE_FIELD_(KBAKE_LB_##kernel, 0), KBAKE_FIELD_(GPUCA_LB_##kernel, 0), 256)
#define KBAKE_MIN_BLOCKS(kernel)                                                                             \
    KBAKE_EITHER_(KBAKE_FIELD_(KBAKE_LB_##kernel, 1), KBAKE_FIELD_(GPUCA_LB_##kernel, 1), 1)

#ifdef __HIP__
  /* HIP counts waves per execution unit, of which a compute unit has four. */
#define KBAKE_BOUNDS(kernel)                                                                                 \
    __launch_bounds__(KBAKE_MAX_THREADS(kernel), ((KBAKE_MAX_THREADS(kernel) + KBAKE_WARP_SIZE - 1) /        \
                                                      KBAKE_WARP_SIZE * KBAKE_MIN_BLOCKS(kernel) +           \
                                                  3) /                                                       \
                                                     4)
#else
#define KBAKE_BOUNDS(kernel) __launch_bounds__(KBAKE_MAX_THREADS(kernel), KBAKE_MIN_BLOCKS(kernel))
#endif

#endif
#endif
#endif
