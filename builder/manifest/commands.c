#include "manifest/commands.h"

#include "base/process.h"
#include "base/text.h"

#include <fnmatch.h>

typedef struct {
    kb_json node;
    const char *text;
    bool matched;
} pattern;

typedef struct {
    kb_arena *arena;
    kb_manifest *manifest;
    const char *path;
    KB_LIST(pattern) only;
    kb_layout layout;
    kb_response_files response_files;
    kb_compile_commands commands;
} reader;

/* A pattern may fit the path from the manifest's folder, the absolute path, or any tail of that. */
static pattern *find_pattern(reader *r, pattern *from, const char *source) {
    const char *relative = kb_layout_relative(&r->layout, source);
    for (; from && from < r->only.at + r->only.count; from++) {
        bool fits = fnmatch(from->text, relative, 0) == 0 || fnmatch(from->text, source, 0) == 0;
        for (const char *tail = source; !fits && (tail = strchr(tail, '/'));)
            fits = fnmatch(from->text, ++tail, 0) == 0;
        if (fits)
            return from;
    }
    return NULL;
}

static kb_status read_words(kb_json entry, kb_strings *words) {
    kb_arena *arena = entry.document->arena;
    json_t *list = json_object_get(entry.value, "arguments");
    const char *line = json_string_value(json_object_get(entry.value, "command"));
    if (!list && line)
        return kb_json_blame(kb_json_get(entry, "command"), kb_command_words(line, arena, words));
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            kb_strings_add(arena, words, kb_strdup(arena, json_string_value(json_array_get(list, i))));
    return words->count && words->count == json_array_size(list)
               ? KBAKE_OK
               : kb_json_fail(entry, "expected 'command', a string, or 'arguments', a list of strings");
}

/* Takes the compiler off the words, with the launchers before it. */
static const char *take_compiler(kb_strings *words) {
    size_t index = 0;
    for (size_t i = 0; i < words->count && *words->at[i] != '-'; i++) {
        const char *name = kb_basename(words->at[i]);
        if (!strchr(words->at[i], '=') &&
            (strstr(name, "nvcc") || strstr(name, "hipcc") || strstr(name, "clang"))) {
            index = i;
            break;
        }
    }
    const char *compiler = words->at[index];
    *words = (kb_strings){words->at + index + 1, words->count - index - 1, 0};
    return compiler;
}

/* "cu" for nvcc's CUDA, "cuda" for another compiler's, "hip", or something else for host code. */
static const char *language_of(const kb_arguments *arguments, const char *program, const char *source) {
    bool cu = kb_ends_with(source, ".cu");
    const char *language = strstr(program, "nvcc")        ? (cu ? "cu" : "")
                           : strstr(program, "hipcc")     ? (kb_ends_with(source, ".c") ? "" : "hip")
                           : kb_ends_with(source, ".hip") ? "hip"
                           : cu                           ? "cuda"
                                                          : "";
    if (kb_has_word("cicc ptxas fatbinary nvlink cc1plus", program) || kb_starts_with(program, "cudafe"))
        return "";
    KB_EACH (argument, *arguments) {
        if (argument->role == KB_ARG_NO_CODE)
            return "";
        if (argument->role == KB_ARG_LANGUAGE && !argument->host && !kb_same(argument->value, "none"))
            language = argument->value;
    }
    return language;
}

static const char *program_path(reader *r, const kb_compile_command *command, const char *name) {
    return name && strchr(name, '/') ? kb_path_join(r->arena, command->dir, name) : name;
}

/* `vendor` stays KB_VENDORS for a command that makes no GPU code. */
static kb_status read_command(reader *r, kb_strings words, kb_compile_command *command) {
    const char **first = words.at;
    command->compiler = program_path(r, command, take_compiler(&words));
    const char *program = kb_basename(command->compiler);
    bool nvcc = strstr(program, "nvcc") != NULL;
    kb_arguments arguments = kb_read_arguments(&words, nvcc, command->dir, &r->response_files, r->arena);
    const char *language = language_of(&arguments, program, command->source);
    if (kb_same(language, "cuda") || (kb_same(language, "cu") && !nvcc))
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "%s compiles it as CUDA, which kbake does with nvcc alone; leave it out with \"only\"",
                       program);
    if (!kb_same(language, nvcc ? "cu" : "hip"))
        return KBAKE_OK;
    for (; first < words.at - 1; first++)
        if (strstr(*first, "_FLAGS") || kb_same(*first, "cd"))
            return kb_fail(KBAKE_ERROR_FORMAT, "'%s' before the compiler cannot be kept", *first);
    command->unit.vendor = nvcc ? KB_CUDA : KB_HIP;
    command->clang = !nvcc && !strstr(program, "hipcc");
    KB_TRY(kb_read_recipe(&arguments, &r->layout, command));
    command->host_compiler = program_path(r, command, command->host_compiler);
    KB_TRY(kb_read_gencode(&arguments, &r->manifest->catalog.targets, r->arena, command));
    if (r->manifest->catalog.targets.count || (command->archs.count && !command->open_arch))
        return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_FORMAT,
                   "the command leaves the targets to the compiler (%s); give %s the field 'archs'",
                   command->open_arch ? command->open_arch : "it names none", r->manifest->path);
}

static kb_status read_entry(reader *r, kb_json entry) {
    kb_compile_command command = {.entry = entry, .unit.vendor = KB_VENDORS};
    const char *dir = NULL, *file = NULL;
    kb_strings words = {0};
    KB_TRY(kb_json_string(kb_json_get(entry, "directory"), &dir));
    KB_TRY(kb_json_string(kb_json_get(entry, "file"), &file));
    if (!dir || !file)
        return kb_json_fail(entry, "expected an object with the fields 'directory' and 'file'");
    if (*dir != '/' && strchr(dir, '\\'))
        return kb_json_fail(entry, "'%s' is a path of Windows; configure the project on this system", dir);
    dir = kb_path_join(r->arena, kb_absolute_path(r->arena, kb_dirname(r->arena, r->path)), dir);
    command.dir = kb_layout_file(&r->layout, dir, ".");
    command.source = kb_layout_file(&r->layout, command.dir, file);
    pattern *fitting = find_pattern(r, r->only.at, command.source);
    if (r->only.count && !fitting)
        return KBAKE_OK;
    KB_TRY(read_words(entry, &words));
    if (!words.count)
        return kb_json_fail(entry, "the command is empty");
    kb_status status = kb_checked(read_command(r, words, &command));
    if (status)
        return kb_json_blame(entry, kb_fail(status, "%s: %s", file, kb_error()));
    if (command.unit.vendor == KB_VENDORS)
        return KBAKE_OK;
    for (; fitting; fitting = find_pattern(r, fitting + 1, command.source))
        fitting->matched = true;
    KB_ADD(r->arena, r->commands, command);
    return KBAKE_OK;
}

static kb_status read_entries(reader *r, kb_json root) {
    kb_json_list entries;
    KB_TRY(kb_json_array(root, &entries));
    KB_EACH (entry, entries)
        KB_TRY(read_entry(r, *entry));
    KB_EACH (each, r->only)
        if (!each->matched)
            return kb_json_fail(each->node, "'%s' fits no CUDA or HIP source of %s", each->text, r->path);
    return r->commands.count
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "%s: none of its %zu commands compiles CUDA or HIP", r->path,
                         entries.count);
}

static kb_status read_file(reader *r) {
    const char *text;
    kb_json_document *document = kb_alloc(r->arena, 1, sizeof *document); /* its places outlast its values */
    kb_json root;
    KB_CHECK_ALLOCATED(document);
    KB_TRY(kb_read_text(r->path, r->arena, &text));
    kb_status status = kb_json_parse(text, r->path, r->arena, document, &root);
    status = status ? status : read_entries(r, root);
    kb_json_free(document);
    kb_strings_add(r->arena, &r->manifest->inputs, r->path);
    kb_strings_extend(r->arena, &r->manifest->inputs, &r->response_files.paths);
    return status;
}

static kb_status read_field(reader *r, kb_json field) {
    bool object = json_is_object(field.value);
    kb_json file = object ? kb_json_get(field, "file") : field, only = kb_json_get(field, "only");
    KB_TRY(object ? kb_json_fields(field, "file only", 1) : KBAKE_OK);
    KB_TRY(kb_json_string(file, &r->path));
    r->path = kb_path_join(r->arena, r->manifest->dir, r->path);
    if (kb_is_dir(r->path))
        r->path = kb_path_join(r->arena, r->path, "compile_commands.json");
    if (!kb_is_file(r->path))
        return kb_json_fail(
            file, "%s: no such file; CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON", r->path);
    kb_json_list items = kb_json_one_or_many(only);
    KB_EACH (item, items) {
        const char *text = "";
        KB_TRY(kb_json_string(*item, &text));
        KB_ADD(r->arena, r->only, (pattern){*item, kb_path_normal(r->arena, text), false});
    }
    return only.value && !items.count ? kb_json_fail(only, "the list is empty") : KBAKE_OK;
}

/* A manifest has one compiler of a kind for each target, so the first command's stands for all. */
static void add_tool_rule(reader *r, const kb_compile_commands *commands) {
    kb_tool_rule rule = {0};
    const kb_compile_command *firsts[KB_VENDORS] = {0};
    kb_map seen = {0};
    KB_EACH (command, *commands) {
        const char *host = command->host_compiler;
        const char *tools =
            kb_format(r->arena, "%s%s%s", command->compiler, host ? " -ccbin " : "", host ? host : "");
        const kb_compile_command **first = &firsts[command->unit.vendor];
        if (command->clang || !kb_map_mark(r->arena, &seen, tools))
            continue;
        if (*first) {
            if (!r->manifest->tool_rules.count)
                kb_strings_add(
                    r->arena, &r->manifest->warnings,
                    kb_format(r->arena,
                              "%s: this has other compilers (%s) than %s, whose are used for both; "
                              "choose them in the field 'compilers'",
                              kb_json_place(command->entry), tools, (*first)->unit.sources.at[0]));
            continue;
        }
        *first = command;
        rule.paths[command->unit.vendor == KB_CUDA ? KB_NVCC : KB_HIPCC] =
            kb_find_program(r->arena, command->compiler);
        if (host)
            rule.host_compiler =
                kb_find_program(r->arena, kb_is_dir(host) ? kb_path_join(r->arena, host, "gcc") : host);
    }
    KB_ADD(r->arena, r->manifest->tool_rules, rule);
}

kb_status kb_read_commands(kb_json field, kb_manifest *manifest, kb_compile_commands *out_commands) {
    kb_arena *arena = field.document->arena;
    reader r = {arena, manifest, "", .layout = {arena, .base = "/"}};
    bool own_targets = manifest->catalog.targets.count > 0;
    *out_commands = (kb_compile_commands){0};
    if (!field.value)
        return KBAKE_OK;
    r.layout.base = kb_layout_file(&r.layout, kb_absolute_path(arena, manifest->dir), ".");
    KB_TRY(read_field(&r, field));
    KB_TRY(read_file(&r));
    KB_TRY(kb_group_commands(&r.commands, arena, out_commands));
    KB_EACH (command, *out_commands) {
        command->archs.count = own_targets ? 0 : command->archs.count;
        KB_EACH (arch, command->archs)
            KB_TRY(kb_targets_add(arena, *arch, &manifest->catalog.targets));
    }
    add_tool_rule(&r, out_commands);
    return KBAKE_OK;
}
