#include "compile/tools.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A compiler's binaries come to hundreds of megabytes. Their two ends hold the build id and the size of every
 * section, so no two builds agree there. */
enum { LARGE_BINARY = 4 << 20, END_SIZE = 64 << 10, DEEPEST = 32 };

typedef struct {
    kb_arena arena;
    const char *root;
    kb_strings files; /* what follows the root in each path */
    kb_codec states;  /* of the files, as stat tells them */
    kb_map dirs;
} walk;

static void visit(walk *w, const char *tail, int depth) {
    const char *path = kb_format(&w->arena, "%s%s", w->root, tail);
    struct stat info;
    if (stat(path, &info) != 0)
        return;
    if (S_ISREG(info.st_mode)) {
        const int64_t state[] = {(int64_t)info.st_ino, info.st_size,        info.st_mtim.tv_sec,
                                 info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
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

static kb_digest content_digest(const char *path, uint8_t *piece) {
    kb_hasher hasher = {0};
    struct stat info;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &info) == 0) {
        uint64_t size = (uint64_t)info.st_size;
        kb_hasher_add(&hasher, (kb_bytes){(const uint8_t *)&size, sizeof size});
        for (uint64_t at = 0; at < size;) {
            size_t length = size - at < END_SIZE ? size - at : END_SIZE;
            if (!kb_read_at(fd, piece, length, at))
                break;
            kb_hasher_add(&hasher, (kb_bytes){piece, length});
            at = !at && size > LARGE_BINARY && memcmp(piece, "\177ELF", 4) == 0 ? size - END_SIZE
                                                                                : at + length;
        }
    }
    if (fd >= 0)
        close(fd);
    return kb_hasher_end(&hasher);
}

static kb_digest measure(kb_store *store, const char *path) {
    walk w = {.root = path};
    kb_put_string(&w.states, "kbake file states 1");
    kb_put_string(&w.states, path);
    visit(&w, "", 0);
    kb_digest states = kb_digest_of(&w.states), digest = {0};
    kb_bytes remembered;
    if (w.files.count && store && kb_store_get(store, &states, &w.arena, &remembered) &&
        remembered.size == sizeof digest) {
        memcpy(&digest, remembered.data, sizeof digest);
    } else if (w.files.count) {
        kb_codec contents = {0};
        uint8_t *piece = kb_alloc_raw(&w.arena, END_SIZE);
        for (size_t i = 0; piece && i < w.files.count; i++) {
            digest = content_digest(kb_format(&w.arena, "%s%s", path, w.files.at[i]), piece);
            kb_put_string(&contents, w.files.at[i]);
            kb_put_digest(&contents, &digest);
        }
        digest = kb_digest_of(&contents);
        if (store)
            kb_store_put(store, &states, (kb_bytes){digest.bytes, sizeof digest});
    }
    kb_arena_free(&w.arena);
    return digest;
}

/* Adds the digest of a file or folder. The caller holds the lock. */
static void put_path(kb_tools *tools, kb_codec *codec, const char *path) {
    size_t known = kb_map_get(&tools->fingerprints, kb_bytes_of(path));
    kb_digest digest = known < tools->known_fingerprints.count ? tools->known_fingerprints.at[known]
                                                               : measure(tools->store, path);
    kb_put_digest(codec, &digest);
    if (known != KB_ABSENT)
        return;
    KB_ADD(&tools->arena, tools->known_fingerprints, digest);
    if (!kb_no_memory())
        kb_map_add(&tools->arena, &tools->fingerprints, kb_copy(&tools->arena, kb_bytes_of(path)),
                   tools->known_fingerprints.count - 1);
}

static const char *real_dir(kb_arena *arena, const char *path) {
    const char *real = kb_real_path(arena, path);
    return kb_dirname(arena, real ? real : path);
}

static void list_files(kb_arena *arena, kb_tool *tool) {
    kb_buf dir = {0};
    for (const char *c = real_dir(arena, tool->path); *c; c++)
        kb_buf_printf(&dir, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    kb_strings_add(arena, &tool->files, tool->path);
    kb_strings patterns = kb_split(arena, kb_tool_infos[tool->kind].companions, " ");
    KB_EACH (pattern, patterns) {
        glob_t found = {0};
        int result = glob(kb_format(arena, "%s/%s", kb_buf_text(&dir), *pattern), 0, NULL, &found);
        if (result == GLOB_NOSPACE)
            kb_note_no_memory();
        for (size_t i = 0; !result && i < found.gl_pathc; i++)
            kb_strings_add(arena, &tool->files, kb_strdup(arena, found.gl_pathv[i]));
        globfree(&found);
    }
    kb_buf_free(&dir);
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
    KB_EACH (name, unit->scan.externals)
        for (size_t i = 0; **name != '.' && **name != '/' && i < KB_COUNT(roots); i++)
            put_path(tools, codec, kb_format(arena, "%s/%.*s", roots[i], (int)strcspn(*name, "/"), *name));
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
