#include "compile/tools.h"

#include "base/process.h"
#include "base/system.h"
#include "compile/memo.h"

#include <stdlib.h>

const kb_tool_info kb_tool_infos[KB_TOOL_KINDS] = {
    [KB_NVRTC] = {"nvrtc", "KBAKE_NVRTC", KB_CUDA, false,
                  "libnvrtc.so.15 libnvrtc.so.14 libnvrtc.so.13 libnvrtc.so.12",
                  "the CUDA Toolkit, or NVRTC alone (nvidia-cuda-nvrtc on PyPI, cuda-nvrtc on conda-forge)"},
    [KB_NVJITLINK] =
        {"nvjitlink", "KBAKE_NVJITLINK", KB_CUDA, false,
         "libnvJitLink.so.15 libnvJitLink.so.14 libnvJitLink.so.13 libnvJitLink.so.12",
         "the CUDA Toolkit, or nvJitLink alone (nvidia-nvjitlink on PyPI, libnvjitlink on conda-forge)"},
    [KB_NVCC] = {"nvcc", "KBAKE_NVCC", KB_CUDA, true, "nvcc", "the CUDA Toolkit"},
    [KB_HIPRTC] = {"hiprtc", "KBAKE_HIPRTC", KB_HIP, false,
                   "libhiprtc.so.8 libhiprtc.so.7 libhiprtc.so.6 libhiprtc.so.5 libamdhip64.so.5",
                   "ROCm, or hipRTC alone (libamdhip64-dev on Debian, hip-runtime-amd on conda-forge)"},
    [KB_HIPCC] = {"hipcc", "KBAKE_HIPCC", KB_HIP, true, "hipcc", "ROCm (hipcc on Debian)"},
};

static const char not_there[] = "it is not there";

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
    KB_ADD(arena, tools->rules,
           (kb_tool_rule){.paths = {[KB_NVRTC] = options->nvrtc,
                                    [KB_NVJITLINK] = options->nvjitlink,
                                    [KB_NVCC] = options->nvcc,
                                    [KB_HIPRTC] = options->hiprtc,
                                    [KB_HIPCC] = options->hipcc},
                          .host_compiler = options->host_compiler});
    tools->toolkits = options->ignore_environment ? NULL : secure_getenv("KBAKE_TOOLKITS");
}

kb_worker_options kb_worker_options_of(const kbake_options *options, const atomic_bool *cancelled) {
    return (kb_worker_options){.prefix = options->prefix,
                               .keep_dir = options->keep_temp,
                               .timeout = options->compile_timeout,
                               .cancelled = cancelled};
}

static void add_tool(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *path,
                     const char *problem) {
    kb_arena *arena = &tools->arena;
    const char *real = problem ? NULL : kb_real_path(arena, path);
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
                      .path = real && !kb_tool_infos[kind].program ? real : kb_absolute_path(arena, path),
                      .probed = problem != NULL,
                      .problem = problem};
    KB_ADD(arena, *list, tool);
}

static void search_dir(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *dir) {
    kb_strings names = kb_split(&tools->arena, kb_tool_infos[kind].file_names, " ");
    KB_EACH (name, names) {
        const char *path = kb_path_join(&tools->arena, dir, *name);
        if (kb_is_file(path))
            add_tool(tools, list, kind, path, NULL);
    }
}

static void search_dirs(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *dirs,
                        bool prefixes) {
    kb_arena *arena = &tools->arena;
    kb_strings each = kb_split(arena, dirs ? dirs : "", ":");
    kb_strings below = kb_split(arena,
                                !prefixes                     ? "."
                                : kb_tool_infos[kind].program ? "bin"
                                                              : "lib64 lib",
                                " ");
    KB_EACH (dir, each)
        KB_EACH (sub, below)
            search_dir(tools, list, kind, prefixes ? kb_path_join(arena, *dir, *sub) : *dir);
}

/* The application's own copy, or the one beside the runtime that it has loaded. */
static void search_loaded(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind) {
    static const char *const stems[] = {"libnvrtc.so", "libnvJitLink.so", "libhiprtc.so", "libcudart.so",
                                        "libamdhip64.so"};
    kb_strings loaded = kb_loaded_libraries(&tools->arena);
    for (size_t i = 0; i < KB_COUNT(stems); i++)
        KB_EACH (path, loaded)
            if (kb_starts_with(kb_basename(*path), stems[i]))
                search_dir(tools, list, kind, kb_dirname(&tools->arena, *path));
}

/* Told to trace, the dynamic linker lists what it would load for a program, and runs none of it. */
static void ask_the_linker(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind) {
    kb_arena *arena = &tools->arena;
    kb_strings names = kb_split(arena, kb_tool_infos[kind].file_names, " ");
    kb_process process = {.words = kb_split(arena, "/bin/sh", " "),
                          .variables = kb_split(arena, "LD_TRACE_LOADED_OBJECTS=1", " ")};
    kb_process_result result;
    kb_strings_add(arena, &process.variables,
                   kb_format(arena, "LD_PRELOAD=%s", kb_tool_infos[kind].file_names));
    (void)kb_process_run(&process, arena, &result);
    KB_EACH (name, names) {
        const char *label = kb_format(arena, "\t%s => /", *name), *line = strstr(result.output, label),
                   *end = line && *label ? strstr(line, " (0x") : NULL;
        if (end)
            add_tool(tools, list, kind,
                     kb_format(arena, "/%.*s", (int)(end - line - (int)strlen(label)), line + strlen(label)),
                     NULL);
    }
}

static void search(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind) {
    static const char *const homes[KB_VENDORS][3] = {{"CUDA_HOME", "CUDA_PATH", "/usr/local/cuda:/opt/cuda"},
                                                     {"ROCM_PATH", "HIP_PATH", "/opt/rocm"}};
    const kb_tool_info *info = &kb_tool_infos[kind];
    const char *const *home = homes[info->vendor];
    if (!info->program)
        search_loaded(tools, list, kind);
    search_dirs(tools, list, kind, secure_getenv(home[0]), true);
    search_dirs(tools, list, kind, secure_getenv(home[1]), true);
    search_dirs(tools, list, kind, secure_getenv(info->program ? "PATH" : "LD_LIBRARY_PATH"), false);
    const char *driver =
        info->program ? NULL : kb_find_program(&tools->arena, info->vendor == KB_CUDA ? "nvcc" : "hipcc");
    if (driver)
        search_dirs(tools, list, kind, kb_dirname(&tools->arena, kb_dirname(&tools->arena, driver)), true);
    search_dirs(tools, list, kind, home[2], true);
    if (!info->program)
        ask_the_linker(tools, list, kind);
    search_dirs(tools, list, kind, secure_getenv("CONDA_PREFIX"), true);
    search_dirs(tools, list, kind, tools->toolkits, true);
}

static void add_chosen(kb_tools *tools, kb_tool_list *list, kb_tool_kind kind, const char *paths) {
    kb_strings each = kb_split(&tools->arena, kb_same(paths, "none") ? "" : paths, ":");
    KB_EACH (path, each) {
        const char *found = kb_tool_infos[kind].program ? kb_find_program(&tools->arena, *path)
                            : kb_is_file(*path)         ? *path
                                                        : NULL;
        size_t before = list->count;
        if (kb_is_dir(*path)) {
            search_dirs(tools, list, kind, *path, false);
            search_dirs(tools, list, kind, *path, true);
        }
        if (list->count == before)
            add_tool(tools, list, kind, found ? found : *path, found ? NULL : not_there);
    }
}

static bool rule_applies(const kb_tool_rule *rule, const kb_target *target) {
    bool applies = !rule->archs.count;
    for (size_t i = 0; target && !applies && i < rule->archs.count; i++)
        (void)kb_target_matches(rule->archs.at[i], target, &applies);
    return applies;
}

kb_tool_list kb_tools_list(kb_tools *tools, kb_tool_kind kind, const kb_target *target) {
    const char *paths = NULL;
    KB_EACH (rule, tools->rules)
        if (!paths && rule->paths[kind] && *rule->paths[kind] && rule_applies(rule, target))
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
        if (rule->host_compiler && *rule->host_compiler && rule_applies(rule, target))
            return rule->host_compiler;
    return NULL;
}

static kb_status probe(kb_tools *tools, kb_workers *workers, kb_tool *tool) {
    kb_arena *arena = &tools->arena;
    kb_reply reply = {0};
    kb_bytes remembered;
    kb_codec codec = {0};
    kb_basis basis = {0};
    kb_digest content = tools->store ? kb_file_digest(tools, tool->path) : (kb_digest){0};
    kb_strings variables = kb_split(arena, tool->kind == KB_HIPCC ? KB_HIPCC_VARIABLES : "", " ");
    kb_put_string(&codec, tool->path);
    kb_put_number(&codec, tool->kind);
    kb_put_digest(&codec, &content);
    KB_EACH (variable, variables)
        kb_put_string(&codec, getenv(*variable));
    kb_digest key = kb_memo_key(&codec);
    if (tools->store && kb_memo_get(tools, tools->store, &key, arena, &basis, &remembered)) {
        codec = kb_reader_of(remembered, arena);
        kb_codec_result(&codec, &reply);
    }
    if (!reply.release) {
        kb_task task = {.operation = KB_PROBE, .tool = tool->kind, .tool_path = tool->path};
        kb_status status = kb_workers_run(workers, &task, arena, &reply);
        if (status && status != KBAKE_ERROR_COMPILE)
            return status;
        codec = (kb_codec){0};
        kb_codec_result(&codec, &reply);
        if (status) {
            tool->problem = kb_strdup(arena, kb_error());
        } else if (tools->store) {
            kb_basis_add(tools, &task, &reply, arena, &basis);
            kb_memo_put(tools->store, &key, &basis, kb_buf_bytes(&codec.out));
        }
        kb_buf_free(&codec.out);
    }
    tool->release = reply.release;
    tool->version = reply.image.compiler;
    tool->probed = !kb_no_memory();
    return kb_memory_status();
}

kb_status kb_tools_probe(kb_tools *tools, kb_workers *workers, kb_tool *tool) {
    pthread_mutex_lock(&tools->lock);
    kb_status status = tool->probed ? KBAKE_OK : probe(tools, workers, tool);
    pthread_mutex_unlock(&tools->lock);
    return status;
}

static void add_advice(kb_buf *text, kb_tool_kind kind, const kb_target *target) {
    const kb_tool_info *info = &kb_tool_infos[kind];
    const kb_arch *arch = target->arch;
    enum { FIRST_NVJITLINK = 1203 };
    int first = !arch                                                           ? 0
                : kind == KB_NVJITLINK && arch->first_release < FIRST_NVJITLINK ? FIRST_NVJITLINK
                                                                                : arch->first_release;
    kb_buf_printf(text, "; install %s", info->install);
    if (arch && arch->last_release)
        kb_buf_printf(text, ", release %d.%d or earlier", arch->last_release / 100, arch->last_release % 100);
    else if (arch)
        kb_buf_printf(text, ", release %d.%d or later", first / 100, first % 100);
    kb_buf_printf(text, ", or name one in %s", info->variable);
}

kb_status kb_tools_pick(kb_tools *tools, kb_workers *workers, kb_tool_kind kind, const kb_target *target,
                        unsigned least_major, unsigned most_major, const kb_tool **out_tool) {
    kb_tool_list list = kb_tools_list(tools, kind, target);
    KB_EACH (each, list) {
        kb_tool *tool = *each;
        KB_TRY(kb_tools_probe(tools, workers, tool));
        if (!tool->problem && kb_target_reached_by(target, tool->release) &&
            tool->release / 100 >= least_major && (!most_major || tool->release / 100 <= most_major)) {
            *out_tool = tool;
            return KBAKE_OK;
        }
    }
    kb_buf text = {0};
    kb_buf_printf(&text, "no %s reaches %s", kb_tool_infos[kind].name, target->name);
    if (most_major)
        kb_buf_printf(&text, " in release %u%s", most_major,
                      least_major ? "" : " or earlier, which the driver needs");
    for (size_t i = 0; i < list.count; i++)
        kb_buf_printf(&text, "%s%s: %s%s", i ? "; " : " (", list.at[i]->path,
                      list.at[i]->problem ? list.at[i]->problem : list.at[i]->version,
                      i + 1 < list.count ? "" : ")");
    add_advice(&text, kind, target);
    kb_set_error("%s", kb_buf_text(&text));
    kb_buf_free(&text);
    KB_EACH (tool, list)
        if ((*tool)->problem == not_there)
            return kb_checked(KBAKE_ERROR_ARGUMENT);
    return kb_checked(KBAKE_ERROR_NO_VARIANT);
}
