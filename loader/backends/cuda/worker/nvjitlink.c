#include "backends/cuda/worker/worker.h"

static struct link_functions {
    int (*version)(unsigned *major, unsigned *minor);
    int (*create)(void **link, uint32_t count, const char **options);
    int (*destroy)(void **link);
    int (*add_data)(void *link, int type, const void *data, size_t size, const char *name);
    int (*add_file)(void *link, int type, const char *path);
    int (*complete)(void *link);
} nv;

#define AT(member) offsetof(struct link_functions, member)
static const kb_symbol symbols[] = {
    {"Version", AT(version), false},  {"Create", AT(create), false},    {"Destroy", AT(destroy), false},
    {"AddData", AT(add_data), false}, {"AddFile", AT(add_file), false}, {"Complete", AT(complete), false},
};

enum { INPUT_CUBIN = 1, INPUT_PTX = 2, INPUT_LTOIR = 3, INPUT_LIBRARY = 6, FIRST_WITH_CACHE = 1209 };

static unsigned major, minor;

static kb_status load(kb_work *work) {
    if (kb_open_tool(work, "nvJitLink", symbols, KB_COUNT(symbols), &nv))
        return kb_fail(KBAKE_ERROR_COMPILE, "%s; release 12.3 or later is needed", kb_error());
    return nv.version(&major, &minor) == 0 ? KBAKE_OK
                                           : kb_fail(KBAKE_ERROR_COMPILE, "it does not tell its version");
}

static int add_inputs(kb_work *work, void *link) {
    const kb_task *task = work->task;
    int type = task->input == KB_CODE_PTX   ? INPUT_PTX
               : task->input == KB_CODE_LTO ? INPUT_LTOIR
                                            : INPUT_CUBIN,
        result = 0;
    for (size_t i = 0; !result && i < task->inputs.count; i++)
        result = nv.add_data(link, type, task->inputs.at[i].data, task->inputs.at[i].size,
                             kb_format(work->arena, "source %zu", i + 1));
    for (size_t i = 0; !result && i < task->libraries.count; i++)
        result = nv.add_data(link, INPUT_LIBRARY, task->libraries.at[i].data, task->libraries.at[i].size,
                             kb_format(work->arena, "library %zu", i + 1));
    if (!result && task->device_runtime)
        result = nv.add_file(
            link, INPUT_LIBRARY,
            kb_format(work->arena, "%s/libcudadevrt.a", kb_dirname(work->arena, task->tool_path)));
    return result;
}

kb_status kb_run_nvjitlink(kb_work *work) {
    const kb_task *task = work->task;
    KB_TRY(load(work));
    if (task->operation == KB_PROBE)
        return kb_set_version(work, "nvjitlink", kb_format(work->arena, "%u.%u", major, minor));
    kb_add_option(work, "-arch=%s", task->target);
    kb_add_words(work, task->input == KB_CODE_LTO ? "-lto" : "");
    kb_add_words(work, task->output == KB_CODE_PTX     ? "-ptx"
                       : task->input == KB_CODE_OBJECT ? ""
                                                       : "-Xptxas=-v");
    kb_add_words(work, major * 100 + minor >= FIRST_WITH_CACHE ? "-no-cache" : "");
    kb_strings_extend(work->arena, &work->options, &task->options);
    KB_CHECK_MEMORY();
    void *link = NULL;
    int result = nv.create(&link, (uint32_t)work->options.count, work->options.at);
    if (!result)
        result = add_inputs(work, link);
    if (!result)
        result = nv.complete(link);
    if (!result)
        work->code =
            kb_tool_output(work, task->output == KB_CODE_PTX ? "GetLinkedPtx" : "GetLinkedCubin", link);
    if (link) {
        kb_buf_printf(&work->log, "%s%s", (const char *)kb_tool_output(work, "GetErrorLog", link).data,
                      (const char *)kb_tool_output(work, "GetInfoLog", link).data);
        nv.destroy(&link);
    }
    return work->code.size ? KBAKE_OK
                           : kb_fail(KBAKE_ERROR_COMPILE, "\nnvJitLink failed with error %d", result);
}
