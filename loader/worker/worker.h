/* The worker program: it takes tasks from its socket and runs compilers in a private folder. */
#ifndef KB_WORKER_H
#define KB_WORKER_H

#include "base/file.h"
#include "base/system.h"
#include "model/backend.h"

/* One task and what comes of it. */
typedef struct kb_work {
    const kb_task *task;
    const kb_worker_ops *ops;
    const char *dir; /* the worker's own */
    kb_arena *arena;
    kb_strings options; /* all that the tool is given */
    kb_buf log;
    kb_bytes code;
    kb_bytes assembly; /* that the code was assembled from, where the tool shows it */
    kb_reply reply;
} kb_work;

/* Beside the sources, in the working folder of a compile. */
#define KB_SHIM_DIR ".kbake/include"
#define KB_WORKING_DIR "/proc/self/cwd/"
#define KB_DIR_LINK ".kbake/dir"
#define KB_OUTPUT_FILE ".kbake/output"
#define KB_MACROS_FILE ".kbake/macros.h"

/* stage.c: makes the working folder a copy of the task's files, with its main text and its macros. */
kb_status kb_stage(kb_work *work);
kb_status kb_stage_file(const char *path, kb_bytes text);
/* Copies the task's files, the log and the code to a new folder below the task's keep_dir. */
void kb_stage_keep(kb_work *work);

/* watch.c: these enclose a task, and give its reply the files that it looked for. */
void kb_watch_start(kb_work *work);
void kb_watch_end(kb_work *work);

/* options.c: these add to the options. */
void kb_add_words(kb_work *work, const char *words);
void kb_add_includes(kb_work *work);
void kb_add_option(kb_work *work, const char *format, ...) KB_PRINTF(2, 3);

/* tool.c */
/* Sets the reply's release and version from text such as "13.0.88". */
kb_status kb_set_version(kb_work *work, const char *tool, const char *number);
/* These give a program the options, and the log its output. The second adds -o, and reads `result` as the
 * code. */
kb_status kb_run_program(kb_work *work, const char *program);
kb_status kb_run_for_code(kb_work *work, const char *program, const char *result);
kb_status kb_probe_program(kb_work *work, const char *tool, const char *arguments, const char *before_number);
/* Loads the task's library, and binds its functions as kb_bind_symbols() does. */
kb_status kb_open_tool(kb_work *work, const char *prefix, const kb_symbol *symbols, size_t count,
                       void *functions);
/* What the library's functions GETTER and GETTERSize give; empty if they fail. */
kb_bytes kb_tool_output(kb_work *work, const char *getter, void *handle);

/* rtc.c */
kb_status kb_rtc_open(kb_work *work, const char *prefix, unsigned *out_version);
/* The last two are getters; `assembly` may be NULL. */
kb_status kb_rtc_compile(kb_work *work, const char *source, const char *name, const char *output,
                         const char *assembly);
/* None has a call that only preprocesses. Their front ends can be told to, and then leave the text in a file
 * and no code, which they report as the failure `status`. `path` and `settle` may be NULL. */
kb_status kb_rtc_take_text(kb_work *work, const char *path, kb_bytes (*settle)(kb_bytes, kb_arena *),
                           kb_status status);

#endif
