#include "backends/hip/worker/worker.h"

/* hipRTC compiles a copy of its input in a folder of its own, so the input only leads back to the real one.
 */
static kb_status compile(kb_work *work) {
    const kb_task *task = work->task;
    kb_status status =
        kb_rtc_compile(work, kb_format(work->arena, "#include \"" KB_WORKING_DIR "%s\"\n", task->main_name),
                       "kbake.cu", "GetCode", NULL);
    kb_strings lines = kb_split(work->arena, kb_buf_text(&work->log), "\n");
    kb_buf_free(&work->log);
    KB_EACH (line, lines) {
        if (strstr(*line, KB_STOP_HEADER))
            break;
        if (!kb_starts_with(*line, "In file included from") ||
            !(strstr(*line, work->dir) || strstr(*line, task->main_name) || strstr(*line, ".kbake/")))
            kb_buf_printf(&work->log, "%s\n",
                          *line + (kb_starts_with(*line, KB_WORKING_DIR) ? strlen(KB_WORKING_DIR) : 0));
    }
    return status;
}

/* hiprtcVersion() gives 9.0 in every release, but a source can see the true one. */
static kb_status ask_release(kb_work *work) {
    static const char label[] = "error: release ",
                      source[] =
                          "#define TEXT(x) #x\n#define OF(x) TEXT(x)\n"
                          "#pragma GCC error \"release \" OF(HIP_VERSION_MAJOR) \".\" OF(HIP_VERSION_MINOR) "
                          "\".\" OF(HIP_VERSION_PATCH)\n";
    kb_add_words(work, "--gpu-architecture=gfx906 -Xclang -Eonly");
    (void)kb_rtc_compile(work, source, "kbake.cu", "GetCode", NULL);
    const char *found = strstr(kb_buf_text(&work->log), label);
    return kb_set_version(work, "hiprtc", kb_strdup(work->arena, found ? found + strlen(label) : ""));
}

kb_status kb_run_hiprtc(kb_work *work) {
    const kb_task *task = work->task;
    unsigned interface;
    KB_TRY(kb_rtc_open(work, "hiprtc", &interface));
    if (task->operation == KB_PROBE)
        return ask_release(work);
    KB_TRY(kb_check_hip_options(task));
    KB_TRY(kb_stage(work));
    kb_add_option(work, "--gpu-architecture=%s", task->target);
    kb_add_hip_options(work);
    if (task->operation == KB_COMPILE) {
        /* The text needs no headers, so clang's search for GCC's is cut short. */
        kb_add_words(work, "--gcc-toolchain=.kbake");
        return compile(work);
    }
    /* Only the first of clang's steps has include folders. The header ends the second, where hipRTC 5 would
     * crash. */
    kb_add_words(work, "-save-temps -Xclang -E -Xclang -dD -Xclang -include -Xclang " KB_STOP_HEADER);
    kb_status status = compile(work);
    kb_strings names = kb_list_dir(work->arena, ".");
    const char *path = NULL;
    KB_EACH (name, names)
        if (strstr(*name, "-hip-amdgcn-amd-amdhsa-") &&
            (kb_ends_with(*name, ".cui") || kb_ends_with(*name, ".hipi")))
            path = *name;
    return kb_rtc_take_text(work, path, kb_settle_macros, status);
}
