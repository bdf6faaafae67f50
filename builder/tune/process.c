#include "tune/process.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 2, KEPT_BYTES = 16384, POLL_MS = 20, LAST_READS = 256 };

static char *const *vector_of(const kb_strings *list, kb_arena *arena) {
    kb_strings copy = {0};
    kb_strings_extend(arena, &copy, list);
    KB_ADD(arena, copy, NULL);
    return (char *const *)copy.at;
}

/* Returns an errno value. */
static int spawn(char *const *words, char *const *environment, int pipes[STREAMS][2], pid_t *out_child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t ignored_here;
    sigemptyset(&ignored_here);
    sigaddset(&ignored_here, SIGXFSZ);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);
    int cause = posix_spawn_file_actions_adddup2(&actions, pipes[0][1], STDOUT_FILENO) ||
                        posix_spawn_file_actions_adddup2(&actions, pipes[1][1], STDERR_FILENO) ||
                        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
                    ? ENOMEM
                    : posix_spawnp(out_child, words[0], &actions, &attributes, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

/* Reads what is waiting, keeping only the end of each stream. False if there was nothing. */
static bool read_streams(struct pollfd streams[STREAMS], kb_buf kept[STREAMS], int milliseconds) {
    if (poll(streams, STREAMS, milliseconds) <= 0)
        return false;
    for (int i = 0; i < STREAMS; i++) {
        char piece[KEPT_BYTES];
        if (!streams[i].revents)
            continue;
        ssize_t size = read(streams[i].fd, piece, sizeof piece);
        if (size <= 0)
            streams[i].fd = -1;
        for (ssize_t at = 0; at < size; at++)
            piece[at] = (char)(piece[at] ? piece[at] : ' ');
        if (size > 0 && kept[i].size > KEPT_BYTES) {
            memmove(kept[i].data, kept[i].data + kept[i].size - KEPT_BYTES, KEPT_BYTES);
            kept[i].size = KEPT_BYTES;
        }
        if (size > 0)
            kb_buf_add(&kept[i], piece, (size_t)size);
    }
    return true;
}

/* Leaves it unreaped, so that its group's number cannot go to another process before the group is killed. */
static bool has_ended(pid_t child) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

static void watch(pid_t child, int pipes[STREAMS][2], double timeout, const atomic_bool *interrupted,
                  kb_arena *arena, kb_process_result *result) {
    struct pollfd streams[STREAMS] = {{pipes[0][0], POLLIN, 0}, {pipes[1][0], POLLIN, 0}};
    kb_buf kept[STREAMS] = {{0}};
    double start = kb_now();
    int status = 0;
    while (!has_ended(child) && !*interrupted && !(result->timed_out = kb_now() - start > timeout))
        read_streams(streams, kept, streams[0].fd < 0 && streams[1].fd < 0 ? 1 : POLL_MS);
    result->seconds = kb_now() - start;
    kill(-child, SIGKILL);
    kill(child, SIGKILL); /* it may have left its group */
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    for (int i = 0; i < LAST_READS && read_streams(streams, kept, 0); i++)
        continue;
    result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    result->output = kb_buf_take_text(&kept[0], arena);
    result->errors = kb_buf_take_text(&kept[1], arena);
}

kb_status kb_process_run(const kb_strings *command, const kb_strings *environment, double timeout,
                         const atomic_bool *interrupted, kb_arena *arena, kb_process_result *out_result) {
    char *const *words = vector_of(command, arena), *const *variables = vector_of(environment, arena);
    int pipes[STREAMS][2] = {{-1, -1}, {-1, -1}};
    pid_t child = 0;
    *out_result = (kb_process_result){0};
    KB_CHECK_MEMORY();
    (void)signal(SIGCHLD, SIG_DFL); /* were it inherited as ignored, there would be no exit status */
    int cause = pipe2(pipes[0], O_CLOEXEC) || pipe2(pipes[1], O_CLOEXEC)
                    ? errno
                    : spawn(words, variables, pipes, &child);
    for (int i = 0; i < STREAMS && pipes[i][1] >= 0; i++)
        close(pipes[i][1]);
    if (!cause)
        watch(child, pipes, timeout, interrupted, arena, out_result);
    for (int i = 0; i < STREAMS && pipes[i][0] >= 0; i++)
        close(pipes[i][0]);
    errno = cause;
    return cause          ? kb_fail_errno("run", command->at[0])
           : *interrupted ? kb_fail(KBAKE_ERROR_IO, "interrupted")
                          : kb_memory_status();
}
