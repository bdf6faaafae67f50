/* The fields that say how sources are compiled. They come in layers, each over the one before. */
#include "manifest/fields.h"

#include "base/text.h"
#include "device/device.h"
#include "manifest/target_list.h"

kb_status kb_read_arch_text(kb_json node, const char **text) {
    *text = kb_json_source(node);
    return json_is_number(node.value) ? KBAKE_OK : kb_json_string(node, text);
}

kb_status kb_read_archs(kb_json node, kb_strings *archs) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *text;
        kb_target target;
        kb_target_entries entries = {0};
        KB_TRY(kb_read_arch_text(*item, &text));
        KB_TRY(kb_json_blame(*item, kb_split_target_list(text, node.document->arena, &entries)));
        KB_EACH (entry, entries) {
            if (!kb_column_name(node.document->arena, entry->name))
                KB_TRY(kb_json_blame(*item, kb_target_parse(entry->name, &target)));
            kb_strings_add(node.document->arena, archs, entry->name);
        }
    }
    return node.value && !items.count ? kb_json_fail(node, "the list is empty") : KBAKE_OK;
}

/* Each device that is present comes before the target that stands for it. */
static kb_targets with_devices(const kb_targets *named, kb_arena *arena) {
    kb_targets all = {0};
    KB_EACH (target, *named) {
        kb_devices devices =
            kb_stands_for_devices(target) ? kb_list_devices(target->backend, arena) : (kb_devices){0};
        KB_EACH (device, devices)
            if (!kb_targets_have(&all, device->target.name) && !kb_targets_have(named, device->target.name))
                KB_ADD(arena, all, device->target);
        KB_ADD(arena, all, *target);
    }
    return all;
}

kb_status kb_read_targets(kb_json node, kb_manifest *manifest) {
    kb_targets *images = &manifest->catalog.targets;
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *text;
        KB_TRY(kb_read_arch_text(*item, &text));
        kb_status status = kb_read_target_list(text, node.document->arena, images, &manifest->ptx_targets);
        kb_backend_id backend = kb_backend_named(text);
        if (status && backend < KB_BACKENDS)
            return kb_json_fail(*item, "'%s' is a back end: name its targets, such as %s", text,
                                kb_backends[backend].targets->archs->name);
        KB_TRY(kb_json_blame(*item, status));
    }
    *images = with_devices(images, node.document->arena);
    KB_EACH (target, manifest->ptx_targets) { /* the sources are surveyed for a target that has images */
        bool any = false;
        KB_EACH (other, *images)
            any |= other->backend == target->backend;
        if (!any)
            KB_ADD(node.document->arena, *images, *target);
    }
    return items.count || !node.value ? KBAKE_OK : kb_json_fail(node, "the list is empty");
}

/* Toolchains hand their arguments to a shell. */
kb_status kb_check_option_text(const char *text) {
    return kb_is_made_of(text, " -+=,./:@%")
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "an option may hold letters, digits and _-+=,./:@%% only");
}

static const char *find_field(const kb_field_option *options, const char *text) {
    while (options->field && !kb_starts_with_any(text, options->prefixes))
        options++;
    return options->field;
}

const char *kb_option_field(kb_arena *arena, const char *text) {
    static const kb_field_option usual[] = {{"-I -iquote", "include_dirs"},
                                            {"-isystem -idirafter", "system_include_dirs"},
                                            {"-D --define-macro", "defines"},
                                            {"-include --include -imacros", "pre_includes"},
                                            {"-std= --std=", "std"},
                                            {"@", "options"},
                                            {0}};
    kb_strings pieces = kb_split(arena, text, " ,="); /* also what is passed on to other tools */
    const char *field = NULL;
    KB_EACH (piece, pieces) {
        const char *closed = kb_format(arena, "%s=", *piece);
        KB_EACH_WITH (id, commands)
            field = field ? field : find_field(kb_backends[id].commands->fields, closed);
        field = field ? field : find_field(usual, closed);
    }
    return field;
}

kb_status kb_read_options_list(kb_json node, kb_strings *options) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *text = "";
        KB_TRY(kb_json_string(*item, &text));
        KB_TRY(kb_json_blame(*item, kb_check_option_text(text)));
        const char *field = kb_option_field(arena, text);
        if (field)
            return kb_json_fail(*item, "kbake must know what '%s' says: write it out in the field '%s'", text,
                                field);
        kb_strings words = kb_split(arena, text, " ");
        kb_strings_extend(arena, options, &words);
    }
    return KBAKE_OK;
}

kb_status kb_check_path(kb_arena *arena, const char *path) {
    if (strpbrk(path, "\"\\\n\r"))
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "a path may not hold a quote or a backslash; folders are separated by '/'");
    if (kb_path_climb(kb_tree_path(arena, path)) == KB_ABSENT)
        return kb_fail(KBAKE_ERROR_FORMAT, "this path climbs too far, or has a name that starts with .kbake");
    return KBAKE_OK;
}

static const struct {
    const char *field;
    size_t offset;
} path_lists[KB_PATH_LISTS] = {{"sources", offsetof(kb_unit, sources)},
                               {"include_dirs", offsetof(kb_unit, include_dirs)},
                               {"system_include_dirs", offsetof(kb_unit, system_include_dirs)},
                               {"pre_includes", offsetof(kb_unit, pre_includes)},
                               {"files", offsetof(kb_unit, files)},
                               {"libraries", offsetof(kb_unit, libraries)}};

static kb_strings *paths_of(kb_unit *unit, size_t list) {
    return (kb_strings *)((char *)unit + path_lists[list].offset);
}

static void add_path(kb_arena *arena, kb_settings *settings, size_t list, const char *path) {
    if (kb_map_mark(arena, &settings->paths[list], kb_path_normal(arena, path)))
        kb_strings_add(arena, paths_of(&settings->unit, list), path);
}

static kb_status read_paths(kb_json node, kb_settings *settings, size_t list) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    kb_map listed = {0};
    const char *runtime = kb_compiling(settings->unit.backend)->device_runtime;
    bool libraries = kb_same(node.key, "libraries");
    if (libraries && !runtime)
        return KBAKE_OK;
    KB_EACH (item, items) {
        const char *path = "";
        KB_TRY(kb_json_string(*item, &path));
        KB_TRY(kb_json_blame(*item, kb_check_path(arena, path)));
        if (kb_same(node.key, "system_include_dirs") && *path != '/')
            return kb_json_fail(*item, "the folder of an installed library is named by its absolute path");
        if (libraries && !kb_same(path, runtime) && !kb_ends_with(path, ".a"))
            return kb_json_fail(*item, "a library is %s, or the path of a .a file", runtime);
        if (!kb_map_mark(arena, &listed, path))
            return kb_json_fail(*item, "duplicate: '%s' is already listed", path);
        add_path(arena, settings, list, path);
    }
    return KBAKE_OK;
}

kb_status kb_check_define(kb_arena *arena, const kb_define *define) {
    const char *name = define->name;
    size_t length = strcspn(name, "(");
    if (!kb_is_identifier(kb_strndup(arena, name, length)) ||
        (name[length] &&
         !(kb_ends_with(name, ")") && kb_is_made_of(name, "(),. ") && define->kind == KB_DEFINE_TEXT)))
        return kb_fail(KBAKE_ERROR_FORMAT, "'%s' is not a macro's name", name);
    /* Whatever follows it in the generated file must stay a line of its own. */
    kb_lexer lexer = kb_lexer_of(kb_bytes_of(kb_format(arena, "#define M %s\nend", define->value)));
    while (!kb_token_ends_line(kb_lex(&lexer)))
        continue;
    return !strpbrk(define->value, "\n\r") && kb_token_is(kb_lex(&lexer), "end")
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "a macro's text may not run past its line");
}

void kb_put_define(kb_arena *arena, kb_map *names, kb_defines *defines, kb_define define) {
    kb_bytes name = {(const uint8_t *)define.name, strcspn(define.name, "(")};
    size_t slot = kb_map_add(arena, names, name, defines->count);
    if (slot < defines->count)
        defines->at[slot] = define;
    else
        KB_ADD(arena, *defines, define);
}

static kb_status read_driven(kb_json node, const kb_catalog *catalog, kb_define *define) {
    KB_TRY(kb_json_fields(node, "threads blocks constant parameter", 0));
    for (kb_define_kind kind = KB_DEFINE_THREADS; json_object_size(node.value) == 1 && kind < KB_DEFINE_KINDS;
         kind++) {
        kb_json field = kb_json_get(node, kb_define_names[kind]);
        define->kind = field.value ? kind : define->kind;
        KB_TRY(kb_json_string(field, &define->value));
    }
    if (define->kind == KB_DEFINE_TEXT)
        return kb_json_fail(node, "expected one of the fields threads, blocks, constant and parameter");
    if (define->kind == KB_DEFINE_PARAMETER && !kb_is_identifier(define->value))
        return kb_json_fail(node, "'%s' is not a parameter's name", define->value);
    if (define->kind != KB_DEFINE_CONSTANT || kb_profile_find(&catalog->profiles.at[0], define->value))
        return KBAKE_OK;
    kb_set_unknown_constant_error(&catalog->profiles.at[0], define->value);
    return kb_json_blame(node, KBAKE_ERROR_NOT_FOUND);
}

static kb_status read_define(kb_json node, const kb_catalog *catalog, kb_define *define) {
    *define = (kb_define){.name = node.key, .kind = KB_DEFINE_TEXT, .value = ""};
    if (json_is_object(node.value))
        KB_TRY(read_driven(node, catalog, define));
    else if (json_is_boolean(node.value))
        define->value = json_is_true(node.value) ? "1" : "0";
    else if (json_is_number(node.value))
        define->value = kb_json_source(node);
    else if (!json_is_null(node.value) && !(json_is_string(node.value) && !json_string_length(node.value)))
        KB_TRY(kb_json_string(node, &define->value));
    return kb_json_blame(node, kb_check_define(node.document->arena, define));
}

kb_status kb_read_defines(kb_json node, const kb_catalog *catalog, kb_map *names, kb_defines *defines) {
    kb_json_list members;
    KB_TRY(kb_json_object(node, &members));
    KB_EACH (member, members) {
        kb_define define;
        KB_TRY(read_define(*member, catalog, &define));
        kb_put_define(node.document->arena, names, defines, define);
    }
    return KBAKE_OK;
}

static kb_status read_code_version(kb_json node, kb_unit *unit) {
    const char *option = kb_compiling(unit->backend)->version_option;
    json_int_t version = json_integer_value(node.value);
    if (node.value && (version < 4 || version > 9))
        return kb_json_fail(node, "expected a number such as 4, 5 or 6");
    if (node.value && option)
        kb_strings_add(node.document->arena, &unit->options,
                       kb_format(node.document->arena, "%s%d", option, (int)version));
    return KBAKE_OK;
}

kb_status kb_read_settings(kb_json node, const kb_manifest *manifest, kb_settings *settings) {
    static const char *const standards[] = {"c++11", "c++14", "c++17", "c++20", "c++23", "c99",
                                            "c11",   "c17",   "CL1.2", "CL2.0", "CL3.0"};
    kb_unit *unit = &settings->unit;
    unsigned standard = KB_COUNT(standards);
    const char *compiler = json_string_value(kb_json_get(node, "compiler").value);
    KB_EACH_TOOL (kind)
        if (compiler && kb_role_of(kind) != KB_ROLE_LINKER && kb_same(compiler, kb_tool_info_of(kind)->name))
            return kb_json_fail(kb_json_get(node, "compiler"), "for %s write '%s'", compiler,
                                kb_compiler_names[kb_is_program(kind) ? KB_TOOLCHAIN : KB_RTC]);
    KB_TRY(
        kb_json_choice(kb_json_get(node, "compiler"), kb_compiler_names, KB_COMPILER_KINDS, &unit->compiler));
    KB_TRY(kb_json_choice(kb_json_get(node, "link"), kb_link_names, KB_LINK_KINDS, &unit->link));
    KB_TRY(kb_json_choice(kb_json_get(node, "std"), standards, KB_COUNT(standards), &standard));
    unit->std = standard < KB_COUNT(standards) ? standards[standard] : unit->std;
    for (size_t i = 0; i < KB_PATH_LISTS; i++)
        KB_TRY(read_paths(kb_json_get(node, path_lists[i].field), settings, i));
    KB_TRY(kb_read_options_list(kb_json_get(node, "options"), &unit->options));
    KB_TRY(read_code_version(kb_json_get(node, "code_object_version"), unit));
    return kb_read_defines(kb_json_get(node, "defines"), &manifest->catalog, &settings->macros,
                           &unit->defines);
}

void kb_add_settings(kb_arena *arena, kb_unit layer, kb_settings *settings) {
    kb_unit *unit = &settings->unit;
    unit->std = layer.std ? layer.std : unit->std;
    unit->translations = layer.translations;
    unit->identity = layer.identity;
    unit->host_targets = layer.host_targets;
    unit->link = layer.link != KB_WHOLE ? layer.link : unit->link;
    for (size_t i = 0; i < KB_PATH_LISTS; i++)
        KB_EACH (path, *paths_of(&layer, i))
            add_path(arena, settings, i, *path);
    kb_strings_extend(arena, &unit->options, &layer.options);
    KB_EACH (define, layer.defines)
        kb_put_define(arena, &settings->macros, &unit->defines, *define);
}
