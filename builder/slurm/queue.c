#include "slurm/queue.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *text_of(int fd, kb_arena *arena) {
    off_t size = lseek(fd, 0, SEEK_END);
    char *text = size > 0 ? kb_alloc(arena, (size_t)size + 1, 1) : NULL;
    return text && kb_read_at(fd, text, (size_t)size, 0) ? kb_trim(arena, text, (size_t)size) : "";
}

/* In a process group of its own: Ctrl-C must not end sbatch between submitting and telling the job's id. */
static int spawn(const char *const *words, int output, int errors, pid_t *out_pid) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    bool ready = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) == 0 &&
                 posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO) == 0 &&
                 posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) == 0 &&
                 posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP) == 0;
    int cause =
        ready ? posix_spawnp(out_pid, words[0], &files, &attributes, (char *const *)words, environ) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

static kb_status run_into(const kb_strings *words, int output, int errors, kb_arena *arena) {
    pid_t pid = 0;
    int result = 0;
    errno = spawn(words->at, output, errors, &pid);
    if (errno == ENOENT)
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s is not on PATH: --slurm needs Slurm's client programs",
                       words->at[0]);
    if (errno)
        return kb_fail_errno("run", words->at[0]);
    while (waitpid(pid, &result, 0) < 0)
        if (errno != EINTR)
            return kb_fail_errno("wait for", words->at[0]);
    return result ? kb_fail(KBAKE_ERROR_IO, "%s failed: %s", words->at[0], text_of(errors, arena)) : KBAKE_OK;
}

/* Gives the program's standard output. Its standard error is the message if it fails. */
static kb_status run(kb_strings *words, kb_arena *arena, const char **out_text) {
    KB_ADD(arena, *words, NULL);
    KB_CHECK_ALLOCATED(words->count);
    int output = memfd_create("output", MFD_CLOEXEC), errors = memfd_create("errors", MFD_CLOEXEC);
    kb_status status = output < 0 || errors < 0 ? kb_fail_errno("run", words->at[0])
                                                : run_into(words, output, errors, arena);
    *out_text = status ? "" : text_of(output, arena);
    if (output >= 0)
        close(output);
    if (errors >= 0)
        close(errors);
    return kb_checked(status);
}

static kb_status submit(const kb_strings *arguments, kb_arena *arena, kb_array *array) {
    kb_strings words = kb_split(arena, "sbatch --parsable", " ");
    const char *text;
    uint64_t number;
    kb_strings_extend(arena, &words, arguments);
    KB_TRY(run(&words, arena, &text));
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
    /* A user's own default filters would hide the tasks, which would then count as ended. */
    static const char *const filters[] = {"SQUEUE_ACCOUNT",   "SQUEUE_LICENSES", "SQUEUE_NAMES",
                                          "SQUEUE_PARTITION", "SQUEUE_QOS",      "SQUEUE_USERS"};
    for (size_t i = 0; i < KB_COUNT(filters); i++)
        (void)unsetenv(filters[i]);
    kb_arena arena = {0};
    kb_strings words =
        command_for(array, "squeue --noheader --all --array --states=all --format=%K,%T", &arena);
    const char *text = "";
    kb_strings_add(&arena, &words, kb_format(&arena, "--jobs=%s", array->id));
    kb_status status = run(&words, &arena, &text);
    if (status == KBAKE_ERROR_IO && strstr(kb_error(), "Invalid job id")) /* it ended, and is forgotten */
        status = KBAKE_OK;
    kb_strings lines = kb_split(&arena, text, "\n");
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
    const char *text;
    kb_strings_add(&arena, &words, array->id);
    kb_status status = run(&words, &arena, &text);
    kb_arena_free(&arena);
    return status;
}
