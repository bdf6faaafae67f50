#include "backends/cuda/worker/worker.h"

#include <dlfcn.h>

enum { FIRST_WITH_PCH = 1208, FIRST_WITH_SEED = 1209 };

#define HEAD_FILE ".kbake/head.h"
#define TEXT_FILE ".kbake/text"

enum { PCH_HEAP_SIZE = 1 << 30 }; /* only what is used takes memory */

static unsigned release;

static int (*set_pch_heap)(size_t size);

static kb_status load(kb_work *work) {
    if (release)
        return KBAKE_OK;
    KB_TRY(kb_open_tool(work, "nvrtc", &(kb_symbol){"SetPCHHeapSize", 0, true}, 1, &set_pch_heap));
    KB_TRY(kb_rtc_open(work, "nvrtc", &release));
    /* NVRTC opens this by its bare name, which finds it only if it is loaded or on the linker's path. */
    (void)dlopen(kb_format(work->arena, "%s/libnvrtc-builtins.so.%u.%u",
                           kb_dirname(work->arena, work->task->tool_path), release / 100, release % 100),
                 RTLD_NOW);
    return KBAKE_OK;
}

static kb_status compile(kb_work *work, const char *source, const char *output) {
    return kb_rtc_compile(work, source, work->task->main_name, output,
                          work->task->output <= KB_CODE_OBJECT ? "GetPTX" : NULL);
}

/* A precompiled header is large, and processes cannot share one. So each worker keeps one, for as long as
 * the text's head stays the same. Its options never change. */
static void add_precompiling(kb_work *work, kb_bytes head) {
    static bool begun;
    static kb_buf last;
    const char *dir = kb_path_join(work->arena, work->dir, "pch");
    if (!kb_same_bytes(head, kb_buf_bytes(&last))) {
        kb_remove_tree(dir);
        kb_buf_free(&last);
        kb_buf_add(&last, head.data, head.size);
    }
    if (!begun && set_pch_heap)
        set_pch_heap(PCH_HEAP_SIZE);
    begun = true;
    if (!kb_make_dirs(dir, 0700)) {
        /* 20283 objects to every #line, though one after the stop does no harm. */
        kb_add_words(work, "-pch --pch-messages=false -diag-suppress=20283");
        kb_add_option(work, "--pch-dir=%s", dir);
    }
}

/* The head is a header of its own whether or not it is precompiled, so that the code is the same. */
static kb_status compile_text(kb_work *work, const char *output) {
    const kb_task *task = work->task;
    kb_bytes head = {task->main_text.data, task->head_size};
    const char *source = kb_format(work->arena, "#include \"" HEAD_FILE "\"\n%s%s",
                                   release >= FIRST_WITH_PCH ? "#pragma nv_hdrstop\n" : "\n",
                                   (const char *)head.data + head.size);
    size_t plain_count = work->options.count;
    KB_TRY(kb_stage_file(HEAD_FILE, head));
    if (task->has_siblings && release >= FIRST_WITH_PCH) {
        add_precompiling(work, head);
        if (!compile(work, source, output))
            return KBAKE_OK;
        /* It may be the precompiling that failed, on a full disk. */
        work->options.count = plain_count;
        work->reply.symbols.count = 0;
        kb_buf_free(&work->log);
    }
    return compile(work, source, output);
}

static void add_toolkit_headers(kb_work *work) {
    static const char *const places[] = {"../include", "../include/cccl", "../../cuda_runtime/include",
                                         "../../cuda_cccl/include"};
    for (size_t i = 0; work->task->operation == KB_PREPROCESS && i < KB_COUNT(places); i++) {
        const char *dir =
            kb_format(work->arena, "%s/%s", kb_dirname(work->arena, work->task->tool_path), places[i]);
        if (kb_is_dir(dir))
            kb_add_option(work, "-I%s", dir);
    }
}

kb_status kb_run_nvrtc(kb_work *work) {
    const kb_task *task = work->task;
    bool machine_code = task->output == KB_CODE_IMAGE || task->output == KB_CODE_OBJECT;
    KB_TRY(load(work));
    if (task->operation == KB_PROBE)
        return kb_set_version(work, "nvrtc", kb_format(work->arena, "%u.%u", release / 100, release % 100));
    KB_TRY(kb_stage(work));
    kb_add_option(work, "-arch=%s%s", machine_code ? "sm" : "compute", task->target + strlen("sm"));
    kb_add_words(work, task->output == KB_CODE_LTO      ? "-dlto -rdc=true"
                       : task->output == KB_CODE_OBJECT ? "-rdc=true"
                                                        : "");
    kb_add_words(work, machine_code ? "-diag-suppress=177 -Xptxas=-v" : "-diag-suppress=177");
    /* Without these it opens the driver for a cache of its own, and puts its process id in static names. */
    if (release >= FIRST_WITH_SEED)
        kb_add_words(work, "--no-cache --frandom-seed=1");
    kb_add_includes(work);
    add_toolkit_headers(work);
    /* To nvcc, -O3 is for host code; NVRTC refuses it. After -Xptxas it has been joined to that flag. */
    KB_EACH (option, task->options)
        if (strlen(*option) != 3 || !kb_starts_with(*option, "-O"))
            kb_strings_add(work->arena, &work->options, *option);
    const char *output = machine_code ? "GetCUBIN" : task->output == KB_CODE_LTO ? "GetLTOIR" : "GetPTX";
    if (task->operation == KB_COMPILE)
        return compile_text(work, output);
    kb_add_words(work,
                 "-Xcudafe=-E -Xcudafe=--output=" TEXT_FILE " -Xcudafe=--preinclude_macros=" KB_MACROS_FILE);
    if (strstr((const char *)task->macros.data, KB_HOLE)) /* else it pastes one without a word */
        kb_add_words(work, "-Xcudafe=--check_concatenations");
    return kb_rtc_take_text(work, TEXT_FILE, NULL, compile(work, (const char *)task->main_text.data, output));
}
