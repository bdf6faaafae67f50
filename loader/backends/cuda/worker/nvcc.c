#include "backends/cuda/worker/worker.h"

#include <stdio.h>

/* nvcc runs its stages through a shell, with these paths in double quotes. */
static kb_status check_quotable(const char *path, const char *what) {
    return strpbrk(path, "$`\"\\")
               ? kb_fail(
                     KBAKE_ERROR_IO,
                     "%s: nvcc would let a shell expand this path; choose %s with no $, `, \" or \\ in it",
                     path, what)
               : KBAKE_OK;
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
        return kb_probe_program(work, "nvcc", "--version", ", V");
    KB_TRY(check_quotable(work->dir, "a TMPDIR"));
    KB_TRY(check_quotable(task->host_compiler, "a host compiler"));
    KB_TRY(kb_stage(work));
    const char *number = task->target + strlen("sm");
    if (task->output == KB_CODE_LTO)
        kb_add_option(work, "-gencode=arch=compute%s,code=lto%s", number, number);
    else if (task->output == KB_CODE_PTX)
        kb_add_option(work, "-arch=compute%s", number);
    else
        kb_add_option(work, "-gencode=arch=compute%s,code=sm%s", number, number);
    kb_add_words(work, task->output == KB_CODE_PTX && task->relocatable ? "-rdc=true"
                                                                        : outputs[task->output].options);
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
    kb_strings_extend(work->arena, &work->options, &task->options);
    if (task->operation == KB_PREPROCESS) {
        kb_add_option(work, "-Xcompiler=-imacros," KB_MACROS_FILE);
        kb_add_words(work, kb_format(work->arena, "-E %s", task->main_name));
        return kb_run_for_code(work, task->tool_path, KB_OUTPUT_FILE);
    }
    const char *stem =
                   kb_format(work->arena, ".kbake/%.*s", (int)strcspn(task->main_name, "."), task->main_name),
               *input = kb_format(work->arena, task->operation == KB_LINK ? "%s.ptx" : "%s.cup", stem);
    if (task->operation == KB_LINK)
        KB_TRY(kb_write_file(input, task->inputs.at[0], 0666));
    else if (rename(task->main_name, input) != 0)
        return kb_fail_errno("write", input);
    kb_add_words(work, kb_format(work->arena, "%s %s", outputs[task->output].phase, input));
    /* Early releases of CUDA 12 have no -ltoir. All leave the LTO-IR among the files that they keep. */
    KB_TRY(kb_run_for_code(work, task->tool_path,
                           task->output == KB_CODE_LTO ? kb_format(work->arena, "%s.ltoir", stem)
                                                       : KB_OUTPUT_FILE));
    return task->output <= KB_CODE_OBJECT ? kb_read_file(kb_format(work->arena, "%s.ptx", stem), KB_MAX_BLOB,
                                                         work->arena, &work->assembly)
                                          : KBAKE_OK;
}
