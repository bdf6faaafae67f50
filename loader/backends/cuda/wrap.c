/* nvcc and the CUDA runtime, for `kbake wrap`. */
#include "base/text.h"
#include "model/backend.h"

static const kb_hook hooks[] = {
    {KB_HOOK_OPEN, "__cudaRegisterFatBinary", "w", ""},
    {KB_HOOK_OPEN_LINKED, "__cudaRegisterLinkedBinary", "wwww", ""},
    {KB_HOOK_NOTE, "__cudaRegisterFunction", "wwnnwwwwww", "KB_STUB_KERNEL, a1, a3, 0, 0"},
    {KB_HOOK_NOTE, "__cudaRegisterVar", "wwnnwwww", "KB_STUB_VARIABLE, a1, a3, 0, 0"},
    {KB_HOOK_NOTE, "__cudaRegisterManagedVar", "wwnnwwww", "KB_STUB_MANAGED, a1, a3, a5, 0"},
    {KB_HOOK_END, "__cudaRegisterFatBinaryEnd", "w", ""},
    {KB_HOOK_CLOSE, "__cudaUnregisterFatBinary", "w", ""},
    {KB_HOOK_START, "__cudaInitModule", "w", ""},
    {KB_HOOK_LAUNCH, "cudaLaunchKernel __cudaLaunchKernel cudaLaunchCooperativeKernel", "wddwww",
     "a0, &a1, &a2, a3, a5"},
    {KB_HOOK_LAUNCH, "cudaLaunchKernelExC", "www", "a1, a0, a0 + 12, a2, FIELD(a0, 32)"},
    {KB_HOOK_ALIAS, "__cudaGetKernel cudaGetKernel", "ww", "a1, FIELD(a0, 0)"},
    {KB_HOOK_USE, "cudaFuncSetCacheConfig cudaFuncSetSharedMemConfig", "ww", "a0"},
    {KB_HOOK_USE, "cudaFuncSetAttribute", "www", "a0"},
    {KB_HOOK_USE, "cudaFuncGetParamInfo", "wwww", "a0"},
    {KB_HOOK_USE, "cudaMemcpyToSymbol cudaMemcpyToSymbolAsync", "wwwwww", "a0"},
    {KB_HOOK_USE,
     "cudaFuncGetAttributes cudaFuncGetName cudaFuncGetParamCount cudaGetFuncBySymbol cudaGetSymbolAddress "
     "cudaGetSymbolSize cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync cudaGraphMemcpyNodeSetParamsToSymbol "
     "cudaOccupancyMaxActiveBlocksPerMultiprocessor cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags "
     "cudaOccupancyAvailableDynamicSMemPerBlock cudaOccupancyMaxPotentialClusterSize "
     "cudaOccupancyMaxActiveClusters",
     "wwwwww", "a1"},
    {KB_HOOK_USE, "cudaGraphMemcpyNodeSetParamsFromSymbol", "wwwwww", "a2"},
    {KB_HOOK_USE, "cudaGraphExecMemcpyNodeSetParamsToSymbol", "wwwwwww", "a2"},
    {KB_HOOK_USE, "cudaGraphExecMemcpyNodeSetParamsFromSymbol", "wwwwwww", "a3"},
    {KB_HOOK_USE, "cudaGraphAddMemcpyNodeToSymbol", "wwwwwwwww", "a4"},
    {KB_HOOK_USE, "cudaGraphAddMemcpyNodeFromSymbol", "wwwwwwwww", "a5"},
    {KB_HOOK_USE, "cudaGraphKernelNodeSetParams", "ww", "FIELD(a1, 0)"},
    {KB_HOOK_USE, "cudaGraphExecKernelNodeSetParams", "www", "FIELD(a2, 0)"},
    {KB_HOOK_USE, "cudaGraphAddKernelNode", "wwwww", "FIELD(a4, 0)"},
    {KB_HOOK_USE, "cudaGraphNodeSetParams", "ww", "FIELD(a1, 16)"},
    {KB_HOOK_USE, "cudaGraphExecNodeSetParams", "www", "FIELD(a2, 16)"},
    /* The first has its node in another parameter from CUDA 13 on. */
    {KB_HOOK_USE_ALL, "cudaGraphAddNode cudaGraphAddNode_v2 cudaLaunchCooperativeKernelMultiDevice", "wwwwww",
     ""},
    {0}};

static kb_strings spell_targets(const char *shown, kb_arena *arena) {
    static const char mark[] = " -arch compute_";
    kb_strings options = {0};
    while ((shown = strstr(shown, mark))) {
        shown += strlen(mark);
        int length = (int)strcspn(shown, " ");
        kb_strings_add_new(
            arena, &options,
            kb_format(arena, "-gencode=arch=compute_%.*s,code=sm_%.*s", length, shown, length, shown));
    }
    return options;
}

/* nvcc runs its front end for each target, and makes the registrations from the newest. So that one is
 * enough, as long as all code sees the whole list. */
static void add_one_target(const kb_host_compile *compile, kb_arena *arena, kb_strings *options) {
    const kb_target *newest = compile->host_targets->at;
    KB_EACH (target, *compile->host_targets)
        newest = target->level >= newest->level ? target : newest;
    const char *number = newest->name + strlen("sm");
    kb_strings_add(arena, options,
                   kb_format(arena, "-gencode=arch=compute%s,code=compute%s", number, number));
    KB_EACH (define, compile->unit->defines)
        if (kb_same(define->name, "__CUDA_ARCH_LIST__")) {
            kb_strings numbers = kb_split(arena, define->value, ",");
            kb_strings_add(arena, options, "-U__CUDA_ARCH_LIST__");
            kb_strings_add(arena, options,
                           kb_format(arena, "-D__CUDA_ARCH_LIST__=%s", kb_join(arena, &numbers, "\\,")));
        }
}

/* The front end names internal symbols after the file and its first external symbol. An anchor that only the
 * front end reads stays out of dependency files. */
static kb_strings host_options(const kb_host_compile *compile, kb_arena *arena) {
    kb_strings options = {0};
    kb_strings_add(arena, &options,
                   kb_format(arena,
                             "-Xcudafe=--orig_src_file_name=%s,--orig_src_path_name=%s,--preinclude=%s",
                             compile->main_name, compile->main_name, compile->anchor));
    kb_strings_add(arena, &options, "-Xcompiler=-fno-lto");
    if (compile->keeps_code)
        return options;
    kb_strings_add(arena, &options, "--fdevice-syntax-only");
    if (compile->unit->link != KB_WHOLE)
        kb_strings_add(arena, &options, "-rdc=true");
    add_one_target(compile, arena, &options);
    return options;
}

const kb_wrap_ops kb_cuda_wrap = {
    .variable_before = "NVCC_PREPEND_FLAGS",
    .variable_after = "NVCC_APPEND_FLAGS",
    .not_for_host =
        "-cuda --cuda -cubin --cubin -fatbin --fatbin -ptx --ptx -ltoir --ltoir -optix-ir --optix-ir "
        "-dryrun --dryrun -V -fdevice-syntax-only --fdevice-syntax-only --preprocess "
        "--generate-dependencies --generate-nonsystem-dependencies",
    .compiling = "--compile -dc --device-c -dw --device-w",
    .device_link = "-dlink --device-link",
    .archiving = "-lib --lib",
    .running = "-link --link -run --run",
    .output_dir = "-odir --output-directory",
    .showing = "--dryrun",
    .spell_targets = spell_targets,
    .host_options = host_options,
    .links_all_members = true,
    .hooks = hooks,
    .registering = "__cudaRegister",
    .stream_suffixes = "_ptsz _ptds",
    .code_sections = ".nv_fatbin .nvFatBinSegment __nv_relfatbin __nv_module_id"};
