#include "backends/cuda/worker/worker.h"

static kb_status inspect(kb_work *work) {
    const kb_task *task = work->task;
    KB_TRY(task->output == KB_CODE_IMAGE ? kb_elf_inspect(&kb_cubin, work->code, work->arena, &work->reply)
                                         : KBAKE_OK);
    kb_read_ptx_bounds(task->output == KB_CODE_PTX  ? work->code
                       : task->input == KB_CODE_PTX ? task->inputs.at[0]
                                                    : work->assembly,
                       task->output == KB_CODE_OBJECT, work->arena, &work->reply.image);
    kb_read_spills(kb_buf_text(&work->log), work->arena, &work->reply.image);
    return KBAKE_OK;
}

static bool is_report(const char *line) {
    return kb_starts_with(line, "ptxas info") || kb_starts_with(line, "info    :") ||
           strstr(line, " bytes stack frame, ") ||
           kb_starts_with(line, "Remark: The warnings can be suppressed");
}

const kb_worker_ops kb_cuda_worker = {.run = {[KB_ROLE_RTC] = kb_run_nvrtc,
                                              [KB_ROLE_LINKER] = kb_run_nvjitlink,
                                              [KB_ROLE_TOOLCHAIN] = kb_run_nvcc},
                                      .inspect = inspect,
                                      .is_report = is_report,
                                      .variables = "CUDA_CACHE_DISABLE=1"};
