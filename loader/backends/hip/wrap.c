/* hipcc, clang and the HIP runtime, for `kbake wrap`. */
#include "base/text.h"
#include "model/backend.h"

static const kb_hook hooks[] = {
    {KB_HOOK_OPEN, "__hipRegisterFatBinary", "w", ""},
    {KB_HOOK_NOTE, "__hipRegisterFunction", "wwnnwwwwww", "KB_STUB_KERNEL, a1, a3, 0, 0"},
    {KB_HOOK_NOTE, "__hipRegisterVar", "wwnnwwww", "KB_STUB_VARIABLE, a1, a3, 0, 0"},
    {KB_HOOK_NOTE, "__hipRegisterSurface", "wwnnww", "KB_STUB_VARIABLE, a1, a3, 0, 0"},
    {KB_HOOK_NOTE, "__hipRegisterTexture", "wwnnwww", "KB_STUB_VARIABLE, a1, a3, 0, 0"},
    {KB_HOOK_NOTE, "__hipRegisterManagedVar", "wwwnww", "KB_STUB_MANAGED_AT_ONCE, a1, a3, a4, a2"},
    {KB_HOOK_CLOSE, "__hipUnregisterFatBinary", "w", ""},
    {KB_HOOK_LAUNCH, "hipLaunchKernel hipLaunchCooperativeKernel", "wddwww", "a0, &a1, &a2, a3, a5"},
    {KB_HOOK_LAUNCH, "hipExtLaunchKernel", "wddwwwwww", "a0, &a1, &a2, a3, a5"},
    {KB_HOOK_LAUNCH, "hipLaunchKernelExC", "www", "a1, a0, a0 + 12, a2, FIELD(a0, 32)"},
    {KB_HOOK_USE,
     "hipLaunchByPtr hipFuncSetAttribute hipFuncSetCacheConfig hipFuncSetSharedMemConfig hipMemcpyToSymbol "
     "hipMemcpyToSymbolAsync hipKernelNameRefByPtr hipBindTextureToArray hipBindTextureToMipmappedArray "
     "hipUnbindTexture",
     "wwwwww", "a0"},
    {KB_HOOK_USE,
     "hipFuncGetAttributes hipGetFuncBySymbol hipGetSymbolAddress hipGetSymbolSize hipMemcpyFromSymbol "
     "hipMemcpyFromSymbolAsync hipGraphMemcpyNodeSetParamsToSymbol hipGetTextureReference hipBindTexture "
     "hipOccupancyMaxActiveBlocksPerMultiprocessor hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags "
     "hipOccupancyAvailableDynamicSMemPerBlock",
     "wwwwww", "a1"},
    {KB_HOOK_USE, "hipBindTexture2D", "wwwwwww", "a1"},
    {KB_HOOK_USE, "hipOccupancyMaxPotentialBlockSize hipGraphMemcpyNodeSetParamsFromSymbol", "wwwwww", "a2"},
    {KB_HOOK_USE, "hipGraphExecMemcpyNodeSetParamsToSymbol", "wwwwwww", "a2"},
    {KB_HOOK_USE, "hipGraphExecMemcpyNodeSetParamsFromSymbol", "wwwwwww", "a3"},
    {KB_HOOK_USE, "hipGraphAddMemcpyNodeToSymbol", "wwwwwwwww", "a4"},
    {KB_HOOK_USE, "hipGraphAddMemcpyNodeFromSymbol", "wwwwwwwww", "a5"},
    {KB_HOOK_USE, "hipGraphKernelNodeSetParams", "ww", "FIELD(a1, 24)"},
    {KB_HOOK_USE, "hipGraphExecKernelNodeSetParams", "www", "FIELD(a2, 24)"},
    {KB_HOOK_USE, "hipGraphAddKernelNode", "wwwww", "FIELD(a4, 24)"},
    {KB_HOOK_USE_ALL,
     "hipGraphAddNode hipGraphNodeSetParams hipGraphExecNodeSetParams hipLaunchCooperativeKernelMultiDevice "
     "hipExtLaunchMultiKernelMultiDevice",
     "wwwwww", ""},
    {0}};

/* The bundler's command has them with their features. */
static kb_strings spell_targets(const char *shown, kb_arena *arena) {
    static const char triple[] = "-amdgcn-amd-amdhsa-";
    kb_strings options = {0};
    const char *list = strstr(shown, "-targets=");
    kb_strings entries = kb_split(arena, list ? kb_strndup(arena, list, strcspn(list, "\"")) : "", ",");
    KB_EACH (entry, entries) {
        const char *name = strstr(*entry, triple) ? strstr(*entry, "gfx") : NULL;
        if (name)
            kb_strings_add(arena, &options, kb_format(arena, "--offload-arch=%s", name));
    }
    return options;
}

/* Clang's driver passes on the id, which internal symbols are named after, only if it compiles for a device.
 * Any target will do for the host, and keeps hipcc from looking for a GPU. */
static kb_strings host_options(const kb_host_compile *compile, kb_arena *arena) {
    const char *id = kb_format(arena, "-cuid=%s", compile->main_name);
    const char *all = kb_format(arena, "-Qunused-arguments -fno-lto %s", id);
    if (!compile->keeps_code)
        all = kb_format(arena, "%s --cuda-host-only --offload-arch=gfx906 -Xclang %s %s", all, id,
                        compile->unit->link == KB_WHOLE ? "" : "-fgpu-rdc");
    return kb_split(arena, all, " ");
}

const kb_wrap_ops kb_hip_wrap = {
    .variable_after = "HIPCC_COMPILE_FLAGS_APPEND",
    .not_for_host =
        "--genco --cuda-device-only --offload-device-only --cuda-host-only --offload-host-only -emit-llvm",
    .showing = "-###",
    .spell_targets = spell_targets,
    .host_options = host_options,
    .hooks = hooks,
    .registering = "__hipRegister",
    .stream_suffixes = "_spt",
    .shared_symbols = "__hip_gpubin_handle __hip_cuid_",
    .absent_code = "__hip_fatbin"};
