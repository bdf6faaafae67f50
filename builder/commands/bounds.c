#include "base/file.h"
#include "base/temp.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/shared_options.h"
#include "manifest/dump.h"
#include "manifest/manifest.h"
#include "manifest/sets.h"
#include "model/variant.h"
#include "util/output.h"

#include <stdio.h>

static bool is_manifest(const char *text) {
    json_t *root = json_loads(text, 0, NULL);
    bool found = json_is_string(json_object_get(root, "name")) &&
                 (json_object_get(root, "modules") || json_object_get(root, "commands"));
    json_decref(root);
    return found;
}

/* The set, and the one that it falls back on. */
static kb_status load_layers(kb_args *args, const kb_bounds_set *layers[2], kb_dump_names *names,
                             kb_strings *warnings) {
    const char *path = args->operands.at[0], *text;
    KB_TRY(kb_arg(args, "names") ? kb_load_dump_names(kb_arg(args, "names"), args->arena, names) : KBAKE_OK);
    KB_TRY(kb_read_bounds_text(path, names, args->arena, &text));
    if (is_manifest(text)) {
        kb_manifest manifest;
        kb_choice choice;
        KB_TRY(kb_manifest_load(path, NULL, args->arena, &manifest));
        KB_TRY(kb_choose(&manifest.catalog, &(kb_request){.bounds = kb_arg(args, "bounds")}, args->arena,
                         &choice));
        layers[0] = choice.bounds[1], layers[1] = choice.bounds[2];
        *names = names->kernels.count ? *names : manifest.catalog.dump;
        return KBAKE_OK;
    }
    if (kb_arg(args, "bounds"))
        return kb_usage_error(args, "--bounds chooses among a manifest's sets, and %s is not a manifest",
                              path);
    kb_bounds_set *set = kb_alloc(args->arena, 1, sizeof *set);
    layers[0] = set;
    return set ? kb_bounds_from_text(text, path, args->arena, warnings, set) : KBAKE_ERROR_MEMORY;
}

/* The row in force for each kernel and parameter. */
static kb_bounds_set column_for(const kb_bounds_set *layers[2], const kb_target *target, kb_arena *arena) {
    kb_bounds_set column = {0};
    for (size_t i = 0; i < 2 && layers[i]; i++)
        KB_EACH (row, layers[i]->rows)
            if (row == kb_bounds_find(layers[i], row->name, *row->parameter, target) &&
                !kb_bounds_find(i ? layers[0] : NULL, row->name, *row->parameter, target))
                kb_bounds_add(arena, &column, *row);
    return column;
}

static kb_status print_json(const kb_bounds_set *column, const kb_target *target) {
    json_t *kernels = json_object(), *parameters = json_object();
    KB_EACH (row, column->rows) {
        const kb_bound *bound = &row->bound;
        if (*row->parameter)
            json_object_set_new(parameters, row->name, json_string(row->parameter));
        else if (bound->threads)
            json_object_set_new(kernels, row->name,
                                json_pack("{s:i, s:i, s:i}", "max_threads", bound->threads, "min_blocks",
                                          bound->blocks ? bound->blocks : 1, "grid", bound->grid));
    }
    return kb_print_json(
        json_pack("{s:s, s:o, s:o}", "arch", target->name, "kernels", kernels, "parameters", parameters));
}

static kb_status make_dump(kb_args *args, const kb_bounds_set *column, const kb_target *target,
                           const kb_dump_names *names, kb_bytes *out_dump) {
    kb_strings left_out = {0};
    if (!names->kernels.count || !kb_arg(args, "output"))
        return kb_usage_error(args, "--dump needs -o, and --names or a manifest with \"o2_dump\"");
    kb_status status = kb_write_dump(column, target, names, args->arena, &left_out, out_dump);
    if (status)
        return kb_fail(status, "%s: for %s, %s", args->operands.at[0], target->name, kb_error());
    if (left_out.count)
        kb_warn("%s: the dump has no place for %s%s", args->operands.at[0], left_out.at[0],
                left_out.count > 1 ? kb_format(args->arena, " and %zu more", left_out.count - 1) : "");
    return KBAKE_OK;
}

static kb_status check_output(kb_args *args) {
    const char *output = kb_arg(args, "output"), *inputs[] = {args->operands.at[0], kb_arg(args, "names")};
    const char *written = output ? kb_real_path(args->arena, output) : NULL;
    for (size_t i = 0; written && i < KB_COUNT(inputs) && inputs[i]; i++) {
        const char *input = kb_real_path(args->arena, inputs[i]);
        if (input && kb_same(written, input))
            return kb_fail(KBAKE_ERROR_IO, "%s: this is the %s itself, and will not be overwritten", output,
                           i ? "list of names" : "table");
    }
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    const kb_bounds_set *layers[2] = {NULL, NULL};
    kb_strings warnings = {0};
    kb_dump_names names = {0};
    kb_target target;
    kb_buf text = {0};
    const char *arch;
    KB_TRY(kb_arch_from_args(args, &arch));
    KB_TRY(kb_target_parse(arch, &target));
    KB_TRY(load_layers(args, layers, &names, &warnings));
    KB_TRY(check_output(args));
    KB_EACH (warning, warnings)
        kb_warn("%s", *warning);
    kb_bounds_set column = column_for(layers, &target, args->arena);
    kb_buf_printf(&text, "// Launch bounds for %s: threads, blocks per multiprocessor, forced grid\n",
                  target.name);
    KB_EACH (row, column.rows)
        kb_bounds_print(&text, kb_arg(args, "o2"), row);
    kb_bytes file = kb_buf_take(&text, args->arena);
    KB_TRY(kb_arg(args, "dump") ? make_dump(args, &column, &target, &names, &file) : KBAKE_OK);
    KB_TRY(kb_arg(args, "output") ? kb_replace_file(kb_arg(args, "output"), file, 0666) : KBAKE_OK);
    if (args->json)
        return print_json(&column, &target);
    if (!kb_arg(args, "output"))
        fputs((const char *)file.data, stdout);
    return KBAKE_OK;
}

static const kb_option options[] = {
    {"arch", 0, "TARGET", "the target or alias whose column to take", KB_REQUIRED},
    {"bounds", 0, "SET", "the set, when TABLE is a manifest (default: its first)", 0},
    {"output", 'o', "FILE.h", "write the bounds file, in place of printing it", 0},
    {"o2", 0, NULL, "spell the macros as ALICE O2 does: GPUCA_LB_kernel", 0},
    {"dump", 0, NULL, "write O2's binary dump", 0},
    {"names", 0, "NAMES.json", "the ordered names of a dump that is read or written", 0},
    {0}};

const kb_command kb_bounds_command = {.name = "bounds",
                                      .operands = "TABLE",
                                      .summary =
                                          "Print one target's column of a table or manifest as a bounds file",
                                      .options = {options},
                                      .run = run};
