#include "model/recording.h"

#include "base/text.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

kb_field_kind kb_field_kind_of(const kb_field *field) {
    return kb_starts_with(field->name, "blockDim.")  ? KB_BLOCK_FIELD
           : kb_starts_with(field->name, "gridDim.") ? KB_GRID_FIELD
           : kb_starts_with(field->name, "alignof(") ? KB_ALIGNMENT_FIELD
                                                     : KB_VALUE_FIELD;
}

unsigned kb_field_size(const kb_field *field) {
    return kb_field_kind_of(field) == KB_ALIGNMENT_FIELD ? sizeof(uint64_t) : kb_types[field->type].size;
}

size_t kb_find_field(const kb_fields *fields, const kb_field *like) {
    for (size_t i = 0; i < fields->count; i++)
        if (fields->at[i].type == like->type && kb_same(fields->at[i].name, like->name))
            return i;
    return KB_ABSENT;
}

const char *kb_layout_text(const kb_fields *arguments, kb_arena *arena) {
    kb_buf text = {0};
    KB_EACH (field, *arguments)
        kb_buf_printf(&text, "%s %u %u %u ", field->name, field->type, field->parameter, field->offset);
    return kb_buf_take_text(&text, arena);
}

kb_fields kb_fields_of(const kb_image *image, size_t kernel, kb_arena *arena) {
    static const char *const shapes[KB_SHAPE_FIELDS] = {"blockDim.x", "blockDim.y", "blockDim.z",
                                                        "gridDim.x",  "gridDim.y",  "gridDim.z"};
    const kb_kernel_info *info = &image->kernels.at[kernel];
    kb_strings words = kb_split(arena, kernel < image->layouts.count ? image->layouts.at[kernel] : "", " ");
    kb_fields fields = {0};
    for (size_t i = 0; i < KB_SHAPE_FIELDS; i++)
        KB_ADD(arena, fields, (kb_field){.name = shapes[i], .type = KB_UNSIGNED});
    for (size_t i = 0; i + 3 < words.count && fields.count < KB_MOST_FIELDS; i += 4) {
        uint64_t type, parameter, offset;
        if (!kb_parse_number(words.at[i + 1], &type) || type >= KB_TYPES ||
            !kb_parse_number(words.at[i + 2], &parameter) || parameter >= info->parameters.count ||
            !kb_parse_number(words.at[i + 3], &offset) || offset > UINT16_MAX)
            continue;
        kb_field field = {words.at[i], (kb_type)type, (unsigned)parameter, (unsigned)offset, false};
        kb_field_kind kind = kb_field_kind_of(&field);
        if (offset + kb_field_size(&field) <= info->parameters.at[parameter].size &&
            (kind == KB_VALUE_FIELD || kind == KB_ALIGNMENT_FIELD))
            KB_ADD(arena, fields, field);
    }
    return fields;
}

/* With the fewest digits that give the same bits, whatever the application's locale. */
static void print_real(kb_buf *buf, kb_type type, uint64_t bits, double value) {
    enum { LEAST_DIGITS = 6, MOST_DIGITS = 17 };
    char text[32] = "0";
    uint64_t read = ~bits;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0), before = uselocale(plain);
    for (int digits = LEAST_DIGITS; plain && read != bits && digits <= MOST_DIGITS; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        read = kb_scalar_parse(text, type, &read) ? ~bits : read;
    }
    uselocale(before);
    if (plain)
        freelocale(plain);
    else
        kb_note_no_memory();
    kb_buf_printf(buf, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

/* What JSON has no number for stands between `quotes`. */
static void print_value(kb_buf *buf, kb_type type, uint64_t bits, const char *quote) {
    const kb_type_info *info = &kb_types[type];
    uint64_t sign = UINT64_C(1) << (8 * info->size - 1);
    float single;
    double value;
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    memcpy(&value, &bits, sizeof value);
    value = type == KB_FLOAT ? (double)single : value;
    if (info->is_real && isnan(value))
        kb_buf_printf(buf, "%snan:0x%" PRIx64 "%s", quote, bits, quote);
    else if (info->is_real && isinf(value))
        kb_buf_printf(buf, "%s%sinf%s", quote, bits & sign ? "-" : "", quote);
    else if (info->is_real)
        print_real(buf, type, bits, value);
    else if (type == KB_BOOL)
        kb_buf_puts(buf, bits ? "true" : "false");
    else if (info->is_signed && bits & sign)
        kb_buf_printf(buf, "-%" PRIu64, 2 * sign - bits);
    else
        kb_buf_printf(buf, "%s%" PRIu64 "%s", bits > INT64_MAX ? quote : "", bits,
                      bits > INT64_MAX ? quote : "");
}

static void print_case(kb_buf *buf, const kb_fields *fields, const kb_case *each) {
    const char *comma = "";
    kb_buf_printf(buf, "\n   {\"launches\": %.0f, \"nanoseconds\": %.0f, \"values\": {", each->launches,
                  each->nanoseconds);
    for (size_t i = 0; i < fields->count; i++) {
        if (!each->values[i].is_known)
            continue;
        kb_buf_puts(buf, comma);
        kb_buf_json(buf, fields->at[i].name);
        kb_buf_puts(buf, ": ");
        print_value(buf, fields->at[i].type, each->values[i].bits, "\"");
        comma = ", ";
    }
    kb_buf_puts(buf, "}}");
}

void kb_print_recorded(kb_buf *buf, const kb_recorded *recorded) {
    const char *const texts[][2] = {{"module", recorded->module},
                                    {"kernel", recorded->kernel},
                                    {"signature", recorded->signature},
                                    {"sources", recorded->sources},
                                    {"left_alone", recorded->left_alone}};
    kb_buf_puts(buf, "\n ");
    kb_buf_json_fields(buf, texts, KB_COUNT(texts) - !recorded->left_alone);
    KB_EACH (body, recorded->specialised) {
        kb_buf_puts(buf, body == recorded->specialised.at ? ",\n  \"specialised\": [" : ", ");
        kb_buf_json(buf, *body);
    }
    kb_buf_puts(buf, recorded->specialised.count ? "]" : "");
    kb_buf_printf(buf, ",\n  %s\"launches\": %.0f, \"nanoseconds\": %.0f,\n  \"types\": {",
                  recorded->exact ? "\"exact\": true, " : "", recorded->launches, recorded->nanoseconds);
    KB_EACH (field, recorded->fields) {
        kb_buf_puts(buf, field == recorded->fields.at ? "" : ", ");
        kb_buf_json(buf, field->name);
        kb_buf_printf(buf, ": \"%s\"", kb_types[field->type].name);
    }
    kb_buf_puts(buf, "},\n  \"cases\": [");
    KB_EACH (each, recorded->cases) {
        kb_buf_puts(buf, each == recorded->cases.at ? "" : ",");
        print_case(buf, &recorded->fields, each);
    }
    kb_buf_puts(buf, "]}");
}

const char *kb_case_text(const kb_fields *fields, const kb_case *each, kb_arena *arena) {
    kb_buf text = {0};
    for (kb_field_kind kind = KB_VALUE_FIELD; kind <= KB_GRID_FIELD; kind++)
        for (size_t i = 0; i < fields->count; i++)
            if (each->values[i].is_known && kb_field_kind_of(&fields->at[i]) == kind) {
                kb_buf_printf(&text, "%s%s=", text.size ? " " : "", fields->at[i].name);
                print_value(&text, fields->at[i].type, each->values[i].bits, "");
            }
    return kb_buf_take_text(&text, arena);
}

static void codec_case(kb_codec *codec, const kb_fields *fields, kb_case *each) {
    if (codec->reading)
        each->values = kb_alloc(codec->arena, fields->count, sizeof *each->values);
    codec->bad |= !each->values;
    for (size_t i = 0; !codec->bad && i < fields->count; i++) {
        kb_codec_u64(codec, &each->values[i].is_known);
        kb_codec_u64(codec, &each->values[i].bits);
    }
}

void kb_codec_recording(kb_codec *codec, kb_recording *recording) {
    KB_CODEC_COUNT(codec, *recording);
    KB_EACH (recorded, *recording) {
        kb_codec_string(codec, &recorded->module);
        kb_codec_string(codec, &recorded->kernel);
        kb_codec_string(codec, &recorded->signature);
        KB_CODEC_COUNT(codec, recorded->fields);
        KB_EACH (field, recorded->fields) {
            kb_codec_string(codec, &field->name);
            kb_codec_choice(codec, &field->type, KB_TYPES);
        }
        KB_CODEC_COUNT(codec, recorded->cases);
        codec->bad |= recorded->fields.count > KB_MOST_FIELDS || recorded->cases.count > KB_MOST_BODIES;
        for (size_t i = 0; !codec->bad && i < recorded->cases.count; i++)
            codec_case(codec, &recorded->fields, &recorded->cases.at[i]);
    }
}

bool kb_is_recorded_in(const kb_recorded *recorded, const kb_unit *unit) {
    bool listed = !unit->kernels.count;
    if (!kb_same(recorded->module, unit->module))
        return false;
    KB_EACH (kernel, unit->kernels)
        listed |= kb_same(kernel->name, recorded->kernel);
    return listed;
}

void kb_give_bodies(kb_unit *unit, const kb_recording *recording, kb_arena *arena) {
    kb_recording own = {0};
    kb_codec codec = {0};
    KB_EACH (recorded, *recording)
        if (recorded->cases.count && kb_is_recorded_in(recorded, unit))
            KB_ADD(arena, own, *recorded);
    if (own.count)
        kb_codec_recording(&codec, &own);
    unit->bodies = kb_buf_take(&codec.out, arena);
}
