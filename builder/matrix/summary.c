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
    return json_pack("{s:s, s:s, s:s, s:o, s:I, s:I, s:I, s:f, s:I, s:o*}", "name", each->unit->module,
                     "vendor", kb_backend_name(each->unit->backend), "compiler",
                     kb_compiler_names[each->unit->built_by], "compilers", kb_json_strings(&each->compilers),
                     "variants", (json_int_t)each->variants, "compiled", (json_int_t)each->tally.compiled,
                     "cached", (json_int_t)each->tally.cached, "compile_seconds", each->tally.seconds,
                     "raw_bytes", (json_int_t)each->bytes, "refusal",
                     each->tally.refusal ? kb_json_text(each->tally.refusal) : NULL);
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

static size_t count_of(const json_t *object, const char *name) {
    return (size_t)json_integer_value(json_object_get(object, name));
}

static const char *text_of(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

static double time_of(const json_t *object, const char *name) {
    return json_real_value(json_object_get(object, name));
}

static void count_as_cached(json_t *counts) {
    json_integer_set(json_object_get(counts, "cached"),
                     (json_int_t)count_of(counts, "cached") + (json_int_t)count_of(counts, "compiled"));
    json_integer_set(json_object_get(counts, "compiled"), 0);
}

void kb_summary_repeat(json_t *summary, double seconds) {
    json_t *times = json_object_get(summary, "seconds"), *module;
    size_t i;
    json_array_foreach (json_object_get(summary, "modules"), i, module) {
        count_as_cached(module);
        json_real_set(json_object_get(module, "compile_seconds"), 0);
        json_object_del(module, "refusal");
    }
    count_as_cached(summary);
    json_integer_set(json_object_get(summary, "reused"), (json_int_t)count_of(summary, "variants"));
    json_integer_set(json_object_get(summary, "fallbacks_compiled"), 0);
    json_real_set(json_object_get(times, "plan"), seconds);
    json_real_set(json_object_get(times, "compile"), 0);
    json_real_set(json_object_get(times, "pack"), 0);
}

static const char *row_of(const json_t *module, kb_arena *arena) {
    kb_strings compilers = {0};
    const json_t *compiler;
    size_t i;
    json_array_foreach (json_object_get(module, "compilers"), i, compiler)
        kb_strings_add(arena, &compilers, json_string_value(compiler));
    return kb_format(arena, "%s (%s)\t%zu\t%zu\t%zu\t%.1f s\t%s\t%s: %s", text_of(module, "name"),
                     text_of(module, "vendor"), count_of(module, "variants"), count_of(module, "compiled"),
                     count_of(module, "cached"), time_of(module, "compile_seconds"),
                     kb_size_text(arena, count_of(module, "raw_bytes")), text_of(module, "compiler"),
                     kb_join(arena, &compilers, "; "));
}

void kb_summary_print(const json_t *summary, const char *output, kb_arena *arena) {
    const json_t *modules = json_object_get(summary, "modules"), *sizes = json_object_get(summary, "sizes"),
                 *times = json_object_get(summary, "seconds"), *module;
    kb_strings rows = {0};
    size_t i;
    kb_strings_add(arena, &rows, "module\tvariants\tcompiled\tcached\tcompile time\tcode\tcompiler");
    json_array_foreach (modules, i, module)
        kb_strings_add(arena, &rows, row_of(module, arena));
    kb_print_table(&rows);
    json_array_foreach (modules, i, module)
        if (text_of(module, "refusal"))
            printf("%s (%s) takes the toolchain, because %s\n", text_of(module, "name"),
                   text_of(module, "vendor"), text_of(module, "refusal"));
    printf("time: plan %.2f s, compile %.2f s, pack and sign %.2f s\n", time_of(times, "plan"),
           time_of(times, "compile"), time_of(times, "pack"));
    printf("size: images %s, fallbacks %s (together %s uncompressed), sources %s, index %s\n",
           kb_size_text(arena, count_of(sizes, "images")),
           kb_size_text(arena, count_of(sizes, "lto") + count_of(sizes, "ptx")),
           kb_size_text(arena, count_of(sizes, "uncompressed_code")),
           kb_size_text(arena, count_of(sizes, "sources")), kb_size_text(arena, count_of(sizes, "index")));
    printf("wrote %s, %s: %zu variants, %zu compiled, %zu reused\n", output,
           kb_size_text(arena, count_of(summary, "bytes")), count_of(summary, "variants"),
           count_of(summary, "compiled"), count_of(summary, "reused"));
}
