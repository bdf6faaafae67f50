/* The worker program: it takes tasks from its socket and runs compilers in a private folder. */
#ifndef KB_WORKER_H
#define KB_WORKER_H

#include "base/file.h"
#include "model/task.h"

/* One task and what comes of it. */
typedef struct {
    const kb_task *task;
    const char *dir; /* the worker's own */
    kb_arena *arena;
    kb_strings options; /* all that the tool is given */
    kb_buf log;
    kb_bytes code;
    kb_bytes ptx; /* that the code was assembled from, where the tool shows it */
    kb_reply reply;
} kb_work;

/* Beside the sources, in the working folder of a compile. */
#define KB_SHIM_DIR ".kbake/include"
#define KB_WORKING_DIR "/proc/self/cwd/"
#define KB_DIR_LINK ".kbake/dir"
#define KB_STOP_HEADER "kbake-main-stop.h"
#define KB_MACROS_FILE ".kbake/macros.h"

/* pch_heap.c: the size to give NVRTC for its heap of precompiled headers, by which the mapping is then known.
 */
size_t kb_expect_pch_heap(void);

/* stage.c: makes the working folder a copy of the task's files, with its main text and its macros. */
kb_status kb_stage(kb_work *work);
kb_status kb_stage_file(const char *path, kb_bytes text);
/* Copies the task's files, the log and the code to a new folder below the task's keep_dir. */
void kb_stage_keep(kb_work *work);

/* Each does the task's operation. A tool's refusal is KBAKE_ERROR_COMPILE, with the cause in the log or in
 * the thread's message. */
kb_status kb_run_nvrtc(kb_work *work);
kb_status kb_run_hiprtc(kb_work *work);
kb_status kb_run_nvjitlink(kb_work *work);
kb_status kb_run_nvcc(kb_work *work);
kb_status kb_run_hipcc(kb_work *work);

/* pragmas.c: clang's output under -dD, as text that gives the same program when it is compiled. */
kb_bytes kb_settle_macros(kb_bytes text, kb_arena *arena);

/* watch.c: these enclose a task, and give its reply the files that it looked for. */
void kb_watch_start(kb_work *work);
void kb_watch_end(kb_work *work);

/* options.c: these add to the options. */
void kb_add_words(kb_work *work, const char *words);
void kb_add_includes(kb_work *work);
void kb_add_option(kb_work *work, const char *format, ...) KB_PRINTF(2, 3);
/* The flags that hipRTC and hipcc share. */
void kb_add_hip_options(kb_work *work);
/* Sets the reply's release and version from text such as "13.0.88". */
kb_status kb_set_version(kb_work *work, const char *tool, const char *number);

#endif
