/* NVRTC and hipRTC, whose functions differ by little but their prefix. */
#include "worker/worker.h"

#include "base/system.h"

#include <dlfcn.h>
#include <stddef.h>
#include <unistd.h>

typedef struct {
    int (*size)(void *program, size_t *size);
    int (*get)(void *program, char *data);
} getter;

static struct rtc_functions {
    int (*version)(int *major, int *minor);
    const char *(*error_text)(int result);
    int (*create)(void **program, const char *source, const char *name, int, const char **, const char **);
    int (*destroy)(void **program);
    int (*compile)(void *program, int count, const char **options);
    int (*add_expression)(void *program, const char *expression);
    int (*lowered_name)(void *program, const char *expression, const char **symbol);
    int (*set_pch_heap)(size_t size);
    getter log, cubin, ptx, ltoir, code;
} rtc;

#define AT(member) offsetof(struct rtc_functions, member)
static const kb_symbol symbols[] = {
    {"Version", AT(version), false},
    {"GetErrorString", AT(error_text), false},
    {"CreateProgram", AT(create), false},
    {"DestroyProgram", AT(destroy), false},
    {"CompileProgram", AT(compile), false},
    {"AddNameExpression", AT(add_expression), false},
    {"GetLoweredName", AT(lowered_name), false},
    {"SetPCHHeapSize", AT(set_pch_heap), true},
    {"GetProgramLogSize", AT(log.size), false},
    {"GetProgramLog", AT(log.get), false},
    {"GetCUBINSize", AT(cubin.size), true},
    {"GetCUBIN", AT(cubin.get), true},
    {"GetPTXSize", AT(ptx.size), true},
    {"GetPTX", AT(ptx.get), true},
    {"GetLTOIRSize", AT(ltoir.size), true},
    {"GetLTOIR", AT(ltoir.get), true},
    {"GetCodeSize", AT(code.size), true},
    {"GetCode", AT(code.get), true},
};

enum { FIRST_WITH_PCH = 1208, FIRST_WITH_SEED = 1209 };

#define HEAD_FILE ".kbake/head.h"
#define TEXT_FILE ".kbake/text"

static unsigned release;

static kb_status load(kb_work *work, const char *prefix) {
    if (release)
        return KBAKE_OK;
    void *library = dlopen(work->task->tool_path, RTLD_NOW);
    int major = 0, minor = 0;
    if (!library)
        return kb_fail(KBAKE_ERROR_COMPILE, "%s", dlerror());
    if (kb_bind_symbols(library, prefix, symbols, KB_COUNT(symbols), &rtc))
        return KBAKE_ERROR_COMPILE;
    if (rtc.version(&major, &minor) != 0 || major < 1)
        return kb_fail(KBAKE_ERROR_COMPILE, "it does not tell its version");
    release = (unsigned)(major * 100 + minor);
    /* NVRTC opens this by its bare name, which finds it only if it is loaded or on the linker's path. */
    if (work->task->tool == KB_NVRTC)
        (void)dlopen(kb_format(work->arena, "%s/libnvrtc-builtins.so.%d.%d",
                               kb_dirname(work->arena, work->task->tool_path), major, minor),
                     RTLD_NOW);
    return KBAKE_OK;
}

static kb_bytes fetch(kb_work *work, getter from, void *program) {
    size_t size = 0;
    char *data = from.size && from.get && from.size(program, &size) == 0 && size
                     ? kb_alloc(work->arena, size + 1, 1)
                     : NULL;
    return data && from.get(program, data) == 0 ? (kb_bytes){(const uint8_t *)data, size} : kb_bytes_of("");
}

static kb_status compile(kb_work *work, const char *source, const char *name, getter output) {
    const kb_task *task = work->task;
    void *program;
    KB_CHECK_MEMORY();
    int result = rtc.create(&program, source, name, 0, NULL, NULL);
    if (result)
        return kb_fail(KBAKE_ERROR_IO, "%s", rtc.error_text(result));
    KB_EACH (expression, task->expressions)
        rtc.add_expression(program, *expression);
    result = rtc.compile(program, (int)work->options.count, work->options.at);
    kb_buf_puts(&work->log, (const char *)fetch(work, rtc.log, program).data);
    if (!result)
        work->code = fetch(work, output, program);
    if (!result && task->output <= KB_CODE_OBJECT)
        work->ptx = fetch(work, rtc.ptx, program);
    KB_EACH (expression, task->expressions) {
        const char *symbol = "";
        if (!result)
            rtc.lowered_name(program, *expression, &symbol);
        kb_strings_add(work->arena, &work->reply.symbols, kb_strdup(work->arena, symbol));
    }
    rtc.destroy(&program);
    if (work->code.size)
        return KBAKE_OK;
    enum { OUT_OF_MEMORY = 1 };
    return kb_fail(result == OUT_OF_MEMORY ? KBAKE_ERROR_IO : KBAKE_ERROR_COMPILE, "%s",
                   !result          ? "no code came out"
                   : work->log.size ? ""
                                    : rtc.error_text(result));
}

/* Neither has a call that only preprocesses. Their front ends can be told to, and then leave the text in a
 * file and no code, which they report as a failure. */
static kb_status take_text(kb_work *work, const char *path, kb_status status) {
    kb_bytes text = {0};
    if (path && kb_is_file(path))
        KB_TRY(kb_read_file(path, KB_MAX_BLOB, work->arena, &text));
    if (path)
        (void)unlink(path);
    work->code = work->task->tool == KB_HIPRTC && text.size ? kb_settle_macros(text, work->arena) : text;
    const char *begin = work->code.data
                            ? memmem(work->code.data, work->code.size, KB_TEXT_BEGIN, strlen(KB_TEXT_BEGIN))
                            : NULL;
    char *end = begin ? memmem(begin, work->code.size - (size_t)(begin - (const char *)work->code.data),
                               KB_TEXT_END, strlen(KB_TEXT_END))
                      : NULL;
    work->code = (kb_bytes){0};
    if (!end || status == KBAKE_ERROR_IO || strstr(kb_buf_text(&work->log), "error"))
        return status ? status : kb_fail(KBAKE_ERROR_COMPILE, "it does not give its preprocessed text");
    begin += strlen(KB_TEXT_BEGIN);
    *end = 0;
    work->code = (kb_bytes){(const uint8_t *)begin, (size_t)(end - begin)};
    return KBAKE_OK;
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
    if (!begun && rtc.set_pch_heap)
        rtc.set_pch_heap(kb_expect_pch_heap());
    begun = true;
    if (!kb_make_dirs(dir, 0700)) {
        /* 20283 objects to every #line, though one after the stop does no harm. */
        kb_add_words(work, "-pch --pch-messages=false -diag-suppress=20283");
        kb_add_option(work, "--pch-dir=%s", dir);
    }
}

/* The head is a header of its own whether or not it is precompiled, so that the code is the same. */
static kb_status compile_cuda(kb_work *work, getter output) {
    const kb_task *task = work->task;
    kb_bytes head = {task->main_text.data, task->head_size};
    const char *source = kb_format(work->arena, "#include \"" HEAD_FILE "\"\n%s%s",
                                   release >= FIRST_WITH_PCH ? "#pragma nv_hdrstop\n" : "\n",
                                   (const char *)head.data + head.size);
    size_t plain_count = work->options.count;
    KB_TRY(kb_stage_file(HEAD_FILE, head));
    if (task->has_siblings && release >= FIRST_WITH_PCH) {
        add_precompiling(work, head);
        if (!compile(work, source, task->main_name, output))
            return KBAKE_OK;
        /* It may be the precompiling that failed, on a full disk. */
        work->options.count = plain_count;
        work->reply.symbols.count = 0;
        kb_buf_free(&work->log);
    }
    return compile(work, source, task->main_name, output);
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
    KB_TRY(load(work, "nvrtc"));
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
    getter output = machine_code ? rtc.cubin : task->output == KB_CODE_LTO ? rtc.ltoir : rtc.ptx;
    if (task->operation == KB_COMPILE)
        return compile_cuda(work, output);
    kb_add_words(work,
                 "-Xcudafe=-E -Xcudafe=--output=" TEXT_FILE " -Xcudafe=--preinclude_macros=" KB_MACROS_FILE);
    if (strstr((const char *)task->macros.data, KB_HOLE)) /* else it pastes one without a word */
        kb_add_words(work, "-Xcudafe=--check_concatenations");
    return take_text(work, TEXT_FILE,
                     compile(work, (const char *)task->main_text.data, task->main_name, output));
}

/* hipRTC compiles a copy of its input in a folder of its own, so the input only leads back to the real one.
 */
static kb_status compile_hip(kb_work *work) {
    const kb_task *task = work->task;
    kb_status status =
        compile(work, kb_format(work->arena, "#include \"" KB_WORKING_DIR "%s\"\n", task->main_name),
                "kbake.cu", rtc.code);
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

kb_status kb_run_hiprtc(kb_work *work) {
    const kb_task *task = work->task;
    KB_TRY(load(work, "hiprtc"));
    if (task->operation ==
        KB_PROBE) { /* hiprtcVersion gives the interface's version; the file name has ROCm's */
        const char *number = strstr(kb_basename(task->tool_path), ".so.");
        return kb_set_version(work, "hiprtc", number ? number + strlen(".so.") : "");
    }
    KB_TRY(kb_stage(work));
    kb_add_option(work, "--gpu-architecture=%s", task->target);
    kb_add_hip_options(work);
    if (task->operation == KB_COMPILE) {
        /* The text needs no headers, so clang's search for GCC's is cut short. */
        kb_add_words(work, "--gcc-toolchain=.kbake");
        return compile_hip(work);
    }
    /* Only the first of clang's steps has include folders. The header ends the second, where hipRTC 5 would
     * crash. */
    kb_add_words(work, "-save-temps -Xclang -E -Xclang -dD -Xclang -include -Xclang " KB_STOP_HEADER);
    kb_status status = compile_hip(work);
    kb_strings names = kb_list_dir(work->arena, ".");
    const char *path = NULL;
    KB_EACH (name, names)
        if (strstr(*name, "-hip-amdgcn-amd-amdhsa-") &&
            (kb_ends_with(*name, ".cui") || kb_ends_with(*name, ".hipi")))
            path = *name;
    return take_text(work, path, status);
}
