#include "manifest/fields.h"

#include "archive/format.h"
#include "base/text.h"
#include "compile/flags.h"
#include "manifest/dump.h"
#include "manifest/sets.h"

static kb_status read_mode(kb_json node, kb_mode *mode) {
    kb_arena *arena = node.document->arena;
    if (!json_is_object(node.value)) {
        const char *names[KB_BUILTIN_MODES];
        unsigned index = 0;
        for (size_t i = 0; i < KB_BUILTIN_MODES; i++)
            names[i] = kb_builtin_modes[i].name;
        KB_TRY(kb_json_choice(node, names, KB_BUILTIN_MODES, &index));
        *mode = kb_builtin_modes[index];
        return KBAKE_OK;
    }
    *mode = (kb_mode){.name = ""};
    KB_TRY(kb_json_fields(node,
                          kb_format(arena, "name %s deterministic", kb_list_backends(false, " ", arena)), 1));
    KB_TRY(kb_json_string(kb_json_get(node, "name"), &mode->name));
    KB_TRY(kb_json_bool(kb_json_get(node, "deterministic"), &mode->deterministic));
    if (kb_builtin_mode(mode->name))
        return kb_json_fail(node, "'%s' is a built-in mode; give yours another name", mode->name);
    KB_EACH_BACKEND (backend) {
        kb_strings flags = {0};
        KB_TRY(kb_read_options_list(kb_json_get(node, kb_backend_name(backend)), &flags));
        if (mode->deterministic)
            flags = kb_mode_options(arena, &kb_builtin_modes[KB_DETERMINISTIC], backend, &flags);
        mode->flags[backend] = kb_join(arena, &flags, "\n");
    }
    return KBAKE_OK;
}

static kb_status read_modes(kb_json node, kb_catalog *catalog) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        kb_mode mode;
        KB_TRY(read_mode(*item, &mode));
        KB_EACH (other, catalog->modes)
            if (kb_same(other->name, mode.name))
                return kb_json_fail(*item, "duplicate mode '%s'", mode.name);
        KB_ADD(node.document->arena, catalog->modes, mode);
    }
    if (!node.value)
        KB_ADD(node.document->arena, catalog->modes, kb_builtin_modes[KB_STANDARD]);
    return catalog->modes.count ? KBAKE_OK : kb_json_fail(node, "the list is empty");
}

static kb_status read_sets(kb_json node, kb_manifest *manifest) {
    kb_arena *arena = node.document->arena;
    kb_json_list members;
    KB_TRY(kb_json_object(node, &members));
    KB_EACH (member, members) {
        kb_bounds_set set;
        const char *path = "";
        if (json_is_string(member->value)) {
            KB_TRY(kb_json_string(*member, &path));
            path = kb_path_join(arena, manifest->dir, path);
            KB_TRY(kb_json_blame(
                *member, kb_bounds_load(path, &manifest->catalog.dump, arena, &manifest->warnings, &set)));
            kb_strings_add_new(arena, &manifest->inputs, path);
        } else if (!json_is_object(member->value)) {
            return kb_json_fail(*member,
                                "expected a set of bounds or a file's path; a kernel's bound goes one level "
                                "down: {\"default\": {\"%s\": ...}}",
                                member->key);
        } else {
            KB_TRY(kb_bounds_from_json(*member, &manifest->warnings, &set));
        }
        set.name = member->key;
        KB_ADD(arena, manifest->catalog.sets, set);
    }
    if (!members.count)
        KB_ADD(arena, manifest->catalog.sets, (kb_bounds_set){.name = "default"});
    return KBAKE_OK;
}

static kb_status read_dump_names(kb_json node, kb_manifest *manifest) {
    kb_arena *arena = node.document->arena;
    const char *path = "";
    if (!json_is_string(node.value))
        return node.value ? kb_read_dump_names(node, &manifest->catalog.dump) : KBAKE_OK;
    KB_TRY(kb_json_string(node, &path));
    path = kb_path_join(arena, manifest->dir, path);
    kb_strings_add_new(arena, &manifest->inputs, path);
    return kb_json_blame(node, kb_load_dump_names(path, arena, &manifest->catalog.dump));
}

static kb_status read_recording_paths(kb_json node, kb_manifest *manifest) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *path = "";
        KB_TRY(kb_json_string(*item, &path));
        kb_strings_add_new(arena, &manifest->recordings, kb_path_join(arena, manifest->dir, path));
    }
    kb_strings_extend(arena, &manifest->inputs, &manifest->recordings);
    return KBAKE_OK;
}

static kb_status read_tool_path(kb_json node, const kb_manifest *manifest, bool program, const char **path) {
    KB_TRY(kb_json_string(node, path));
    if (node.value && !kb_same(*path, "none") && (!program || strchr(*path, '/')))
        *path =
            kb_absolute_path(node.document->arena, kb_path_join(node.document->arena, manifest->dir, *path));
    return KBAKE_OK;
}

static kb_status read_tool_rule(kb_json node, kb_manifest *manifest) {
    kb_tool_rule rule = {0};
    const char *fields = "archs host_compiler";
    KB_EACH_TOOL (kind)
        fields = kb_format(node.document->arena, "%s %s", fields, kb_tool_info_of(kind)->name);
    KB_TRY(kb_json_fields(node, fields, 0));
    KB_TRY(kb_read_archs(kb_json_get(node, "archs"), &rule.archs));
    KB_EACH_TOOL (kind)
        KB_TRY(read_tool_path(kb_json_get(node, kb_tool_info_of(kind)->name), manifest, kb_is_program(kind),
                              &rule.paths[kind]));
    KB_TRY(read_tool_path(kb_json_get(node, "host_compiler"), manifest, true, &rule.host_compiler));
    KB_ADD(node.document->arena, manifest->tool_rules, rule);
    return KBAKE_OK;
}

static kb_status read_each(kb_json node, kb_status (*read)(kb_json, kb_manifest *), kb_manifest *manifest) {
    kb_json_list items;
    KB_TRY(kb_json_array(node, &items));
    KB_EACH (item, items)
        KB_TRY(read(*item, manifest));
    return KBAKE_OK;
}

static kb_status read_label(kb_json node, const char **text) {
    KB_TRY(kb_json_string(node, text));
    return strlen(*text) < KB_NAME_SIZE
               ? KBAKE_OK
               : kb_json_fail(node, "longer than the limit of %d bytes", KB_NAME_SIZE - 1);
}

/* PTX and LTO-IR are kept for the oldest target, which reaches the most GPUs, and for the newest, which uses
 * the most of a later one. */
static kb_status choose_ir_targets(const kb_catalog *catalog, const kb_strings *archs, kb_unit *unit,
                                   kb_arena *arena) {
    const kb_target *ends[2] = {NULL, NULL};
    if (!kb_unit_falls_back(unit, KB_STEP_LTO) && !kb_unit_falls_back(unit, KB_STEP_PTX))
        return KBAKE_OK;
    for (int suffixed = 0; !ends[0] && suffixed < 2; suffixed++)
        KB_EACH (target, catalog->targets) {
            if (target->backend != unit->backend || (target->suffix != 0) != suffixed ||
                !kb_archs_allow(archs, target))
                continue;
            ends[0] = ends[0] && ends[0]->level <= target->level ? ends[0] : target;
            ends[1] = ends[1] && ends[1]->level >= target->level ? ends[1] : target;
        }
    for (size_t i = 0; i < KB_COUNT(ends) && ends[i]; i++)
        KB_TRY(kb_targets_add(arena, ends[i]->processor, &unit->ir_targets));
    return KBAKE_OK;
}

/* The driver cannot link device libraries. */
static void add_virtual_targets(kb_manifest *manifest, size_t index, kb_arena *arena) {
    kb_unit *unit = &manifest->catalog.units.at[index];
    KB_EACH (target, manifest->ptx_targets) {
        if (target->backend != unit->backend || unit->libraries.count ||
            !kb_archs_allow(&manifest->unit_archs.at[index], target))
            continue;
        if (!kb_targets_have(&unit->ir_targets, target->name))
            KB_ADD(arena, unit->ir_targets, *target);
        unit->fallback.room = unit->fallback.count; /* a module's parts share the list */
        if (!kb_unit_falls_back(unit, KB_STEP_PTX))
            KB_ADD(arena, unit->fallback, KB_STEP_PTX);
    }
}

static kb_status read_manifest(kb_json root, kb_manifest *manifest) {
    kb_catalog *catalog = &manifest->catalog;
    kb_json generation = kb_json_get(root, "generation"), modules = kb_json_get(root, "modules"),
            commands_field = kb_json_get(root, "commands");
    kb_compile_commands commands;
    if (json_object_get(json_array_get(root.value, 0), "directory"))
        return kb_json_fail(root, "these are compile commands, not a manifest; `kbake init %s` writes one",
                            manifest->path);
    KB_TRY(kb_json_fields(root,
                          "name archs modules commands defaults version generation modes bounds profiles "
                          "exclude compilers runtime_header o2_dump recordings $schema",
                          commands_field.value || manifest->commands ? 1 : 3));
    KB_TRY(read_label(kb_json_get(root, "name"), &manifest->name));
    KB_TRY(read_label(kb_json_get(root, "version"), &manifest->version));
    if (generation.value && !kb_parse_number(kb_json_source(generation), &manifest->generation))
        return kb_json_fail(generation, "expected a whole number that is not negative");
    KB_TRY(kb_read_targets(kb_json_get(root, "archs"), manifest));
    KB_TRY(read_modes(kb_json_get(root, "modes"), catalog));
    KB_TRY(read_dump_names(kb_json_get(root, "o2_dump"), manifest));
    KB_TRY(kb_read_runtime_header(kb_json_get(root, "runtime_header"), manifest));
    KB_TRY(read_recording_paths(kb_json_get(root, "recordings"), manifest));
    KB_TRY(read_sets(kb_json_get(root, "bounds"), manifest));
    KB_TRY(kb_read_profiles(kb_json_get(root, "profiles"), catalog));
    KB_TRY(read_each(kb_json_get(root, "compilers"), read_tool_rule, manifest));
    KB_TRY(kb_read_commands(commands_field, manifest, &commands));
    KB_TRY(kb_read_modules(modules, kb_json_get(root, "defaults"), &commands, manifest));
    if (!catalog->units.count)
        return kb_json_fail(modules, "the list is empty");
    KB_TRY(read_each(kb_json_get(root, "exclude"), kb_read_exclusion, manifest));
    for (size_t i = 0; i < catalog->units.count; i++) {
        KB_TRY(choose_ir_targets(catalog, &manifest->unit_archs.at[i], &catalog->units.at[i],
                                 root.document->arena));
        add_virtual_targets(manifest, i, root.document->arena);
    }
    return kb_read_sources(kb_json_get(root, "bounds"), manifest);
}

kb_status kb_manifest_load(const char *path, const char *commands, kb_arena *arena,
                           kb_manifest *out_manifest) {
    const char *text;
    kb_json_document *document = kb_alloc(arena, 1, sizeof *document); /* its places outlast its values */
    kb_json root;
    *out_manifest = (kb_manifest){
        .path = path, .dir = kb_dirname(arena, path), .commands = commands, .name = "", .version = ""};
    KB_TRY(document ? kb_blame_size(path, kb_read_text(path, arena, &text)) : KBAKE_ERROR_MEMORY);
    kb_strings_add(arena, &out_manifest->inputs, path);
    kb_status status = kb_json_parse(text, path, arena, document, &root);
    if (!status)
        status = read_manifest(root, out_manifest);
    else if (text[strspn(text, " \t\n")] != '{' && strstr(text, "__global__"))
        kb_set_error("%s: this is a source, not a manifest; `kbake init %s` writes one", path, path);
    kb_json_free(document);
    return kb_checked(status);
}
