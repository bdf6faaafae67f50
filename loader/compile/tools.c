#include "compile/tools.h"

#include "base/process.h"
#include "base/system.h"

#include <stdlib.h>

void kb_tools_init(kb_tools *tools) {
    pthread_mutexattr_t recursive;
    *tools = (kb_tools){0};
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&tools->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
}

void kb_tools_free(kb_tools *tools) {
    pthread_mutex_destroy(&tools->lock);
    kb_arena_free(&tools->arena);
}

void kb_use_tool_options(kb_tools *tools, const kbake_options *options, kb_arena *arena) {
    kb_tool_rule rule = {.host_compiler = options->host_compiler};
    KB_EACH_TOOL (kind)
        memcpy(&rule.paths[kind], (const char *)options + kb_tool_info_of(kind)->option, sizeof(char *));
    KB_ADD(arena, tools->rules, rule);
    const char *variable = options->ignore_environment ? NULL : secure_getenv("KBAKE_TOOLKITS");
    tools->toolkits =
        kb_format(arena, "%s:%s", variable ? variable : "", options->toolkits ? options->toolkits : "");
}

kb_worker_options kb_worker_options_of(const kbake_options *options, const atomic_bool *cancelled) {
    return (kb_worker_options){.prefix = options->prefix,
                               .keep_dir = options->keep_temp,
                               .timeout = options->compile_timeout,
                               .cancelled = cancelled};
}

static void add_tool(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *path, bool absent) {
    kb_arena *arena = &tools->arena;
    const char *real = absent ? NULL : kb_real_path(arena, path);
    KB_EACH (other, *list) {
        const char *other_real = real ? kb_real_path(arena, (*other)->path) : NULL;
        if (other_real && kb_same(other_real, real))
            return;
    }
    kb_tool *tool = kb_alloc(arena, 1, sizeof *tool);
    if (!tool)
        return;
    /* A program keeps the name it was found by: wrappers go by it. A library's companions are beside the
     * file. */
    *tool = (kb_tool){.kind = kind,
                      .path = real && !kb_is_program(kind) ? real : kb_absolute_path(arena, path),
                      .probed = absent,
                      .absent = absent,
                      .problem = absent ? "it is not there" : NULL};
    KB_ADD(arena, *list, tool);
}

static void search_dir(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *dir) {
    kb_strings names = kb_split(&tools->arena, kb_tool_info_of(kind)->file_names, " ");
    KB_EACH (name, names) {
        const char *path = kb_path_join(&tools->arena, dir, *name);
        if (kb_is_file(path))
            add_tool(tools, list, kind, path, false);
    }
}

static void search_dirs(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *dirs,
                        bool prefixes) {
    kb_arena *arena = &tools->arena;
    kb_strings each = kb_split(arena, dirs ? dirs : "", ":");
    kb_strings below = kb_split(arena, !prefixes ? "." : kb_is_program(kind) ? "bin" : "lib64 lib", " ");
    KB_EACH (dir, each)
        KB_EACH (sub, below)
            search_dir(tools, list, kind, prefixes ? kb_path_join(arena, *dir, *sub) : *dir);
}

/* The application's own copy, or the one beside the runtime that it has loaded. */
static void search_loaded(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind) {
    const char *libraries = kb_compiling(kb_backend_of(kind))->libraries;
    kb_strings loaded = kb_loaded_libraries(&tools->arena),
               stems = kb_split(&tools->arena, libraries ? libraries : "", " ");
    KB_EACH (stem, stems)
        KB_EACH (path, loaded)
            if (kb_starts_with(kb_basename(*path), *stem))
                search_dir(tools, list, kind, kb_dirname(&tools->arena, *path));
}

/* Told to trace, the dynamic linker lists what it would load for a program, and runs none of it. */
static void ask_the_linker(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind) {
    kb_arena *arena = &tools->arena;
    kb_strings names = kb_split(arena, kb_tool_info_of(kind)->file_names, " ");
    kb_process process = {.words = kb_split(arena, "/bin/sh", " "),
                          .variables = kb_split(arena, "LD_TRACE_LOADED_OBJECTS=1", " ")};
    kb_process_result result;
    kb_strings_add(arena, &process.variables,
                   kb_format(arena, "LD_PRELOAD=%s", kb_tool_info_of(kind)->file_names));
    (void)kb_is_file("/etc/ld.so.cache"); /* for kb_on_look: the answer depends on it */
    (void)kb_process_run(&process, arena, &result);
    KB_EACH (name, names) {
        const char *label = kb_format(arena, "\t%s => /", *name), *line = strstr(result.output, label),
                   *end = line && *label ? strstr(line, " (0x") : NULL;
        if (end)
            add_tool(tools, list, kind,
                     kb_format(arena, "/%.*s", (int)(end - line - (int)strlen(label)), line + strlen(label)),
                     false);
    }
}

static void search(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind) {
    const kb_compile_ops *ops = kb_compiling(kb_backend_of(kind));
    kb_strings variables = kb_split(&tools->arena, ops->home_variables ? ops->home_variables : "", " ");
    if (!kb_is_program(kind))
        search_loaded(tools, list, kind);
    KB_EACH (variable, variables)
        search_dirs(tools, list, kind, secure_getenv(*variable), true);
    search_dirs(tools, list, kind, secure_getenv(kb_is_program(kind) ? "PATH" : "LD_LIBRARY_PATH"), false);
    const char *driver = kb_is_program(kind) || !ops->tools[KB_ROLE_TOOLCHAIN].name
                             ? NULL
                             : kb_find_program(&tools->arena, ops->tools[KB_ROLE_TOOLCHAIN].file_names);
    if (driver)
        search_dirs(tools, list, kind, kb_dirname(&tools->arena, kb_dirname(&tools->arena, driver)), true);
    search_dirs(tools, list, kind, ops->homes, true);
    if (!kb_is_program(kind))
        ask_the_linker(tools, list, kind);
    search_dirs(tools, list, kind, secure_getenv("CONDA_PREFIX"), true);
    search_dirs(tools, list, kind, tools->toolkits, true);
}

static void add_chosen(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *paths) {
    kb_strings each = kb_split(&tools->arena, kb_same(paths, "none") ? "" : paths, ":");
    KB_EACH (path, each) {
        const char *found = kb_is_program(kind) ? kb_find_program(&tools->arena, *path)
                            : kb_is_file(*path) ? *path
                                                : NULL;
        size_t before = list->count;
        if (kb_is_dir(*path)) {
            search_dirs(tools, list, kind, *path, false);
            search_dirs(tools, list, kind, *path, true);
        }
        if (list->count == before)
            add_tool(tools, list, kind, found ? found : *path, !found);
    }
}

kb_tool_list kb_tools_list(kb_tools *tools, kb_tool_kind kind, const kb_target *target) {
    const char *paths = NULL;
    if (!kb_tool_info_of(kind)->name)
        return (kb_tool_list){0};
    KB_EACH (rule, tools->rules)
        if (!paths && rule->paths[kind] && *rule->paths[kind] && kb_archs_allow(&rule->archs, target))
            paths = rule->paths[kind];
    kb_buf name = {0};
    kb_buf_printf(&name, "%u%s", kind, paths ? paths : "");
    kb_tool_list list = {0};
    pthread_mutex_lock(&tools->lock);
    size_t known = kb_map_get(&tools->lists, kb_buf_bytes(&name));
    if (known < tools->known_lists.count) {
        list = tools->known_lists.at[known];
    } else {
        if (paths)
            add_chosen(tools, &list, kind, paths);
        else
            search(tools, &list, kind);
        KB_ADD(&tools->arena, tools->known_lists, list);
        if (!kb_no_memory())
            kb_map_add(&tools->arena, &tools->lists, kb_buf_take(&name, &tools->arena),
                       tools->known_lists.count - 1);
    }
    pthread_mutex_unlock(&tools->lock);
    kb_buf_free(&name);
    return list;
}

const char *kb_tools_host_compiler(kb_tools *tools, const kb_target *target) {
    KB_EACH (rule, tools->rules)
        if (rule->host_compiler && *rule->host_compiler && kb_archs_allow(&rule->archs, target))
            return rule->host_compiler;
    return NULL;
}
