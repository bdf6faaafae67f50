#include "base/process.h"

#include "base/file.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_FDS = 4, STREAMS = 2, USUALLY_KEPT = 16 << 20, POLL_MS = 20, LAST_READS = 256 };

static kb_strings environment_of(const kb_process *process, kb_arena *arena) {
    kb_strings all = {0};
    for (char **entry = environ; entry && *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        bool changed = false;
        KB_EACH (change, process->variables)
            changed |= strcspn(*change, "=") == length && strncmp(*change, *entry, length) == 0;
        if (!changed)
            kb_strings_add(arena, &all, *entry);
    }
    KB_EACH (change, process->variables)
        if (strchr(*change, '='))
            kb_strings_add(arena, &all, *change);
    kb_strings_add(arena, &all, NULL);
    return all;
}

/* Returns an errno value. */
static int spawn(const kb_process *process, const posix_spawn_file_actions_t *actions, kb_arena *arena,
                 pid_t *out_pid) {
    kb_strings words = {0}, environment = environment_of(process, arena);
    kb_strings_extend(arena, &words, &process->words);
    kb_strings_add(arena, &words, NULL);
    if (kb_no_memory() || !words.count)
        return ENOMEM;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    sigdelset(&all, SIGKILL); /* an old glibc gives up on these two */
    sigdelset(&all, SIGSTOP);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (process->same_group ? 0 : POSIX_SPAWN_SETPGROUP));
    int cause = posix_spawnp(out_pid, words.at[0], actions, &attributes, (char *const *)words.at,
                             (char *const *)environment.at);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

kb_status kb_process_start(const kb_process *process, const int *fds, int count, kb_arena *arena,
                           pid_t *out_pid) {
    posix_spawn_file_actions_t actions;
    int copies[MOST_FDS], made = 0; /* clear of the numbers that they get in the child */
    posix_spawn_file_actions_init(&actions);
    int cause = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    for (; !cause && made < count && made < MOST_FDS; made++) {
        int fd = fds[made] > count ? fds[made] : fcntl(fds[made], F_DUPFD_CLOEXEC, count + 1);
        copies[made] = fd == fds[made] ? -1 : fd;
        cause = fd < 0 ? errno : posix_spawn_file_actions_adddup2(&actions, fd, made + 1);
    }
    cause = cause ? cause : spawn(process, &actions, arena, out_pid);
    posix_spawn_file_actions_destroy(&actions);
    kb_close_all(copies, (size_t)made);
    errno = cause;
    return cause ? kb_fail_errno("be started", process->words.count ? process->words.at[0] : "") : KBAKE_OK;
}

typedef enum { RUNNING, ENDED, REAPED } state;

/* Leaves it unreaped, so that its number cannot go to another process. */
static state state_of(pid_t pid) {
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ? REAPED
           : info.si_pid                                                     ? ENDED
                                                                             : RUNNING;
}

kb_process_result kb_process_stop(pid_t pid, int wait_ms) {
    state now;
    int status = 0;
    while ((now = state_of(pid)) == RUNNING && wait_ms-- > 0)
        usleep(1000);
    if (now == REAPED) /* by the application, so the number may be a stranger's */
        return (kb_process_result){0};
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL); /* it may have left its group */
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return (kb_process_result){.ended = now == ENDED,
                               .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                               .exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0};
}

/* Reads what is waiting. False if there was nothing. */
static bool read_streams(struct pollfd streams[STREAMS], kb_buf kept[STREAMS], size_t enough, int wait_ms) {
    if (poll(streams, STREAMS, wait_ms) <= 0)
        return false;
    for (int i = 0; i < STREAMS; i++) {
        char piece[4096];
        ssize_t size = streams[i].revents ? read(streams[i].fd, piece, sizeof piece) : 0;
        if (streams[i].revents && size <= 0)
            streams[i].fd = -1;
        if (size <= 0)
            continue;
        for (ssize_t at = 0; at < size; at++)
            piece[at] = (char)(piece[at] ? piece[at] : ' ');
        if (kept[i].size > 2 * enough) {
            memmove(kept[i].data, kept[i].data + kept[i].size - enough, enough);
            kept[i].size = enough;
        }
        kb_buf_add(&kept[i], piece, (size_t)size);
    }
    return true;
}

static bool is_cancelled(const kb_process *process) {
    return process->cancelled && *process->cancelled;
}

static kb_process_result watch(const kb_process *process, pid_t pid, int output, int errors,
                               kb_arena *arena) {
    struct pollfd streams[STREAMS] = {{output, POLLIN, 0}, {errors, POLLIN, 0}};
    kb_buf kept[STREAMS] = {{0}};
    size_t enough = process->kept_bytes ? process->kept_bytes : USUALLY_KEPT;
    double start = kb_now(), seconds = 0;
    bool timed_out = false;
    while (state_of(pid) == RUNNING && !is_cancelled(process) && !timed_out) {
        if (streams[0].fd < 0 && streams[1].fd < 0)
            usleep(100);
        else
            read_streams(streams, kept, enough, POLL_MS);
        seconds = kb_now() - start;
        timed_out = process->timeout > 0 && seconds > process->timeout;
    }
    kb_process_result result = kb_process_stop(pid, 0);
    for (int i = 0; i < LAST_READS && read_streams(streams, kept, enough, 0); i++)
        continue;
    result.timed_out = timed_out;
    result.seconds = seconds;
    result.output = kb_buf_take_text(&kept[0], arena);
    result.errors = kb_buf_take_text(&kept[1], arena);
    return result;
}

static void tell_witness(const kb_process *process, const char *line) {
    if (process->witness)
        (void)send(process->witness, line, strlen(line), MSG_NOSIGNAL);
}

kb_status kb_process_run(const kb_process *process, kb_arena *arena, kb_process_result *out_result) {
    int output[2] = {-1, -1}, errors[2] = {-1, -1};
    pid_t pid = 0;
    *out_result = (kb_process_result){.output = "", .errors = ""};
    KB_CHECK_MEMORY();
    kb_status status =
        pipe2(output, O_CLOEXEC) || pipe2(errors, O_CLOEXEC)
            ? kb_fail_errno("be started", process->words.at[0])
            : kb_process_start(process, (int[]){output[1], process->one_stream ? output[1] : errors[1]},
                               STREAMS, arena, &pid);
    kb_close_all((int[]){output[1], errors[1]}, STREAMS);
    if (!status) {
        tell_witness(process, kb_format(arena, "%d\n", pid));
        *out_result = watch(process, pid, output[0], errors[0], arena);
        tell_witness(process, "\n");
    }
    kb_close_all((int[]){output[0], errors[0]}, STREAMS);
    return kb_checked(!status && is_cancelled(process) ? kb_fail(KBAKE_ERROR_IO, "interrupted") : status);
}

kb_status kb_command_words(const char *command, kb_arena *arena, kb_strings *out_words) {
    *out_words = (kb_strings){0};
    for (const char *at = command; *(at += strspn(at, " \t\n"));) {
        kb_buf word = {0};
        char quote = 0;
        for (; *at && (quote || !strchr(" \t\n", *at)); at++) {
            if (quote ? *at == quote : *at == '"' || *at == '\'') {
                quote = (char)(quote ? 0 : *at);
                continue;
            }
            at += *at == '\\' && at[1] && (!quote || (quote == '"' && strchr("$`\"\\", at[1])));
            kb_buf_add(&word, at, 1);
        }
        kb_strings_add(arena, out_words, kb_buf_take_text(&word, arena));
        if (quote)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "the command '%s' has a quote that is not closed", command);
    }
    return kb_memory_status();
}
