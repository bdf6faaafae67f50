#include "model/constant.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

const kb_type_info kb_types[KB_TYPES] = {
    [KB_BOOL] = {"bool", .size = 1},
    [KB_INT] = {"int", 4, .is_signed = true},
    [KB_UNSIGNED] = {"unsigned", .size = 4},
    [KB_INT64] = {"int64", 8, .is_signed = true},
    [KB_UINT64] = {"uint64", .size = 8},
    [KB_FLOAT] = {"float", 4, .is_real = true},
    [KB_DOUBLE] = {"double", 8, .is_real = true},
    [KB_INT8] = {"int8", 1, .is_signed = true},
    [KB_UINT8] = {"uint8", .size = 1},
    [KB_INT16] = {"int16", 2, .is_signed = true},
    [KB_UINT16] = {"uint16", .size = 2},
};

const char *const kb_c_types[KB_TYPES] = {
    "bool",   "int",         "unsigned",      "long long", "unsigned long long", "float",
    "double", "signed char", "unsigned char", "short",     "unsigned short"};
static const char suffixes[KB_TYPES][4] = {
    [KB_UNSIGNED] = "u", [KB_INT64] = "ll", [KB_UINT64] = "ull", [KB_FLOAT] = "f"};

void kb_codec_constant(kb_codec *codec, kb_constant *constant) {
    kb_codec_string(codec, &constant->name);
    kb_codec_choice(codec, &constant->type, KB_TYPES);
    kb_codec_bool(codec, &constant->array);
    KB_CODEC_COUNT(codec, constant->bits);
    KB_EACH (bits, constant->bits)
        kb_codec_u64(codec, bits);
    codec->bad |= !constant->bits.count;
}

void kb_codec_profile(kb_codec *codec, kb_profile *profile) {
    kb_codec_string(codec, &profile->name);
    KB_CODEC_COUNT(codec, profile->constants);
    for (size_t i = 0; i < profile->constants.count; i++) {
        kb_codec_constant(codec, &profile->constants.at[i]);
        if (codec->reading)
            kb_map_add(codec->arena, &profile->by_name, kb_bytes_of(profile->constants.at[i].name), i);
    }
}

void kb_profile_add(kb_arena *arena, kb_profile *profile, kb_constant constant) {
    kb_map_add(arena, &profile->by_name, kb_bytes_of(constant.name), profile->constants.count);
    KB_ADD(arena, profile->constants, constant);
}

const kb_constant *kb_profile_find(const kb_profile *profile, const char *name) {
    size_t index = profile ? kb_map_get(&profile->by_name, kb_bytes_of(name)) : KB_ABSENT;
    return profile && index < profile->constants.count ? &profile->constants.at[index] : NULL;
}

void kb_set_unknown_constant_error(const kb_profile *declared, const char *name) {
    kb_arena arena = {0};
    kb_strings known = {0};
    KB_EACH (constant, declared->constants)
        kb_strings_add(&arena, &known, constant->name);
    kb_set_unknown_error("constant", name, &known);
    kb_arena_free(&arena);
}

const char *kb_flat_name(kb_arena *arena, const char *name) {
    char *flat = (char *)kb_strdup(arena, name);
    for (char *dot = flat; (dot = strchr(dot, '.'));)
        *dot = '_';
    return flat;
}

/* In the C locale: the application's may want a decimal comma. */
static bool parse_real(const char *text, kb_type type, uint64_t *bits) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        kb_note_no_memory();
        return false;
    }
    char *end;
    double value;
    errno = 0;
    if (type == KB_FLOAT) {
        float single = strtof_l(text, &end, plain);
        uint32_t narrow;
        memcpy(&narrow, &single, sizeof narrow);
        *bits = narrow, value = single;
    } else {
        value = strtod_l(text, &end, plain);
        memcpy(bits, &value, sizeof value);
    }
    bool lost = errno == ERANGE && (isinf(value) || !(value < 0 || value > 0));
    freelocale(plain);
    return end > text && !lost && (!*end || (type == KB_FLOAT && kb_same(end, "f")));
}

static uint64_t mask_of(kb_type type) {
    return UINT64_MAX >> (64 - 8 * kb_types[type].size);
}

static bool parse_integer(const char *text, kb_type type, uint64_t *bits) {
    bool negative = *text == '-', is_signed = kb_types[type].is_signed;
    const char *digits = text + (negative || *text == '+');
    char *end;
    errno = 0;
    uint64_t size = strtoull(digits, &end, digits[0] == '0' && kb_lower(digits[1]) == 'x' ? 16 : 10);
    uint64_t mask = mask_of(type);
    uint64_t most = is_signed ? mask / 2 + negative : negative ? 0 : mask;
    *bits = (negative ? 0 - size : size) & mask;
    return kb_is_digit(*digits) && !*end && !errno && size <= most;
}

kb_status kb_scalar_parse(const char *text, kb_type type, uint64_t *out_bits) {
    bool valid;
    if (type == KB_BOOL) {
        *out_bits = kb_same_folded(text, "true") || kb_same(text, "1");
        valid = *out_bits || kb_same_folded(text, "false") || kb_same(text, "0");
    } else {
        valid =
            kb_types[type].is_real ? parse_real(text, type, out_bits) : parse_integer(text, type, out_bits);
    }
    if (valid)
        return KBAKE_OK;
    kb_set_error("'%.80s' is not a value of type %s", text, kb_types[type].name);
    uint64_t most = mask_of(type) >> kb_types[type].is_signed;
    if (type != KB_BOOL && !kb_types[type].is_real)
        kb_set_error("%s, which holds %" PRId64 " to %" PRIu64, kb_error(),
                     (int64_t)(kb_types[type].is_signed ? ~most : 0), most);
    return KBAKE_ERROR_ARGUMENT;
}

static kb_status parse_value(const char *text, kb_arena *arena, kb_constant *constant) {
    bool brackets = *text == '[' && kb_ends_with(text, "]");
    if (brackets != constant->array)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "%s",
                       brackets ? "it is not an array" : "an array is written [1, 2, 3]");
    if (brackets)
        text = kb_strndup(arena, text + 1, strlen(text) - 2);
    do {
        size_t length = strcspn(text, ",");
        uint64_t bits;
        KB_TRY(kb_scalar_parse(kb_trim(arena, text, length), constant->type, &bits));
        KB_ADD(arena, constant->bits, bits);
        text += length;
    } while (*text++);
    return KBAKE_OK;
}

static kb_status parse_setting(const char *text, const kb_profile *declared, kb_arena *arena,
                               kb_profile *values) {
    size_t length = strcspn(text, "=");
    if (!text[length])
        return kb_fail(KBAKE_ERROR_ARGUMENT, "a constant is set as NAME=VALUE, not '%.80s'", text);
    const char *name = kb_trim(arena, text, length);
    const kb_constant *model = kb_profile_find(declared, name);
    if (!model) {
        kb_set_unknown_constant_error(declared, name);
        return KBAKE_ERROR_NOT_FOUND;
    }
    if (kb_profile_find(values, name))
        return kb_fail(KBAKE_ERROR_ARGUMENT, "constant '%s' is set twice", name);
    kb_constant constant = {.name = name, .type = model->type, .array = model->array};
    kb_status status =
        parse_value(kb_trim(arena, text + length + 1, strlen(text + length + 1)), arena, &constant);
    if (status)
        return kb_fail(status, "constant '%s': %s", name, kb_error());
    kb_profile_add(arena, values, constant);
    return KBAKE_OK;
}

kb_status kb_constants_parse(const char *text, const kb_profile *declared, kb_arena *arena,
                             kb_profile *out_values) {
    *out_values = (kb_profile){.name = ""};
    while (*(text += strspn(text, ";, \t\n"))) {
        size_t length = strcspn(text, ";,\n[");
        if (text[length] == '[') {
            length += strcspn(text + length, "]");
            length += strcspn(text + length, ";,\n");
        }
        KB_TRY(parse_setting(kb_strndup(arena, text, length), declared, arena, out_values));
        text += length;
    }
    return kb_memory_status();
}

/* In hexadecimal, which is exact and which no locale spells otherwise. */
static void print_real(kb_buf *buf, kb_type type, uint64_t bits, bool as_c) {
    bool single = type == KB_FLOAT;
    int fraction_bits = single ? 23 : 52, bias = single ? 127 : 1023;
    int exponent = (int)(bits >> fraction_bits & (unsigned)(2 * bias + 1));
    uint64_t fraction = bits & ((UINT64_C(1) << fraction_bits) - 1);
    const char *sign = bits >> (single ? 31 : 63) ? "-" : "";
    uint64_t quiet = UINT64_C(1) << (fraction_bits - 1);
    if (exponent == 2 * bias + 1 && as_c && fraction)
        kb_buf_printf(buf, "(%s__builtin_nan%s%s(\"0x%" PRIx64 "\"))", sign, fraction & quiet ? "" : "s",
                      suffixes[type], fraction & ~quiet);
    else if (exponent == 2 * bias + 1 && as_c)
        kb_buf_printf(buf, "(%s__builtin_inf%s())", sign, suffixes[type]);
    else if (exponent == 2 * bias + 1)
        kb_buf_printf(buf, "__builtin_bit_cast(%s, 0x%" PRIx64 "%s)", kb_c_types[type], bits,
                      single ? "u" : "ull");
    else
        kb_buf_printf(buf, "(%s0x%d.%0*" PRIx64 "p%d%s)", sign, exponent != 0, single ? 6 : 13,
                      fraction << single, (exponent ? exponent : 1) - bias, suffixes[type]);
}

static void print_scalar(kb_buf *buf, kb_type type, uint64_t bits, bool as_c) {
    const char *suffix = as_c && type == KB_INT64 ? "l" : as_c && type == KB_UINT64 ? "ul" : suffixes[type];
    if (type == KB_BOOL)
        kb_buf_puts(buf, as_c ? (bits ? "(0 < 1)" : "(0 > 1)") : bits ? "true" : "false");
    else if (kb_types[type].is_real)
        print_real(buf, type, bits, as_c);
    else if (kb_types[type].is_signed && bits > mask_of(type) / 2) /* the least has no positive twin */
        kb_buf_printf(buf, "(%" PRId64 "%s - 1)", (int64_t)(bits | ~mask_of(type)) + 1, suffix);
    else
        kb_buf_printf(buf, "%" PRIu64 "%s", bits, suffix);
}

void kb_constant_print(kb_buf *buf, const kb_constant *constant, bool as_c) {
    for (size_t i = 0; i < constant->bits.count; i++) {
        kb_buf_puts(buf, i ? ", " : constant->array ? "{" : "");
        print_scalar(buf, constant->type, constant->bits.at[i], as_c);
    }
    kb_buf_puts(buf, constant->array ? "}" : "");
}

kb_bytes kb_constant_bytes(kb_arena *arena, const kb_constant *constant) {
    size_t size = kb_types[constant->type].size;
    uint8_t *data = kb_alloc(arena, constant->bits.count, size);
    for (size_t i = 0; data && i < constant->bits.count; i++)
        kb_store_le(data + i * size, size, constant->bits.at[i]);
    return (kb_bytes){data, data ? constant->bits.count * size : 0};
}
