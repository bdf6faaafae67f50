#include "compile/workers.h"

#include "base/process.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>
#include <zstd.h>

/* The worker's executable is part of this library, so that it is never missing and never of another release.
 */
KB_EMBED(kb_worker_program, KB_WORKER_FILE);

enum {
    PROGRAM_FD = KB_WORKER_FD + 1,
    PROGRAM_ROOM = 1 << 20,
    MOST_TASKS = 500, /* compilers leak */
    CANCEL_CHECK_MS = 50,
    EXIT_WAIT_MS = 200
};

/* In memory, since temporary folders are often mounted noexec; in the folder where that is forbidden. */
static int open_program(const kb_worker *worker, kb_arena *arena) {
    uint8_t *data = kb_alloc_raw(arena, PROGRAM_ROOM);
    kb_bytes program = {data, data ? ZSTD_decompress(data, PROGRAM_ROOM, kb_worker_program,
                                                     (size_t)(kb_worker_program_end - kb_worker_program))
                                   : 0};
    if (!data || ZSTD_isError(program.size)) {
        errno = ENOMEM;
        return -1;
    }
    int fd = kb_memory_file("kbake-worker");
    if (fd >= 0 && kb_write_all(fd, program))
        return fd;
    kb_close_all(&fd, 1);
    const char *path = kb_format(arena, "%s/kbake-worker", worker->dir.path);
    return kb_write_file(path, program, 0700) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
}

static const char *log_path(const kb_worker *worker, kb_arena *arena) {
    return kb_format(arena, "%s/output", worker->dir.path);
}

static kb_status start(kb_worker *worker, const kb_worker_options *options, const kb_compile_ops *ops,
                       kb_arena *arena) {
    kb_process process = {0};
    KB_TRY(kb_command_words(options->prefix ? options->prefix : "", arena, &process.words));
    KB_TRY(kb_temp_dir(&worker->dir));
    kb_strings_add(arena, &process.words, kb_format(arena, "/proc/self/fd/%d", PROGRAM_FD));
    kb_strings_add(arena, &process.words, worker->dir.path);
    kb_strings_add(arena, &process.variables, KB_MALLOC_TUNING);
    const char *variable = ops->worker_variable ? ops->worker_variable(arena) : NULL;
    if (variable)
        kb_strings_add(arena, &process.variables, variable);
    int ends[2] = {-1, -1}, program = open_program(worker, arena),
        log =
            program < 0 ? -1 : open(log_path(worker, arena), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    bool started =
        log >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 &&
        !kb_process_start(&process, (int[]){log, log, ends[1], program}, PROGRAM_FD, arena, &worker->pid);
    const int spent[] = {program, log, ends[1], started ? -1 : ends[0]};
    kb_close_all(spent, KB_COUNT(spent));
    worker->socket = ends[0];
    worker->tasks = 0;
    if (started)
        return KBAKE_OK;
    worker->pid = 0;
    return kb_fail_errno("be started",
                         options->prefix && *options->prefix ? options->prefix : "the compile worker");
}

static kb_process_result stop(kb_worker *worker, int wait_ms) {
    if (!worker->pid)
        return (kb_process_result){0};
    kb_process_result ending = kb_process_stop(worker->pid, wait_ms);
    close(worker->socket);
    worker->pid = 0;
    return ending;
}

static void retire(kb_worker *worker) {
    stop(worker, 0);
    kb_temp_discard(&worker->dir);
}

void kb_workers_retire(kb_workers *workers) {
    for (size_t i = 0; i < KB_COUNT(workers->slots); i++)
        retire(&workers->slots[i]);
}

void kb_workers_stop(kb_workers *workers) {
    kb_workers_retire(workers);
    KB_EACH (text, workers->kept)
        kb_buf_free(&text->record);
    kb_arena_free(&workers->arena);
    memset(&workers->kept, 0, sizeof workers->kept);
}

typedef enum { DONE, ENDED, TIMED_OUT, CANCELLED } outcome;

static outcome transfer(const kb_workers *workers, int socket, uint8_t *data, size_t size, bool sending,
                        double deadline) {
    for (size_t done = 0; done < size;) {
        if (workers->options.cancelled && *workers->options.cancelled)
            return CANCELLED;
        if (kb_now() > deadline)
            return TIMED_OUT;
        struct pollfd wanted = {.fd = socket, .events = sending ? POLLOUT : POLLIN};
        if (poll(&wanted, 1, CANCEL_CHECK_MS) <= 0)
            continue;
        ssize_t moved = sending ? send(socket, data + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT)
                                : recv(socket, data + done, size - done, MSG_DONTWAIT);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0 || (errno != EINTR && errno != EAGAIN))
            return ENDED;
    }
    return DONE;
}

/* Each message is its length in eight bytes, then a record. */
static outcome exchange(const kb_workers *workers, int socket, kb_buf *request, unsigned timeout,
                        kb_arena *arena, kb_bytes *answer) {
    double deadline = kb_now() + timeout;
    uint8_t length[8];
    kb_store_le(length, sizeof length, request->size);
    outcome result = transfer(workers, socket, length, sizeof length, true, deadline);
    if (!result)
        result = transfer(workers, socket, request->data, request->size, true, deadline);
    if (!result)
        result = transfer(workers, socket, length, sizeof length, false, deadline);
    if (result)
        return result;
    size_t size = kb_load_le(length, sizeof length);
    uint8_t *data = size <= KB_MAX_BLOB ? kb_alloc_raw(arena, size) : NULL;
    *answer = (kb_bytes){data, size};
    return data ? transfer(workers, socket, data, size, false, deadline) : ENDED;
}

static kb_status fail_worker(kb_worker *worker, const kb_task *task, outcome result, unsigned timeout,
                             kb_arena *arena) {
    kb_process_result ending = stop(worker, result == ENDED ? EXIT_WAIT_MS : 0);
    kb_bytes said;
    (void)kb_read_file(log_path(worker, arena), KB_MAX_BLOB, arena, &said);
    kb_temp_discard(&worker->dir);
    const char *how = result == CANCELLED   ? "was cancelled"
                      : result == TIMED_OUT ? kb_format(arena, "did not finish in %u seconds", timeout)
                      : !ending.ended       ? "crashed"
                      : ending.signal
                          ? kb_format(arena, "crashed with signal %d", ending.signal)
                          : kb_format(arena, "ended its process with status %d", ending.exit_status);
    return kb_checked(kb_fail(KBAKE_ERROR_IO, "%s %s%s%s", task->tool_path, how, said.size ? ":\n" : "",
                              (const char *)said.data));
}

/* A library may keep some of LLVM's options from one compile to the next: code in fast mode can lose its
 * rsqrt after a compile in another mode. So a process is never given a second set of options. They may also
 * follow from the target and the kind of code. */
static kb_digest setting_of(kb_task *task) {
    kb_codec codec = {0};
    kb_codec_strings(&codec, &task->options);
    if (!kb_tool_info_of(task->tool)->any_target) {
        kb_put_string(&codec, task->target);
        kb_put_number(&codec, task->input);
        kb_put_number(&codec, task->output);
    }
    return kb_digest_of(&codec);
}

static kb_worker *slot_for(kb_workers *workers, kb_task *task) {
    const char *library = kb_is_program(task->tool) ? "" : task->tool_path;
    bool binds = *library && task->operation != KB_PROBE;
    kb_digest setting = binds ? setting_of(task) : (kb_digest){0};
    kb_worker *found = NULL, *free_slot = NULL;
    for (size_t i = 0; !found && i < KB_COUNT(workers->slots); i++) {
        kb_worker *slot = &workers->slots[i];
        bool loaded = slot->pid && kb_same(slot->library, library);
        bool fits = loaded && (!binds || !slot->bound || kb_same_digest(&slot->setting, &setting));
        /* Such a tool's setting comes back with the next target. */
        if (slot->pid &&
            (slot->tasks >= MOST_TASKS || (loaded && !fits && !kb_tool_info_of(task->tool)->any_target)))
            retire(slot);
        if (slot->pid && fits)
            found = slot;
        if (!slot->pid && !free_slot)
            free_slot = slot;
    }
    if (!found) {
        found = free_slot ? free_slot : &workers->slots[workers->next_to_go++ % KB_COUNT(workers->slots)];
        retire(found);
        snprintf(found->library, sizeof found->library, "%s", library);
        found->bound = false;
    }
    if (binds)
        found->bound = true, found->setting = setting;
    return found;
}

kb_status kb_workers_run(kb_workers *workers, kb_task *task, kb_arena *arena, kb_reply *out_reply) {
    *out_reply = (kb_reply){0};
    KB_CHECK_MEMORY();
    kb_worker *worker = slot_for(workers, task);
    if (!worker->pid)
        KB_TRY(start(worker, &workers->options, kb_compiling(kb_backend_of(task->tool)), arena));
    worker->tasks++;
    task->keep_dir = workers->options.keep_dir;
    unsigned timeout = workers->options.timeout ? workers->options.timeout : KB_DEFAULT_TIMEOUT;
    kb_codec request = {0};
    kb_bytes answer = {0};
    kb_codec_task(&request, task);
    outcome result =
        kb_no_memory() ? CANCELLED : exchange(workers, worker->socket, &request.out, timeout, arena, &answer);
    kb_buf_free(&request.out);
    if (result)
        return fail_worker(worker, task, result, timeout, arena);
    kb_codec codec = kb_reader_of(answer, arena);
    kb_codec_reply(&codec, out_reply);
    KB_TRY(kb_codec_done(&codec, "the compile worker's answer"));
    return out_reply->status ? kb_fail(out_reply->status, "%s", out_reply->log) : KBAKE_OK;
}
