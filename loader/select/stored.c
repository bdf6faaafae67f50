/* What the archives hold for a part, and offering an image to the device. */
#include "select/selection.h"

void kb_note(kb_selection *s, const char *step, const char *format, ...) {
    bool first = !s->steps.size;
    va_list arguments;
    va_start(arguments, format);
    kb_buf_printf(&s->steps, "%s: ", step);
    size_t start = s->steps.size;
    kb_buf_vprintf(&s->steps, format, arguments);
    if (first) /* the archives come first */
        s->part->miss = kb_strdup(s->arena, kb_buf_text(&s->steps) + start);
    kb_buf_puts(&s->steps, "\n");
    va_end(arguments);
}

static const kb_targets *targets_of(const kb_selection *s, const kb_member *member, kb_form form) {
    static const kb_targets none = {0};
    const kb_catalog *catalog = &member->reader->catalog;
    if (form == KB_FORM_IMAGE)
        return &catalog->targets;
    KB_EACH (unit, catalog->units)
        if (kb_same_digest(&unit->scan.digest, &s->unit->scan.digest) && unit->ir_targets.count)
            return &unit->ir_targets;
    return &none;
}

/* The archives' best target that fits less well than *fit, which becomes its own; NULL when none is left.
 * Code that runs on the device will not do if the host code expects another program there. */
static const kb_target *next_target(const kb_selection *s, kb_form form, unsigned *fit) {
    const kb_target *best = NULL;
    unsigned limit = *fit;
    *fit = 0;
    KB_EACH (member, s->archive->members) {
        const kb_targets *targets = targets_of(s, member, form);
        KB_EACH (target, *targets) {
            unsigned its =
                (form == KB_FORM_IMAGE ? kb_target_fit : kb_target_fit_ir)(target, &s->module->target);
            if (its < limit && its > *fit &&
                kb_host_target(s->unit, target) == kb_host_target(s->unit, &s->module->target))
                best = target, *fit = its;
        }
    }
    return best;
}

static kb_status look_up(kb_selection *s, const kb_target *target, kb_form form, kb_stored_list *list) {
    kb_stored stored = {0};
    KB_TRY(kb_variant_make(s->unit, &s->module->choice, target, &s->module->target, form, s->arena,
                           &stored.variant));
    stored.key = kb_variant_key(&stored.variant);
    KB_EACH (member, s->archive->members) {
        bool found;
        stored.reader = member->reader;
        KB_TRY(kb_reader_find(member->reader, &stored.key, &stored.ref, &found));
        if (found)
            KB_ADD(s->arena, *list, stored);
    }
    return kb_memory_status();
}

const char *kb_values_wanted(kb_selection *s) {
    const kb_choice *choice = &s->module->choice;
    const kb_request *request = &s->module->request;
    return kb_format(
        s->arena, "mode %s, bounds %s%s%s, %s%s%s%s", choice->mode->name, choice->bounds[1]->name,
        choice->bounds[0] ? " + " : "", choice->bounds[0] ? request->bounds_path : "",
        choice->generic ? "generic" : kb_format(s->arena, "profile %s", choice->constants[1]->name),
        choice->constants[0] ? " + " : "", request->constants, choice->header ? ", runtime_header" : "");
}

static void note_absence(kb_selection *s, kb_form form, const char *step) {
    static const char *const things[KB_FORMS] = {"image", "LTO-IR", "PTX"};
    kb_strings fitting = {0}, all = {0};
    const kb_target *target;
    for (unsigned fit = ~0u; (target = next_target(s, form, &fit));)
        kb_strings_add(s->arena, &fitting, target->name);
    KB_EACH (member, s->archive->members)
        KB_EACH (each, *targets_of(s, member, form))
            kb_strings_add_new(s->arena, &all, each->name);
    if (fitting.count)
        kb_note(s, step, "no %s that runs on %s (it has %s) was built %s", things[form],
                s->module->target.name, kb_join(s->arena, &fitting, ", "),
                s->edited ? "from these sources"
                          : kb_format(s->arena, "with %s%s", kb_values_wanted(s),
                                      s->unit->when.count ? ", and the 'when' rules for this device" : ""));
    else
        kb_note(s, step, "no %s runs on %s (it has %s)", things[form], s->module->target.name,
                all.count ? kb_join(s->arena, &all, ", ") : "none");
}

kb_status kb_find_stored(kb_selection *s, kb_form form, const char *step, kb_stored_list *out_list) {
    const kb_target *target;
    *out_list = (kb_stored_list){0};
    for (unsigned fit = ~0u; (target = next_target(s, form, &fit));)
        KB_TRY(look_up(s, target, form, out_list));
    if (!out_list->count && step)
        note_absence(s, form, step);
    return KBAKE_OK;
}

/* *out_intact is false for damaged bytes, which are warned of and noted. */
static kb_status read_stored(kb_selection *s, kb_reader *reader, const kb_ref *ref, const char *step,
                             kb_bytes *out_blob, bool *out_intact) {
    kb_status status = kb_reader_blob(reader, ref, &s->part->code, out_blob);
    *out_intact = !status;
    if (status != KBAKE_ERROR_ALTERED)
        return status;
    const char *cause = kb_strdup(s->arena, kb_error());
    s->verdict = status;
    kb_note(s, step, "%s", cause);
    kb_log(&s->archive->logger, KBAKE_LOG_WARNING, "module '%s': %s", s->unit->module, cause);
    return KBAKE_OK;
}

static kb_status check_driver(const kb_selection *s) {
    const kb_target_ops *ops = kb_backends[s->unit->backend].targets;
    kb_part *part = s->part;
    unsigned release = s->module->driver_release;
    part->least_driver = 0;
    if (ops->code_version)
        part->report.code_object_version = ops->code_version(part->image.parts.at[0], &part->least_driver);
    return !release || release >= part->least_driver
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_NO_VARIANT,
                         "its code object version, %u, needs %s %u.%u or later, not %u.%u; build with a "
                         "lower \"code_object_version\"",
                         part->report.code_object_version, ops->title, part->least_driver / 100,
                         part->least_driver % 100, release / 100, release % 100);
}

kb_status kb_offer(kb_selection *s, kbake_origin origin, const kb_variant *variant, const kb_key *key,
                   kb_bytes blob) {
    kb_part *part = s->part;
    char hex[KB_HEX_SIZE];
    part->variant = *variant;
    KB_TRY(kb_image_decode(blob, variant->unit->kernels.count, s->arena, &part->image));
    part->report = (kbake_report){.origin = origin,
                                  .target = part->variant.target.name,
                                  .key = kb_strdup(s->arena, kb_hex(key->sha1, sizeof key->sha1, hex)),
                                  .compiler = part->image.compiler,
                                  .steps = kb_strdup(s->arena, kb_buf_text(&s->steps)),
                                  .bounds = kb_variant_bounds(variant, s->arena),
                                  .seconds = part->report.seconds,
                                  .image = part->image.parts.at[0].data,
                                  .image_size = part->image.parts.at[0].size,
                                  .specialised = part->image.specialised};
    KB_CHECK_MEMORY();
    kb_status status = check_driver(s);
    status = status || !s->accept ? status : s->accept(part);
    s->served = !status;
    if (status != KBAKE_ERROR_NO_VARIANT)
        return status;
    kb_note(s, kbake_origin_name(origin), "%s: %s", variant->target.name, kb_error());
    return KBAKE_OK;
}

kb_status kb_serve_stored(kb_selection *s, kb_form form, kbake_origin origin) {
    const kb_target *target;
    bool any = false;
    for (unsigned fit = ~0u; !s->served && (target = next_target(s, form, &fit));) {
        kb_stored_list list = {0};
        KB_TRY(look_up(s, target, form, &list));
        for (size_t i = 0; !s->served && i < list.count; i++) {
            const kb_stored *stored = &list.at[i];
            kb_bytes blob;
            bool intact;
            any = true;
            KB_TRY(read_stored(s, stored->reader, &stored->ref, kbake_origin_name(origin), &blob, &intact));
            if (intact)
                KB_TRY(kb_offer(s, origin, &stored->variant, &stored->key, blob));
        }
    }
    if (!any)
        note_absence(s, form, kbake_origin_name(origin));
    return KBAKE_OK;
}

static bool has_spare_value(const kb_use *use) {
    return use->kind == KB_USE_BOUND && use->macro == KB_ONLY_MACRO;
}

static bool has_read_the_same(const kb_variant *wanted, const kb_variant *built, const kb_image *image) {
    for (size_t i = 0; i < wanted->unit->scan.uses.count; i++)
        if ((wanted->values[i].bound.threads != built->values[i].bound.threads ||
             wanted->values[i].bound.blocks != built->values[i].bound.blocks) &&
            kb_image_may_read(image, i))
            return false;
    return true;
}

/* Where no kernel is listed, the key has every row, and it has every O2 bound that the sources may read. An
 * image that was built with other rows serves if it has the very bounds that are asked for. */
static kb_status serve_equivalent(kb_selection *s, const kb_target *target, const kb_bounds_set *set) {
    const kb_choice *choice = &s->module->choice;
    kb_choice built =
        kb_choice_of(&s->module->home->reader->catalog, choice->mode, set, choice->constants[1]);
    kb_variant wanted, other;
    KB_TRY(kb_variant_make(s->unit, choice, target, &s->module->target, KB_FORM_IMAGE, s->arena, &wanted));
    KB_TRY(kb_variant_make(s->unit, &built, target, target, KB_FORM_IMAGE, s->arena, &other));
    kb_key own_key = kb_variant_key(&wanted);
    for (size_t i = 0; i < s->unit->scan.uses.count; i++)
        if (!has_spare_value(&s->unit->scan.uses.at[i]))
            other.values[i] = wanted.values[i];
    other.when = wanted.when, other.header = wanted.header;
    kb_key key = kb_variant_key(&other);
    KB_EACH (member, s->archive->members) {
        kb_ref ref;
        kb_bytes blob;
        kb_image image;
        bool found = false;
        KB_TRY(s->served || kb_same_digest(&key.sha256, &own_key.sha256)
                   ? KBAKE_OK
                   : kb_reader_find(member->reader, &key, &ref, &found));
        KB_TRY(found ? read_stored(s, member->reader, &ref, "archive", &blob, &found) : KBAKE_OK);
        KB_TRY(found ? kb_image_decode(blob, 0, s->arena, &image) : KBAKE_OK);
        if (found && has_read_the_same(&wanted, &other, &image) &&
            kb_has_bounds_of(&wanted, &image.kernels, s->arena))
            KB_TRY(kb_offer(s, KBAKE_ORIGIN_ARCHIVE, &wanted, &key, blob));
    }
    return KBAKE_OK;
}

kb_status kb_serve_prebuilt(kb_selection *s) {
    const kb_target *target;
    KB_TRY(kb_serve_stored(s, KB_FORM_IMAGE, KBAKE_ORIGIN_ARCHIVE));
    bool has_spare_rows = !s->unit->kernels.count;
    KB_EACH (use, s->unit->scan.uses)
        has_spare_rows |= has_spare_value(use);
    for (unsigned fit = ~0u; !s->served && has_spare_rows && (target = next_target(s, KB_FORM_IMAGE, &fit));)
        KB_EACH (set, s->module->home->reader->catalog.sets)
            KB_TRY(s->served ? KBAKE_OK : serve_equivalent(s, target, set));
    return KBAKE_OK;
}

kb_status kb_read_by_digest(kb_selection *s, const kb_digest *digest, const char *what, kb_bytes *out_blob) {
    kb_key key = kb_tree_key(digest);
    kb_status status = kb_fail(KBAKE_ERROR_NO_VARIANT, "the archive does not hold the %s", what);
    KB_EACH (member, s->archive->members) {
        kb_ref ref;
        bool found;
        KB_TRY(kb_reader_find(member->reader, &key, &ref, &found));
        if (!found || (status = kb_reader_blob(member->reader, &ref, s->arena, out_blob)))
            continue;
        kb_digest its = kb_sha256(*out_blob);
        if (kb_same_digest(&its, digest))
            return KBAKE_OK;
        status = kb_fail(KBAKE_ERROR_ALTERED, "%s: altered: its %s are not those that its catalog names",
                         member->info.path, what);
    }
    return kb_checked(status);
}

kb_status kb_start_project(kb_selection *s, kb_project *out_project) {
    kb_codec codec = kb_reader_of((kb_bytes){0}, s->arena);
    *out_project = (kb_project){.unit = *s->part->unit, .catalog = &s->module->home->reader->catalog};
    if (kb_same_digest(&out_project->unit.scan.findings, &(kb_digest){0}))
        return KBAKE_OK;
    KB_TRY(kb_read_by_digest(s, &out_project->unit.scan.findings, "compilers' findings", &codec.in));
    kb_codec_findings(&codec, &out_project->findings);
    return kb_codec_done(&codec, "the compilers' findings");
}

/* The matrix's own name for the device, such as sm_90a, if it has one: the sources may need it, and a compile
 * then gives what the builder would. */
kb_target kb_target_to_compile(const kb_selection *s) {
    unsigned fit = ~0u;
    const kb_target *built = next_target(s, KB_FORM_IMAGE, &fit), *device = &s->module->target;
    return built && kb_same(built->processor, device->processor) && !device->suffix ? *built : *device;
}
