#include "slurm/queue.h"

#include "base/process.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>

/* A user's own default filters would hide the tasks, which would then count as ended. */
#define FILTERS "SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS"

/* Its standard error is the message if it fails. Ctrl-C does not end it, so sbatch always tells its job's id.
 */
static kb_status run(const kb_strings *words, kb_arena *arena, kb_process_result *out_result) {
    kb_status status =
        kb_process_run(&(kb_process){*words, .variables = kb_split(arena, FILTERS, " ")}, arena, out_result);
    if (status == KBAKE_ERROR_IO && errno == ENOENT)
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s is not on PATH: --slurm needs Slurm's client programs",
                       words->at[0]);
    KB_TRY(status);
    return out_result->signal || out_result->exit_status
               ? kb_fail(KBAKE_ERROR_IO, "%s failed: %s", words->at[0],
                         kb_trim(arena, out_result->errors, strlen(out_result->errors)))
               : KBAKE_OK;
}

static kb_status submit(const kb_strings *arguments, kb_arena *arena, kb_array *array) {
    kb_strings words = kb_split(arena, "sbatch --parsable", " ");
    kb_process_result result;
    uint64_t number;
    kb_strings_extend(arena, &words, arguments);
    KB_TRY(run(&words, arena, &result));
    const char *text = kb_trim(arena, result.output, strlen(result.output));
    const char *line = strrchr(text, '\n'); /* a site's wrapper may speak first */
    kb_strings fields = kb_split(arena, line ? line + 1 : text, ";");
    if (!fields.count || !kb_parse_number(fields.at[0], &number))
        return kb_fail(KBAKE_ERROR_IO, "sbatch told no job id: '%s'", text);
    snprintf(array->id, sizeof array->id, "%s", fields.at[0]);
    snprintf(array->cluster, sizeof array->cluster, "%s", fields.count > 1 ? fields.at[1] : "");
    return KBAKE_OK;
}

kb_status kb_array_submit(const kb_strings *arguments, kb_array *out_array) {
    kb_arena arena = {0};
    kb_status status = submit(arguments, &arena, out_array);
    kb_arena_free(&arena);
    return status;
}

static kb_strings command_for(const kb_array *array, const char *start, kb_arena *arena) {
    kb_strings words = kb_split(arena, start, " ");
    if (*array->cluster)
        kb_strings_add(arena, &words, kb_format(arena, "--clusters=%s", array->cluster));
    return words;
}

static bool has_ended(const char *state) {
    return kb_has_word(
        "COMPLETED FAILED CANCELLED TIMEOUT NODE_FAIL PREEMPTED BOOT_FAIL DEADLINE OUT_OF_MEMORY", state);
}

kb_status kb_array_poll(const kb_array *array, kb_task_state *states, size_t count, size_t *out_unfinished) {
    kb_arena arena = {0};
    kb_strings words =
        command_for(array, "squeue --noheader --all --array --states=all --format=%K,%T", &arena);
    kb_process_result result;
    kb_strings_add(&arena, &words, kb_format(&arena, "--jobs=%s", array->id));
    kb_status status = run(&words, &arena, &result);
    if (status == KBAKE_ERROR_IO && strstr(result.errors, "Invalid job id")) /* it ended, and is forgotten */
        status = KBAKE_OK;
    kb_strings lines = kb_split(&arena, status ? "" : result.output, "\n");
    *out_unfinished = 0;
    KB_EACH (line, lines) {
        const char *comma = strrchr(*line, ',');
        uint64_t task;
        if (!comma)
            continue;
        *out_unfinished += !has_ended(comma + 1);
        if (kb_parse_number(kb_strndup(&arena, *line, (size_t)(comma - *line)), &task) && task < count)
            snprintf(states[task], sizeof *states, "%s", comma + 1);
    }
    kb_arena_free(&arena);
    return kb_checked(status);
}

kb_status kb_array_cancel(const kb_array *array) {
    kb_arena arena = {0};
    kb_strings words = command_for(array, "scancel", &arena);
    kb_process_result result;
    kb_strings_add(&arena, &words, array->id);
    kb_status status = run(&words, &arena, &result);
    kb_arena_free(&arena);
    return status;
}
