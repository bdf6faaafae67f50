#include "util/parallel.h"

#include "base/system.h"
#include "util/jobs.h"

#include <stdatomic.h>

typedef struct {
    size_t count;
    kb_status (*run)(void *user, size_t index, unsigned thread);
    void *user;
    atomic_size_t next;
    atomic_uint started;
    atomic_bool failed;
    kb_status status;
    kb_buf message;
} team;

static void *work(void *argument) {
    team *t = argument;
    unsigned thread = t->started++;
    for (size_t index; !t->failed && (index = t->next++) < t->count;) {
        kb_status status = kb_checked(t->run(t->user, index, thread));
        if (status && !atomic_exchange(&t->failed, true)) {
            t->status = status;
            kb_buf_puts(&t->message, kb_error());
        }
    }
    return NULL;
}

static void *help(void *argument) {
    team *t = argument;
    char token = 0;
    while (!kb_take_job(&token))
        if (t->failed || t->next >= t->count)
            return NULL;
    work(t);
    kb_return_job(token);
    return NULL;
}

kb_status kb_parallel(size_t count, unsigned threads,
                      kb_status (*run)(void *user, size_t index, unsigned thread), void *user) {
    team t = {.count = count, .run = run, .user = user};
    kb_arena arena = {0};
    pthread_t *others = kb_alloc(&arena, threads, sizeof *others);
    size_t started = 0;
    while (others && started + 1 < threads && started + 1 < count &&
           kb_start_thread(&others[started], help, &t))
        started++;
    work(&t);
    while (started)
        pthread_join(others[--started], NULL);
    if (t.status)
        kb_set_error("%s", kb_buf_text(&t.message));
    kb_buf_free(&t.message);
    kb_arena_free(&arena);
    return kb_checked(t.status);
}
