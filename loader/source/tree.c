#include "source/tree.h"

#include "base/file.h"

#include <errno.h>
#include <sys/stat.h>

enum { MOST_FILES = 100000 };

/* A path has two spellings: in the tree, by its letters alone, and on disk, where ".." follows links. */
typedef struct {
    const char *tree, *real;
} place;

typedef struct {
    kb_arena *arena;
    kb_tree *tree;
    const char *dir; /* NULL when restoring */
    kb_files stored;
    kb_map stored_paths, paths, inodes, missing, externals;
    KB_LIST(place) include_dirs;
    size_t bytes;
} gatherer;

const char *kb_tree_path(kb_arena *arena, const char *path) {
    const char *normal = kb_path_normal(arena, path);
    return *normal == '/' ? kb_format(arena, ".root%s", normal[1] ? normal : "") : normal;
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
    bool exists = stat(where.real, &info) == 0;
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
    if (where.real)
        return *node != KB_ABSENT && kb_same(g->tree->nodes.at[*node].real, where.real)
                   ? KBAKE_OK
                   : kb_checked(read_node(g, where, node));
    size_t stored = kb_map_get(&g->stored_paths, kb_bytes_of(where.tree));
    if (*node == KB_ABSENT && stored != KB_ABSENT)
        *node = add_node(g, g->stored.at[stored], NULL);
    return kb_checked(KBAKE_OK);
}

static kb_status try_include(gatherer *g, size_t from, place dir, const kb_include *include, bool *found) {
    size_t node;
    KB_TRY(find_node(g, place_in(g, dir, include->name), &node));
    if (node == KB_ABSENT)
        return KBAKE_OK;
    *found = true;
    KB_ADD(g->arena, g->tree->nodes.at[from].included, node);
    KB_ADD(g->arena, g->tree->nodes.at[from].at, include->at);
    for (const char *up = include->name; (up = strstr(up, "/../")); up++)
        kb_strings_add_new(
            g->arena, &g->tree->dirs,
            place_in(g, dir, kb_strndup(g->arena, include->name, (size_t)(up - include->name))).tree);
    return KBAKE_OK;
}

static kb_status follow(gatherer *g, size_t from, const kb_include *include) {
    if (kb_same(include->name, "kbake/kernel.h"))
        return KBAKE_OK;
    const kb_node *node = &g->tree->nodes.at[from];
    bool found = false;
    bool absolute = *include->name == '/'; /* the compiler would open the file itself, not a copy */
    if (!include->angled && !absolute) {
        place beside = {kb_dirname(g->arena, node->file.path),
                        node->real ? kb_dirname(g->arena, node->real) : g->dir};
        KB_TRY(try_include(g, from, beside, include, &found));
    }
    for (size_t i = 0; !absolute && (!found || include->next) && i < g->include_dirs.count; i++)
        KB_TRY(try_include(g, from, g->include_dirs.at[i], include, &found));
    size_t count = g->externals.count;
    if ((!found || include->next) &&
        kb_map_add(g->arena, &g->externals, kb_bytes_of(include->name), count) == count)
        kb_strings_add(g->arena, &g->tree->externals, include->name);
    return KBAKE_OK;
}

/* `#include MACRO` may name whatever any macro spells: in quotes, in angle brackets, or bare for # to quote.
 */
static kb_status follow_macros(gatherer *g, size_t from, size_t at, size_t first_node, size_t end_node) {
    for (size_t i = first_node; i < end_node; i++) {
        kb_directives directives = g->tree->nodes.at[i].directives;
        KB_EACH (macro, directives.macros) {
            kb_lexer body = macro->body;
            kb_include include = kb_read_header_name(&body, g->arena);
            const char *bare = kb_peek(body).text;
            size_t length = strcspn(bare, " \t\r\n(\"");
            if (!include.name && length && memchr(bare, '.', length) && (*bare < '0' || *bare > '9'))
                include.name = kb_strndup(g->arena, bare, length);
            include.at = at;
            if (include.name)
                KB_TRY(follow(g, from, &include));
        }
    }
    return KBAKE_OK;
}

static kb_status follow_all(gatherer *g) {
    typedef struct {
        size_t node, at, macros_tried;
    } computed_include;
    KB_LIST(computed_include) computed = {0};
    for (size_t next = KB_DEFINES_NODE + 1; next < g->tree->nodes.count;) {
        for (; next < g->tree->nodes.count; next++) {
            kb_directives directives = g->tree->nodes.at[next].directives;
            KB_EACH (include, directives.includes) {
                if (include->name)
                    KB_TRY(follow(g, next, include));
                else
                    KB_ADD(g->arena, computed, (computed_include){next, include->at, 0});
            }
        }
        KB_EACH (include, computed) {
            KB_TRY(follow_macros(g, include->node, include->at, include->macros_tried, next));
            include->macros_tried = next;
        }
    }
    return KBAKE_OK;
}

static kb_status add_named(gatherer *g, const char *path, size_t *node) {
    place where = place_in(g, (place){".", g->dir}, path);
    KB_TRY(find_node(g, where, node));
    if (*node != KB_ABSENT)
        return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_IO, "%s: %s", where.real ? where.real : path,
                   where.real && kb_is_dir(where.real) ? "a folder, not a file" : "no such file");
}

static void outline_all(kb_tree *tree, kb_arena *arena) {
    kb_markers markers = {0};
    for (bool learnt = true; learnt;) {
        learnt = false;
        KB_EACH (node, tree->nodes)
            learnt |= kb_markers_learn(&markers, &node->directives, arena);
    }
    KB_EACH (node, tree->nodes)
        node->outline = kb_read_outline(node->file.text, &markers, arena);
}

static kb_bytes defines_text(const kb_unit *unit, kb_arena *arena) {
    kb_buf text = {0};
    KB_EACH (define, unit->defines)
        if (define->kind == KB_DEFINE_TEXT)
            kb_buf_printf(&text, "#define %s %s\n", define->name, define->value);
    return kb_buf_take(&text, arena);
}

static kb_status gather(gatherer *g, const kb_unit *unit) {
    kb_tree *tree = g->tree;
    size_t node;
    *tree = (kb_tree){0};
    add_node(g, (kb_file){.path = "/defines", .text = defines_text(unit, g->arena)}, NULL);
    KB_EACH (dir, unit->include_dirs) {
        place where = place_in(g, (place){".", g->dir}, *dir);
        if (where.real && !kb_is_dir(where.real))
            return kb_fail(KBAKE_ERROR_IO, "%s: no such include folder", where.real);
        KB_ADD(g->arena, g->include_dirs, where);
        kb_strings_add(g->arena, &tree->include_dirs, where.tree);
    }
    KB_EACH (source, unit->sources) {
        KB_TRY(add_named(g, *source, &node));
        KB_ADD(g->arena, tree->sources, node);
    }
    const kb_strings *lists[] = {&unit->files, &unit->libraries};
    for (size_t i = 0; i < KB_COUNT(lists); i++)
        KB_EACH (file, *lists[i]) {
            if (lists[i] == &unit->libraries && !kb_ends_with(*file, ".a"))
                continue;
            KB_TRY(add_named(g, *file, &node));
            if (lists[i] == &unit->files)
                KB_ADD(g->arena, tree->extras, node);
            else /* not text */
                tree->nodes.at[node].directives = (kb_directives){0};
        }
    KB_TRY(follow_all(g));
    outline_all(tree, g->arena);
    return kb_checked(KBAKE_OK);
}

kb_status kb_tree_gather(const kb_unit *unit, const char *dir, kb_arena *arena, kb_tree *out_tree) {
    gatherer g = {.arena = arena, .tree = out_tree, .dir = dir};
    KB_TRY(gather(&g, unit));
    for (size_t i = KB_DEFINES_NODE + 1; i < out_tree->nodes.count; i++)
        KB_ADD(arena, g.stored, out_tree->nodes.at[i].file);
    kb_codec codec = {0};
    kb_code_files(&codec, &g.stored);
    out_tree->encoded = kb_buf_take(&codec.out, arena);
    out_tree->digest = kb_sha256(out_tree->encoded);
    return kb_checked(KBAKE_OK);
}

kb_status kb_tree_restore(const kb_unit *unit, kb_bytes encoded, kb_arena *arena, kb_tree *out_tree) {
    gatherer g = {.arena = arena, .tree = out_tree};
    kb_codec codec = kb_reader_of(encoded, arena);
    kb_code_files(&codec, &g.stored);
    KB_TRY(kb_codec_done(&codec, "the stored sources' list"));
    for (size_t i = 0; i < g.stored.count; i++)
        kb_map_add(arena, &g.stored_paths, kb_bytes_of(g.stored.at[i].path), i);
    KB_TRY(gather(&g, unit));
    out_tree->encoded = encoded;
    out_tree->digest = kb_sha256(encoded);
    return kb_checked(KBAKE_OK);
}

static bool same_strings(const kb_strings *a, const kb_strings *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = kb_same(a->at[i], b->at[i]);
    return same;
}

bool kb_tree_shared(const kb_unit *a, const kb_unit *b) {
    bool same = same_strings(&a->sources, &b->sources) && same_strings(&a->include_dirs, &b->include_dirs) &&
                same_strings(&a->files, &b->files) && same_strings(&a->libraries, &b->libraries) &&
                a->defines.count == b->defines.count;
    for (size_t i = 0; same && i < a->defines.count; i++) {
        const kb_define *x = &a->defines.at[i], *y = &b->defines.at[i];
        same = x->kind == y->kind && kb_same(x->name, y->name) && kb_same(x->value, y->value);
    }
    return same;
}

void kb_tree_reach(const kb_tree *tree, size_t node, bool *reached, kb_arena *arena) {
    KB_LIST(size_t) open = {0};
    KB_ADD(arena, open, node);
    while (open.count) {
        size_t next = open.at[--open.count];
        if (reached[next])
            continue;
        reached[next] = true;
        KB_EACH (included, tree->nodes.at[next].included)
            KB_ADD(arena, open, *included);
    }
}
