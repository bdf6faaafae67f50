#include "matrix/summary.h"

#include "util/output.h"

#include <stdio.h>

/* One module for one vendor, over all its parts. */
typedef struct {
    const kb_unit *unit;
    kb_unit_tally tally;
    size_t variants;
    uint64_t bytes;
    kb_strings compilers;
} line;

typedef KB_LIST(line) line_list;

static line_list lines_of(const kb_summary *summary, kb_arena *arena, kb_unit_tally *total) {
    const kb_plan *plan = summary->plan;
    const kb_catalog *catalog = &plan->manifest->catalog;
    size_t *line_of = kb_alloc(arena, catalog->units.count, sizeof *line_of);
    line_list lines = {0};
    *total = (kb_unit_tally){0};
    for (size_t i = 0; line_of && i < catalog->units.count; i++) {
        const kb_unit *unit = &catalog->units.at[i];
        const kb_unit_tally *own = &summary->tallies[i];
        if (!i || unit->backend != unit[-1].backend || !kb_same(unit->module, unit[-1].module))
            KB_ADD(arena, lines, (line){.unit = unit});
        if (kb_no_memory() || !lines.count)
            return (line_list){0};
        line_of[i] = lines.count - 1;
        kb_unit_tally *sums[] = {&lines.at[line_of[i]].tally, total};
        for (size_t j = 0; j < KB_COUNT(sums); j++) {
            sums[j]->compiled += own->compiled;
            sums[j]->compiled_fallbacks += own->compiled_fallbacks;
            sums[j]->cached += own->cached;
            sums[j]->seconds += own->seconds;
            sums[j]->refusal = own->refusal ? own->refusal : sums[j]->refusal;
        }
    }
    for (size_t i = 0; lines.count && i < plan->cells.list.count; i++)
        lines.at[line_of[plan->cells.list.at[i].unit]].variants +=
            plan->cells.list.at[i].form == KB_FORM_IMAGE;
    for (size_t i = 0; lines.count && i < plan->variants.count; i++) {
        line *its = &lines.at[line_of[plan->variants.at[i].cell.unit]];
        its->bytes += summary->contents->entries.at[i].size;
        kb_strings_add_new(arena, &its->compilers, summary->contents->entries.at[i].compiler);
    }
    return lines;
}

static json_t *line_json(const line *each) {
    return json_pack("{s:s, s:s, s:s, s:o, s:I, s:I, s:I, s:f, s:I}", "name", each->unit->module, "vendor",
                     kb_backend_name(each->unit->backend), "compiler",
                     kb_compiler_names[each->unit->built_by], "compilers", kb_json_strings(&each->compilers),
                     "variants", (json_int_t)each->variants, "compiled", (json_int_t)each->tally.compiled,
                     "cached", (json_int_t)each->tally.cached, "compile_seconds", each->tally.seconds,
                     "raw_bytes", (json_int_t)each->bytes);
}

json_t *kb_summary_json(const kb_summary *summary, kb_arena *arena) {
    kb_unit_tally total;
    line_list lines = lines_of(summary, arena, &total);
    kb_plan_counts counts = kb_plan_count(summary->plan);
    const kb_sizes *sizes = &summary->sizes;
    json_t *modules = json_array();
    KB_EACH (each, lines)
        if (each->compilers.count)
            json_array_append_new(modules, line_json(each));
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:I, s:{s:f, s:f, s:f}, s:{s:I, s:I, s:I, s:I, s:I, s:I}, s:o, s:o}",
        "variants", (json_int_t)counts.variants, "compiled", (json_int_t)total.compiled, "reused",
        (json_int_t)(counts.variants - total.compiled), "bytes", (json_int_t)sizes->total, "distinct",
        (json_int_t)counts.distinct, "cached", (json_int_t)total.cached, "fallbacks_compiled",
        (json_int_t)total.compiled_fallbacks, "seconds", "plan", summary->plan_seconds, "compile",
        summary->compile_seconds, "pack", summary->pack_seconds, "sizes", "images",
        (json_int_t)sizes->code[KB_FORM_IMAGE], "lto", (json_int_t)sizes->code[KB_FORM_LTO], "ptx",
        (json_int_t)sizes->code[KB_FORM_PTX], "sources", (json_int_t)sizes->sources, "index",
        (json_int_t)sizes->index, "uncompressed_code", (json_int_t)sizes->raw_code, "modules", modules,
        "warnings", kb_json_strings(&summary->plan->manifest->warnings));
}

void kb_summary_print(const kb_summary *summary, kb_arena *arena) {
    kb_unit_tally total;
    line_list lines = lines_of(summary, arena, &total);
    kb_plan_counts counts = kb_plan_count(summary->plan);
    const kb_sizes *sizes = &summary->sizes;
    kb_strings rows = {0};
    kb_strings_add(arena, &rows, "module\tvariants\tcompiled\tcached\tcompile time\tcode\tcompiler");
    KB_EACH (each, lines)
        if (each->compilers.count)
            kb_strings_add(
                arena, &rows,
                kb_format(arena, "%s (%s)\t%zu\t%zu\t%zu\t%.1f s\t%s\t%s: %s", each->unit->module,
                          kb_backend_name(each->unit->backend), each->variants, each->tally.compiled,
                          each->tally.cached, each->tally.seconds, kb_size_text(arena, each->bytes),
                          kb_compiler_names[each->unit->built_by], kb_join(arena, &each->compilers, "; ")));
    kb_print_table(&rows);
    KB_EACH (each, lines)
        if (each->tally.refusal)
            printf("%s (%s) takes the toolchain, because %s\n", each->unit->module,
                   kb_backend_name(each->unit->backend), each->tally.refusal);
    printf("time: plan %.2f s, compile %.2f s, pack and sign %.2f s\n", summary->plan_seconds,
           summary->compile_seconds, summary->pack_seconds);
    printf("size: images %s, fallbacks %s (together %s uncompressed), sources %s, index %s\n",
           kb_size_text(arena, sizes->code[KB_FORM_IMAGE]),
           kb_size_text(arena, sizes->code[KB_FORM_LTO] + sizes->code[KB_FORM_PTX]),
           kb_size_text(arena, sizes->raw_code), kb_size_text(arena, sizes->sources),
           kb_size_text(arena, sizes->index));
    printf("wrote %s, %s: %zu variants, %zu compiled, %zu reused\n", summary->output,
           kb_size_text(arena, sizes->total), counts.variants, total.compiled,
           counts.variants - total.compiled);
}
