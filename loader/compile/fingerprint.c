#include "compile/tools.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A compiler's binaries come to hundreds of megabytes. Their two ends hold the build id and the size of every
 * section, so no two builds agree there. */
enum { LARGE_BINARY = 4 << 20, END_SIZE = 64 << 10, DEEPEST = 32 };

/* A file's times move in ticks, of up to two seconds. Until its tick is over, they may hide a second edit. */
enum { LONGEST_TICK_SECONDS = 2 };

typedef struct {
    kb_arena arena;
    const char *root;
    kb_strings files; /* what follows the root in each path */
    kb_codec states;  /* of the files, as stat tells them */
    kb_map dirs;
    time_t newest;
} walk;

static void visit(walk *w, const char *tail, int depth) {
    const char *path = kb_format(&w->arena, "%s%s", w->root, tail);
    struct stat info;
    if (stat(path, &info) != 0)
        return;
    if (S_ISREG(info.st_mode)) {
        const int64_t state[] = {(int64_t)info.st_ino, info.st_size,        info.st_mtim.tv_sec,
                                 info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
        w->newest = info.st_ctime > w->newest ? info.st_ctime : w->newest;
        kb_strings_add(&w->arena, &w->files, tail);
        kb_put_string(&w->states, tail);
        kb_put_bytes(&w->states, state, sizeof state);
        return;
    }
    const uint64_t identity[] = {info.st_dev, info.st_ino};
    size_t seen = w->dirs.count;
    if (!S_ISDIR(info.st_mode) || depth > DEEPEST ||
        kb_map_add(&w->arena, &w->dirs,
                   kb_copy(&w->arena, (kb_bytes){(const uint8_t *)identity, sizeof identity}), seen) != seen)
        return;
    kb_strings names = kb_list_dir(&w->arena, path);
    KB_EACH (name, names)
        visit(w, kb_format(&w->arena, "%s/%s", tail, *name), depth + 1);
}

/* A file that cannot be read stands as `unread`, so that two such are not taken for the same. */
static kb_digest content_digest(const char *path, uint8_t *piece, kb_digest unread) {
    kb_hasher hasher = {0};
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool read = fd >= 0 && fstat(fd, &info) == 0;
    if (read) {
        uint64_t size = (uint64_t)info.st_size;
        kb_hasher_add(&hasher, (kb_bytes){(const uint8_t *)&size, sizeof size});
        for (uint64_t at = 0; at < size;) {
            size_t length = size - at < END_SIZE ? size - at : END_SIZE;
            if (!(read = kb_read_at(fd, piece, length, at)))
                break;
            kb_hasher_add(&hasher, (kb_bytes){piece, length});
            at = !at && size > LARGE_BINARY && memcmp(piece, "\177ELF", 4) == 0 ? size - END_SIZE
                                                                                : at + length;
        }
    }
    if (fd >= 0)
        close(fd);
    kb_digest digest = kb_hasher_end(&hasher);
    return read ? digest : unread;
}

static kb_digest states_of(walk *w) {
    kb_put_string(&w->states, "kbake file states 1");
    kb_put_string(&w->states, w->root);
    visit(w, "", 0);
    return kb_digest_of(&w->states);
}

static kb_fingerprint measure(kb_store *store, const char *path) {
    walk w = {.root = path};
    time_t start = time(NULL);
    kb_digest states = states_of(&w), digest = {0};
    kb_bytes remembered;
    if (w.files.count && store && kb_store_get(store, &states, &w.arena, &remembered) &&
        remembered.size == sizeof digest) {
        memcpy(&digest, remembered.data, sizeof digest);
    } else if (w.files.count) {
        kb_codec contents = {0};
        uint8_t *piece = kb_alloc_raw(&w.arena, END_SIZE);
        for (size_t i = 0; piece && i < w.files.count; i++) {
            digest = content_digest(kb_format(&w.arena, "%s%s", path, w.files.at[i]), piece, states);
            kb_put_string(&contents, w.files.at[i]);
            kb_put_digest(&contents, &digest);
        }
        digest = kb_digest_of(&contents);
        if (store && start - w.newest > LONGEST_TICK_SECONDS)
            kb_store_put(store, &states, (kb_bytes){digest.bytes, sizeof digest});
    }
    kb_arena_free(&w.arena);
    return (kb_fingerprint){digest, states};
}

/* Adds the digest of a file or folder. The caller holds the lock. */
static void put_path(kb_tools *tools, kb_codec *codec, const char *path) {
    size_t known = kb_map_get(&tools->fingerprints, kb_bytes_of(path));
    kb_fingerprint print = known < tools->known_fingerprints.count ? tools->known_fingerprints.at[known]
                                                                   : measure(tools->store, path);
    kb_put_digest(codec, &print.content);
    if (known != KB_ABSENT)
        return;
    KB_ADD(&tools->arena, tools->known_fingerprints, print);
    if (!kb_no_memory())
        kb_map_add(&tools->arena, &tools->fingerprints, kb_copy(&tools->arena, kb_bytes_of(path)),
                   tools->known_fingerprints.count - 1);
}

static void recheck_path(kb_tools *tools, const char *path) {
    pthread_mutex_lock(&tools->lock);
    size_t known = kb_map_get(&tools->fingerprints, kb_bytes_of(path));
    kb_digest then = known == KB_ABSENT ? (kb_digest){0} : tools->known_fingerprints.at[known].states;
    pthread_mutex_unlock(&tools->lock);
    if (known == KB_ABSENT)
        return;
    walk w = {.root = path};
    kb_digest now = states_of(&w);
    kb_arena_free(&w.arena);
    if (!kb_same_digest(&then, &now) && !atomic_exchange(&tools->store->closed, true) && !kb_no_memory())
        kb_log(tools->store->logger, KBAKE_LOG_WARNING,
               "%s changed while it was in use, so the code compiled from here on is not cached", path);
}

void kb_tools_recheck(void *tools, const kb_task *task) {
    if (!((kb_tools *)tools)->store)
        return;
    recheck_path(tools, task->tool_path);
    KB_EACH (dir, task->system_include_dirs)
        recheck_path(tools, *dir);
}

static const char *real_dir(kb_arena *arena, const char *path) {
    const char *real = kb_real_path(arena, path);
    return kb_dirname(arena, real ? real : path);
}

/* Adds what a pattern matches below `path`. glibc's glob() frees memory twice when an allocation fails. */
static void add_matches(kb_arena *arena, kb_strings *files, const char *path, const char *pattern) {
    if (!*pattern) {
        if (access(path, F_OK) == 0)
            kb_strings_add(arena, files, path);
        return;
    }
    size_t length = strcspn(pattern, "/");
    const char *part = kb_strndup(arena, pattern, length), *rest = pattern + length + (pattern[length] != 0);
    if (!strpbrk(part, "*?")) {
        add_matches(arena, files, kb_path_join(arena, path, part), rest);
        return;
    }
    kb_strings names = kb_list_dir(arena, path);
    KB_EACH (name, names)
        if (fnmatch(part, *name, FNM_PERIOD) == 0)
            add_matches(arena, files, kb_path_join(arena, path, *name), rest);
}

static void list_files(kb_arena *arena, kb_tool *tool) {
    const char *dir = real_dir(arena, tool->path);
    kb_strings_add(arena, &tool->files, tool->path);
    kb_strings patterns = kb_split(arena, kb_tool_infos[tool->kind].companions, " ");
    KB_EACH (pattern, patterns)
        add_matches(arena, &tool->files, dir, *pattern);
}

kb_digest kb_tool_fingerprint(kb_tools *tools, kb_tool *tool) {
    kb_codec codec = {0};
    pthread_mutex_lock(&tools->lock);
    if (!tool->files.count)
        list_files(&tools->arena, tool);
    kb_put_number(&codec, tool->kind);
    KB_EACH (file, tool->files)
        put_path(tools, &codec, *file);
    if (kb_no_memory())
        tool->files.count = 0;
    pthread_mutex_unlock(&tools->lock);
    return kb_digest_of(&codec);
}

/* The system's folders are too large to walk, so only what is under the names that the project includes. */
static void put_system_headers(kb_tools *tools, kb_codec *codec, const kb_unit *unit, kb_arena *arena) {
    static const char *const roots[] = {"/usr/local/include", "/usr/include"};
    KB_EACH (name, unit->scan.externals) {
        for (size_t i = 0; **name != '.' && **name != '/' && i < KB_COUNT(roots); i++)
            put_path(tools, codec, kb_format(arena, "%s/%.*s", roots[i], (int)strcspn(*name, "/"), *name));
        if (**name == '/' && kb_is_file(*name))
            put_path(tools, codec, *name);
    }
}

static void put_tools(kb_tools *tools, kb_codec *codec, kb_tool_kind kind, const kb_unit *unit,
                      const kb_target *target, kb_arena *arena) {
    kb_tool_list list = kb_tools_list(tools, kind, target);
    kb_put_number(codec, list.count);
    KB_EACH (tool, list) {
        kb_digest digest = kb_tool_fingerprint(tools, *tool);
        kb_put_digest(codec, &digest);
        if (kind == KB_NVJITLINK || !unit->scan.externals.count)
            continue;
        const char *headers =
            kb_real_path(arena, kb_format(arena, "%s/../include", real_dir(arena, (*tool)->path)));
        if (headers && !kb_same(headers, "/usr/include"))
            put_path(tools, codec, headers);
    }
    if (kind == KB_NVCC) {
        const char *chosen = kb_tools_host_compiler(tools, target),
                   *host = kb_find_program(arena, chosen ? chosen : "gcc");
        put_path(tools, codec, host ? host : "");
    }
    if (kind == KB_HIPCC) {
        kb_strings variables = kb_split(arena, KB_HIPCC_VARIABLES, " ");
        KB_EACH (variable, variables)
            kb_put_string(codec, getenv(*variable));
        if (getenv("HIP_CLANG_PATH"))
            put_path(tools, codec, kb_format(arena, "%s/clang++", getenv("HIP_CLANG_PATH")));
    }
}

kb_digest kb_tools_fingerprint(kb_tools *tools, const kb_unit *unit, const kb_target *target,
                               bool link_only) {
    kb_codec codec = {0};
    kb_arena arena = {0};
    bool cuda = unit->vendor == KB_CUDA;
    if (!tools->store)
        return (kb_digest){0};
    pthread_mutex_lock(&tools->lock);
    if (cuda && (link_only || unit->link != KB_WHOLE || kb_unit_falls_back(unit, KB_STEP_LTO) ||
                 kb_unit_falls_back(unit, KB_STEP_PTX)))
        put_tools(tools, &codec, KB_NVJITLINK, unit, target, &arena);
    if (!link_only) {
        if (unit->compiler != KB_TOOLCHAIN)
            put_tools(tools, &codec, cuda ? KB_NVRTC : KB_HIPRTC, unit, target, &arena);
        if (unit->compiler != KB_RTC)
            put_tools(tools, &codec, cuda ? KB_NVCC : KB_HIPCC, unit, target, &arena);
        put_system_headers(tools, &codec, unit, &arena);
        KB_EACH (dir, unit->system_include_dirs)
            put_path(tools, &codec, *dir);
    }
    pthread_mutex_unlock(&tools->lock);
    kb_arena_free(&arena);
    return kb_digest_of(&codec);
}
