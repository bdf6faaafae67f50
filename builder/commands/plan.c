#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "pack/listing.h"
#include "util/output.h"

#include <stdio.h>

static kb_status show(kb_args *args, kb_workshop *shop) {
    kb_manifest manifest;
    kb_plan plan;
    KB_TRY(kb_manifest_from_args(args, shop, &manifest));
    KB_TRY(kb_plan_from_args(args, &manifest, (kb_plan_options){0}, &plan));
    kb_plan_counts counts = kb_plan_count(&plan);
    if (args->json) {
        json_t *cells = json_array(), *fallbacks = json_array();
        KB_EACH (cell, plan.cells.list)
            json_array_append_new(cell->form ? fallbacks : cells,
                                  kb_cell_json(&manifest.catalog, cell, &plan.variants.at[cell->entry].key));
        return kb_print_json(json_pack("{s:s, s:I, s:I, s:o, s:o, s:o, s:o}", "name", manifest.name,
                                       "variants", (json_int_t)counts.variants, "distinct",
                                       (json_int_t)counts.distinct, "cells", cells, "fallbacks", fallbacks,
                                       "inputs", kb_json_strings(&manifest.inputs), "warnings",
                                       kb_json_strings(&manifest.warnings)));
    }
    kb_strings rows = {0};
    kb_strings_add(args->arena, &rows, KB_CELL_HEADINGS);
    KB_EACH (cell, plan.cells.list)
        kb_strings_add(
            args->arena, &rows,
            kb_cell_columns(&manifest.catalog, cell, &plan.variants.at[cell->entry].key, args->arena));
    kb_print_table(&rows);
    printf("%s: %zu variants, of which %zu are distinct, and %zu for fallbacks\n", manifest.name,
           counts.variants, counts.distinct, counts.fallbacks);
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    kb_workshop shop = {0};
    kb_status status = show(args, &shop);
    kb_workshop_close(&shop);
    return status;
}

const kb_command kb_plan_command = {.name = "plan",
                                    .operands = "MANIFEST",
                                    .summary = "Show a manifest's matrix, and build nothing",
                                    .options = {kb_matrix_options, kb_workshop_options, kb_compiler_options},
                                    .run = run};
