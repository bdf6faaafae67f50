#include "manifest/commands.h"

#include "base/process.h"
#include "base/text.h"
#include "manifest/notes.h"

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
    bool has_notes;
    KB_LIST(pattern) only;
    kb_layout layout;
    kb_response_files response_files;
    kb_notes notes;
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

/* The back end stays KB_BACKENDS for a command that makes no GPU code. */
static kb_status read_command(reader *r, const kb_strings *words, kb_compile_command *command) {
    /* A wrapped program's host code is compiled already, for the command's targets alone. */
    const kb_targets *chosen = &r->manifest->catalog.targets;
    KB_TRY(kb_read_command(words, r->has_notes ? &(kb_targets){0} : chosen, &r->layout, &r->response_files,
                           command));
    if (command->unit.backend == KB_BACKENDS || chosen->count ||
        (command->targets.archs.count && !command->targets.open_arch))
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
    if (r->only.count && !r->has_notes && !find_pattern(r, r->only.at, command.source))
        return KBAKE_OK;
    KB_TRY(read_words(entry, &words));
    if (!words.count)
        return kb_json_fail(entry, "the command is empty");
    kb_status status = kb_checked(read_command(r, &words, &command));
    if (status)
        return kb_json_blame(entry, kb_fail(status, "%s: %s", file, kb_error()));
    if (command.unit.backend != KB_BACKENDS)
        KB_ADD(r->arena, r->commands, command);
    return KBAKE_OK;
}

static kb_status read_entries(reader *r, kb_json root) {
    kb_json_list entries;
    KB_TRY(kb_json_array(root, &entries));
    KB_EACH (entry, entries)
        KB_TRY(read_entry(r, *entry));
    return r->commands.count || r->only.count
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "%s: none of its %zu commands compiles %s", r->path,
                         entries.count, kb_list_backends(true, " or ", r->arena));
}

static kb_status read_note(reader *r, kb_json root) {
    size_t before = r->commands.count;
    bool is_compile = false;
    KB_TRY(kb_check_note(root, &r->notes, &is_compile));
    KB_TRY(is_compile ? read_entry(r, root) : KBAKE_OK);
    return r->commands.count > before ? kb_complete_note(root, &r->commands.at[before]) : KBAKE_OK;
}

static kb_status read_file(reader *r, const char *path, kb_status (*read)(reader *, kb_json)) {
    const char *text;
    kb_json_document *document = kb_alloc(r->arena, 1, sizeof *document); /* its places outlast its values */
    kb_json root;
    KB_CHECK_ALLOCATED(document);
    KB_TRY(kb_blame_size(path, kb_read_text(path, r->arena, &text)));
    kb_status status = kb_json_parse(text, path, r->arena, document, &root);
    status = status ? status : read(r, root);
    kb_json_free(document);
    kb_strings_add(r->arena, &r->manifest->inputs, path);
    return status;
}

static kb_status read_notes(reader *r) {
    kb_strings paths = kb_list_notes(r->path, r->arena);
    const char *dir = kb_real_path(r->arena, r->path);
    KB_TRY(dir ? KBAKE_OK : kb_fail_errno("be read", r->path));
    r->notes = (kb_notes){.arena = r->arena, .dir = dir, .warnings = &r->manifest->warnings};
    KB_EACH (path, paths)
        KB_TRY(read_file(r, *path, read_note));
    KB_TRY(kb_link_notes(&r->notes, &r->commands));
    if (r->commands.count)
        return KBAKE_OK;
    const kb_strings *causes = &r->manifest->warnings;
    return kb_fail(KBAKE_ERROR_FORMAT, "%s: no program's GPU code is noted here%s%s", r->path,
                   causes->count ? ":\n" : "; relocatable code must be linked through `kbake wrap` too",
                   kb_join(r->arena, causes, "\n"));
}

static kb_status keep_wanted(reader *r) {
    size_t kept = 0;
    KB_EACH (command, r->commands) {
        pattern *fitting = find_pattern(r, r->only.at, command->source);
        if (fitting || !r->only.count)
            r->commands.at[kept++] = *command;
        for (; fitting; fitting = find_pattern(r, fitting + 1, command->source))
            fitting->matched = true;
    }
    r->commands.count = kept;
    KB_EACH (each, r->only)
        if (!each->matched)
            return kb_json_fail(each->node, "'%s' fits no %s source of %s", each->text,
                                kb_list_backends(true, " or ", r->arena), r->path);
    return KBAKE_OK;
}

static kb_status read_field(reader *r, kb_json field) {
    bool object = json_is_object(field.value);
    kb_json file = object ? kb_json_get(field, "file") : field, only = kb_json_get(field, "only");
    KB_TRY(object ? kb_json_fields(field, "file only", 1) : KBAKE_OK);
    KB_TRY(kb_json_string(file, &r->path));
    r->path =
        r->manifest->commands ? r->manifest->commands : kb_path_join(r->arena, r->manifest->dir, r->path);
    r->has_notes = kb_list_notes(r->path, r->arena).count;
    if (kb_is_dir(r->path) && !kb_list_dir(r->arena, r->path).count)
        return kb_json_fail(file,
                            "%s is empty; `kbake wrap` notes GPU code there as it is compiled, so build the "
                            "program from clean",
                            r->path);
    if (!r->has_notes && kb_is_dir(r->path))
        r->path = kb_path_join(r->arena, r->path, "compile_commands.json");
    if (!r->has_notes && !kb_is_file(r->path))
        return kb_json_fail(file,
                            "%s: no such file; CMake writes one with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, and "
                            "`kbake wrap` a folder as it compiles GPU code",
                            r->path);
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
    if (!field.value && !manifest->commands)
        return KBAKE_OK;
    r.layout.base = kb_layout_file(&r.layout, kb_absolute_path(arena, manifest->dir), ".");
    KB_TRY(read_field(&r, field));
    KB_TRY(r.has_notes ? read_notes(&r) : read_file(&r, r.path, read_entries));
    kb_strings_extend(arena, &manifest->inputs, &r.response_files.paths);
    KB_TRY(keep_wanted(&r));
    KB_TRY(kb_group_commands(&r.commands, arena, out_commands));
    KB_EACH (command, *out_commands) {
        command->targets.archs.count = own_targets ? 0 : command->targets.archs.count;
        KB_EACH (arch, command->targets.archs)
            KB_TRY(kb_targets_add(arena, *arch, &manifest->catalog.targets));
    }
    add_tool_rule(&r, out_commands);
    return KBAKE_OK;
}
