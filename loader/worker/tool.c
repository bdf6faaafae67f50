/* Running a tool that is a program, and calling one that is a library. */
#include "worker/worker.h"

#include "base/process.h"
#include "base/text.h"

#include <dlfcn.h>
#include <unistd.h>

kb_status kb_set_version(kb_work *work, const char *tool, const char *number) {
    if (!kb_parse_release(number, &work->reply.release))
        return kb_fail(KBAKE_ERROR_COMPILE, "it does not tell its version");
    work->reply.image.compiler =
        kb_format(work->arena, "%s %.*s", tool, (int)strspn(number, "0123456789."), number);
    kb_buf_free(&work->log);
    return KBAKE_OK;
}

kb_status kb_run_program(kb_work *work, const char *program) {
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

kb_status kb_run_for_code(kb_work *work, const char *program, const char *result) {
    (void)unlink(result);
    kb_add_words(work, "-o " KB_OUTPUT_FILE);
    KB_TRY(kb_run_program(work, program));
    return kb_read_file(result, KB_MAX_BLOB, work->arena, &work->code);
}

kb_status kb_probe_program(kb_work *work, const char *tool, const char *arguments,
                           const char *before_number) {
    kb_add_words(work, arguments);
    KB_TRY(kb_run_program(work, work->task->tool_path));
    const char *found = strstr(kb_buf_text(&work->log), before_number);
    return kb_set_version(work, tool, kb_strdup(work->arena, found ? found + strlen(before_number) : ""));
}

/* A worker loads only one. */
static void *library;
static const char *library_prefix;

kb_status kb_open_tool(kb_work *work, const char *prefix, const kb_symbol *symbols, size_t count,
                       void *functions) {
    if (!library && !(library = dlopen(work->task->tool_path, RTLD_NOW)))
        return kb_fail(KBAKE_ERROR_COMPILE, "%s", dlerror());
    library_prefix = prefix;
    return kb_bind_symbols(library, prefix, symbols, count, functions) ? KBAKE_ERROR_COMPILE : KBAKE_OK;
}

kb_bytes kb_tool_output(kb_work *work, const char *getter, void *handle) {
    struct calls {
        int (*get)(void *handle, void *data);
        int (*size)(void *handle, size_t *size);
    } calls;
    const kb_symbol symbols[] = {
        {getter, offsetof(struct calls, get), false},
        {kb_format(work->arena, "%sSize", getter), offsetof(struct calls, size), false}};
    size_t size = 0;
    uint8_t *data = !kb_bind_symbols(library, library_prefix, symbols, KB_COUNT(symbols), &calls) &&
                            calls.size(handle, &size) == 0 && size
                        ? kb_alloc(work->arena, size + 1, 1)
                        : NULL;
    return data && calls.get(handle, data) == 0 ? (kb_bytes){data, size} : kb_bytes_of("");
}
