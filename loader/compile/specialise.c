/* The code with more bodies is held against the code without. A definition that makes it worse, or that the
 * compiler refuses, is tried in a more careful way, and in the end left alone. */
#include "compile/specialise.h"

#include "base/text.h"

typedef struct {
    kb_guards guards;
    unsigned threads;   /* a bound that keeps its largest block, or 0 */
    const char *reason; /* why it is left alone */
} treatment;

typedef struct {
    kb_declarations *d;
    kb_arena *arena;
    const kb_image *plain;
    kb_bodies *bodies;     /* for each of its kernels */
    const char **reasons;  /* likewise */
    treatment *treatments; /* for each declaration */
    unsigned shapes_in_functions;
} specialiser;

static bool span_has(const kb_text *text, kb_span span, const char *words, kb_token *out_word) {
    kb_lexer lexer = kb_lexer_in(text->text, span);
    while ((*out_word = kb_lex_code(&lexer)).kind != KB_TOKEN_END)
        if (kb_token_is(*out_word, words))
            return true;
    return false;
}

/* A compiler that folds one of these may round in another way than the GPU. */
static bool calls_inexact(const kb_text *text, kb_span span, kb_token *out_word) {
    static const char stems[] =
        "sin cos tan sincos sinpi cospi sincospi asin acos atan atan2 sinh cosh tanh asinh acosh atanh "
        "exp exp2 exp10 expm1 log log2 log10 log1p pow powi cbrt rcbrt rsqrt frsqrt_rn hypot rhypot "
        "norm3d norm4d rnorm3d rnorm4d erf erfc erfcx erfinv erfcinv normcdf normcdfinv lgamma tgamma "
        "j0 j1 jn y0 y1 yn fdivide";
    kb_lexer lexer = kb_lexer_in(text->text, span);
    while ((*out_word = kb_lex_code(&lexer)).kind != KB_TOKEN_END) {
        kb_token stem = *out_word;
        size_t prefix =
            kb_starts_with(stem.text, "__builtin_") ? strlen("__builtin_") : strspn(stem.text, "_h");
        if (stem.kind != KB_TOKEN_WORD || !kb_token_is_sign(kb_peek_code(lexer), '('))
            continue;
        for (int form = 0; form < 4; form++) { /* as it is, and without "__" or "h" before it and "f" after */
            stem = *out_word;
            stem.text += form & 1 ? prefix : 0, stem.start += form & 1 ? prefix : 0;
            stem.end -= form & 2 && lexer.text[stem.end - 1] == 'f';
            if (stem.start < stem.end && kb_token_is(stem, stems))
                return true;
        }
    }
    return false;
}

/* A template may be given a lambda from host code. */
static bool may_round_otherwise(const kb_build *b, const kb_declaration *declaration, kb_token *out_word) {
    if (calls_inexact(&b->texts.at[declaration->translation], declaration->site->body, out_word))
        return true;
    KB_EACH (text, b->texts) {
        KB_EACH (function, text->outline.functions)
            if (calls_inexact(text, function->body, out_word))
                return true;
        KB_EACH (body, text->outline.host_bodies)
            if (declaration->site->is_template && span_has(text, *body, "device", out_word) &&
                calls_inexact(text, *body, out_word))
                return true;
    }
    return false;
}

static const char *objection(const kb_build *b, const kb_declaration *declaration) {
    const kb_text *text = &b->texts.at[declaration->translation];
    kb_span body = declaration->site->body;
    kb_token word;
    bool asserts = span_has(text, body, "__assert_fail __assertfail", &word);
    if (span_has(text, body, asserts ? "__func__ __FUNCTION__" : "__func__ __FUNCTION__ __PRETTY_FUNCTION__",
                 &word))
        return kb_format(b->arena, "it reads %s, which would change", kb_token_copy(b->arena, word));
    if (b->variant->mode->deterministic && may_round_otherwise(b, declaration, &word))
        return kb_format(
            b->arena, "the mode is deterministic, and a compiler may work %s out to other bits than the GPU",
            kb_token_copy(b->arena, word));
    return NULL;
}

/* A bit for each of the block's axes, and then the grid's. */
static unsigned shapes_named(const kb_text *text, kb_span span) {
    kb_lexer lexer = kb_lexer_in(text->text, span);
    unsigned named = 0;
    for (kb_token token; (token = kb_lex_code(&lexer)).kind != KB_TOKEN_END;) {
        if (!kb_token_is(token, "blockDim gridDim"))
            continue;
        kb_lexer ahead = lexer;
        kb_token axis = kb_token_is_sign(kb_lex_code(&ahead), '.') ? kb_lex_code(&ahead) : token;
        named |= (kb_token_is(axis, "x y z") ? 1U << (*axis.text - 'x') : 7U) << (*token.text == 'g' ? 3 : 0);
    }
    return named;
}

/* The test of any other axis would cost instructions and save none. */
static unsigned shapes_read(const specialiser *s, const kb_indexes *owners) {
    unsigned read = s->shapes_in_functions;
    KB_EACH (index, *owners) {
        const kb_declaration *owner = &s->d->list.at[*index];
        read |= shapes_named(&s->d->build->texts.at[owner->translation], owner->site->body);
    }
    return read;
}

/* In deterministic mode reals stay variables: dropping a product with 1 would change a NaN's bits. A block
 * that another bounds set gave kbake_launch() will not come again. */
static kb_case fit_case(const specialiser *s, const kb_bodies *bodies, const kb_recorded *recorded,
                        const kb_case *wanted, unsigned shapes) {
    const kb_variant *variant = s->d->build->variant;
    kb_case fitted = {.values = kb_alloc(s->arena, bodies->fields.count, sizeof(kb_held))};
    uint64_t threads = 1;
    bool any = false;
    for (size_t i = 0; fitted.values && i < bodies->fields.count; i++) {
        const kb_field *field = &bodies->fields.at[i];
        size_t at = kb_find_field(&recorded->fields, field);
        if (at != KB_ABSENT && !field->varies &&
            !(variant->mode->deterministic && kb_types[field->type].is_real))
            fitted.values[i] = wanted->values[at];
        threads *= kb_field_kind_of(field) == KB_BLOCK_FIELD ? fitted.values[i].bits : 1;
    }
    if (bodies->kernel->bounded && !variant->unit->translations.count &&
        threads != bodies->kernel->max_threads)
        shapes = 0;
    for (size_t i = 0; fitted.values && i < bodies->fields.count; i++) {
        if (i < KB_SHAPE_FIELDS && !(shapes >> i & 1))
            fitted.values[i] = (kb_held){0};
        any |= fitted.values[i].is_known != 0;
    }
    return any ? fitted : (kb_case){0};
}

/* Another kernel may get these guards too, and have padding there, which an optimiser takes for anything. */
static void give_up_foreign_fields(const specialiser *s, kb_bodies *bodies, const kb_indexes *owners) {
    const kb_family *family = kb_family_of(s->d, bodies->kernel->signature);
    kb_strings types = kb_items_of(kb_name_parse(s->arena, bodies->kernel->signature).parameters, s->arena);
    KB_EACH (other, s->plain->kernels) {
        kb_indexes theirs = other != bodies->kernel && kb_family_of(s->d, other->signature) == family
                                ? kb_definitions_of(s->d, other)
                                : (kb_indexes){0};
        bool shares = false;
        KB_EACH (index, theirs)
            KB_EACH (own, *owners)
                shares |= *own == *index && !kb_guards_exclude(s->d, *own, bodies->kernel, other);
        if (!shares)
            continue;
        kb_strings others = kb_items_of(kb_name_parse(s->arena, other->signature).parameters, s->arena);
        kb_fields known = kb_fields_of(s->plain, (size_t)(other - s->plain->kernels.at), s->arena);
        for (size_t i = KB_SHAPE_FIELDS; i < bodies->fields.count; i++) {
            kb_field *field = &bodies->fields.at[i];
            size_t at = field->parameter;
            bool fits = at < types.count && at < others.count && kb_same(types.at[at], others.at[at]);
            for (size_t j = KB_SHAPE_FIELDS; j < known.count; j++)
                fits |= known.at[j].parameter == at && known.at[j].offset == field->offset &&
                        kb_field_size(&known.at[j]) == kb_field_size(field);
            field->varies |= !fits;
        }
    }
}

static void plan_kernel(specialiser *s, size_t index, const kb_recorded *recorded) {
    kb_bodies *bodies = &s->bodies[index];
    *bodies = (kb_bodies){&s->plain->kernels.at[index], kb_fields_of(s->plain, index, s->arena), {0}};
    kb_indexes owners = kb_definitions_of(s->d, bodies->kernel);
    unsigned shapes = shapes_read(s, &owners);
    give_up_foreign_fields(s, bodies, &owners);
    KB_EACH (wanted, recorded->cases) {
        kb_case fitted = fit_case(s, bodies, recorded, wanted, shapes);
        KB_EACH (other, bodies->cases)
            if (fitted.values &&
                memcmp(other->values, fitted.values, bodies->fields.count * sizeof(kb_held)) == 0)
                fitted.values = NULL;
        if (fitted.values)
            KB_ADD(s->arena, bodies->cases, fitted);
    }
    s->reasons[index] = !owners.count          ? "its definition was not found in the preprocessed text"
                        : !bodies->cases.count ? "none of the recorded values is of use in this variant"
                                               : NULL;
    for (size_t i = 0; !s->reasons[index] && i < owners.count; i++) {
        treatment *its = &s->treatments[owners.at[i]];
        its->reason =
            its->guards.kernels.count ? its->reason : objection(s->d->build, &s->d->list.at[owners.at[i]]);
        KB_ADD(s->arena, its->guards.kernels, bodies);
    }
}

static bool is_live(const treatment *its) {
    return its->guards.kernels.count && !its->reason;
}

/* With every live definition, or else only that one. The changes are left as they were. */
static kb_status make(specialiser *s, const treatment *only, kb_made *out_made) {
    kb_declarations *d = s->d;
    for (size_t i = 0; i < d->list.count; i++) {
        const treatment *its = &s->treatments[i];
        if (!is_live(its) || (only && its != only))
            continue;
        kb_write_guards(d, i, &its->guards);
        if (its->threads)
            d->list.at[i].change.bound = d->build->ops->bounds_attribute(its->threads, 1, s->arena);
    }
    kb_status status = kb_build_make(d->build, &d->order, out_made);
    for (size_t i = 0; i < d->list.count; i++) {
        kb_change *change = &d->list.at[i].change;
        change->before = change->opening = change->closing = NULL;
        change->bound = s->treatments[i].threads ? NULL : change->bound;
    }
    return kb_checked(status);
}

static const char *refusal(kb_arena *arena) {
    kb_strings lines = kb_split(arena, kb_error(), "\n");
    const char *line = "";
    for (size_t i = lines.count; i--;)
        line = strstr(lines.at[i], "error") || (!i && !*line) ? lines.at[i] : line;
    return kb_format(arena, "the compiler does not take a second body: %.300s", line);
}

/* After a refusal of them all. Each call leaves less to try. */
static kb_status find_the_refused(specialiser *s) {
    const char *reason = refusal(s->arena);
    size_t live = 0, count = s->d->list.count;
    bool changed = false;
    for (treatment *its = s->treatments; its < s->treatments + count; its++) {
        live += is_live(its);
        if (is_live(its) && s->d->list.at[its - s->treatments].site->is_template &&
            !its->guards.builtin_types_only)
            its->guards.builtin_types_only = changed = true;
    }
    for (treatment *its = s->treatments; !changed && live > 1 && its < s->treatments + count; its++) {
        kb_status status = is_live(its) ? make(s, its, &(kb_made){0}) : KBAKE_OK;
        KB_TRY(status == KBAKE_ERROR_COMPILE ? KBAKE_OK : status);
        its->reason = status ? refusal(s->arena) : its->reason;
    }
    for (treatment *its = s->treatments; its < s->treatments + count; its++)
        live -= is_live(its);
    for (treatment *its = s->treatments; !changed && !live && its < s->treatments + count; its++)
        its->reason = is_live(its) ? reason : its->reason;
    return KBAKE_OK;
}

static unsigned largest_block(const specialiser *s, const kb_kernel_info *kernel, unsigned registers) {
    const kb_compile_ops *ops = s->d->build->ops;
    return kernel->max_threads || !ops->most_threads_with ? 0 : ops->most_threads_with(registers);
}

/* Every launch that the plain kernel takes must still be taken. Returns whether the treatment has changed. */
static bool amend(const specialiser *s, treatment *its, const kb_kernel_info *before,
                  const kb_kernel_info *after) {
    unsigned threads = largest_block(s, before, before->registers);
    bool has_members = false;
    KB_EACH (bodies, its->guards.kernels)
        for (size_t i = KB_SHAPE_FIELDS; i < (*bodies)->fields.count; i++)
            has_members |= strchr((*bodies)->fields.at[i].name, '.') != NULL;
    if (after->shared_bytes > before->shared_bytes)
        its->reason = "it would need more shared memory";
    else if (after->local_bytes > before->local_bytes + after->spill_bytes && has_members &&
             !its->guards.members_unset)
        its->guards.members_unset = true; /* a struct that is written to and indexed is copied to the stack */
    else if (its->threads ? its->threads == threads : largest_block(s, before, after->registers) >= threads)
        return false;
    else if (its->threads)
        its->reason = "it would need more registers than its largest block allows";
    else
        its->threads = threads;
    return true;
}

/* Takes over the resources. Returns whether the code must be made again. */
static bool review(specialiser *s, const kb_image *made, kb_kernel_list *kernels) {
    kb_map by_symbol = kb_kernels_by_symbol(&made->kernels, s->arena);
    bool *amended = kb_alloc(s->arena, s->d->list.count, sizeof *amended), again = false;
    *kernels = (kb_kernel_list){0};
    KB_EACH (before, s->plain->kernels) {
        size_t at = kb_map_get(&by_symbol, kb_bytes_of(before->symbol));
        kb_kernel_info kernel = *before;
        kb_indexes owners = kb_definitions_of(s->d, before);
        if (at >= made->kernels.count) {
            for (treatment *its = s->treatments; its < s->treatments + s->d->list.count; its++)
                its->reason = kb_format(s->arena, "kernel '%s' would get another name", before->name);
            return true;
        }
        const kb_kernel_info *after = &made->kernels.at[at];
        KB_EACH (index, owners)
            if (amended && !amended[*index] && is_live(&s->treatments[*index]))
                again |= amended[*index] = amend(s, &s->treatments[*index], before, after);
        kernel.registers = after->registers, kernel.shared_bytes = after->shared_bytes;
        kernel.local_bytes = after->local_bytes, kernel.spill_bytes = after->spill_bytes;
        KB_ADD(s->arena, *kernels, kernel);
    }
    return again;
}

static void tell_outcomes(const specialiser *s, kb_image *image) {
    const kb_unit *unit = s->d->build->variant->unit;
    kb_buf specialised = {0}, left_alone = {0};
    for (size_t i = 0; i < s->plain->kernels.count; i++) {
        const kb_bodies *bodies = &s->bodies[i];
        if (!bodies->kernel)
            continue;
        const char *reason = s->reasons[i],
                   *name = unit->kernels.count ? unit->kernels.at[i].name : bodies->kernel->name;
        kb_indexes owners = kb_definitions_of(s->d, bodies->kernel);
        KB_EACH (index, owners)
            reason = reason ? reason : s->treatments[*index].reason;
        if (reason)
            kb_buf_printf(&left_alone, "%s: %s\n", name, reason);
        for (size_t j = 0; !reason && j < bodies->cases.count; j++)
            kb_buf_printf(&specialised, "%s: %s\n", name,
                          kb_case_text(&bodies->fields, &bodies->cases.at[j], s->arena));
    }
    image->specialised = kb_buf_take_text(&specialised, s->arena);
    image->left_alone = kb_buf_take_text(&left_alone, s->arena);
}

static bool any_is_live(const specialiser *s) {
    for (size_t i = 0; i < s->d->list.count; i++)
        if (is_live(&s->treatments[i]))
            return true;
    return false;
}

kb_status kb_specialise(kb_declarations *d, kb_made *made) {
    kb_arena *arena = d->build->arena;
    const kb_image plain = made->image;
    kb_codec codec = kb_reader_of(d->build->variant->unit->bodies, arena);
    kb_recording recording = {0};
    specialiser s = {d,
                     arena,
                     &plain,
                     kb_alloc(arena, plain.kernels.count, sizeof(kb_bodies)),
                     kb_alloc(arena, plain.kernels.count, sizeof(char *)),
                     kb_alloc(arena, d->list.count, sizeof(treatment)),
                     0};
    KB_CHECK_ALLOCATED(s.bodies && s.reasons && s.treatments);
    kb_codec_recording(&codec, &recording);
    KB_TRY(kb_codec_done(&codec, "the recorded values"));
    KB_EACH (text, d->build->texts)
        KB_EACH (function, text->outline.functions)
            s.shapes_in_functions |= shapes_named(text, function->body);
    for (size_t i = 0; i < plain.kernels.count; i++)
        KB_EACH (recorded, recording)
            if (!s.bodies[i].kernel && kb_same(recorded->signature, plain.kernels.at[i].signature))
                plan_kernel(&s, i, recorded);
    while (any_is_live(&s)) {
        kb_made next;
        kb_kernel_list kernels;
        kb_status status = make(&s, NULL, &next);
        KB_TRY(status == KBAKE_ERROR_COMPILE ? find_the_refused(&s) : status);
        if (status || review(&s, &next.image, &kernels))
            continue;
        made->parts = next.parts, made->essence = next.essence;
        made->image.kernels = kernels, made->image.variables = next.image.variables;
        break;
    }
    tell_outcomes(&s, &made->image);
    return kb_memory_status();
}
