#include "base/temp.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "manifest/survey.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    kb_args *args;
    const char *dir; /* the manifest's, as a real path */
    kb_strings include_dirs, module_names, constants;
    json_t *modules, *defines;
} draft;

typedef struct {
    const char *path;
    kb_tree tree;
    kb_survey survey;
} source;

/* The way from the manifest's folder to a file. A link keeps its own name, since includes are found beside
 * it. */
static kb_status relative(draft *d, const char *path, const char **way) {
    kb_arena *arena = d->args->arena;
    const char *parent = kb_real_path(arena, kb_is_dir(path) ? path : kb_dirname(arena, path));
    if (!parent || access(path, R_OK) != 0)
        return kb_fail_errno("open", path);
    kb_strings from = kb_split(arena, d->dir, "/"), to = kb_split(arena, parent, "/"), steps = {0};
    size_t shared = 0;
    while (shared < from.count && shared < to.count && kb_same(from.at[shared], to.at[shared]))
        shared++;
    for (size_t i = shared; i < from.count; i++)
        kb_strings_add(arena, &steps, "..");
    for (size_t i = shared; i < to.count; i++)
        kb_strings_add(arena, &steps, to.at[i]);
    if (!kb_is_dir(path))
        kb_strings_add(arena, &steps, kb_basename(path));
    *way = steps.count ? kb_join(arena, &steps, "/") : ".";
    return KBAKE_OK;
}

static bool is_included(const source *s, const source *sources, size_t count) {
    for (const source *other = sources; other < sources + count; other++)
        KB_EACH (node, other->tree.nodes) /* of a file that is named twice, the first counts */
            if (kb_same(node->file.path, s->path) && (other < s || !kb_same(other->path, s->path)))
                return true;
    return false;
}

/* Files that define no kernel are taken for helpers, and linked into every module. */
static void add_module(draft *d, const source *s, const kb_strings *helpers) {
    kb_arena *arena = d->args->arena;
    const char *file = kb_basename(s->path), *stem = kb_strndup(arena, file, strcspn(file + 1, ".") + 1),
               *name = stem;
    for (size_t n = 2; kb_strings_have(&d->module_names, name); n++)
        name = kb_format(arena, "%s_%zu", stem, n);
    kb_strings_add(arena, &d->module_names, name);
    kb_strings paths = {0};
    kb_strings_add(arena, &paths, s->path);
    kb_strings_extend(arena, &paths, helpers);
    json_t *kernels = json_array();
    KB_EACH (kernel, s->survey.kernels)
        json_array_append_new(kernels, kb_same(kernel->name, kernel->expression)
                                           ? kb_json_text(kernel->name)
                                           : json_pack("{s:o, s:o}", "name", kb_json_text(kernel->name),
                                                       "expression", kb_json_text(kernel->expression)));
    json_t *module = json_pack("{s:o, s:o, s:o}", "name", kb_json_text(name), "sources",
                               kb_json_strings(&paths), "kernels", kernels);
    if (helpers->count || s->survey.launches)
        json_object_set_new(module, "link", json_string(helpers->count ? "lto" : "rdc"));
    if (s->survey.launches) {
        json_object_set_new(module, "libraries", json_pack("[s]", "cudadevrt"));
        json_object_set_new(module, "archs", json_pack("[s]", "cuda"));
    }
    if (d->include_dirs.count)
        json_object_set_new(module, "include_dirs", kb_json_strings(&d->include_dirs));
    if (json_object_size(d->defines))
        json_object_set(module, "defines", d->defines);
    json_array_append_new(d->modules, module);
}

static kb_status read_sources(draft *d, source *sources) {
    kb_args *args = d->args;
    kb_strings dirs = kb_arg_list(args, "include-dir"), defines = kb_arg_list(args, "define"), helpers = {0};
    KB_EACH (dir, dirs) {
        KB_TRY(relative(d, *dir, dir));
        kb_strings_add_new(args->arena, &d->include_dirs, *dir);
    }
    kb_unit unit = {.include_dirs = d->include_dirs};
    KB_EACH (define, defines) {
        size_t length = strcspn(*define, "=");
        KB_ADD(args->arena, unit.defines,
               (kb_define){kb_strndup(args->arena, *define, length), KB_DEFINE_TEXT,
                           (*define)[length] ? *define + length + 1 : "1"});
        json_object_set_new(d->defines, kb_strndup(args->arena, *define, length),
                            (*define)[length] ? kb_json_text(*define + length + 1) : json_integer(1));
    }
    for (size_t i = 0; i < args->operands.count; i++) {
        source *s = &sources[i];
        KB_TRY(relative(d, args->operands.at[i], &s->path));
        unit.sources = (kb_strings){&s->path, 1, 1};
        KB_TRY(kb_tree_gather(&unit, d->dir, args->arena, &s->tree));
    }
    for (size_t i = 0; i < args->operands.count; i++) {
        if (is_included(&sources[i], sources, args->operands.count))
            continue;
        kb_survey survey = sources[i].survey = kb_survey_tree(&sources[i].tree, args->arena);
        KB_EACH (note, survey.notes)
            kb_warn("%s", *note);
        KB_EACH (constant, survey.constants)
            kb_strings_add_new(args->arena, &d->constants, *constant);
        if (!survey.kernels.count && !survey.notes.count)
            kb_strings_add(args->arena, &helpers, sources[i].path);
    }
    for (size_t i = 0; i < args->operands.count; i++)
        if (sources[i].survey.kernels.count)
            add_module(d, &sources[i], &helpers);
    return json_array_size(d->modules) ? KBAKE_OK
                                       : kb_fail(KBAKE_ERROR_NOT_FOUND, "%s: no __global__ function to list",
                                                 kb_join(args->arena, &args->operands, ", "));
}

static kb_status write_manifest(draft *d, const char *output) {
    kb_args *args = d->args;
    kb_strings archs = kb_arg_list(args, "arch");
    bool hip = true;
    KB_EACH (file, args->operands)
        hip &= kb_ends_with(*file, ".hip");
    archs = archs.count ? archs : kb_split(args->arena, hip ? "gfx908 gfx90a" : "sm_80 sm_90", " ");
    kb_targets checked = {0};
    KB_EACH (arch, archs)
        KB_TRY(kb_targets_add(args->arena, *arch, &checked));
    const char *name =
        kb_arg(args, "name") ? kb_arg(args, "name") : kb_format(args->arena, "%.63s", d->module_names.at[0]);
    json_t *manifest = json_pack("{s:o, s:o}", "name", kb_json_text(name), "archs", kb_json_strings(&archs));
    json_t *profile = json_object();
    KB_EACH (constant, d->constants) {
        kb_warn("the constant '%s' is set to 1; give it its value in the manifest", *constant);
        json_object_set_new(profile, *constant, json_integer(1));
    }
    if (d->constants.count)
        json_object_set_new(manifest, "profiles", json_pack("{s:O}", "default", profile));
    json_decref(profile);
    json_object_set(manifest, "modules", d->modules);
    size_t size = json_dumpb(manifest, NULL, 0, JSON_INDENT(2));
    char *text = kb_alloc(args->arena, size + 1, 1);
    kb_status status = text && size ? KBAKE_OK : kb_fail_memory();
    if (!status && output) {
        text[json_dumpb(manifest, text, size, JSON_INDENT(2))] = '\n';
        status = kb_replace_file(output, (kb_bytes){(const uint8_t *)text, size + 1}, 0666);
    }
    if (!status && output && !args->json)
        printf("wrote %s with %zu module%s\n", output, d->module_names.count,
               d->module_names.count > 1 ? "s" : "");
    else if (!status)
        status = kb_print_json(json_incref(manifest));
    json_decref(manifest);
    return status;
}

static kb_status run(kb_args *args) {
    const char *output = kb_arg(args, "output") ? kb_arg(args, "output") : "kbake.json";
    output = kb_same(output, "-") ? NULL : output;
    const char *dir = output ? kb_dirname(args->arena, output) : ".";
    draft d = {.args = args, .dir = kb_real_path(args->arena, dir)};
    source *sources = kb_alloc(args->arena, args->operands.count, sizeof *sources);
    KB_TRY(!d.dir ? kb_fail_errno("open", dir) : sources ? KBAKE_OK : KBAKE_ERROR_MEMORY);
    if (output && access(output, F_OK) == 0)
        return kb_fail(KBAKE_ERROR_IO, "%s: it already exists; name another file with -o", output);
    d.modules = json_array();
    d.defines = json_object();
    kb_status status = kb_checked(read_sources(&d, sources));
    status = status ? status : write_manifest(&d, output);
    json_decref(d.modules);
    json_decref(d.defines);
    return status;
}

static const kb_option options[] = {
    {"output", 'o', "MANIFEST", "the file to write (default kbake.json), or - for standard output", 0},
    {"name", 0, "NAME", "the archive's name (default: the first module's)", 0},
    {"arch", 0, "TARGET",
     "a target, alias or group (default sm_80 and sm_90; for .hip files gfx908 and gfx90a)", KB_REPEATS},
    {"include-dir", 'I', "DIR", "a folder of headers", KB_REPEATS},
    {"define", 'D', "NAME[=VALUE]", "a macro", KB_REPEATS},
    {0}};

const kb_command kb_init_command = {.name = "init",
                                    .operands = "FILE...",
                                    .summary = "Write a manifest for some kernel sources",
                                    .options = {options},
                                    .run = run};
