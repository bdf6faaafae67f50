#include "compile/build.h"
#include "compile/flags.h"

static kb_strings link_options(const kb_strings *flags, kb_code_kind input, kb_arena *arena) {
    static const char *const names[][2] = {
        {"fmad", "fma"}, {"ftz", "ftz"}, {"prec-div", "prec-div"}, {"prec-sqrt", "prec-sqrt"}};
    kb_strings link = {0};
    bool fast = false;
    if (input != KB_CODE_LTO)
        return link;
    KB_EACH (flag, *flags) {
        const char *value = strchr(*flag, '=');
        fast |= kb_flag_in("use_fast_math", *flag);
        if (value && kb_flag_in("maxrregcount", *flag))
            kb_strings_add(arena, &link, kb_format(arena, "-maxrregcount%s", value));
        if (value && kb_flag_in("Xptxas ptxas-options", *flag))
            kb_strings_add(arena, &link, kb_format(arena, "-Xptxas%s", value));
        if (kb_flag_in("lineinfo generate-line-info", *flag))
            kb_strings_add(arena, &link, "-lineinfo");
    }
    bool on[] = {true, fast, !fast, !fast};
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        KB_EACH (flag, *flags)
            if (kb_flag_in(names[i][0], *flag))
                on[i] = kb_ends_with(*flag, "=true") || kb_ends_with(*flag, "=1");
        kb_strings_add(arena, &link, kb_format(arena, "-%s=%d", names[i][1], on[i]));
    }
    return link;
}

/* The 0 overrides the blocks of an earlier one. */
static const char *bounds_attribute(unsigned threads, unsigned blocks, kb_arena *arena) {
    return kb_format(arena, " __attribute__((launch_bounds(%u, %u))) ", threads, blocks);
}

#define GENCODE "-gencode=arch=compute"

static const char *as_for_host(const kb_target *target, const kb_target *host, kb_arena *arena) {
    return kb_format(arena, GENCODE "%s,code=%s", host->name + strlen("sm"), target->name);
}

static const char *take_front_target(const char *target, kb_strings *options, kb_arena *arena) {
    const char *front = NULL, *suffix = kb_format(arena, ",code=%s", target);
    kb_strings others = {0};
    KB_EACH (option, *options)
        if (!kb_starts_with(*option, GENCODE))
            kb_strings_add(arena, &others, *option);
        else if (kb_ends_with(*option, suffix))
            front = kb_format(arena, "sm%.*s", (int)strcspn(*option + strlen(GENCODE), ","),
                              *option + strlen(GENCODE));
    *options = others;
    return front;
}

static const char *assembled_for(const char *front, const char *target) {
    return kb_ends_with(front, "a") ? front : target;
}

/* Each of a multiprocessor's four parts gives its registers to whole warps, eight at a time to a thread. */
static unsigned most_threads_with(unsigned registers) {
    enum { PARTS = 4, WARP = 32, FOR_EACH_LANE = 512, STEP = 8 };
    unsigned threads = FOR_EACH_LANE / STEP / ((registers + STEP - 1) / STEP + !registers) * WARP * PARTS;
    return threads < KB_MAX_BLOCK_THREADS ? threads : KB_MAX_BLOCK_THREADS;
}

static const kb_advice advice[] = {
    {"and __maxnreg__ qualifiers",
     "\nnote: __maxnreg__ and a launch bound both cap a kernel's registers, and CUDA takes only one: remove "
     "the attribute, or the kernel's row from the bounds set"},
    {".maxntid and .reqntid",
     "\nnote: __block_size__ fixes a kernel's block, so it takes no launch bound: remove its row from the "
     "bounds set"},
    {0}};

const kb_compile_ops kb_cuda_compile = {
    .build = kb_build_kernels,
    .tools =
        {[KB_ROLE_RTC] =
             {"nvrtc", "NVRTC", "NVRTC", offsetof(kbake_options, nvrtc),
              "the NVRTC library; here and below, several are separated by ':', and 'none' is none",
              "libnvrtc.so.15 libnvrtc.so.14 libnvrtc.so.13 libnvrtc.so.12",
              "the CUDA Toolkit, or NVRTC alone (nvidia-cuda-nvrtc on PyPI, cuda-nvrtc on conda-forge)",
              .first_release = 1200, .steady_ir_since = 1209, .names_instances = true, .only_line = true},
         [KB_ROLE_LINKER] =
             {"nvjitlink", "nvJitLink", "NVJITLINK", offsetof(kbake_options, nvjitlink),
              "the nvJitLink library",
              "libnvJitLink.so.15 libnvJitLink.so.14 libnvJitLink.so.13 libnvJitLink.so.12",
              "the CUDA Toolkit, or nvJitLink alone (nvidia-nvjitlink on PyPI, libnvjitlink on conda-forge)",
              .first_release = 1203, .steady_ir_since = 1209},
         [KB_ROLE_TOOLCHAIN] = {"nvcc", "nvcc", "NVCC", offsetof(kbake_options, nvcc), "the nvcc program",
                                "nvcc", .install = "the CUDA Toolkit", .first_release = 1200}},
    .home_variables = "CUDA_HOME CUDA_PATH",
    .homes = "/usr/local/cuda:/opt/cuda",
    .libraries = "libnvrtc.so libnvJitLink.so libcudart.so",
    .header_dirs = "crt/ cuda/ cccl/ cub/ thrust/ nv/ cooperative_groups/",
    .has_host_compiler = true,
    .driver_limits_release = true,
    .device_runtime = "cudadevrt",
    .loose_math = "use_fast_math fmad ftz prec-div prec-sqrt prec_div prec_sqrt fma",
    .forwarding = "Xptxas ptxas-options Xcicc Xnvvm Xcompiler compiler-options",
    .valued = "fmad ftz prec-div prec-sqrt maxrregcount Xptxas ptxas-options",
    .link_options = link_options,
    .as_for_host = as_for_host,
    .take_front_target = take_front_target,
    .assembled_for = assembled_for,
    .advice = advice,
    .rtc_macro = "__CUDACC_RTC__",
    .host_macros =
        "__GNUC__ __GNUG__ __clang__ __linux__ __linux __unix__ __x86_64__ __aarch64__ __LP64__ "
        "__BYTE_ORDER__ __NVCC__ __SIZEOF_INT128__ __SIZEOF_POINTER__ __GLIBC__ __GLIBCXX__",
    .target_macros = "_ARCH",
    .needs_anchor = true,
    .bounds_attribute = bounds_attribute,
    .bound_names = "launch_bounds __launch_bounds__",
    .threads_names = "launch_bounds __launch_bounds__",
    .second_names = "launch_bounds __launch_bounds__",
    .second_argument = 1,
    .shows_blocks = true,
    .most_threads_with = most_threads_with,
    .copy_function = "::memcpy"};
