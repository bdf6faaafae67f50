#include "manifest/recordings.h"

#include "base/text.h"
#include "util/output.h"

#include <stdlib.h>

static kb_status read_amount(kb_json node, double *out_amount) {
    *out_amount = json_number_value(node.value);
    return !node.value || (json_is_number(node.value) && *out_amount >= 0 && *out_amount < (double)INT64_MAX)
               ? KBAKE_OK
               : kb_json_fail(node, "expected a number that is not negative");
}

static kb_status read_value(kb_json node, kb_type type, kb_held *out_value) {
    static const char nan[] = "nan:";
    const char *text = json_is_string(node.value) ? json_string_value(node.value) : kb_json_source(node);
    bool is_bits = kb_types[type].is_real && kb_starts_with(text, nan);
    *out_value = (kb_held){.is_known = true};
    return kb_json_blame(node, kb_scalar_parse(text + (is_bits ? strlen(nan) : 0),
                                               !is_bits           ? type
                                               : type == KB_FLOAT ? KB_UNSIGNED
                                                                  : KB_UINT64,
                                               &out_value->bits));
}

static kb_status read_fields(kb_json node, kb_fields *fields) {
    const char *names[KB_TYPES];
    kb_json_list members;
    for (size_t i = 0; i < KB_TYPES; i++)
        names[i] = kb_types[i].name;
    KB_TRY(kb_json_object(node, &members));
    if (members.count > KB_MOST_FIELDS)
        return kb_json_fail(node, "there are more than the limit of %d", KB_MOST_FIELDS);
    KB_EACH (member, members) {
        kb_field field = {.name = member->key};
        KB_TRY(kb_json_choice(*member, names, KB_TYPES, &field.type));
        KB_ADD(node.document->arena, *fields, field);
    }
    return KBAKE_OK;
}

/* `own` are the entry's fields, and `into` may have others. */
static kb_status read_case(kb_json node, const kb_fields *own, kb_recorded *into, kb_arena *arena) {
    kb_held values[KB_MOST_FIELDS] = {{0}};
    kb_case launched = {.values = values};
    kb_json_list members;
    KB_TRY(kb_json_fields(node, "values launches nanoseconds", 1));
    KB_TRY(read_amount(kb_json_get(node, "launches"), &launched.launches));
    KB_TRY(read_amount(kb_json_get(node, "nanoseconds"), &launched.nanoseconds));
    KB_TRY(kb_json_object(kb_json_get(node, "values"), &members));
    KB_EACH (member, members) {
        const kb_field *field = NULL;
        kb_held value;
        KB_EACH (each, *own)
            field = kb_same(each->name, member->key) ? each : field;
        if (!field)
            return kb_json_fail(*member, "'%s' is not among the entry's \"types\"", member->key);
        KB_TRY(read_value(*member, field->type, &value));
        if (kb_field_kind_of(field) == KB_ALIGNMENT_FIELD && value.bits && value.bits != KB_ALIGNED)
            return kb_json_fail(*member, "expected %d, or 0 for a null pointer", KB_ALIGNED);
        size_t at = kb_find_field(&into->fields, field);
        if (at != KB_ABSENT)
            values[at] = value;
    }
    kb_add_case(into, &launched, arena);
    return into->exact && into->cases.count > KB_MOST_BODIES
               ? kb_json_fail(node, "a kernel may have at most %d exact cases", KB_MOST_BODIES)
               : KBAKE_OK;
}

static kb_bytes key_of(const kb_recorded *r, kb_arena *arena) {
    return kb_bytes_of(kb_format(arena, "%s\n%s\n%s\n%d", r->module, r->signature, r->sources, r->exact));
}

kb_recorded *kb_recordings_find(const kb_recordings *recordings, const kb_recorded *like, kb_arena *arena) {
    size_t at = kb_map_get(&recordings->index, key_of(like, arena));
    return at < recordings->kernels.count ? &recordings->kernels.at[at] : NULL;
}

/* What is read lies in the document's arena, and only a new kernel is copied to `arena`. */
static kb_status read_entry(kb_json node, kb_arena *arena, kb_recordings *recordings) {
    kb_recorded entry = {0};
    kb_json_list cases, bodies;
    const char **texts[] = {&entry.module, &entry.kernel, &entry.signature, &entry.sources,
                            &entry.left_alone};
    static const char *const names[] = {"module", "kernel", "signature", "sources", "left_alone"};
    KB_TRY(kb_json_fields(
        node, "module kernel signature sources types cases launches nanoseconds exact specialised left_alone",
        6));
    for (size_t i = 0; i < KB_COUNT(names); i++)
        KB_TRY(kb_json_string(kb_json_get(node, names[i]), texts[i]));
    KB_TRY(kb_json_bool(kb_json_get(node, "exact"), &entry.exact));
    KB_TRY(read_amount(kb_json_get(node, "launches"), &entry.launches));
    KB_TRY(read_amount(kb_json_get(node, "nanoseconds"), &entry.nanoseconds));
    KB_TRY(read_fields(kb_json_get(node, "types"), &entry.fields));
    KB_TRY(kb_json_array(kb_json_get(node, "cases"), &cases));
    KB_TRY(kb_json_array(kb_json_get(node, "specialised"), &bodies));
    KB_EACH (body, bodies) {
        const char *text = NULL;
        KB_TRY(kb_json_string(*body, &text));
        kb_strings_add(node.document->arena, &entry.specialised, text);
    }
    kb_recorded *into = kb_recordings_find(recordings, &entry, node.document->arena);
    if (!into) {
        kb_recorded first = {.exact = entry.exact};
        const char **copies[] = {&first.module, &first.kernel, &first.signature, &first.sources,
                                 &first.left_alone};
        for (size_t i = 0; i < KB_COUNT(copies); i++)
            *copies[i] = *texts[i] ? kb_strdup(arena, *texts[i]) : NULL;
        KB_EACH (body, entry.specialised)
            kb_strings_add(arena, &first.specialised, kb_strdup(arena, *body));
        KB_EACH (field, entry.fields)
            KB_ADD(arena, first.fields,
                   (kb_field){.name = kb_strdup(arena, field->name), .type = field->type});
        kb_map_add(arena, &recordings->index, key_of(&first, arena), recordings->kernels.count);
        KB_ADD(arena, recordings->kernels, first);
        kb_strings_add(arena, &recordings->places, kb_strdup(arena, kb_json_place(node)));
        KB_CHECK_ALLOCATED(into = kb_recordings_find(recordings, &entry, node.document->arena));
    }
    into->launches += entry.launches, into->nanoseconds += entry.nanoseconds;
    KB_EACH (each, cases)
        KB_TRY(read_case(*each, &entry.fields, into, arena));
    return KBAKE_OK;
}

static kb_status read_root(kb_json root, kb_arena *arena, kb_recordings *recordings) {
    kb_json format = kb_json_get(root, "kbake_recording");
    kb_json_list entries;
    if (!format.value)
        return kb_json_fail(root, "this is no recording; a run with KBAKE_RECORD=FILE writes one");
    if (!json_is_number(format.value) || !kb_same(kb_json_source(format), "1"))
        return kb_json_blame(format,
                             kb_fail(KBAKE_ERROR_VERSION, "this release reads recordings of format 1"));
    KB_TRY(kb_json_fields(root, "kbake_recording kernels", 2));
    KB_TRY(kb_json_array(kb_json_get(root, "kernels"), &entries));
    KB_EACH (entry, entries)
        KB_TRY(read_entry(*entry, arena, recordings));
    return KBAKE_OK;
}

kb_status kb_recordings_read(const char *path, kb_arena *arena, kb_recordings *recordings) {
    kb_arena scratch = {0};
    kb_json_document document = {0};
    kb_json root;
    const char *text;
    kb_status status = kb_blame_size(path, kb_read_text(path, &scratch, &text));
    if (!status && !(status = kb_json_parse(text, path, &scratch, &document, &root)))
        status = read_root(root, arena, recordings);
    kb_json_free(&document);
    kb_arena_free(&scratch);
    return kb_checked(status);
}

double kb_recorded_time(const kb_recording *recording) {
    double total = 0;
    KB_EACH (each, *recording)
        total += each->exact ? 0 : each->nanoseconds;
    return total;
}

/* One that ran only in graphs has no time. */
bool kb_recorded_matters(const kb_recorded *recorded, double total_nanoseconds) {
    enum { SMALLEST_PART = 100 };
    return recorded->nanoseconds <= 0 || SMALLEST_PART * recorded->nanoseconds >= total_nanoseconds;
}

/* Why no unit takes the entry, or NULL. */
static const char *objection(const kb_manifest *manifest, const kb_recorded *recorded, kb_arena *arena) {
    bool is_there = false;
    KB_EACH (unit, manifest->catalog.units) {
        if (!kb_is_recorded_in(recorded, unit))
            continue;
        if (kb_same(recorded->sources, kb_digest_text(arena, unit->scan.tree, KB_SHA256_SIZE)))
            return NULL;
        is_there = true;
    }
    return kb_format(
        arena, "these values for module '%s' are left out: %s", recorded->module,
        is_there ? "they are of older or other sources; delete the file, and record the program again"
        : kb_map_has(&manifest->module_index, recorded->module) ? "it does not list the kernel"
                                                                : "the manifest has no such module");
}

static int by_name(const void *a, const void *b) {
    const kb_recorded *x = a, *y = b;
    return strcmp(x->signature, y->signature);
}

kb_status kb_apply_recordings(kb_manifest *manifest, kb_arena *arena) {
    kb_recordings all = {0};
    kb_recording current = {0}, chosen = {0};
    kb_map told = {0};
    KB_EACH (path, manifest->recordings)
        KB_TRY(kb_recordings_read(*path, arena, &all));
    for (size_t i = 0; i < all.kernels.count; i++) {
        const char *reason = objection(manifest, &all.kernels.at[i], arena);
        if (!reason)
            KB_ADD(arena, current, all.kernels.at[i]);
        else if (kb_map_mark(arena, &told, reason))
            kb_strings_add(arena, &manifest->warnings, kb_format(arena, "%s: %s", all.places.at[i], reason));
    }
    double total = kb_recorded_time(&current);
    KB_EACH (each, current) {
        kb_recorded measured = *each;
        measured.exact = true;
        if (each->exact)
            KB_ADD(arena, chosen, *each);
        else if (kb_recorded_matters(each, total) && !kb_recordings_find(&all, &measured, arena))
            KB_ADD(arena, chosen, kb_choose_bodies(each, KB_BLOCK_FIELD, arena));
    }
    if (chosen.count)
        qsort(chosen.at, chosen.count, sizeof *chosen.at, by_name);
    for (size_t i = 0; i < manifest->catalog.units.count; i++) {
        kb_give_bodies(&manifest->catalog.units.at[i], &chosen, arena);
        manifest->projects[i].unit.bodies = manifest->catalog.units.at[i].bodies;
    }
    return kb_memory_status();
}
