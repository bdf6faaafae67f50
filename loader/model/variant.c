#include "model/variant.h"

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
    if (given(request->bounds_text)) {
        kb_bounds_set *file = kb_alloc(arena, 1, sizeof *file);
        KB_TRY(file ? kb_bounds_parse(request->bounds_text, request->bounds_path, arena, file)
                    : KBAKE_ERROR_MEMORY);
        out_choice->bounds[0] = file;
    }
    if (given(request->constants)) {
        kb_profile *values = kb_alloc(arena, 1, sizeof *values);
        KB_TRY(values ? kb_constants_parse(request->constants, profile, arena, values) : KBAKE_ERROR_MEMORY);
        out_choice->constants[0] = values;
    }
    return KBAKE_OK;
}

static const kb_bounds_row *find_row(const kb_choice *choice, const kb_use *use, const kb_target *target,
                                     const kb_target *device) {
    const kb_bounds_row *row = NULL;
    for (size_t layer = 0; !row && layer < KB_COUNT(choice->bounds); layer++) {
        row = kb_bounds_find(choice->bounds[layer], use->name, use->kind == KB_USE_PARAMETER, device);
        if (!row && target != device)
            row = kb_bounds_find(choice->bounds[layer], use->name, use->kind == KB_USE_PARAMETER, target);
    }
    return row;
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

kb_status kb_variant_make(const kb_unit *unit, const kb_choice *choice, const kb_target *target,
                          const kb_target *device, kb_form form, kb_arena *arena, kb_variant *out_variant) {
    const kb_uses *uses = &unit->scan.uses;
    bool forced = unit->deterministic && !choice->mode->deterministic;
    *out_variant = (kb_variant){.unit = unit,
                                .form = form,
                                .target = *target,
                                .mode = forced ? &kb_builtin_modes[KB_DETERMINISTIC] : choice->mode,
                                .values = kb_alloc(arena, uses->count, sizeof(kb_value))};
    if (!out_variant->values)
        return KBAKE_ERROR_MEMORY;
    for (size_t i = 0; i < uses->count; i++) {
        const kb_use *use = &uses->at[i];
        kb_value *value = &out_variant->values[i];
        if (use->kind == KB_USE_CONSTANT) {
            KB_TRY(find_constant(unit, choice, use->name, value));
            out_variant->generic |= value->in_memory;
            continue;
        }
        const kb_bounds_row *row = find_row(choice, use, target, device);
        value->parameter = row ? row->parameter : "";
        value->bound = row ? row->bound : (kb_bound){0};
        if (use->kind == KB_USE_BOUND && use->sized && !value->bound.threads)
            value->bound.threads = KB_DEFAULT_THREADS;
    }
    return KBAKE_OK;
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
    put_field(&codec, variant->mode->deterministic ? 'D' : 'M', variant->mode->flags[variant->target.vendor]);
    for (size_t i = 0; i < uses->count; i++) {
        const kb_value *value = &variant->values[i];
        if (uses->at[i].kind == KB_USE_BOUND) {
            put_field(&codec, 'B', uses->at[i].name);
            kb_put_number(&codec, value->bound.threads);
            kb_put_number(&codec, value->bound.blocks);
        } else if (uses->at[i].kind == KB_USE_PARAMETER) {
            put_field(&codec, 'P', uses->at[i].name);
            kb_put_string(&codec, value->parameter);
        } else {
            put_field(&codec, value->in_memory ? 'G' : 'C', uses->at[i].name);
            kb_put_number(&codec, value->constant->type);
            kb_put_number(&codec, value->constant->array ? value->constant->bits.count : 0);
            for (size_t j = 0; !value->in_memory && j < value->constant->bits.count; j++)
                kb_put_number(&codec, value->constant->bits.at[j]);
        }
    }
    return kb_key_of(&codec);
}

kb_key kb_tree_key(const kb_digest *tree) {
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake sources 1");
    kb_put_digest(&codec, tree);
    return kb_key_of(&codec);
}

kb_bound kb_kernel_bound(const kb_variant *variant, size_t kernel) {
    const kb_scan *scan = &variant->unit->scan;
    size_t use = kb_find_use(&scan->uses, KB_USE_BOUND, scan->kernel_bounds.at[kernel]);
    return use == KB_ABSENT ? (kb_bound){0} : variant->values[use].bound;
}

const char *kb_variant_bounds(const kb_variant *variant, kb_arena *arena) {
    const kb_uses *uses = &variant->unit->scan.uses;
    kb_buf text = {0};
    for (size_t i = 0; i < uses->count; i++) {
        const kb_value *value = &variant->values[i];
        if (uses->at[i].kind != KB_USE_CONSTANT && (value->bound.threads || *value->parameter))
            kb_bounds_print(&text, "KBAKE",
                            &(kb_bounds_row){.name = uses->at[i].name,
                                             .parameter = value->parameter,
                                             .bound = value->bound});
    }
    return kb_buf_take_text(&text, arena);
}
