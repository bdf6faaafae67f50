#include "worker/worker.h"

#include "worker/inspect.h"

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
    kb_strings names = kb_split(arena, "PATH LD_LIBRARY_PATH HOME " KB_HIPCC_VARIABLES, " "), values = {0};
    KB_EACH (name, names)
        kb_strings_add(arena, &values, getenv(*name));
    clearenv();
    for (size_t i = 0; i < values.count; i++)
        if (values.at[i])
            setenv(names.at[i], values.at[i], 1);
    setenv("TMPDIR", kb_format(arena, "%s/tmp", own_dir), 1);
    setenv("HIP_PLATFORM", "amd", 1);
    setenv("AMD_COMGR_CACHE", "0", 1);
    setenv("CUDA_CACHE_DISABLE", "1", 1);
    setenv("CCACHE_DISABLE", "1", 1); /* a hit would read nothing */
    setenv("SOURCE_DATE_EPOCH", "0", 1);
    putenv((char *)KB_MALLOC_TUNING);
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
    static kb_status (*const runners[KB_TOOL_KINDS])(kb_work *) = {[KB_NVRTC] = kb_run_nvrtc,
                                                                   [KB_NVJITLINK] = kb_run_nvjitlink,
                                                                   [KB_NVCC] = kb_run_nvcc,
                                                                   [KB_HIPRTC] = kb_run_hiprtc,
                                                                   [KB_HIPCC] = kb_run_hipcc};
    const kb_task *task = work->task;
    kb_watch_start(work);
    kb_status status = runners[task->tool](work);
    kb_watch_end(work);
    if (status || task->operation == KB_PROBE)
        return status;
    KB_ADD(work->arena, work->reply.image.parts, work->code);
    if (task->operation == KB_PREPROCESS)
        return KBAKE_OK;
    KB_TRY(task->output == KB_CODE_IMAGE ? kb_inspect(work->code, work->arena, &work->reply) : KBAKE_OK);
    kb_read_ptx_bounds(task->output == KB_CODE_PTX  ? work->code
                       : task->input == KB_CODE_PTX ? task->inputs.at[0]
                                                    : work->ptx,
                       task->output == KB_CODE_OBJECT, work->arena, &work->reply.image);
    kb_read_spills(kb_buf_text(&work->log), work->arena, &work->reply.image);
    return KBAKE_OK;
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
    kb_work work = {.task = &task, .dir = own_dir, .arena = arena};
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
    work.reply.log = kb_buf_take_text(&work.log, arena);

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
