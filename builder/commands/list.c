#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "manifest/target_list.h"
#include "pack/listing.h"
#include "pack/writer.h"
#include "util/output.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    kb_args *args;
    kb_listing listing;
    json_t *description;
    kb_strings rows, notes;
} lister;

static void add_json(lister *l, const kb_cell *cell, const kb_row *row, const kb_image *image,
                     kb_arena *scratch) {
    const kb_catalog *catalog = &l->listing.reader->catalog;
    json_t *entry = kb_cell_json(catalog, cell, &row->key), *kernels = json_array(),
           *variables = json_array();
    for (size_t i = 0; i < image->kernels.count; i++) {
        const kb_kernel_info *kernel = &image->kernels.at[i];
        json_array_append_new(
            kernels,
            json_pack("{s:o, s:o, s:o, s:i, s:i, s:i, s:i, s:i, s:i, s:o}", "name",
                      kb_json_text(kb_kernel_name(&catalog->units.at[cell->unit], image, i)), "symbol",
                      kb_json_text(kernel->symbol), "signature", kb_json_text(kernel->signature),
                      "max_threads", kernel->max_threads, "min_blocks", kernel->min_blocks, "registers",
                      kernel->registers, "spill_bytes", kernel->spill_bytes, "local_bytes",
                      kernel->local_bytes, "shared_bytes", kernel->shared_bytes, "parameters",
                      image->format_1 ? json_null()
                                      : kb_json_parameters(kernel->parameters.at, kernel->parameters.count)));
        kb_json_add_shapes(json_array_get(kernels, i), kernel->shapes.block, kernel->shapes.cluster,
                           kernel->shapes.grid_counts_clusters);
        kb_json_add_bodies(json_array_get(kernels, i),
                           kb_kernel_name(&catalog->units.at[cell->unit], image, i), image->specialised,
                           image->left_alone, scratch);
    }
    KB_EACH (variable, image->variables)
        json_array_append_new(variables, json_pack("{s:o, s:o}", "name", kb_json_text(variable->name),
                                                   "symbol", kb_json_text(variable->symbol)));
    json_object_set_new(entry, "compiler", kb_json_text(image->compiler));
    const kb_target_ops *ops = kb_backends[catalog->units.at[cell->unit].backend].targets;
    json_object_set_new(entry, "code_object_version",
                        ops->code_version
                            ? json_integer(ops->code_version(image->parts.at[0], &(unsigned){0}))
                            : json_null());
    json_object_set_new(entry, "bytes", json_integer((json_int_t)kb_code_size(image)));
    json_object_set_new(entry, "stored_bytes", json_integer(row->ref.size));
    json_object_set_new(entry, "kernels", kernels);
    json_object_set_new(entry, "variables", variables);
    json_array_append_new(json_object_get(l->description, cell->form ? "fallbacks" : "variants"), entry);
}

static void add_rows(lister *l, const kb_cell *cell, const kb_row *row, const kb_image *image,
                     kb_arena *scratch) {
    const kb_catalog *catalog = &l->listing.reader->catalog;
    for (size_t i = 0; i < image->kernels.count; i++) {
        const kb_kernel_info *kernel = &image->kernels.at[i];
        const char *variant =
            i ? "\t\t\t\t\t\t\t\t"
              : kb_format(scratch, "%s\t%zu\t%" PRIu32, kb_cell_columns(catalog, cell, &row->key, scratch),
                          kb_code_size(image), row->ref.size);
        kb_strings_add(l->args->arena, &l->rows,
                       kb_format(l->args->arena, "%s\t%s\t%s\t%u\t%u\t%u", variant,
                                 kb_kernel_name(&catalog->units.at[cell->unit], image, i),
                                 kernel->max_threads ? kb_format(scratch, "%u", kernel->max_threads) : "-",
                                 kernel->registers, kernel->spill_bytes, kernel->shared_bytes));
    }
    const char *const lines[][2] = {{"specialised", image->specialised},
                                    {"not specialised", image->left_alone}};
    for (size_t i = 0; i < KB_COUNT(lines); i++) {
        kb_strings kernels = kb_split(scratch, lines[i][1], "\n");
        KB_EACH (line, kernels)
            kb_strings_add(l->args->arena, &l->notes,
                           kb_format(l->args->arena, "%s, %s: %s %s\n", catalog->units.at[cell->unit].module,
                                     cell->mode, lines[i][0], *line));
    }
}

static kb_status add_cell(lister *l, const kb_cell *cell) {
    const kb_row *row = &l->listing.rows.at[cell->entry];
    kb_arena scratch = {0};
    kb_image image;
    kb_status status = kb_listing_image(&l->listing, cell, &scratch, &image);
    if (!status && l->args->json)
        add_json(l, cell, row, &image, &scratch);
    else if (!status)
        add_rows(l, cell, row, &image, &scratch);
    kb_arena_free(&scratch);
    return status;
}

/* Adds to each module of the description whether its sources are stored, and lists those whose are. */
static kb_status note_sources(lister *l, kb_strings *holders) {
    const kb_catalog *catalog = &l->listing.reader->catalog;
    for (size_t i = 0; i < catalog->units.count; i++) {
        const kb_unit *unit = &catalog->units.at[i];
        kb_key key = kb_tree_key(&unit->scan.tree);
        kb_ref ref;
        bool held;
        KB_TRY(kb_reader_find(l->listing.reader, &key, &ref, &held));
        json_object_set_new(json_array_get(json_object_get(l->description, "modules"), i), "holds_sources",
                            json_boolean(held));
        if (held && (!holders->count || !kb_same(holders->at[holders->count - 1], unit->module)))
            kb_strings_add(l->args->arena, holders, unit->module);
    }
    return KBAKE_OK;
}

static kb_status list(lister *l) {
    kb_args *args = l->args;
    const char *module = kb_arg(args, "module");
    kb_trust trust;
    kb_targets only = {0};
    KB_TRY(kb_read_trust(args, &trust));
    kb_strings archs = kb_arg_list(args, "arch");
    KB_EACH (list, archs)
        KB_TRY(kb_read_target_list(*list, args->arena, &only, &only));
    KB_TRY(kb_listing_open(args->operands.at[0], trust.count ? &trust : NULL, args->arena, &l->listing));
    const kb_reader *reader = l->listing.reader;
    const kb_header *header = &reader->header;
    l->description = kb_describe(header->name, header->version, header->generation, &reader->catalog);
    json_object_set_new(l->description, "verified", json_boolean(trust.count));
    kb_strings holders = {0};
    KB_TRY(note_sources(l, &holders));
    kb_strings signers = kb_key_ids(&reader->front, args->arena);
    const kb_cells *cells = &l->listing.cells;
    const char *shard = kb_format(args->arena, "%u/%u", cells->shard, cells->shards);
    json_object_set_new(l->description, "key_ids", kb_json_strings(&signers));
    json_object_set_new(l->description, "shard", cells->shards ? json_string(shard) : json_null());
    json_object_set_new(l->description, "variants", json_array());
    json_object_set_new(l->description, "fallbacks", json_array());
    kb_strings_add(args->arena, &l->rows,
                   KB_CELL_HEADINGS "\tbytes\tstored\tkernel\tthreads\tregisters\tspills\tshared");
    KB_EACH (cell, l->listing.cells.list)
        if ((!module || kb_same(module, reader->catalog.units.at[cell->unit].module)) &&
            (!only.count || kb_targets_have(&only, cell->target)))
            KB_TRY(add_cell(l, cell));
    if (args->json)
        return kb_print_json(json_incref(l->description));
    printf("%s%s%s, generation %" PRIu64 "%s%s, %s; %s%s%s\n", header->name, *header->version ? " " : "",
           header->version, header->generation, cells->shards ? ", shard " : "", cells->shards ? shard : "",
           kb_size_text(args->arena, header->file_size), signers.count ? "signed by " : "unsigned",
           kb_join(args->arena, &signers, " and "),
           !signers.count ? ""
           : trust.count  ? " (trusted)"
                          : " (not checked)");
    kb_print_table(&l->rows);
    kb_strings_sort(&l->notes);
    fputs(kb_join(args->arena, &l->notes, ""), stdout);
    printf("holds %s%s\n", holders.count ? "the sources of " : "no sources",
           kb_join(args->arena, &holders, ", "));
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    lister l = {.args = args};
    kb_status status = list(&l);
    json_decref(l.description);
    kb_listing_close(&l.listing);
    return status;
}

static const kb_option options[] = {KB_TRUST_OPTION(0),
                                    {"module", 0, "NAME", "only this module", 0},
                                    {"arch", 0, "TARGET", "only these targets", 0},
                                    {0}};

const kb_command kb_list_command = {.name = "list",
                                    .operands = "A.kba",
                                    .summary =
                                        "Show an archive's variants, with their registers, spills and sizes",
                                    .options = {options},
                                    .run = run};
