#include "source/tree.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>

enum { MOST_FILES = 100000 };

#define ROOT ".root"
#define ANY_NUMBER "\1"

/* A path has two spellings: in the tree, by its letters alone, and on disk, where ".." follows links. */
typedef struct {
    const char *tree, *real;
} place;

typedef struct {
    kb_arena *arena;
    kb_tree *tree;
    const char *dir; /* NULL when restoring */
    const char *options;
    kb_map stored_paths, paths, inodes, missing, externals;
    kb_map searched[2]; /* the names that were looked for in the include folders: up to a find, and in all */
    KB_LIST(place) include_dirs, option_dirs;
    kb_strings file_names; /* by which a macro may include one of the unit's `files` */
    size_t bytes;
} gatherer;

const char *kb_tree_path(kb_arena *arena, const char *path) {
    const char *normal = kb_path_normal(arena, path);
    return *normal == '/' ? kb_format(arena, ROOT "%s", normal[1] ? normal : "") : normal;
}

const char *kb_disk_path(kb_arena *arena, const char *dir, const char *path) {
    return kb_starts_with(path, ROOT "/") ? path + strlen(ROOT) : kb_path_join(arena, dir, path);
}

const char *kb_path_shape(kb_arena *arena, const char *path) {
    const char *tail = kb_basename(path);
    tail -= tail > path;
    while (tail > path && tail[-1] != '/')
        tail--;
    kb_buf shape = {0};
    kb_buf_add(&shape, path, (size_t)(tail - path));
    for (; *tail; tail++)
        if (!kb_is_digit(*tail) || !kb_is_digit(tail[1]))
            kb_buf_add(&shape, kb_is_digit(*tail) ? ANY_NUMBER : tail, 1);
    return kb_buf_take_text(&shape, arena);
}

void kb_mark_path(kb_arena *arena, kb_map *paths, const char *path) {
    while (kb_map_mark(arena, paths, path))
        path = kb_dirname(arena, path);
}

static place place_in(gatherer *g, place dir, const char *name) {
    return (place){kb_tree_path(g->arena, kb_path_join(g->arena, dir.tree, name)),
                   dir.real ? kb_path_join(g->arena, dir.real, name) : NULL};
}

static kb_status fail_two_meanings(const char *path) {
    return kb_fail(
        KBAKE_ERROR_FORMAT,
        "%s: this name leads to two places, because '..' follows a linked folder; name the folder's "
        "real path in the manifest",
        path);
}

static size_t add_node(gatherer *g, kb_file file, const char *real) {
    size_t index = g->tree->nodes.count;
    KB_ADD(g->arena, g->tree->nodes,
           (kb_node){.file = file, .real = real, .directives = kb_read_directives(file.text, g->arena)});
    kb_map_add(g->arena, &g->paths, kb_bytes_of(file.path), index);
    return index;
}

static kb_status read_node(gatherer *g, place where, size_t *node) {
    struct stat info;
    size_t known = *node;
    bool exists = kb_stat(where.real, &info);
    if (!exists && errno != ENOENT && errno != ENOTDIR && errno != ENAMETOOLONG && errno != ELOOP)
        return kb_fail_errno("read", where.real);
    if (!exists || !S_ISREG(info.st_mode)) {
        kb_map_add(g->arena, &g->missing, kb_bytes_of(where.tree), 0);
        return known == KB_ABSENT ? KBAKE_OK : fail_two_meanings(where.tree);
    }
    uint64_t identity[] = {info.st_dev, info.st_ino};
    kb_bytes inode = kb_copy(g->arena, (kb_bytes){(const uint8_t *)identity, sizeof identity});
    size_t first = kb_map_add(g->arena, &g->inodes, inode, g->tree->nodes.count);
    kb_file file = {.path = where.tree};
    if (first < g->tree->nodes.count) {
        file.text = g->tree->nodes.at[first].file.text;
        /* Hard links are left apart: whether a checkout has them is chance, and must not change the digest.
         */
        const char *a = kb_real_path(g->arena, g->tree->nodes.at[first].real),
                   *b = kb_real_path(g->arena, where.real);
        file.twin = a && b && kb_same(a, b) ? g->tree->nodes.at[first].file.path : NULL;
    } else if (known == KB_ABSENT) {
        KB_TRY(kb_read_file(where.real, KB_MAX_BLOB / 4, g->arena, &file.text));
    }
    if (known != KB_ABSENT)
        return first < g->tree->nodes.count && g->tree->nodes.at[known].file.text.data == file.text.data
                   ? KBAKE_OK
                   : fail_two_meanings(where.tree);
    if (kb_map_get(&g->missing, kb_bytes_of(where.tree)) != KB_ABSENT)
        return fail_two_meanings(where.tree);
    g->bytes += file.text.size;
    if (g->tree->nodes.count > MOST_FILES || g->bytes > KB_MAX_BLOB / 2)
        return kb_fail(KBAKE_ERROR_LIMIT, "%s: a module may have %d files and %zu bytes of source",
                       where.real, MOST_FILES, KB_MAX_BLOB / 2);
    *node = add_node(g, file, where.real);
    return KBAKE_OK;
}

/* *node is KB_ABSENT if there is no such file. */
static kb_status find_node(gatherer *g, place where, size_t *node) {
    *node = kb_map_get(&g->paths, kb_bytes_of(where.tree));
    kb_mark_path(g->arena, &g->tree->looked_for, where.tree);
    if (where.real)
        return *node != KB_ABSENT && kb_same(g->tree->nodes.at[*node].real, where.real)
                   ? KBAKE_OK
                   : kb_checked(read_node(g, where, node));
    size_t stored = kb_map_get(&g->stored_paths, kb_bytes_of(where.tree));
    if (*node == KB_ABSENT && stored != KB_ABSENT)
        *node = add_node(g, g->tree->files.at[stored], NULL);
    return kb_memory_status();
}

/* For "a/../b.h", the folder a. */
static void add_detours(gatherer *g, place dir, const char *name) {
    for (const char *up = name; (up = strstr(up, "/../")); up++)
        kb_strings_add_new(g->arena, &g->tree->dirs,
                           place_in(g, dir, kb_strndup(g->arena, name, (size_t)(up - name))).tree);
}

static kb_status try_include(gatherer *g, place dir, const char *name, bool *found) {
    size_t node;
    KB_TRY(find_node(g, place_in(g, dir, name), &node));
    *found |= node != KB_ABSENT;
    if (node != KB_ABSENT)
        add_detours(g, dir, name);
    return KBAKE_OK;
}

static void add_external(gatherer *g, const char *name) {
    if (kb_map_mark(g->arena, &g->externals, name))
        kb_strings_add(g->arena, &g->tree->externals, name);
}

static place folder_of(gatherer *g, size_t node) {
    const kb_node *its = &g->tree->nodes.at[node];
    return (place){kb_dirname(g->arena, its->file.path),
                   its->real ? kb_dirname(g->arena, its->real) : g->dir};
}

static kb_status follow(gatherer *g, place beside, const kb_include *include) {
    bool found = false;
    bool absolute = *include->name == '/'; /* the compiler would open the file itself, not a copy */
    if (kb_same(include->name, "kbake/kernel.h"))
        return KBAKE_OK;
    if (!include->angled && !absolute)
        KB_TRY(try_include(g, beside, include->name, &found));
    if ((!found || include->next) && kb_map_mark(g->arena, &g->searched[include->next], include->name)) {
        for (size_t i = 0; !absolute && (!found || include->next) && i < g->include_dirs.count; i++)
            KB_TRY(try_include(g, g->include_dirs.at[i], include->name, &found));
        if (!found || include->next)
            add_external(g, include->name);
    }
    for (size_t i = 0; !absolute && i < g->option_dirs.count; i++)
        KB_TRY(try_include(g, g->option_dirs.at[i], include->name, &found));
    return KBAKE_OK;
}

/* `#include MACRO` may name whatever any macro spells: in quotes, in angle brackets, or bare for # to quote.
 */
static kb_status follow_macros(gatherer *g, place beside, size_t first_node, size_t end_node) {
    for (size_t i = first_node; i < end_node; i++) {
        kb_directives directives = g->tree->nodes.at[i].directives;
        KB_EACH (macro, directives.macros) {
            kb_lexer body = macro->body;
            kb_include include = kb_read_header_name(&body, g->arena);
            const char *bare = kb_peek(body).text;
            size_t length = strcspn(bare, " \t\r\n(\"");
            if (!include.name && length && memchr(bare, '.', length) && !kb_is_digit(*bare))
                include.name = kb_strndup(g->arena, bare, length);
            if (include.name)
                KB_TRY(follow(g, beside, &include));
        }
    }
    return KBAKE_OK;
}

/* From the node `next` on. */
static kb_status follow_all(gatherer *g, size_t next) {
    typedef struct {
        place beside;
        size_t macros_tried;
    } computed_include;
    KB_LIST(computed_include) computed = {0};
    kb_map folders = {0};
    while (next < g->tree->nodes.count) {
        for (; next < g->tree->nodes.count; next++) {
            kb_directives directives = g->tree->nodes.at[next].directives;
            place beside = folder_of(g, next);
            KB_EACH (include, directives.includes) {
                g->tree->computed |= !include->name;
                if (include->name)
                    KB_TRY(follow(g, beside, include));
                else if (kb_map_mark(g->arena, &folders, beside.tree))
                    KB_ADD(g->arena, computed, (computed_include){beside, 0});
            }
        }
        KB_EACH (include, computed) {
            for (size_t i = 0; !include->macros_tried && i < g->file_names.count; i++)
                KB_TRY(follow(g, include->beside, &(kb_include){.name = g->file_names.at[i]}));
            KB_TRY(follow_macros(g, include->beside, include->macros_tried, next));
            include->macros_tried = next;
        }
    }
    return KBAKE_OK;
}

/* Adds each file that is `path` followed by something of the shape. */
static kb_status add_shaped(gatherer *g, const char *path, const char *shape) {
    const char *number = strstr(shape, ANY_NUMBER), *name = number;
    size_t node;
    if (!number) {
        path = kb_path_join(g->arena, path, shape);
        return find_node(g, (place){kb_path_normal(g->arena, path), kb_disk_path(g->arena, g->dir, path)},
                         &node);
    }
    while (name > shape && name[-1] != '/')
        name--;
    if (name > shape)
        path = kb_path_join(g->arena, path, kb_strndup(g->arena, shape, (size_t)(name - shape) - 1));
    size_t length = strcspn(name, "/");
    const char *wanted = kb_strndup(g->arena, name, length);
    kb_strings names = kb_list_dir(g->arena, kb_disk_path(g->arena, g->dir, path));
    KB_EACH (each, names)
        if (kb_same(kb_path_shape(g->arena, *each), wanted))
            KB_TRY(name[length] ? add_shaped(g, kb_path_join(g->arena, path, *each), name + length + 1)
                                : add_shaped(g, path, *each));
    return KBAKE_OK;
}

static kb_status add_unfollowed(gatherer *g, const kb_strings *shapes) {
    place base = {".", g->dir};
    size_t next = g->tree->nodes.count, node;
    kb_strings pieces = kb_split(g->arena, g->options, " ,=@");
    KB_EACH (piece, pieces)
        if (**piece == '/')
            add_external(g, *piece);
        else if (**piece != '-' && (*piece)[strcspn(*piece, "./")] &&
                 kb_path_climb(kb_tree_path(g->arena, *piece)) != KB_ABSENT)
            KB_TRY(find_node(g, place_in(g, base, *piece), &node));
    KB_EACH (shape, *shapes) {
        add_detours(g, base, *shape);
        KB_TRY(g->dir ? add_shaped(g, ".", *shape) : KBAKE_OK);
    }
    KB_EACH (file, g->tree->files)
        KB_TRY(find_node(g, (place){file->path, NULL}, &node));
    return follow_all(g, next);
}

static kb_status add_named(gatherer *g, const char *path, size_t *node) {
    place where = place_in(g, (place){".", g->dir}, path);
    KB_TRY(find_node(g, where, node));
    if (*node != KB_ABSENT)
        return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_IO, "%s: %s", where.real ? where.real : path,
                   where.real && kb_is_dir(where.real) ? "a folder, not a file" : "no such file");
}

static kb_bytes defines_text(const kb_unit *unit, kb_arena *arena) {
    kb_buf text = {0};
    kb_defines defines = kb_all_defines(unit, arena);
    KB_EACH (define, defines)
        if (define->kind == KB_DEFINE_TEXT)
            kb_buf_printf(&text, "#define %s %s\n", define->name, define->value);
    return kb_buf_take(&text, arena);
}

/* The project's folders that only an option makes the compiler search. */
static void add_option_dirs(gatherer *g) {
    kb_strings pieces = kb_split(g->arena, g->options, " ,=");
    bool wanted = false;
    KB_EACH (piece, pieces) {
        if (kb_same(*piece, "-Xcompiler"))
            continue;
        if (wanted && **piece != '/') {
            place where = place_in(g, (place){".", g->dir}, *piece);
            KB_ADD(g->arena, g->option_dirs, where);
            kb_strings_add_new(g->arena, &g->tree->dirs, where.tree);
        }
        wanted = kb_same(*piece, "-iquote") || kb_same(*piece, "-idirafter");
    }
}

static void add_file_names(gatherer *g, const kb_unit *unit) {
    KB_EACH (file, unit->files) {
        const char *path = kb_tree_path(g->arena, *file);
        KB_EACH (dir, g->include_dirs) {
            const char *start = kb_same(dir->tree, ".") ? "" : kb_format(g->arena, "%s/", dir->tree);
            if (kb_starts_with(path, start))
                kb_strings_add(g->arena, &g->file_names, path + strlen(start));
        }
    }
}

static kb_status gather(gatherer *g, const kb_unit *unit, const kb_strings *shapes) {
    kb_tree *tree = g->tree;
    size_t node;
    kb_strings options = kb_all_options(unit, g->arena);
    g->options = kb_join(g->arena, &options, " ");
    add_node(g, (kb_file){.path = "./", .text = defines_text(unit, g->arena)}, NULL);
    KB_EACH (dir, unit->include_dirs) {
        place where = place_in(g, (place){".", g->dir}, *dir);
        if (where.real && !kb_is_dir(where.real))
            return kb_fail(KBAKE_ERROR_IO, "%s: no such include folder", where.real);
        KB_ADD(g->arena, g->include_dirs, where);
    }
    add_option_dirs(g);
    add_file_names(g, unit);
    const kb_strings *lists[] = {&unit->sources, &unit->files, &unit->libraries};
    for (size_t i = 0; i < KB_COUNT(lists); i++)
        KB_EACH (file, *lists[i]) {
            if (lists[i] == &unit->libraries && !kb_ends_with(*file, ".a"))
                continue;
            KB_TRY(add_named(g, *file, &node));
            if (lists[i] == &unit->libraries) /* not text */
                tree->nodes.at[node].directives = (kb_directives){0};
        }
    KB_EACH (name, unit->pre_includes)
        KB_TRY(**name == '/' ? add_named(g, *name, &node)
                             : follow(g, (place){".", g->dir}, &(kb_include){.name = *name}));
    KB_TRY(follow_all(g, KB_DEFINES_NODE));
    return add_unfollowed(g, shapes);
}

/* The record of all files, or of those that kbake has not generated. */
static kb_bytes encode(const kb_tree *tree, bool all, kb_arena *arena) {
    kb_files files = {0};
    kb_codec codec = {0};
    KB_EACH (file, tree->files)
        if (all || !kb_starts_with((const char *)file->text.data, KB_GENERATED))
            KB_ADD(arena, files, *file);
    if (!all && files.count == tree->files.count)
        return tree->encoded;
    kb_codec_files(&codec, &files);
    return kb_buf_take(&codec.out, arena);
}

static kb_status take_digests(kb_tree *tree, kb_arena *arena) {
    kb_bytes own = encode(tree, false, arena);
    tree->digest = kb_sha256(tree->encoded);
    tree->identity = own.data == tree->encoded.data ? tree->digest : kb_sha256(own);
    return kb_memory_status();
}

kb_status kb_tree_gather(const kb_unit *unit, const char *dir, const kb_strings *shapes, kb_arena *arena,
                         kb_tree *out_tree) {
    gatherer g = {.arena = arena, .tree = out_tree, .dir = dir};
    *out_tree = (kb_tree){0};
    KB_TRY(gather(&g, unit, shapes));
    KB_EACH (node, out_tree->nodes)
        if (node->real)
            KB_ADD(arena, out_tree->files, node->file);
    out_tree->encoded = encode(out_tree, true, arena);
    return take_digests(out_tree, arena);
}

kb_status kb_tree_restore(const kb_unit *unit, kb_bytes encoded, const kb_strings *shapes, kb_arena *arena,
                          kb_tree *out_tree) {
    gatherer g = {.arena = arena, .tree = out_tree};
    kb_codec codec = kb_reader_of(encoded, arena);
    *out_tree = (kb_tree){.encoded = encoded};
    kb_codec_files(&codec, &out_tree->files);
    KB_TRY(kb_codec_done(&codec, "the stored sources' list"));
    for (size_t i = 0; i < out_tree->files.count; i++)
        kb_map_add(arena, &g.stored_paths, kb_bytes_of(out_tree->files.at[i].path), i);
    KB_TRY(gather(&g, unit, shapes));
    return take_digests(out_tree, arena);
}
