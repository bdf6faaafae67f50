/* The run-time compilers of GPU vendors, whose functions differ by little but their prefix. */
#include "worker/worker.h"

#include <unistd.h>

static struct rtc_functions {
    int (*version)(int *major, int *minor);
    const char *(*error_text)(int result);
    int (*create)(void **program, const char *source, const char *name, int, const char **, const char **);
    int (*destroy)(void **program);
    int (*compile)(void *program, int count, const char **options);
    int (*add_expression)(void *program, const char *expression);
    int (*lowered_name)(void *program, const char *expression, const char **symbol);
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
};

kb_status kb_rtc_open(kb_work *work, const char *prefix, unsigned *out_version) {
    int major = 0, minor = 0;
    KB_TRY(kb_open_tool(work, prefix, symbols, KB_COUNT(symbols), &rtc));
    if (rtc.version(&major, &minor) != 0 || major < 1)
        return kb_fail(KBAKE_ERROR_COMPILE, "it does not tell its version");
    *out_version = (unsigned)(major * 100 + minor);
    return KBAKE_OK;
}

kb_status kb_rtc_compile(kb_work *work, const char *source, const char *name, const char *output,
                         const char *assembly) {
    const kb_task *task = work->task;
    void *program;
    KB_CHECK_MEMORY();
    int result = rtc.create(&program, source, name, 0, NULL, NULL);
    if (result)
        return kb_fail(KBAKE_ERROR_IO, "%s", rtc.error_text(result));
    KB_EACH (expression, task->expressions)
        rtc.add_expression(program, *expression);
    result = rtc.compile(program, (int)work->options.count, work->options.at);
    kb_buf_puts(&work->log, (const char *)kb_tool_output(work, "GetProgramLog", program).data);
    if (!result)
        work->code = kb_tool_output(work, output, program);
    if (!result && assembly)
        work->assembly = kb_tool_output(work, assembly, program);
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

kb_status kb_rtc_take_text(kb_work *work, const char *path, kb_bytes (*settle)(kb_bytes, kb_arena *),
                           kb_status status) {
    kb_bytes text = {0};
    if (path && kb_is_file(path))
        KB_TRY(kb_read_file(path, KB_MAX_BLOB, work->arena, &text));
    if (path)
        (void)unlink(path);
    work->code = settle && text.size ? settle(text, work->arena) : text;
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
