#include "matrix/repeat.h"

#include "base/temp.h"
#include "base/text.h"
#include "compile/memo.h"
#include "util/parallel.h"

#include <unistd.h>

enum { BATCH = 256 };

/* What is there: nothing, a folder that may have been listed, or a file whose state may be too new to trust.
 */
typedef struct {
    const char *path;
    uint64_t state;
    bool by_content;
    kb_digest content;
} look;

typedef KB_LIST(look) look_list;

static struct {
    pthread_mutex_t lock;
    const char *output;
    kb_arena arena;
    kb_map seen[2]; /* paths, and those whose names were listed */
    look_list looks;
    bool unsure;
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool looking;

static uint64_t state_now(const char *path, struct stat *info) {
    if (stat(path, info) != 0)
        return KB_STATE_ABSENT;
    return S_ISDIR(info->st_mode) ? info->st_ino << 2 | KB_STATE_OTHER : kb_state_of(info);
}

static kb_digest content_now(const char *path, const struct stat *info) {
    kb_arena arena = {0};
    kb_strings names = S_ISDIR(info->st_mode) ? kb_list_dir(&arena, path) : (kb_strings){0};
    kb_bytes content = kb_bytes_of(kb_join(&arena, &names, "/"));
    if (S_ISREG(info->st_mode))
        (void)kb_read_file(path, KB_MAX_BLOB, &arena, &content);
    kb_digest digest = kb_sha256(content);
    kb_arena_free(&arena);
    return digest;
}

/* Returns whether the path is there. An absent folder stands for all that is looked for in it. */
static bool note(const char *path, bool listed) {
    size_t known = kb_map_get(&watch.seen[listed], kb_bytes_of(path));
    if (known != KB_ABSENT || kb_no_memory())
        return known;
    struct stat info;
    look its = {.path = kb_strdup(&watch.arena, path), .state = state_now(path, &info)};
    const char *parent = its.state ? its.path : kb_dirname(&watch.arena, path);
    its.by_content = its.state && (S_ISDIR(info.st_mode) ? listed : !kb_is_settled(&info));
    watch.unsure |= its.state && !S_ISDIR(info.st_mode) && !S_ISREG(info.st_mode);
    if (its.by_content)
        its.content = content_now(path, &info);
    if (kb_same(parent, path) || note(parent, false))
        KB_ADD(&watch.arena, watch.looks, its);
    return kb_map_add(&watch.arena, &watch.seen[listed], kb_bytes_of(its.path), its.state != KB_STATE_ABSENT);
}

/* The output and the machine's load decide nothing, and kbake's temporary files are its own. */
static void on_look(const char *path, bool listed) {
    if (looking || kb_same(path, watch.output) || strstr(path, KB_TEMP_PREFIX) ||
        kb_starts_with_any(path, "/sys/fs/cgroup /proc/meminfo /proc/self/cgroup"))
        return;
    pthread_mutex_lock(&watch.lock);
    looking = true;
    note(path, listed);
    looking = false;
    watch.unsure |= kb_no_memory();
    pthread_mutex_unlock(&watch.lock);
}

void kb_repeat_watch(const char *output) {
    watch.output = output;
    kb_on_look = on_look;
    on_look("/proc/self/exe", false);
}

kb_digest kb_repeat_key(kb_codec *arguments, kb_arena *arena) {
    kb_strings variables = {0};
    for (char **each = environ; *each; each++)
        if (!kb_starts_with_any(*each, "_= OLDPWD= SHLVL= MAKEFLAGS= MFLAGS= MAKELEVEL="))
            kb_strings_add(arena, &variables, *each);
    kb_strings_sort(&variables);
    kb_codec_strings(arguments, &variables);
    kb_put_string(arguments, kb_absolute_path(arena, "repeat"));
    return kb_memo_key(arguments);
}

static void codec_entry(kb_codec *codec, look_list *looks, kb_outcome *outcome) {
    KB_CODEC_COUNT(codec, *looks);
    KB_EACH (each, *looks) {
        kb_codec_string(codec, &each->path);
        kb_codec_u64(codec, &each->state);
        kb_codec_bool(codec, &each->by_content);
        if (each->by_content)
            kb_codec_digest(codec, &each->content);
    }
    kb_codec_bytes(codec, &outcome->archive);
    kb_codec_string(codec, &outcome->summary);
    kb_codec_strings(codec, &outcome->warnings);
    kb_codec_strings(codec, &outcome->notes);
}

void kb_repeat_put(kb_store *store, const kb_digest *key, kb_outcome *outcome) {
    kb_codec codec = {0};
    kb_on_look = NULL;
    if (outcome && !watch.unsure) {
        codec_entry(&codec, &watch.looks, outcome);
        kb_store_put(store, key, kb_buf_bytes(&codec.out));
    }
    kb_buf_free(&codec.out);
    kb_arena_free(&watch.arena);
}

static kb_status check_batch(void *user, size_t index, unsigned thread) {
    const look_list *looks = user;
    (void)thread;
    for (size_t i = index * BATCH; i < looks->count && i < (index + 1) * BATCH; i++) {
        const look *its = &looks->at[i];
        struct stat info;
        bool same = state_now(its->path, &info) == its->state;
        if (same && its->state && its->by_content) {
            kb_digest content = content_now(its->path, &info);
            same = kb_same_digest(&content, &its->content);
        }
        if (!same)
            return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s has changed", its->path);
    }
    return kb_memory_status();
}

bool kb_repeat_get(kb_store *store, const kb_digest *key, unsigned threads, kb_arena *arena,
                   kb_outcome *out_outcome) {
    kb_arena own = {0};
    kb_codec codec = kb_reader_of((kb_bytes){0}, &own);
    look_list looks = {0};
    bool holds = kb_store_get(store, key, &own, &codec.in);
    if (holds)
        codec_entry(&codec, &looks, out_outcome);
    holds = holds && !codec.bad && !kb_no_memory() &&
            !kb_parallel((looks.count + BATCH - 1) / BATCH, threads, check_batch, &looks);
    if (holds)
        kb_arena_adopt(arena, &own);
    else
        *out_outcome = (kb_outcome){0};
    kb_arena_free(&own);
    return holds;
}
