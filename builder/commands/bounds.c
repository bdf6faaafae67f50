#include "base/file.h"
#include "base/temp.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/shared_options.h"
#include "manifest/manifest.h"
#include "manifest/sets.h"
#include "model/variant.h"
#include "util/output.h"

#include <stdio.h>

static bool is_manifest(const char *text) {
    json_t *root = json_loads(text, 0, NULL);
    bool found = json_is_array(json_object_get(root, "modules")) && json_object_get(root, "archs");
    json_decref(root);
    return found;
}

/* The set, and the one that it falls back on. */
static kb_status load_layers(kb_args *args, const kb_bounds_set *layers[2], kb_strings *warnings) {
    const char *path = args->operands.at[0], *text;
    KB_TRY(kb_blame_size(path, kb_read_text(path, args->arena, &text)));
    if (is_manifest(text)) {
        kb_manifest manifest;
        kb_choice choice;
        KB_TRY(kb_manifest_load(path, NULL, args->arena, &manifest));
        KB_TRY(kb_choose(&manifest.catalog, &(kb_request){.bounds = kb_arg(args, "bounds")}, args->arena,
                         &choice));
        layers[0] = choice.bounds[1], layers[1] = choice.bounds[2];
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

static kb_status check_output(kb_args *args) {
    const char *output = kb_arg(args, "output");
    const char *written = output ? kb_real_path(args->arena, output) : NULL,
               *table = kb_real_path(args->arena, args->operands.at[0]);
    return written && table && kb_same(written, table)
               ? kb_fail(KBAKE_ERROR_IO, "%s: this is the table itself, and will not be overwritten", output)
               : KBAKE_OK;
}

static kb_status run(kb_args *args) {
    const kb_bounds_set *layers[2] = {NULL, NULL};
    kb_strings warnings = {0};
    kb_target target;
    kb_buf text = {0};
    const char *arch;
    KB_TRY(kb_arch_from_args(args, &arch));
    KB_TRY(kb_target_parse(arch, &target));
    KB_TRY(load_layers(args, layers, &warnings));
    KB_TRY(check_output(args));
    KB_EACH (warning, warnings)
        kb_warn("%s", *warning);
    kb_bounds_set column = column_for(layers, &target, args->arena);
    kb_buf_printf(&text, "// Launch bounds for %s: threads, blocks per multiprocessor, forced grid\n",
                  target.name);
    KB_EACH (row, column.rows)
        kb_bounds_print(&text, kb_arg(args, "o2") ? "GPUCA" : "KBAKE", row);
    kb_bytes file = kb_buf_take(&text, args->arena);
    KB_CHECK_MEMORY();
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
    {0}};

const kb_command kb_bounds_command = {.name = "bounds",
                                      .operands = "TABLE",
                                      .summary =
                                          "Print one target's column of a table or manifest as a bounds file",
                                      .options = {options},
                                      .run = run};
