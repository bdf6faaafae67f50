#include "worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *own_dir;

static _Noreturn void leave(void) {
    /* The compilers go first, so that nothing is written into the folder while it is removed. */
    (void)signal(SIGTERM, SIG_IGN);
    if (getpgrp() == getpid())
        kill(0, SIGTERM);
    kb_remove_tree(own_dir);
    if (getpgrp() == getpid())
        kill(0, SIGKILL);
    _exit(0);
}

/* The socket closes when the parent dies, however it dies, and whatever a compiler is doing then. */
static void *watch_parent(void *unused) {
    struct pollfd socket = {.fd = KB_WORKER_FD, .events = POLLRDHUP};
    while (poll(&socket, 1, -1) <= 0)
        continue;
    leave();
    return unused;
}

static void clean_environment(kb_arena *arena) {
    /* A hit in ccache would read nothing. */
    const char *list = "PATH LD_LIBRARY_PATH HOME CCACHE_DISABLE=1 SOURCE_DATE_EPOCH=0 " KB_MALLOC_TUNING;
    KB_EACH_BACKEND (id)
        list = kb_format(arena, "%s %s", list, kb_backends[id].worker->variables);
    kb_strings entries = kb_split(arena, list, " ");
    KB_EACH (entry, entries)
        if (!strchr(*entry, '=') && getenv(*entry))
            *entry = kb_format(arena, "%s=%s", *entry, getenv(*entry));
    clearenv();
    KB_EACH (entry, entries) {
        const char *value = strchr(*entry, '=');
        if (value)
            setenv(kb_strndup(arena, *entry, (size_t)(value - *entry)), value + 1, 1);
    }
    setenv("TMPDIR", kb_format(arena, "%s/tmp", own_dir), 1);
}

static void close_inherited(kb_arena *arena) {
    kb_strings open_fds = kb_list_dir(arena, "/proc/self/fd");
    KB_EACH (name, open_fds) {
        long fd = strtol(*name, NULL, 10);
        if (fd > KB_WORKER_FD)
            close((int)fd);
    }
    (void)fcntl(KB_WORKER_FD, F_SETFD, FD_CLOEXEC);
}

static void receive(uint8_t *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t got = read(KB_WORKER_FD, data + done, size - done);
        if (got > 0)
            done += (size_t)got;
        else if (got == 0 || errno != EINTR)
            leave();
    }
}

static kb_status perform(kb_work *work) {
    const kb_task *task = work->task;
    kb_watch_start(work);
    kb_status status = work->ops->run[kb_role_of(task->tool)](work);
    kb_watch_end(work);
    if (status || task->operation == KB_PROBE)
        return status;
    KB_ADD(work->arena, work->reply.image.parts, work->code);
    return task->operation == KB_PREPROCESS || !work->ops->inspect ? KBAKE_OK : work->ops->inspect(work);
}

static const char *log_without_reports(kb_work *work) {
    kb_strings lines = kb_split(work->arena, kb_buf_take_text(&work->log, work->arena), "\n");
    KB_EACH (line, lines)
        if (!work->ops->is_report || !work->ops->is_report(*line))
            kb_buf_printf(&work->log, "%s\n", *line);
    return kb_buf_take_text(&work->log, work->arena);
}

static void serve_one(kb_arena *arena) {
    uint8_t length[8];
    receive(length, sizeof length);
    size_t size = kb_load_le(length, sizeof length);
    uint8_t *data = kb_alloc_raw(arena, size);
    if (!data)
        _exit(1);
    receive(data, size);
    kb_task task = {0};
    kb_codec codec = kb_reader_of((kb_bytes){data, size}, arena);
    kb_codec_task(&codec, &task);
    kb_work work = {
        .task = &task, .ops = kb_backends[kb_backend_of(task.tool)].worker, .dir = own_dir, .arena = arena};
    kb_status status = kb_codec_done(&codec, "the compile task");
    kb_set_error("%s", status ? kb_error() : "");
    work.reply.status = status ? status : kb_checked(perform(&work));
    if (work.reply.status)
        kb_buf_puts(&work.log, kb_error());
    /* A full disk is no verdict on the source. */
    if (work.reply.status == KBAKE_ERROR_COMPILE && strstr(kb_buf_text(&work.log), "No space left on device"))
        work.reply.status = KBAKE_ERROR_IO;
    if (!status && *task.keep_dir &&
        (task.operation > KB_PREPROCESS || (task.operation && work.reply.status)))
        kb_stage_keep(&work);
    work.reply.log = log_without_reports(&work);

    codec = (kb_codec){0};
    kb_codec_reply(&codec, &work.reply);
    kb_store_le(length, sizeof length, codec.out.size);
    if (kb_no_memory())
        _exit(1);
    if (!kb_write_all(KB_WORKER_FD, (kb_bytes){length, sizeof length}) ||
        !kb_write_all(KB_WORKER_FD, kb_buf_bytes(&codec.out)))
        leave();
    kb_buf_free(&codec.out);
}

static void ignore_signal(int number) {
    (void)number;
}

int main(int argc, char **argv) {
    if (argc != 2 || chdir(argv[1]) != 0)
        return 2;
    own_dir = argv[1];
    kb_arena arena = {0};
    pthread_t watcher;
    umask(077);
    setpgid(0, 0);                        /* a prefix command may have stayed as the group's leader */
    (void)signal(SIGPIPE, ignore_signal); /* a handler, which the compilers do not inherit */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    close_inherited(&arena);
    clean_environment(&arena);
    if (mkdir("tmp", 0700) != 0 || pthread_create(&watcher, NULL, watch_parent, NULL) != 0) {
        kb_set_errno_error("start in the folder", own_dir);
        (void)kb_write_all(STDERR_FILENO, kb_bytes_of(kb_error()));
        return 1;
    }
    for (;;) {
        kb_arena_free(&arena);
        serve_one(&arena);
    }
}
