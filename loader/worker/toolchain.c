/* nvcc, hipcc and hipcc's linker, each run from an argument vector. */
#include "worker/worker.h"

#include "base/process.h"

#include <stdio.h>
#include <unistd.h>

#define OUTPUT ".kbake/output"

static kb_status run_program(kb_work *work, const char *program) {
    kb_process process = {.same_group = true, .one_stream = true};
    kb_process_result result;
    kb_strings_add(work->arena, &process.words, program);
    kb_strings_extend(work->arena, &process.words, &work->options);
    if (kb_process_run(&process, work->arena, &result))
        return work->task->operation == KB_PROBE ? KBAKE_ERROR_COMPILE : KBAKE_ERROR_IO;
    kb_buf_puts(&work->log, result.output);
    if (result.signal)
        return kb_fail(KBAKE_ERROR_IO, "%s crashed with signal %d", program, result.signal);
    if (!result.exit_status)
        return KBAKE_OK;
    return work->log.size
               ? kb_fail(KBAKE_ERROR_COMPILE, "%s", "")
               : kb_fail(KBAKE_ERROR_COMPILE, "%s failed with status %d", program, result.exit_status);
}

static kb_status run_for_code(kb_work *work, const char *program, const char *result) {
    (void)unlink(result);
    kb_add_words(work, "-o " OUTPUT);
    KB_TRY(run_program(work, program));
    return kb_read_file(result, KB_MAX_BLOB, work->arena, &work->code);
}

static kb_status probe(kb_work *work, const char *tool, const char *arguments, const char *before_number) {
    kb_add_words(work, arguments);
    KB_TRY(run_program(work, work->task->tool_path));
    const char *found = strstr(kb_buf_text(&work->log), before_number);
    return kb_set_version(work, tool, kb_strdup(work->arena, found ? found + strlen(before_number) : ""));
}

/* nvcc runs its stages through a shell, with these paths in double quotes. */
static kb_status check_quotable(const char *path, const char *what) {
    return strpbrk(path, "$`\"\\")
               ? kb_fail(
                     KBAKE_ERROR_IO,
                     "%s: nvcc would let a shell expand this path; choose %s with no $, `, \" or \\ in it",
                     path, what)
               : KBAKE_OK;
}

/* Takes out each -gencode=arch=compute_80,code=sm_86, and returns the "_80" that the target is made from. */
static const char *take_virtual_arch(kb_work *work, kb_strings *out_others) {
    static const char prefix[] = "-gencode=arch=compute";
    const char *number = work->task->target + strlen("sm"),
               *suffix = kb_format(work->arena, ",code=%s", work->task->target);
    *out_others = (kb_strings){0};
    KB_EACH (option, work->task->options)
        if (!kb_starts_with(*option, prefix))
            kb_strings_add(work->arena, out_others, *option);
        else if (kb_ends_with(*option, suffix))
            number =
                kb_strndup(work->arena, *option + strlen(prefix), strcspn(*option + strlen(prefix), ","));
    return number;
}

kb_status kb_run_nvcc(kb_work *work) {
    static const struct {
        const char *phase, *options;
    } outputs[KB_CODE_KINDS] = {[KB_CODE_IMAGE] = {"-cubin", "-Xptxas=-v"},
                                [KB_CODE_OBJECT] = {"-cubin", "-rdc=true -Xptxas=-v"},
                                [KB_CODE_LTO] = {"-fatbin", "-rdc=true"},
                                [KB_CODE_PTX] = {"-ptx", ""}};
    const kb_task *task = work->task;
    if (task->operation == KB_PROBE)
        return probe(work, "nvcc", "--version", ", V");
    KB_TRY(check_quotable(work->dir, "a TMPDIR"));
    KB_TRY(check_quotable(task->host_compiler, "a host compiler"));
    KB_TRY(kb_stage(work));
    kb_strings options;
    const char *number = take_virtual_arch(work, &options);
    if (task->output == KB_CODE_LTO)
        kb_add_option(work, "-gencode=arch=compute%s,code=lto%s", number, number);
    else if (task->output == KB_CODE_PTX)
        kb_add_option(work, "-arch=compute%s", number);
    else
        kb_add_option(work, "-gencode=arch=compute%s,code=%s", number, task->target);
    kb_add_words(work, outputs[task->output].options);
    /* Unless they are kept, its stages' files are named after its process id, which -G records. */
    kb_add_words(work, "-Wno-deprecated-gpu-targets -diag-suppress=177 --keep --keep-dir=.kbake");
    /* nvcc would hash its input's name and absolute path into the names of static symbols. */
    kb_add_words(work,
                 kb_format(work->arena,
                           "-Xcicc --orig_src_file_name -Xcicc %s -Xcicc --orig_src_path_name -Xcicc %s",
                           task->main_name, task->main_name));
    if (*task->host_compiler)
        kb_add_option(work, "-ccbin=%s", task->host_compiler);
    kb_add_includes(work);
    kb_strings_extend(work->arena, &work->options, &options);
    if (task->operation == KB_PREPROCESS) {
        kb_add_option(work, "-Xcompiler=-imacros," KB_MACROS_FILE);
        kb_add_words(work, kb_format(work->arena, "-E %s", task->main_name));
        return run_for_code(work, task->tool_path, OUTPUT);
    }
    const char *stem =
                   kb_format(work->arena, ".kbake/%.*s", (int)strcspn(task->main_name, "."), task->main_name),
               *input = kb_format(work->arena, "%s.cup", stem);
    KB_TRY(rename(task->main_name, input) == 0 ? KBAKE_OK : kb_fail_errno("write", input));
    kb_add_words(work, kb_format(work->arena, "%s %s", outputs[task->output].phase, input));
    /* Early releases of CUDA 12 have no -ltoir. All leave the LTO-IR among the files that they keep. */
    KB_TRY(run_for_code(work, task->tool_path,
                        task->output == KB_CODE_LTO ? kb_format(work->arena, "%s.ltoir", stem) : OUTPUT));
    return task->output <= KB_CODE_OBJECT
               ? kb_read_file(kb_format(work->arena, "%s.ptx", stem), KB_MAX_BLOB, work->arena, &work->ptx)
               : KBAKE_OK;
}

/* The ld.lld of hipcc's own LLVM: an older one, which may come first on PATH, cannot read its bitcode. */
static kb_status find_linker(kb_work *work, const char **linker) {
    kb_add_option(work, "--offload-arch=%s", work->task->target);
    kb_add_words(work, "-print-resource-dir");
    KB_TRY(run_program(work, work->task->tool_path));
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
    for (size_t i = 0; i < task->inputs.count; i++) {
        const char *path = kb_format(work->arena, ".kbake/source%zu.bc", i + 1);
        KB_TRY(kb_write_file(path, task->inputs.at[i], 0600));
        kb_add_words(work, path);
    }
    return run_for_code(work, linker, OUTPUT);
}

kb_status kb_run_hipcc(kb_work *work) {
    const kb_task *task = work->task;
    if (task->operation == KB_PROBE) /* with no target named it would look for a GPU */
        return probe(work, "hipcc", "--offload-arch=gfx906 --version", "HIP version: ");
    KB_TRY(kb_stage(work));
    if (task->operation == KB_LINK)
        return link_hip(work);
    kb_add_option(work, "--offload-arch=%s", task->target);
    kb_add_words(work, "--cuda-device-only --no-gpu-bundle-output");
    /* As "hip-cpp-output", the text would be taken for the host's, and give no code. */
    kb_add_words(work, task->operation == KB_COMPILE ? "-c -nogpuinc -undef"
                       : task->knows_hip             ? "-E -dD -include hip/hip_runtime.h"
                                                     : "-E -dD -include " KB_SHIM_DIR "/cuda_runtime.h");
    kb_add_words(work, task->output == KB_CODE_IMAGE ? "" : "-fgpu-rdc -emit-llvm");
    kb_add_hip_options(work);
    kb_add_words(work, "-x hip");
    kb_add_words(work, task->main_name);
    KB_TRY(run_for_code(work, task->tool_path, OUTPUT));
    if (task->operation == KB_PREPROCESS)
        work->code = kb_settle_macros(work->code, work->arena);
    return KBAKE_OK;
}
