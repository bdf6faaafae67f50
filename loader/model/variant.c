#include "model/variant.h"

#include "base/text.h"
#include "model/backend.h"
#include "model/names.h"

#include <stdlib.h>

const char *const kb_form_names[KB_FORMS] = {"image", "lto", "ptx"};

static const char *given(const char *text) {
    return text && *text ? text : NULL;
}

kb_choice kb_choice_of(const kb_catalog *catalog, const kb_mode *mode, const kb_bounds_set *set,
                       const kb_profile *profile) {
    kb_choice choice = {.mode = mode, .bounds = {NULL, set}, .constants = {NULL, profile}};
    for (size_t i = 0; !choice.bounds[2] && i < catalog->sets.count; i++)
        if (kb_same(catalog->sets.at[i].name, "default"))
            choice.bounds[2] = &catalog->sets.at[i];
    return choice;
}

kb_status kb_header_text_of(kb_bytes file, const char *path, kb_arena *arena, kb_header_text *out_header) {
    kb_status status = kb_decode_text(file, path, arena, &out_header->text);
    out_header->digest = kb_sha256(kb_bytes_of(out_header->text));
    return kb_checked(status);
}

kb_status kb_choose(const kb_catalog *catalog, const kb_request *request, kb_arena *arena,
                    kb_choice *out_choice) {
    const kb_mode *mode;
    const kb_bounds_set *set;
    const kb_profile *profile;
    KB_TRY(kb_find_mode(catalog, given(request->mode), &mode));
    KB_TRY(kb_find_set(catalog, given(request->bounds), &set));
    KB_TRY(kb_find_profile(catalog, given(request->profile), &profile));
    *out_choice = kb_choice_of(catalog, mode, set, profile);
    out_choice->generic = request->generic;
    if (request->bounds_file.size) {
        kb_bounds_set *file = kb_alloc(arena, 1, sizeof *file);
        KB_TRY(file ? kb_bounds_text(request->bounds_file, request->bounds_path, &catalog->dump, arena,
                                     &out_choice->bounds_text)
                    : KBAKE_ERROR_MEMORY);
        KB_TRY(kb_bounds_parse(out_choice->bounds_text, request->bounds_path, arena, file));
        out_choice->bounds[0] = file;
    }
    if (request->unsized && *catalog->header)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "a runtime_header needs the options' size");
    if (request->header) {
        kb_header_text *header = kb_alloc(arena, 1, sizeof *header);
        if (!*catalog->header)
            return kb_fail(KBAKE_ERROR_NOT_FOUND, "the manifest has no runtime_header");
        KB_TRY(header ? kb_header_text_of(kb_bytes_of(request->header), "", arena, header)
                      : KBAKE_ERROR_MEMORY);
        out_choice->header = header;
    }
    if (given(request->constants)) {
        kb_profile *values = kb_alloc(arena, 1, sizeof *values);
        KB_TRY(values ? kb_constants_parse(request->constants, profile, arena, values) : KBAKE_ERROR_MEMORY);
        out_choice->constants[0] = values;
    }
    return KBAKE_OK;
}

typedef struct {
    const kb_bounds_row *row;
    unsigned layer, rank;
} row_in_force;

/* For each name, the row of the first layer that has one: for the device if it can, and of the narrowest
 * column. */
typedef struct {
    kb_arena arena;
    bool exact_names;
    const kb_target *target, *device;
    kb_map ranks, of_bound, of_parameter;
    KB_LIST(row_in_force) rows;
} row_table;

static kb_bytes row_key(row_table *table, const char *name) {
    return kb_bytes_of(table->exact_names ? name : kb_name_plain(&table->arena, name));
}

static void add_row(row_table *table, const kb_bounds_row *row, unsigned layer) {
    enum { FOR_DEVICE = 1 << 16 };
    size_t rank = kb_map_get(&table->ranks, kb_bytes_of(row->column));
    if (rank == KB_ABSENT) {
        rank = kb_column_fit(row->column, table->device);
        rank = rank ? rank + FOR_DEVICE : kb_column_fit(row->column, table->target);
        kb_map_add(&table->arena, &table->ranks, kb_bytes_of(row->column), rank);
    }
    kb_backend_id backend = table->target->backend;
    if (!rank || (kb_on_request(backend) && kb_backends[backend].targets->has_no_threads && !*row->parameter))
        return;
    row_in_force found = {row, layer, (unsigned)rank};
    size_t at = kb_map_add(&table->arena, *row->parameter ? &table->of_parameter : &table->of_bound,
                           row_key(table, row->name), table->rows.count);
    if (at >= table->rows.count)
        KB_ADD(&table->arena, table->rows, found);
    else if (table->rows.at[at].layer == layer && table->rows.at[at].rank < rank)
        table->rows.at[at] = found;
}

/* Any row may be for a unit that lists no kernel. The others need only those that they name. */
static void add_layer(row_table *table, const kb_unit *unit, const kb_bounds_set *set, unsigned layer) {
    if (!unit->kernels.count) {
        KB_EACH (row, set->rows)
            add_row(table, row, layer);
        return;
    }
    KB_EACH (use, unit->scan.uses)
        for (size_t i = 0; use->kind != KB_USE_CONSTANT && i <= use->aliases.count; i++) {
            kb_indexes named = kb_bounds_named(set, i ? use->aliases.at[i - 1] : use->name, &table->arena);
            KB_EACH (index, named)
                add_row(table, &set->rows.at[*index], layer);
        }
}

static const kb_bounds_row *find_row(row_table *table, const kb_use *use) {
    const row_in_force *best = NULL;
    for (size_t i = 0; i <= use->aliases.count; i++) {
        size_t at = kb_map_get(use->kind == KB_USE_PARAMETER ? &table->of_parameter : &table->of_bound,
                               row_key(table, i ? use->aliases.at[i - 1] : use->name));
        if (at < table->rows.count && (!best || table->rows.at[at].layer < best->layer))
            best = &table->rows.at[at];
    }
    return best ? best->row : NULL;
}

static kb_status find_constant(const kb_unit *unit, const kb_choice *choice, const char *name,
                               kb_value *value) {
    value->constant = kb_profile_find(choice->constants[0], name);
    if (!value->constant)
        value->constant = kb_profile_find(choice->constants[1], name);
    if (!value->constant)
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "module '%s' uses the constant '%s', which profile '%s' lacks",
                       unit->module, name, choice->constants[1]->name);
    value->in_memory =
        choice->generic && (!unit->generic_names.count || kb_strings_have(&unit->generic_names, name));
    return KBAKE_OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const kb_rule *)a)->name, ((const kb_rule *)b)->name);
}

static kb_status fill_values(kb_variant *variant, const kb_choice *choice, row_table *table,
                             kb_arena *arena) {
    const kb_unit *unit = variant->unit;
    for (size_t i = 0; i < unit->scan.uses.count; i++) {
        const kb_use *use = &unit->scan.uses.at[i];
        kb_value *value = &variant->values[i];
        if (use->kind == KB_USE_CONSTANT) {
            KB_TRY(find_constant(unit, choice, use->name, value));
            variant->generic |= value->in_memory;
            continue;
        }
        const kb_bounds_row *row = find_row(table, use);
        value->parameter = row ? row->parameter : "";
        value->bound = row ? row->bound : (kb_bound){0};
        value->assumed = use->kind == KB_USE_BOUND && use->sized && !value->bound.threads;
        if (value->assumed)
            value->bound.threads = KB_DEFAULT_THREADS;
    }
    KB_EACH (each, table->rows)
        if (!unit->kernels.count && !*each->row->parameter)
            KB_ADD(arena, variant->rules, (kb_rule){each->row->name, each->row->bound, each->layer});
    if (variant->rules.count)
        qsort(variant->rules.at, variant->rules.count, sizeof *variant->rules.at, by_name);
    return kb_memory_status();
}

static bool names(const kb_strings *list, const char *name) {
    return !list->count || kb_strings_have(list, name);
}

bool kb_pattern_takes(const kb_pattern *pattern, const kb_choice *choice, const kb_mode *mode) {
    return names(&pattern->modes, mode->name) && names(&pattern->sets, choice->bounds[1]->name) &&
           names(&pattern->profiles, choice->constants[1]->name);
}

static bool holds(const kb_when *rule, const kb_choice *choice, const kb_mode *mode,
                  const kb_target *target) {
    bool taken = !rule->cells.archs.count;
    KB_EACH (column, rule->cells.archs)
        taken |= kb_column_takes(*column, target);
    return taken && kb_pattern_takes(&rule->cells, choice, mode);
}

/* A device with no rule of its own takes those of the target whose code it runs. */
static void find_rules(kb_variant *variant, const kb_choice *choice, const kb_target *device,
                       kb_arena *arena) {
    const kb_unit *unit = variant->unit;
    const kb_target *judged = &variant->target;
    if (judged->suffix && kb_same(judged->processor, device->processor))
        device = judged;
    KB_EACH (rule, unit->when)
        if (holds(rule, choice, variant->mode, device) && !holds(rule, choice, variant->mode, judged))
            judged = device;
    for (size_t i = 0; i < unit->when.count; i++)
        if (holds(&unit->when.at[i], choice, variant->mode, judged))
            KB_ADD(arena, variant->when, i);
}

kb_status kb_variant_make(const kb_unit *unit, const kb_choice *choice, const kb_target *target,
                          const kb_target *device, kb_form form, kb_arena *arena, kb_variant *out_variant) {
    bool forced = unit->deterministic && !choice->mode->deterministic;
    *out_variant = (kb_variant){.unit = unit,
                                .form = form,
                                .target = *target,
                                .mode = forced ? &kb_builtin_modes[KB_DETERMINISTIC] : choice->mode,
                                .values = kb_alloc(arena, unit->scan.uses.count, sizeof(kb_value))};
    if (!out_variant->values)
        return KBAKE_ERROR_MEMORY;
    if (choice->header && !kb_same_digest(&unit->scan.header, &(kb_digest){0}) &&
        !kb_same_digest(&unit->scan.header, &choice->header->digest))
        out_variant->header = choice->header;
    find_rules(out_variant, choice, device, arena);
    row_table table = {.exact_names = unit->scan.format_1, .target = target, .device = device};
    for (unsigned layer = 0; layer < KB_COUNT(choice->bounds); layer++)
        if (choice->bounds[layer])
            add_layer(&table, unit, choice->bounds[layer], layer);
    kb_status status = fill_values(out_variant, choice, &table, arena);
    kb_arena_free(&table.arena);
    return status;
}

kb_strings kb_variant_options(const kb_variant *variant, kb_arena *arena) {
    kb_strings options = {0};
    kb_strings_extend(arena, &options, &variant->unit->options);
    KB_EACH (rule, variant->when)
        kb_strings_extend(arena, &options, &variant->unit->when.at[*rule].options);
    return options;
}

static void put_field(kb_codec *codec, char tag, const char *text) {
    kb_put_number(codec, (uint8_t)tag);
    kb_put_string(codec, text);
}

/* docs/format.md gives this encoding. Archives depend on every byte of it. */
kb_key kb_variant_key(const kb_variant *variant) {
    const kb_uses *uses = &variant->unit->scan.uses;
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake variant 1");
    kb_put_digest(&codec, &variant->unit->scan.digest);
    put_field(&codec, 'F', kb_form_names[variant->form]);
    put_field(&codec, 'T', variant->target.name);
    put_field(&codec, variant->mode->deterministic ? 'D' : 'M',
              kb_mode_flags(variant->mode, variant->target.backend));
    for (size_t i = 0; i < uses->count; i++) {
        const kb_value *value = &variant->values[i];
        if (uses->at[i].kind == KB_USE_BOUND) {
            put_field(&codec, uses->at[i].macro ? 'b' : 'B', uses->at[i].name);
            kb_put_number(&codec, value->bound.threads);
            kb_put_number(&codec, value->bound.blocks);
        } else if (uses->at[i].kind == KB_USE_PARAMETER) {
            put_field(&codec, uses->at[i].macro ? 'p' : 'P', uses->at[i].name);
            kb_put_string(&codec, value->parameter);
        } else {
            put_field(&codec, value->in_memory ? 'G' : 'C', uses->at[i].name);
            kb_put_number(&codec, value->constant->type);
            kb_put_number(&codec, value->constant->array ? value->constant->bits.count : 0);
            for (size_t j = 0; !value->in_memory && j < value->constant->bits.count; j++)
                kb_put_number(&codec, value->constant->bits.at[j]);
        }
    }
    KB_EACH (rule, variant->rules) {
        put_field(&codec, 'R', rule->name);
        kb_put_number(&codec, rule->bound.threads);
        kb_put_number(&codec, rule->bound.blocks);
        kb_put_number(&codec, rule->layer);
    }
    KB_EACH (rule, variant->when) {
        put_field(&codec, 'W', "");
        kb_put_number(&codec, *rule);
    }
    if (variant->header) {
        put_field(&codec, 'H', "");
        kb_put_digest(&codec, &variant->header->digest);
    }
    if (kb_is_specialised(variant)) {
        put_field(&codec, 'S', "");
        kb_put_bytes(&codec, variant->unit->bodies.data, variant->unit->bodies.size);
    }
    return kb_key_of(&codec);
}

kb_key kb_tree_key(const kb_digest *tree) {
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake sources 1");
    kb_put_digest(&codec, tree);
    return kb_key_of(&codec);
}

const char *kb_variant_bounds(const kb_variant *variant, kb_arena *arena) {
    const kb_uses *uses = &variant->unit->scan.uses;
    kb_buf text = {0};
    for (size_t i = 0; i < uses->count; i++) {
        const kb_value *value = &variant->values[i];
        if (uses->at[i].kind != KB_USE_CONSTANT && (value->bound.threads || *value->parameter))
            kb_bounds_print(&text, false,
                            &(kb_bounds_row){.name = uses->at[i].name,
                                             .parameter = value->parameter,
                                             .bound = value->bound});
    }
    KB_EACH (rule, variant->rules)
        if (rule->bound.threads && kb_find_use(uses, KB_USE_BOUND, rule->name) == KB_ABSENT)
            kb_bounds_print(&text, false,
                            &(kb_bounds_row){.name = rule->name, .parameter = "", .bound = rule->bound});
    return kb_buf_take_text(&text, arena);
}
