#include "backends/hip/worker/worker.h"

#include "backends/hip/hip.h"

static bool is_generic(const kb_task *task) {
    return strstr(task->target, "-generic");
}

kb_status kb_check_hip_options(const kb_task *task) {
    const char *version = "6";
    KB_EACH (option, task->options)
        version = kb_starts_with(*option, KB_VERSION_OPTION) ? *option + strlen(KB_VERSION_OPTION) : version;
    return is_generic(task) && *version < '6'
               ? kb_fail(KBAKE_ERROR_COMPILE, "%s needs code object version 6, not %s", task->target, version)
               : KBAKE_OK;
}

void kb_add_hip_options(kb_work *work) {
    const kb_task *task = work->task;
    /* Left alone, clang derives this id from temporary paths, and puts it in the names of static symbols. */
    kb_add_option(work, "-cuid=%s", task->main_name);
    kb_add_words(work, "-O3 -fno-color-diagnostics -Wno-unused-command-line-argument");
    kb_add_words(work, is_generic(task) ? KB_VERSION_OPTION "6" : "");
    /* Preprocessed text has the parentheses and comparisons of macros, and no longer shows that it has. */
    kb_add_words(work,
                 task->operation == KB_PREPROCESS
                     ? "-imacros " KB_MACROS_FILE
                     : "-Wno-parentheses-equality -Wno-tautological-compare -Wno-unused-value "
                       "-Wno-constant-logical-operand -Wno-macro-redefined -Wno-builtin-macro-redefined");
    kb_add_includes(work);
    kb_strings_extend(work->arena, &work->options, &task->options);
}

/* The ld.lld of hipcc's own LLVM: an older one, which may come first on PATH, cannot read its bitcode. */
static kb_status find_linker(kb_work *work, const char **linker) {
    kb_add_option(work, "--offload-arch=%s", work->task->target);
    kb_add_words(work, "-print-resource-dir");
    KB_TRY(kb_run_program(work, work->task->tool_path));
    kb_strings lines = kb_split(work->arena, kb_buf_text(&work->log), "\n");
    work->options.count = 0;
    kb_buf_free(&work->log);
    KB_EACH (line, lines)
        if (**line == '/' &&
            (*linker = kb_find_program(work->arena, kb_format(work->arena, "%s/../../../bin/ld.lld", *line))))
            return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_NO_VARIANT,
                   "%s has no ld.lld beside its clang; install the lld of the same LLVM release",
                   work->task->tool_path);
}

static kb_status link_hip(kb_work *work) {
    const kb_task *task = work->task;
    const char *linker = NULL;
    KB_TRY(find_linker(work, &linker));
    kb_strings parts = kb_split(work->arena, task->target, ":");
    kb_add_words(work,
                 "-shared --no-undefined --threads=1 -plugin-opt=O3 -plugin-opt=-amdgpu-internalize-symbols");
    for (size_t i = 0; i < parts.count; i++) {
        int length = (int)strlen(parts.at[i]) - 1;
        if (i) /* "xnack+" */
            kb_add_option(work, "-plugin-opt=-mattr=%c%.*s", parts.at[i][length], length, parts.at[i]);
        else
            kb_add_option(work, "-plugin-opt=mcpu=%s", parts.at[i]);
    }
    kb_strings_extend(work->arena, &work->options, &task->options);
    for (size_t i = 0; i < task->inputs.count; i++) {
        const char *path = kb_format(work->arena, ".kbake/source%zu.bc", i + 1);
        KB_TRY(kb_write_file(path, task->inputs.at[i], 0600));
        kb_add_words(work, path);
    }
    return kb_run_for_code(work, linker, KB_OUTPUT_FILE);
}

kb_status kb_run_hipcc(kb_work *work) {
    const kb_task *task = work->task;
    if (task->operation == KB_PROBE) /* with no target named it would look for a GPU */
        return kb_probe_program(work, "hipcc", "--offload-arch=gfx906 --version", "HIP version: ");
    KB_TRY(kb_check_hip_options(task));
    KB_TRY(kb_stage(work));
    if (task->operation == KB_LINK)
        return link_hip(work);
    kb_add_option(work, "--offload-arch=%s", task->target);
    kb_add_words(work, "--cuda-device-only --no-gpu-bundle-output");
    /* As "hip-cpp-output", the text would be taken for the host's, and give no code. */
    kb_add_words(work, task->operation == KB_COMPILE ? "-c -nogpuinc -undef"
                       : task->native                ? "-E -dD -include hip/hip_runtime.h"
                                                     : "-E -dD -include " KB_SHIM_DIR "/cuda_runtime.h");
    kb_add_words(work, task->output == KB_CODE_IMAGE ? "" : "-fgpu-rdc -emit-llvm");
    kb_add_hip_options(work);
    kb_add_words(work, "-x hip");
    kb_add_words(work, task->main_name);
    KB_TRY(kb_run_for_code(work, task->tool_path, KB_OUTPUT_FILE));
    if (task->operation == KB_PREPROCESS)
        work->code = kb_settle_macros(work->code, work->arena);
    return KBAKE_OK;
}
