/* A module of the manifest becomes one unit for each back end and part. */
#include "manifest/fields.h"

#include "base/text.h"
#include "manifest/target_list.h"

#define BACKEND_FIELDS                                                                                       \
    "sources compiler link std include_dirs system_include_dirs pre_includes files defines options "         \
    "libraries code_object_version when"
#define MODULE_FIELDS "kernels archs virtual_archs force_inline split generic fallback " BACKEND_FIELDS

typedef struct {
    const char *name;
    kb_json defaults, node; /* either may be absent */
    const kb_compile_command *commands[KB_BACKENDS];
} module;

/* For a field that the module replaces as a whole. */
static kb_json field_of(const module *m, const char *name) {
    bool own = json_object_get(m->node.value, name) || !json_object_get(m->defaults.value, name);
    return kb_json_get(own ? m->node : m->defaults, name);
}

static kb_status read_kernels(kb_json node, kb_kernel_entries *kernels, kb_map *names) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        kb_kernel_entry kernel = {.spec.name = ""};
        bool object = json_is_object(item->value);
        KB_TRY(object ? kb_json_fields(*item, "name expression deterministic", 1) : KBAKE_OK);
        KB_TRY(kb_json_string(object ? kb_json_get(*item, "name") : *item, &kernel.spec.name));
        kernel.spec.expression = kernel.spec.name;
        KB_TRY(kb_json_string(kb_json_get(*item, "expression"), &kernel.spec.expression));
        KB_TRY(kb_json_bool(kb_json_get(*item, "deterministic"), &kernel.deterministic));
        if (!kb_is_made_of(kernel.spec.expression, " :<>,()*&+-.[]"))
            return kb_json_fail(*item, "'%s' is not the C++ name of a kernel", kernel.spec.expression);
        if (!kb_map_mark(node.document->arena, names, kernel.spec.name))
            return kb_json_fail(*item, "duplicate kernel '%s'", kernel.spec.name);
        KB_ADD(node.document->arena, *kernels, kernel);
    }
    return items.count || !node.value
               ? KBAKE_OK
               : kb_json_fail(node, "the list is empty; leave the field out for all kernels");
}

static kb_status read_fallback(kb_json node, kb_unit *unit) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    bool has_ir = kb_backends[unit->backend].targets->fit_ir;
    KB_EACH (item, items) {
        kb_step step = KB_STEP_SOURCE;
        KB_TRY(kb_json_choice(*item, kb_step_names, KB_STEPS, &step));
        if (kb_unit_falls_back(unit, step))
            return kb_json_fail(*item, "duplicate step '%s'", kb_step_names[step]);
        if (has_ir || step == KB_STEP_SOURCE)
            KB_ADD(arena, unit->fallback, step);
    }
    if (!node.value && unit->link == KB_LTO && has_ir)
        KB_ADD(arena, unit->fallback, KB_STEP_LTO);
    if (!node.value)
        KB_ADD(arena, unit->fallback, KB_STEP_SOURCE);
    return KBAKE_OK;
}

static kb_status read_generic(kb_json node, const kb_catalog *catalog, kb_unit *unit) {
    if (!json_is_array(node.value))
        return kb_json_bool(node, &unit->generic);
    kb_json_list items = kb_json_children(node);
    KB_EACH (item, items) {
        const char *name = "";
        KB_TRY(kb_json_string(*item, &name));
        if (!kb_profile_find(&catalog->profiles.at[0], name)) {
            kb_set_unknown_constant_error(&catalog->profiles.at[0], name);
            return kb_json_blame(*item, KBAKE_ERROR_NOT_FOUND);
        }
        kb_strings_add_new(node.document->arena, &unit->generic_names, name);
    }
    unit->generic = items.count > 0;
    return KBAKE_OK;
}

/* Each target takes the program of the highest of them that it can run. One with a suffix is asked for by its
 * features, and keeps its own. */
static kb_status read_virtual_archs(kb_json node, const kb_catalog *catalog, kb_unit *unit) {
    kb_arena *arena = node.document->arena;
    const kb_compile_ops *ops = kb_compiling(unit->backend);
    kb_json_list items = kb_json_one_or_many(node);
    kb_unit chosen = {0};
    KB_EACH (item, items) {
        const char *text;
        KB_TRY(kb_read_arch_text(*item, &text));
        KB_TRY(kb_json_blame(*item,
                             kb_read_target_list(text, arena, &chosen.host_targets, &chosen.host_targets)));
        KB_EACH (each, chosen.host_targets)
            if (!kb_compiling(each->backend)->as_for_host || each->suffix)
                return kb_json_fail(*item, "no other target can be made from the program of %s", each->name);
    }
    if (!items.count || !ops->as_for_host)
        return KBAKE_OK;
    if (unit->compiler == KB_RTC)
        return kb_json_fail(node, "virtual architectures need \"compiler\": \"toolchain\"");
    unit->compiler = KB_TOOLCHAIN;
    KB_EACH (target, catalog->targets) {
        const kb_target *front = kb_host_target(&chosen, target);
        if (front && !target->suffix)
            kb_strings_add(arena, &unit->options, ops->as_for_host(target, front, arena));
    }
    return KBAKE_OK;
}

static kb_status read_layers(kb_json node, const kb_manifest *manifest, kb_settings *settings) {
    kb_unit *unit = &settings->unit;
    kb_json own = kb_json_get(node, kb_backend_name(unit->backend));
    KB_TRY(kb_read_settings(node, manifest, settings));
    KB_TRY(kb_read_when(kb_json_get(node, "when"), manifest, unit));
    KB_TRY(kb_json_fields(own, BACKEND_FIELDS, 0));
    if (!kb_compiling(unit->backend)->device_runtime &&
        kb_json_one_or_many(kb_json_get(own, "libraries")).count)
        return kb_json_fail(own, "%s has no device libraries; list the library's sources",
                            kb_backends[unit->backend].targets->title);
    KB_TRY(kb_read_settings(own, manifest, settings));
    return kb_read_when(kb_json_get(own, "when"), manifest, unit);
}

/* The program's host code has registered the whole unit, under the names that its own compiler gave. */
static kb_status check_wrapped(const module *m, kb_json node, const kb_unit *unit, const kb_unit *noted) {
    const char *field = unit->compiler != KB_TOOLCHAIN                ? "compiler"
                        : unit->link != noted->link                   ? "link"
                        : unit->sources.count != noted->sources.count ? "sources"
                        : unit->lazy                                  ? "split"
                        : unit->generic                               ? "generic"
                        : field_of(m, "virtual_archs").value          ? "virtual_archs"
                        : field_of(m, "kernels").value                ? "kernels"
                                                                      : NULL;
    return field ? kb_json_fail(field_of(m, field).value ? field_of(m, field) : node,
                                "module '%s' is a wrapped program's, so the field '%s' cannot change it",
                                m->name, field)
                 : KBAKE_OK;
}

static kb_status read_unit(const module *m, kb_json node, kb_manifest *manifest, kb_settings *settings) {
    kb_unit *unit = &settings->unit;
    const kb_compile_command *command = m->commands[unit->backend];
    unit->compiler = command ? KB_TOOLCHAIN : KB_AUTO;
    unit->std = command ? "" : "c++17";
    KB_TRY(read_layers(m->defaults, manifest, settings));
    if (command)
        kb_add_settings(node.document->arena, command->unit, settings);
    KB_TRY(read_layers(m->node, manifest, settings));
    kb_fit_to_tools(unit);
    KB_TRY(kb_json_bool(field_of(m, "force_inline"), &unit->force_inline));
    KB_TRY(kb_read_split(field_of(m, "split"), manifest, unit));
    KB_TRY(read_fallback(field_of(m, "fallback"), unit));
    KB_TRY(read_generic(field_of(m, "generic"), &manifest->catalog, unit));
    KB_TRY(read_virtual_archs(field_of(m, "virtual_archs"), &manifest->catalog, unit));
    if (command && command->unit.identity) {
        const char *runtime = kb_compiling(unit->backend)->device_runtime;
        KB_TRY(check_wrapped(m, node, unit, &command->unit));
        /* A device link has it unasked. */
        if (runtime && unit->link != KB_WHOLE && !kb_unit_falls_back(unit, KB_STEP_PTX))
            kb_strings_add_new(node.document->arena, &unit->libraries, runtime);
    }
    if (unit->force_inline && unit->link != KB_WHOLE)
        return kb_json_fail(field_of(m, "force_inline"), "forced inlining needs \"link\": \"whole\"");
    if (unit->libraries.count && unit->link == KB_WHOLE)
        return kb_json_fail(node, "device libraries need \"link\": \"rdc\" or \"lto\"");
    if (unit->libraries.count && kb_unit_falls_back(unit, KB_STEP_PTX))
        return kb_json_fail(node,
                            "the driver cannot link device libraries, so the fallback 'ptx' cannot work");
    return KBAKE_OK;
}

static bool names_backend(const kb_strings *archs, kb_backend_id backend) {
    kb_target target;
    for (size_t i = 0; kb_arch_at(i); i++)
        if (!kb_target_parse(kb_arch_at(i)->name, &target) && target.backend == backend &&
            kb_archs_allow(archs, &target))
            return true;
    return false;
}

static bool allows_backend(const kb_strings *archs, kb_backend_id backend, const kb_catalog *catalog) {
    kb_target target;
    bool kinds[2] = {false, false};
    KB_EACH (built, catalog->targets) {
        if (built->backend == backend && kb_archs_allow(archs, built))
            return true;
        kinds[kb_on_request(built->backend)] |= kb_archs_allow(archs, built);
    }
    /* Other GPUs are served on a miss, unless the module is built for no GPU at all. */
    if (kb_on_request(backend) || (kinds[true] && !kinds[false]))
        return false;
    KB_EACH (name, *archs)
        if (!kb_target_parse(*name, &target) && target.backend == backend)
            return true;
    return names_backend(archs, backend);
}

static void add_parts(const kb_unit *whole, const kb_kernel_entries *kernels, kb_strings archs, kb_json place,
                      kb_manifest *manifest) {
    kb_arena *arena = place.document->arena;
    kb_unit_list parts = kb_make_parts(manifest, whole, kernels, arena);
    KB_EACH (part, parts) {
        KB_ADD(arena, manifest->unit_places, place);
        KB_ADD(arena, manifest->catalog.units, *part);
        KB_ADD(arena, manifest->unit_archs, archs);
    }
}

static void warn(kb_json place, const char *text, kb_manifest *manifest) {
    kb_arena *arena = place.document->arena;
    kb_strings_add(arena, &manifest->warnings, kb_format(arena, "%s: %s", kb_json_place(place), text));
}

static const kb_compile_command *first_command(const module *m) {
    KB_EACH_BACKEND (backend)
        if (m->commands[backend])
            return m->commands[backend];
    return NULL;
}

/* A command's flags are for its own compiler, so another back end needs sources of its own. */
static bool is_for(const module *m, kb_backend_id backend) {
    return m->commands[backend] || !first_command(m) ||
           json_object_get(json_object_get(m->node.value, kb_backend_name(backend)), "sources");
}

static kb_status read_module(const module *m, kb_manifest *manifest) {
    const kb_catalog *catalog = &manifest->catalog;
    const kb_compile_command *any = first_command(m);
    kb_json place = m->node.value || !any ? m->node : any->entry;
    kb_strings limit = {0};
    kb_kernel_entries kernels = {0};
    kb_map names = {0};
    bool built = false, added = false;
    KB_TRY(kb_read_archs(field_of(m, "archs"), &limit));
    KB_TRY(read_kernels(kb_json_get(m->defaults, "kernels"), &kernels, &names));
    KB_TRY(read_kernels(kb_json_get(m->node, "kernels"), &kernels, &names));
    KB_EACH_BACKEND (backend) {
        const kb_compile_command *command = m->commands[backend];
        kb_strings archs = command && !limit.count ? command->targets.archs : limit;
        kb_settings settings = {.unit = {.module = m->name, .backend = backend}};
        if (kb_on_request(backend) && !allows_backend(&archs, backend, catalog)) {
            added |= limit.count && names_backend(&limit, backend);
            continue;
        }
        KB_TRY(read_unit(m, place, manifest, &settings));
        if (command && command->doubt && !m->node.value)
            warn(command->entry, command->doubt, manifest);
        if (!settings.unit.sources.count || !is_for(m, backend) || !allows_backend(&archs, backend, catalog))
            continue;
        added = true;
        KB_EACH (target, catalog->targets)
            built |= (!any || target->backend == backend) && kb_archs_allow(&archs, target);
        add_parts(&settings.unit, &kernels, archs, place, manifest);
    }
    if (!added && !any)
        return kb_json_fail(place, "the field 'sources' is missing or empty");
    if (!built)
        warn(m->node.value ? kb_json_get(m->node, "archs") : place,
             kb_format(place.document->arena,
                       "module '%s' is for none of the manifest's targets, and gets no image", m->name),
             manifest);
    return KBAKE_OK;
}

static bool has_sources(kb_json node) {
    bool found = json_object_get(node.value, "sources");
    KB_EACH_BACKEND (backend)
        found |= json_object_get(json_object_get(node.value, kb_backend_name(backend)), "sources") != NULL;
    return found;
}

kb_status kb_read_modules(kb_json modules, kb_json defaults, const kb_compile_commands *commands,
                          kb_manifest *manifest) {
    kb_arena *arena = modules.document->arena;
    KB_LIST(module) all = {0};
    kb_map indexes = {0};
    kb_strings commanded = {0};
    kb_json_list items;
    const char *fields = kb_format(arena, MODULE_FIELDS " %s", kb_list_backends(false, " ", arena));
    KB_TRY(kb_json_fields(defaults, fields, 0));
    KB_TRY(kb_json_array(modules, &items));
    KB_EACH (command, *commands) {
        const char *name = command->unit.module;
        size_t index = kb_map_add(arena, &indexes, kb_bytes_of(name), all.count);
        if (index == all.count) {
            KB_ADD(arena, all, (module){name, defaults, {modules.document, NULL, modules.at, "", ""}, {0}});
            kb_strings_add(arena, &commanded, name);
        }
        if (index < all.count)
            all.at[index].commands[command->unit.backend] = command;
    }
    KB_EACH (item, items) {
        module new = {"", defaults, *item, {0}};
        KB_TRY(kb_json_fields(*item, kb_format(arena, "name %s", fields), 1));
        KB_TRY(kb_json_string(kb_json_get(*item, "name"), &new.name));
        size_t index = kb_map_add(arena, &indexes, kb_bytes_of(new.name), all.count);
        if (index < all.count && all.at[index].node.value)
            return kb_json_fail(kb_json_get(*item, "name"), "duplicate module '%s'", new.name);
        if (index < all.count)
            all.at[index].node = *item;
        else if (commanded.count && !has_sources(*item) && !has_sources(defaults))
            return kb_json_blame(kb_json_get(*item, "name"), kb_fail_unknown("module", new.name, &commanded));
        else
            KB_ADD(arena, all, new);
    }
    manifest->module_index = indexes;
    KB_EACH (each, all)
        kb_strings_add(arena, &manifest->modules, each->name);
    KB_EACH (each, all)
        KB_TRY(read_module(each, manifest));
    return KBAKE_OK;
}
