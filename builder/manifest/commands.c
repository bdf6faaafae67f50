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

/* KB_BACKENDS if the program is no compiler that a back end knows. */
static kb_backend_id backend_of(const char *program) {
    kb_backend_id id = 0;
    while (id < KB_BACKENDS && !kb_contains_any(program, kb_backends[id].commands->compilers))
        id++;
    return id;
}

/* Takes the compiler off the words, with the launchers before it. */
static const char *take_compiler(kb_strings *words) {
    size_t index = 0;
    for (size_t i = 0; i < words->count && *words->at[i] != '-'; i++)
        if (!strchr(words->at[i], '=') && backend_of(kb_basename(words->at[i])) < KB_BACKENDS) {
            index = i;
            break;
        }
    const char *compiler = words->at[index];
    *words = (kb_strings){words->at + index + 1, words->count - index - 1, 0};
    return compiler;
}

/* If the command is not for this back end, the others may still object to it. */
static kb_status is_for(kb_backend_id backend, const kb_arguments *arguments, const char *program,
                        const char *source, bool *out_claimed) {
    const char *language = NULL;
    bool makes_code = !kb_same(program, "cc1plus"), ignored;
    KB_EACH (argument, *arguments) {
        makes_code &= argument->role != KB_ARG_NO_CODE;
        if (argument->role == KB_ARG_LANGUAGE && !argument->host && !kb_same(argument->value, "none"))
            language = argument->value;
    }
    *out_claimed = false;
    KB_TRY(makes_code ? kb_backends[backend].commands->claims(program, source, language, out_claimed)
                      : KBAKE_OK);
    KB_EACH_BACKEND (other)
        if (makes_code && !*out_claimed)
            KB_TRY(kb_backends[other].commands->claims(program, source, language, &ignored));
    return KBAKE_OK;
}

static const char *program_path(reader *r, const kb_compile_command *command, const char *name) {
    return name && strchr(name, '/') ? kb_path_join(r->arena, command->dir, name) : name;
}

/* The back end stays KB_BACKENDS for a command that makes no GPU code. */
static kb_status read_command(reader *r, kb_strings words, kb_compile_command *command) {
    const char **first = words.at;
    command->compiler = program_path(r, command, take_compiler(&words));
    const char *program = kb_basename(command->compiler);
    kb_backend_id backend = backend_of(program);
    KB_EACH_BACKEND (id)
        backend = backend == KB_BACKENDS && !kb_backends[id].commands->to_host ? id : backend;
    kb_arguments arguments = kb_read_arguments(&words, backend, command->dir, &r->response_files, r->arena);
    bool claimed;
    KB_TRY(is_for(backend, &arguments, program, command->source, &claimed));
    if (!claimed)
        return KBAKE_OK;
    for (; first < words.at - 1; first++)
        if (strstr(*first, "_FLAGS") || kb_same(*first, "cd"))
            return kb_fail(KBAKE_ERROR_FORMAT, "'%s' before the compiler cannot be kept", *first);
    command->unit.backend = backend;
    command->bare = !kb_contains_any(program, kb_compiling(backend)->tools[KB_ROLE_TOOLCHAIN].file_names);
    KB_TRY(kb_read_recipe(&arguments, &r->layout, command));
    command->host_compiler = program_path(r, command, command->host_compiler);
    KB_TRY(kb_backends[backend].commands->read_targets(&arguments, &r->manifest->catalog.targets, r->arena,
                                                       &command->unit, &command->targets));
    if (r->manifest->catalog.targets.count || (command->targets.archs.count && !command->targets.open_arch))
        return KBAKE_OK;
    return kb_fail(
        KBAKE_ERROR_FORMAT, "the command leaves the targets to the compiler (%s); give %s the field 'archs'",
        command->targets.open_arch ? command->targets.open_arch : "it names none", r->manifest->path);
}

static kb_status read_entry(reader *r, kb_json entry) {
    kb_compile_command command = {.entry = entry, .unit.backend = KB_BACKENDS};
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
    if (command.unit.backend == KB_BACKENDS)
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
    const char *titles = kb_list_backends(true, " or ", r->arena);
    KB_EACH (each, r->only)
        if (!each->matched)
            return kb_json_fail(each->node, "'%s' fits no %s source of %s", each->text, titles, r->path);
    return r->commands.count ? KBAKE_OK
                             : kb_fail(KBAKE_ERROR_FORMAT, "%s: none of its %zu commands compiles %s",
                                       r->path, entries.count, titles);
}

static kb_status read_file(reader *r) {
    const char *text;
    kb_json_document *document = kb_alloc(r->arena, 1, sizeof *document); /* its places outlast its values */
    kb_json root;
    KB_CHECK_ALLOCATED(document);
    KB_TRY(kb_blame_size(r->path, kb_read_text(r->path, r->arena, &text)));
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
    const kb_compile_command *firsts[KB_BACKENDS] = {0};
    kb_map seen = {0};
    KB_EACH (command, *commands) {
        const char *host = command->host_compiler;
        const char *tools =
            kb_format(r->arena, "%s%s%s", command->compiler, host ? " and " : "", host ? host : "");
        const kb_compile_command **first = &firsts[command->unit.backend];
        if (command->bare || !kb_map_mark(r->arena, &seen, tools))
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
        rule.paths[kb_tool_kind_of(command->unit.backend, KB_ROLE_TOOLCHAIN)] =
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
        command->targets.archs.count = own_targets ? 0 : command->targets.archs.count;
        KB_EACH (arch, command->targets.archs)
            KB_TRY(kb_targets_add(arena, *arch, &manifest->catalog.targets));
    }
    add_tool_rule(&r, out_commands);
    return KBAKE_OK;
}
