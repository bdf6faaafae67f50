#include "base/temp.h"
#include "base/text.h"
#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "manifest/draft.h"
#include "manifest/notes.h"
#include "manifest/target_list.h"
#include "matrix/workshop.h"
#include "util/output.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    kb_args *args;
    const char *dir; /* the manifest's, as a real path */
    kb_strings include_dirs, module_names;
    size_t kernels;
    kb_workshop shop;
    json_t *manifest, *defines;
} draft;

/* The way from the manifest's folder to a file. A link keeps its own name, since includes are found beside
 * it. */
static kb_status relative(draft *d, const char *path, const char **way) {
    kb_arena *arena = d->args->arena;
    const char *parent = kb_real_path(arena, kb_is_dir(path) ? path : kb_dirname(arena, path));
    if (!parent || access(path, R_OK) != 0)
        return kb_fail_errno("open", path);
    *way = kb_layout_relative(&(kb_layout){arena, .base = d->dir},
                              kb_is_dir(path) ? parent : kb_path_join(arena, parent, kb_basename(path)));
    return KBAKE_OK;
}

static kb_status read_settings(draft *d, kb_unit *unit) {
    kb_args *args = d->args;
    kb_strings dirs = kb_arg_list(args, "include-dir"), defines = kb_arg_list(args, "define");
    KB_EACH (dir, dirs) {
        KB_TRY(relative(d, *dir, dir));
        kb_strings_add_new(args->arena, &d->include_dirs, *dir);
    }
    *unit = (kb_unit){.module = "", .std = "c++17", .include_dirs = d->include_dirs};
    KB_EACH (define, defines) {
        size_t length = strcspn(*define, "=");
        const char *name = kb_strndup(args->arena, *define, length),
                   *value = (*define)[length] ? *define + length + 1 : NULL;
        KB_ADD(args->arena, unit->defines, (kb_define){name, KB_DEFINE_TEXT, value ? value : "1"});
        json_object_set_new(d->defines, name, value ? kb_json_text(value) : json_integer(1));
    }
    return KBAKE_OK;
}

static json_t *with_settings(const draft *d, json_t *fields) {
    if (d->include_dirs.count)
        json_object_set_new(fields, "include_dirs", kb_json_strings(&d->include_dirs));
    if (json_object_size(d->defines))
        json_object_set(fields, "defines", d->defines);
    return fields;
}

static json_t *module_of(draft *d, const kb_draft_source *source) {
    kb_arena *arena = d->args->arena;
    const kb_unit *unit = &source->unit;
    const char *file = kb_basename(unit->sources.at[0]),
               *stem = kb_strndup(arena, file, strcspn(file + 1, ".") + 1), *name = stem;
    for (size_t n = 2; kb_strings_have(&d->module_names, name); n++)
        name = kb_format(arena, "%s_%zu", stem, n);
    kb_strings_add(arena, &d->module_names, name);
    d->kernels += source->kernels;
    if (source->failure)
        kb_warn("%s does not compile as it is listed:\n%s", unit->sources.at[0], source->failure);
    json_t *module =
        json_pack("{s:o, s:o}", "name", kb_json_text(name), "sources", kb_json_strings(&unit->sources));
    if (unit->link)
        json_object_set_new(module, "link", json_string(kb_link_names[unit->link]));
    if (unit->options.count)
        json_object_set_new(module, kb_backend_name(unit->backend),
                            json_pack("{s:o}", "options", kb_json_strings(&unit->options)));
    if (unit->libraries.count) {
        json_object_set_new(module, "libraries", kb_json_strings(&unit->libraries));
        json_object_set_new(module, "archs", json_pack("[s]", kb_backend_name(unit->backend)));
    }
    return with_settings(d, module);
}

static kb_status add_modules(draft *d, kb_unit unit, const kb_target *target) {
    kb_args *args = d->args;
    KB_TRY(target ? KBAKE_OK : kb_usage_error(args, "--arch names no target"));
    kb_draft found = {.dir = d->dir, .target = *target, .constants.name = "default"};
    unit.backend = target->backend;
    KB_EACH (operand, args->operands) {
        const char *path;
        KB_TRY(relative(d, *operand, &path));
        unit.sources = (kb_strings){0};
        kb_strings_add(args->arena, &unit.sources, path);
        KB_ADD(args->arena, found.sources, (kb_draft_source){.unit = unit});
    }
    KB_TRY(kb_workshop_from_args(args, NULL, &d->shop));
    KB_TRY(kb_complete_draft(&found, &d->shop.compiler, args->arena));
    json_t *profile = json_object(), *modules = json_array();
    KB_EACH (constant, found.constants.constants) {
        kb_warn("the constant '%s' is set to 1; give it its value in the manifest", constant->name);
        json_object_set_new(profile, constant->name, json_integer(1));
    }
    if (json_object_size(profile))
        json_object_set_new(d->manifest, "profiles", json_pack("{s:O}", "default", profile));
    json_decref(profile);
    KB_EACH (source, found.sources)
        if (source->is_module)
            json_array_append_new(modules, module_of(d, source));
    json_object_set_new(d->manifest, "modules", modules);
    if (d->module_names.count)
        return KBAKE_OK;
    const char *failure = found.sources.at[0].failure;
    return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s: the compiler emits no __global__ function%s%s",
                   kb_join(args->arena, &args->operands, ", "),
                   failure ? ":\n" : "; a template must be launched or instantiated", failure ? failure : "");
}

static kb_status add_commands(draft *d) {
    const char *path;
    json_t *defaults = with_settings(d, json_object());
    if (json_object_size(defaults))
        json_object_set(d->manifest, "defaults", defaults);
    json_decref(defaults);
    KB_TRY(d->args->operands.count > 1 ? kb_usage_error(d->args, "a compile_commands.json goes alone")
                                       : relative(d, d->args->operands.at[0], &path));
    json_object_set_new(d->manifest, "commands", kb_json_text(path));
    return KBAKE_OK;
}

static kb_status fill_manifest(draft *d) {
    kb_args *args = d->args;
    const char *usual = kb_backends[0].commands->usual_targets;
    bool commands = false;
    KB_EACH_WITH (id, commands) {
        bool all = true;
        KB_EACH (file, args->operands)
            all &= kb_ends_with(*file, kb_backends[id].commands->extension),
                commands |= kb_ends_with(*file, ".json") ||
                            kb_is_file(kb_path_join(args->arena, *file, "compile_commands.json")) ||
                            kb_list_notes(*file, args->arena).count;
        usual = all ? kb_backends[id].commands->usual_targets : usual;
    }
    kb_strings archs = kb_arg_list(args, "arch");
    archs = archs.count || commands ? archs : kb_split(args->arena, usual, " ");
    kb_targets targets = {0};
    kb_unit unit;
    KB_EACH (arch, archs)
        KB_TRY(kb_read_target_list(*arch, args->arena, &targets, &targets));
    if (archs.count)
        json_object_set_new(d->manifest, "archs", kb_json_strings(&archs));
    KB_TRY(read_settings(d, &unit));
    KB_TRY(commands ? add_commands(d) : add_modules(d, unit, targets.at));
    const char *name = d->module_names.count ? d->module_names.at[0]
                       : d->dir[1]           ? kb_basename(d->dir)
                                             : "kernels";
    json_object_set_new(
        d->manifest, "name",
        kb_json_text(kb_arg(args, "name") ? kb_arg(args, "name") : kb_format(args->arena, "%.63s", name)));
    return KBAKE_OK;
}

/* A project's commands are read, but not compiled: that would be the whole build. */
static kb_status check_commands(draft *d, const char *output) {
    kb_manifest manifest;
    kb_status status = kb_manifest_load(output, NULL, d->args->arena, &manifest);
    if (status)
        (void)unlink(output);
    KB_TRY(status);
    KB_EACH (warning, manifest.warnings)
        kb_warn("%s", *warning);
    KB_EACH (unit, manifest.catalog.units)
        if (unit == manifest.catalog.units.at || !kb_same(unit->module, unit[-1].module))
            kb_strings_add(d->args->arena, &d->module_names, unit->module);
    return KBAKE_OK;
}

static kb_status write_manifest(draft *d, const char *output) {
    kb_args *args = d->args;
    size_t size = json_dumpb(d->manifest, NULL, 0, JSON_INDENT(2));
    char *text = kb_alloc(args->arena, size + 1, 1);
    KB_TRY(text && size ? KBAKE_OK : kb_fail_memory());
    text[json_dumpb(d->manifest, text, size, JSON_INDENT(2))] = '\n';
    KB_TRY(output ? kb_replace_file(output, (kb_bytes){(const uint8_t *)text, size + 1}, 0666) : KBAKE_OK);
    KB_TRY(output && !d->module_names.count ? check_commands(d, output) : KBAKE_OK);
    if (!output || args->json)
        return kb_print_json(json_incref(d->manifest));
    printf(
        "wrote %s with %zu module%s%s\n", output, d->module_names.count, d->module_names.count > 1 ? "s" : "",
        d->kernels ? kb_format(args->arena, " and %zu kernel%s", d->kernels, d->kernels > 1 ? "s" : "") : "");
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    const char *output = kb_arg(args, "output") ? kb_arg(args, "output") : "kbake.json";
    output = kb_same(output, "-") ? NULL : output;
    const char *dir = output ? kb_dirname(args->arena, output) : ".";
    draft d = {.args = args, .dir = kb_real_path(args->arena, dir)};
    KB_TRY(d.dir ? KBAKE_OK : kb_fail_errno("open", dir));
    if (output && access(output, F_OK) == 0)
        return kb_fail(KBAKE_ERROR_IO, "%s: it already exists; name another file with -o", output);
    d.manifest = json_pack("{s:n}", "name");
    d.defines = json_object();
    kb_status status = kb_checked(fill_manifest(&d));
    kb_workshop_close(&d.shop);
    status = status ? status : write_manifest(&d, output);
    json_decref(d.manifest);
    json_decref(d.defines);
    return status;
}

static const kb_option options[] = {
    {"output", 'o', "MANIFEST", "the file to write (default kbake.json), or - for standard output", 0},
    {"name", 0, "NAME", "the archive's name (default: the first module's)", 0},
    {"arch", 0, "TARGET", "a target, alias or group (default: two usual ones, by the files' extension)",
     KB_REPEATS},
    {"include-dir", 'I', "DIR", "a folder of headers", KB_REPEATS},
    {"define", 'D', "NAME[=VALUE]", "a macro", KB_REPEATS},
    {0}};

const kb_command kb_init_command = {
    .name = "init",
    .operands = "FILE...",
    .summary = "Write a manifest for some kernel sources, a compile_commands.json or a wrapped build",
    .options = {options, kb_compiler_options},
    .run = run};
