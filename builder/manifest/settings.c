/* The fields that say how sources are compiled. They come in layers, each over the one before. */
#include "manifest/fields.h"

#include "base/text.h"

bool kb_is_made_of(const char *text, const char *signs) {
    while (kb_is_word(*text) || (*text && strchr(signs, *text)))
        text++;
    return !*text;
}

/* nvcc and hipcc hand their arguments to a shell. */
kb_status kb_check_option_text(const char *text) {
    return kb_is_made_of(text, " -+=,./:@%")
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "an option may hold letters, digits and _-+=,./:@%% only");
}

const char *kb_option_field(kb_arena *arena, const char *text) {
    static const struct {
        const char *prefix, *field;
    } elsewhere[] = {{"-I", "include_dirs"},
                     {"--include-path", "include_dirs"},
                     {"-isystem", "system_include_dirs"},
                     {"-iquote", "include_dirs"},
                     {"-D", "defines"},
                     {"--define-macro", "defines"},
                     {"-include", "pre_includes"},
                     {"--pre-include", "pre_includes"},
                     {"-arch", "archs"},
                     {"--gpu-architecture", "archs"},
                     {"-gencode", "archs"},
                     {"--offload-arch", "archs"},
                     {"-std=", "std"},
                     {"--std=", "std"},
                     {"-idirafter", "system_include_dirs"},
                     {"--system-include", "system_include_dirs"},
                     {"-imacros", "pre_includes"},
                     {"--include", "pre_includes"},
                     {"--generate-code", "archs"},
                     {"--relocatable-device-code", "link"},
                     {"--compiler-bindir", "compilers"},
                     {"-rdc", "link"},
                     {"-fgpu-rdc", "link"},
                     {"-dlto", "link"},
                     {"-ccbin", "compilers"},
                     {"--options-file", "options"},
                     {"-optf", "options"},
                     {"@", "options"}};
    kb_strings pieces = kb_split(arena, text, " ,="); /* also what is passed on to other tools */
    KB_EACH (piece, pieces) {
        const char *closed = kb_format(arena, "%s=", *piece);
        for (size_t i = 0; i < KB_COUNT(elsewhere); i++)
            if (kb_starts_with(closed, elsewhere[i].prefix))
                return elsewhere[i].field;
    }
    return NULL;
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
    KB_EACH (item, items) {
        const char *path = "";
        KB_TRY(kb_json_string(*item, &path));
        KB_TRY(kb_json_blame(*item, kb_check_path(arena, path)));
        if (kb_same(node.key, "system_include_dirs") && *path != '/')
            return kb_json_fail(*item, "the folder of an installed library is named by its absolute path");
        if (kb_same(node.key, "libraries") && !kb_same(path, "cudadevrt") && !kb_ends_with(path, ".a"))
            return kb_json_fail(*item, "a library is cudadevrt, or the path of a .a file");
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

void kb_put_define(kb_arena *arena, kb_map *names, kb_unit *unit, kb_define define) {
    kb_bytes name = {(const uint8_t *)define.name, strcspn(define.name, "(")};
    size_t slot = kb_map_add(arena, names, name, unit->defines.count);
    if (slot < unit->defines.count)
        unit->defines.at[slot] = define;
    else
        KB_ADD(arena, unit->defines, define);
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

kb_status kb_read_settings(kb_json node, const kb_catalog *catalog, kb_settings *settings) {
    static const char *const standards[] = {"c++11", "c++14", "c++17", "c++20", "c++23"};
    kb_unit *unit = &settings->unit;
    unsigned standard = KB_COUNT(standards);
    const char *compiler = json_string_value(kb_json_get(node, "compiler").value);
    if (compiler && *compiler && kb_has_word("nvcc hipcc nvrtc hiprtc", compiler))
        return kb_json_fail(kb_json_get(node, "compiler"), "for %s write '%s'", compiler,
                            kb_compiler_names[kb_ends_with(compiler, "cc") ? KB_TOOLCHAIN : KB_RTC]);
    KB_TRY(
        kb_json_choice(kb_json_get(node, "compiler"), kb_compiler_names, KB_COMPILER_KINDS, &unit->compiler));
    KB_TRY(kb_json_choice(kb_json_get(node, "link"), kb_link_names, KB_LINK_KINDS, &unit->link));
    KB_TRY(kb_json_choice(kb_json_get(node, "std"), standards, KB_COUNT(standards), &standard));
    unit->std = standard < KB_COUNT(standards) ? standards[standard] : unit->std;
    for (size_t i = 0; i < KB_PATH_LISTS; i++)
        KB_TRY(read_paths(kb_json_get(node, path_lists[i].field), settings, i));
    KB_TRY(kb_read_options_list(kb_json_get(node, "options"), &unit->options));
    kb_json_list members;
    KB_TRY(kb_json_object(kb_json_get(node, "defines"), &members));
    KB_EACH (member, members) {
        kb_define define;
        KB_TRY(read_define(*member, catalog, &define));
        kb_put_define(node.document->arena, &settings->macros, unit, define);
    }
    return KBAKE_OK;
}

void kb_add_settings(kb_arena *arena, kb_unit layer, kb_settings *settings) {
    kb_unit *unit = &settings->unit;
    unit->std = layer.std ? layer.std : unit->std;
    unit->link = layer.link != KB_WHOLE ? layer.link : unit->link;
    for (size_t i = 0; i < KB_PATH_LISTS; i++)
        KB_EACH (path, *paths_of(&layer, i))
            add_path(arena, settings, i, *path);
    kb_strings_extend(arena, &unit->options, &layer.options);
    KB_EACH (define, layer.defines)
        kb_put_define(arena, &settings->macros, unit, *define);
}
