#include "compile/memo.h"

#include "base/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

KB_EMBED(kb_build_id, KB_BUILD_ID_FILE);

/* A compiler's binaries come to hundreds of megabytes. Their two ends hold the build id and the size of every
 * section, so no two builds agree there. */
enum { LARGE_BINARY = 4 << 20, END_SIZE = 64 << 10 };

bool kb_is_settled(const struct stat *info) {
    enum { LONGEST_TICK_SECONDS = 2 };
    return time(NULL) - info->st_ctime > LONGEST_TICK_SECONDS;
}

typedef struct {
    kb_read read;
    kb_digest content;
} item;

typedef KB_LIST(item) item_list;

/* A file that cannot be read goes by its state, so that two such are not taken for the same. */
static kb_digest content_digest(const char *path, uint64_t size, uint64_t state) {
    kb_hasher hasher = {0};
    kb_arena arena = {0};
    uint8_t *piece = kb_alloc_raw(&arena, END_SIZE);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    kb_hasher_add(&hasher, (kb_bytes){(const uint8_t *)&size, sizeof size});
    for (uint64_t at = 0; piece && at < size;) {
        size_t length = size - at < END_SIZE ? size - at : END_SIZE;
        if (!kb_read_at(fd, piece, length, at)) {
            kb_hasher_add(&hasher, (kb_bytes){(const uint8_t *)&state, sizeof state});
            break;
        }
        kb_hasher_add(&hasher, (kb_bytes){piece, length});
        at = !at && size > LARGE_BINARY && memcmp(piece, "\177ELF", 4) == 0 ? size - END_SIZE : at + length;
    }
    if (fd >= 0)
        close(fd);
    kb_arena_free(&arena);
    return kb_hasher_end(&hasher);
}

/* A file that has the state of `known` is not read. */
static kb_file_facts facts_of(kb_tools *tools, const char *path, const item *known) {
    struct stat info;
    kb_file_facts now = {.state = kb_state_of(kb_stat(path, &info) ? &info : NULL), .settled = true};
    if (now.state < KB_STATE_FILE || (known && known->read.state == now.state)) {
        now.content = now.state < KB_STATE_FILE ? now.content : known->content;
        return now;
    }
    pthread_mutex_lock(&tools->lock);
    size_t at = kb_map_get(&tools->files, (kb_bytes){(const uint8_t *)&now.state, sizeof now.state});
    if (at < tools->known_files.count) {
        now = tools->known_files.at[at];
    } else {
        now.settled = kb_is_settled(&info);
        now.content = content_digest(path, (uint64_t)info.st_size, now.state);
        if (now.settled)
            KB_ADD(&tools->arena, tools->known_files, now);
        if (now.settled && !kb_no_memory())
            kb_map_add(&tools->arena, &tools->files,
                       kb_copy(&tools->arena, (kb_bytes){(const uint8_t *)&now.state, sizeof now.state}),
                       tools->known_files.count - 1);
    }
    pthread_mutex_unlock(&tools->lock);
    return now;
}

kb_digest kb_file_digest(kb_tools *tools, const char *path) {
    return facts_of(tools, path, NULL).content;
}

/* The file that a program's or library's name leads to now. */
static const char *searched(const kb_read *read, kb_arena *arena) {
    const char *variable =
        read->kind ? getenv(read->kind == KB_READ_PROGRAM ? "PATH" : "LD_LIBRARY_PATH") : NULL;
    kb_strings dirs = kb_split(arena, variable ? variable : "", ":");
    KB_EACH (dir, dirs) {
        const char *path = kb_path_join(arena, *dir, kb_basename(read->path));
        if (kb_is_file(path))
            return path;
    }
    return read->path;
}

static void codec_items(kb_codec *codec, item_list *items) {
    KB_CODEC_COUNT(codec, *items);
    KB_EACH (each, *items) {
        kb_codec_read(codec, &each->read);
        if (each->read.state)
            kb_codec_digest(codec, &each->content);
    }
}

static void give_up(kb_tools *tools, kb_basis *basis, const char *path, const char *cause) {
    basis->unsure = true, tools->unsure = true;
    if (!atomic_exchange(&tools->warned, true) && !kb_no_memory())
        kb_log(tools->store->logger, KBAKE_LOG_WARNING, "%s %s, so the code is not cached", path, cause);
}

/* Whether the list is new to this process. */
static bool note_list(kb_tools *tools, const kb_digest *list, bool holds) {
    pthread_mutex_lock(&tools->lock);
    kb_bytes name = {list->bytes, sizeof *list};
    bool is_new = kb_map_get(&tools->checked_lists, name) == KB_ABSENT;
    if (is_new)
        kb_map_add(&tools->arena, &tools->checked_lists, kb_copy(&tools->arena, name), holds);
    pthread_mutex_unlock(&tools->lock);
    return is_new;
}

void kb_basis_join(kb_arena *arena, kb_basis *basis, const kb_basis *other) {
    basis->unsure |= other->unsure;
    KB_EACH (list, other->lists) {
        bool present = false;
        KB_EACH (own, basis->lists)
            present |= kb_same_digest(own, list);
        if (!present)
            KB_ADD(arena, basis->lists, *list);
    }
}

/* An absent folder stands for all that was looked for in it. */
static const char *first_absent(const char *path, kb_map *folders, kb_arena *arena) {
    for (const char *parent; !kb_same(parent = kb_dirname(arena, path), path); path = parent) {
        size_t exists = kb_map_get(folders, kb_bytes_of(parent));
        if (exists == KB_ABSENT)
            exists = kb_map_add(arena, folders, kb_bytes_of(parent), access(parent, F_OK) == 0);
        if (exists || kb_no_memory())
            break;
    }
    return path;
}

void kb_basis_add(kb_tools *tools, const kb_task *task, const kb_reply *reply, kb_arena *arena,
                  kb_basis *basis) {
    item_list items = {0};
    kb_codec codec = {0};
    kb_map folders = {0}, absent = {0};
    if (!tools->store)
        return;
    if (!reply->traced && reply->status) /* it may have stopped before it read anything */
        basis->unsure = true, tools->unsure = true;
    else if (!reply->traced)
        give_up(tools, basis, task->tool_path, "does not show which files it reads");
    KB_EACH (read, reply->reads) {
        if (*read->path != '/')
            continue;
        item each = {*read, {{0}}};
        if (!read->state && !read->kind) {
            each.read.path = first_absent(read->path, &folders, arena);
            if (!kb_map_mark(arena, &absent, each.read.path))
                continue;
        }
        kb_file_facts now = facts_of(tools, each.read.path, NULL);
        each.content = now.content;
        const char *found = searched(read, arena);
        kb_digest its = found == read->path ? now.content : kb_file_digest(tools, found);
        if (now.state != read->state)
            give_up(tools, basis, read->path, "changed while it was in use");
        each.read.kind = kb_same_digest(&its, &now.content) ? read->kind : KB_READ_FILE;
        each.read.state = now.settled ? now.state : KB_STATE_FILE;
        KB_ADD(arena, items, each);
    }
    codec_items(&codec, &items);
    kb_digest list = kb_sha256(kb_buf_bytes(&codec.out));
    if (!basis->unsure && note_list(tools, &list, true))
        kb_store_put(tools->store, &list, kb_buf_bytes(&codec.out));
    kb_buf_free(&codec.out);
    kb_basis_join(arena, basis, &(kb_basis){.lists = {&list, 1, 1}});
}

/* The lists of a build have most of their absent paths in common. */
static bool item_holds(kb_tools *tools, const item *each, kb_arena *arena) {
    bool shared = tools->is_build && !each->read.state && !each->read.kind;
    if (shared && kb_map_has(&tools->absent, each->read.path))
        return true;
    kb_file_facts now = facts_of(tools, searched(&each->read, arena), each);
    if (shared && !now.state)
        kb_map_mark(&tools->arena, &tools->absent, kb_strdup(&tools->arena, each->read.path));
    return kb_same_digest(&now.content, &each->content) && (each->read.state || !now.state);
}

static bool list_holds(kb_tools *tools, const kb_digest *list) {
    pthread_mutex_lock(&tools->lock);
    size_t holds = kb_map_get(&tools->checked_lists, (kb_bytes){list->bytes, sizeof *list});
    kb_arena arena = {0};
    kb_bytes stored;
    if (holds == KB_ABSENT && tools->store && kb_store_get(tools->store, list, &arena, &stored)) {
        kb_codec codec = kb_reader_of(stored, &arena);
        item_list items = {0};
        codec_items(&codec, &items);
        holds = !codec.bad;
        for (const item *each = items.at; holds && each && each < items.at + items.count; each++)
            holds = item_holds(tools, each, &arena);
        if (!kb_no_memory())
            note_list(tools, list, holds);
    }
    pthread_mutex_unlock(&tools->lock);
    kb_arena_free(&arena);
    return holds == 1 && !kb_no_memory();
}

static void codec_entry(kb_codec *codec, kb_basis *basis, kb_bytes *content) {
    KB_CODEC_COUNT(codec, basis->lists);
    KB_EACH (list, basis->lists)
        kb_codec_digest(codec, list);
    kb_codec_aligned(codec, content);
}

bool kb_memo_get(kb_tools *tools, kb_store *store, const kb_digest *key, kb_arena *arena, kb_basis *basis,
                 kb_bytes *out_content) {
    kb_basis own = {0};
    kb_codec codec = kb_reader_of((kb_bytes){0}, arena);
    if (!kb_store_get(store, key, arena, &codec.in))
        return false;
    codec_entry(&codec, &own, out_content);
    KB_EACH (list, own.lists)
        codec.bad = codec.bad || !list_holds(tools, list);
    if (!codec.bad)
        kb_basis_join(arena, basis, &own);
    return !codec.bad && !kb_no_memory();
}

bool kb_memo_claim(kb_tools *tools, kb_store *store, const kb_digest *key, kb_arena *arena, kb_basis *basis,
                   kb_bytes *out_content, kb_store_lock *out_lock) {
    out_lock->fd = -1;
    if (kb_memo_get(tools, store, key, arena, basis, out_content))
        return true;
    (void)kb_store_take_lock(store, key, true, out_lock);
    return kb_memo_get(tools, store, key, arena, basis, out_content);
}

void kb_memo_put(kb_store *store, const kb_digest *key, const kb_basis *basis, kb_bytes content) {
    kb_codec codec = {0};
    kb_basis copy = *basis;
    if (basis->unsure || !store->dir)
        return;
    codec_entry(&codec, &copy, &content);
    kb_store_put(store, key, kb_buf_bytes(&codec.out));
    kb_buf_free(&codec.out);
}

kb_digest kb_memo_key(kb_codec *codec) {
    kb_put_string(codec, kb_build_id);
    return kb_digest_of(codec);
}

void kb_put_variables(kb_codec *codec, kb_backend_id backend) {
    kb_arena arena = {0};
    const char *names = kb_compiling(backend)->variables;
    kb_strings variables = kb_split(&arena, names ? names : "", " ");
    KB_EACH (variable, variables)
        kb_put_string(codec, getenv(*variable));
    kb_arena_free(&arena);
}

static void put_candidates(kb_codec *codec, kb_tools *tools, kb_tool_kind kind, const kb_target *target) {
    kb_tool_list list = kb_tools_list(tools, kind, target);
    kb_put_number(codec, list.count);
    KB_EACH (tool, list) {
        kb_digest content = tools->store ? kb_file_digest(tools, (*tool)->path) : (kb_digest){0};
        kb_put_string(codec, (*tool)->path);
        kb_put_digest(codec, &content);
    }
}

void kb_put_tools(kb_codec *codec, kb_tools *tools, const kb_unit *unit, const kb_target *target,
                  bool link_only) {
    const kb_compile_ops *ops = kb_compiling(unit->backend);
    const bool used[KB_ROLES] = {[KB_ROLE_RTC] = !link_only && unit->compiler != KB_TOOLCHAIN,
                                 [KB_ROLE_LINKER] = link_only || unit->link != KB_WHOLE ||
                                                    kb_unit_falls_back(unit, KB_STEP_LTO) ||
                                                    kb_unit_falls_back(unit, KB_STEP_PTX),
                                 [KB_ROLE_TOOLCHAIN] = !link_only && unit->compiler != KB_RTC};
    for (kb_tool_role role = 0; role < KB_ROLES; role++)
        if (used[role] && ops->tools[role].name)
            put_candidates(codec, tools, kb_tool_kind_of(unit->backend, role), target);
    kb_put_string(codec, used[KB_ROLE_TOOLCHAIN] && ops->has_host_compiler
                             ? kb_tools_host_compiler(tools, target)
                             : NULL);
    kb_put_variables(codec, unit->backend);
}
