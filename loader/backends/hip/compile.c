#include "backends/hip/hip.h"
#include "compile/build.h"

static unsigned units_of(const kb_target *target) {
    return target->arch ? target->arch->execution_units : 4u;
}

static unsigned waves_in(unsigned threads, const kb_target *target) {
    return (threads + target->warp_size - 1) / target->warp_size;
}

/* HIP's second number counts waves for each execution unit. */
static unsigned waves_of(kb_bound bound, const kb_target *target) {
    return (waves_in(bound.threads, target) * bound.blocks + units_of(target) - 1) / units_of(target);
}

static unsigned blocks_of(unsigned threads, unsigned waves, const kb_target *target) {
    return threads ? waves * units_of(target) / waves_in(threads, target) : waves;
}

static kb_strings link_options(const kb_strings *flags, kb_code_kind input, kb_arena *arena) {
    kb_strings link = {0};
    (void)input;
    KB_EACH (flag, *flags)
        if (kb_starts_with(*flag, KB_VERSION_OPTION)) {
            link.count = 0;
            kb_strings_add(arena, &link,
                           kb_format(arena, "-plugin-opt=-amdhsa-code-object-version=%s",
                                     *flag + strlen(KB_VERSION_OPTION)));
        }
    return link;
}

static const char *bounds_attribute(unsigned threads, unsigned waves, kb_arena *arena) {
    return kb_format(arena, " __attribute__((amdgpu_flat_work_group_size(1, %u)%s)) ", threads,
                     waves ? kb_format(arena, ", amdgpu_waves_per_eu(%u)", waves) : "");
}

const kb_compile_ops kb_hip_compile = {
    .build = kb_build_kernels,
    .tools =
        {[KB_ROLE_RTC] = {"hiprtc", "hipRTC", "HIPRTC", offsetof(kbake_options, hiprtc), "the hipRTC library",
                          "libhiprtc.so.8 libhiprtc.so.7 libhiprtc.so.6 libhiprtc.so.5 libamdhip64.so.5",
                          "ROCm, or hipRTC alone (libamdhip64-dev on Debian, hip-runtime-amd on conda-forge)",
                          .any_target = true},
         [KB_ROLE_TOOLCHAIN] = {"hipcc", "hipcc", "HIPCC", offsetof(kbake_options, hipcc),
                                "the hipcc program", "hipcc", .install = "ROCm (hipcc on Debian)"}},
    .home_variables = "ROCM_PATH HIP_PATH",
    .homes = "/opt/rocm",
    .libraries = "libhiprtc.so libamdhip64.so",
    .header_dirs = "hip/ hsa/",
    .variables = KB_HIP_VARIABLES,
    .loose_math =
        "munsafe-fp-atomics fgpu-flush-denormals-to-zero fcuda-flush-denormals-to-zero "
        "fgpu-approx-transcendentals fcuda-approx-transcendentals fno-hip-fp32-correctly-rounded-divide-sqrt",
    .version_option = KB_VERSION_OPTION,
    .first_release_with = kb_hip_release_with,
    .link_options = link_options,
    .rtc_macro = "__HIPCC_RTC__",
    .target_macros = "_ARCH __gfx __GFX WAVEFRONT",
    .own_headers = "hip/hip_",
    .folds_variables = true,
    .second_of = waves_of,
    .blocks_of = blocks_of,
    .bounds_attribute = bounds_attribute,
    .bound_names = "amdgpu_flat_work_group_size amdgpu_waves_per_eu",
    .threads_names = "amdgpu_flat_work_group_size",
    .threads_argument = 1,
    .second_names = "amdgpu_waves_per_eu",
    .first_bound_counts = true,
    .unbounded_threads = KB_MAX_BLOCK_THREADS,
    .copy_function = "__builtin_memcpy",
    .vector_template = "HIP_vector_type"};
