#include "model/target.h"

#include "base/text.h"

#include <stdio.h>

const char *const kb_vendor_names[KB_VENDORS] = {"cuda", "hip"};

#define KB_TARGET(name, warp, threads, blocks, units, first, last, flags, family)                            \
    {name, warp, threads, blocks, units, first, last, flags, family},
#define KB_ALIAS(name, members)
#define KB_GROUP(name, members)
static const kb_arch archs[] = {
#include "nvidia.def"

#include "amd.def"
};
#undef KB_TARGET
#undef KB_ALIAS
#undef KB_GROUP

typedef struct {
    char name[19];
    bool group;
    const char *members;
} target_set;

#define KB_TARGET(...)
#define KB_ALIAS(name, members) {name, false, members},
#define KB_GROUP(name, members) {name, true, members},
static const target_set sets[] = {
#include "nvidia.def"

#include "amd.def"
};

enum { FIRST_RELEASE_WITH_F = 1209 };

const kb_arch *kb_arch_at(size_t index) {
    return index < KB_COUNT(archs) ? &archs[index] : NULL;
}

static const kb_arch *find_arch(const char *processor) {
    for (size_t i = 0; i < KB_COUNT(archs); i++)
        if (kb_same(archs[i].name, processor))
            return &archs[i];
    return NULL;
}

static const target_set *find_set(const char *name) {
    for (size_t i = 0; i < KB_COUNT(sets); i++)
        if (kb_same_folded(sets[i].name, name))
            return &sets[i];
    return NULL;
}

static bool has_member(const target_set *set, const char *name) {
    size_t length = strlen(name);
    for (const char *at = set->members; length && (at = strstr(at, name)); at += length)
        if (!at[length] || at[length] == ' ')
            return true;
    return false;
}

static bool parse_cuda(const char *text, kb_target *target) {
    static const char *const prefixes[] = {"sm_", "sm-", "sm", "compute_", ""};
    size_t prefix = 0, count = 0;
    while (!kb_starts_with(text, prefixes[prefix]))
        prefix++;
    for (text += strlen(prefixes[prefix]); kb_is_digit(*text) && count < 3; count++) {
        target->capability = target->capability * 10 + (unsigned)(*text++ - '0');
        text += *text == '.' && kb_is_digit(text[1]) && !kb_is_digit(text[2]);
    }
    if (*text == 'a' || *text == 'f')
        target->suffix = *text++;
    snprintf(target->processor, sizeof target->processor, "sm_%u", target->capability);
    snprintf(target->name, sizeof target->name, "%s%.1s", target->processor, &target->suffix);
    return !*text && target->capability >= 20;
}

static bool parse_hip(const char *text, kb_target *target) {
    size_t length = strspn(text + 3, "0123456789abcdef") + 3;
    if (text[length] == '-') {
        length += strspn(text + length, "-0123456789");
        if (text[length - 1] != '-' || !kb_starts_with(text + length, "generic"))
            return false;
        length += strlen("generic");
    }
    if (length < 6 || length >= sizeof target->processor || !kb_is_digit(text[3]))
        return false;
    target->vendor = KB_HIP;
    memcpy(target->processor, text, length);
    for (text += length; *text; text++) {
        char *feature = kb_starts_with(text, ":xnack")     ? &target->xnack
                        : kb_starts_with(text, ":sramecc") ? &target->sramecc
                                                           : NULL;
        if (!feature || *feature)
            return false;
        text += feature == &target->xnack ? strlen(":xnack") : strlen(":sramecc");
        if (*text != '+' && *text != '-')
            return false;
        *feature = *text;
    }
    snprintf(target->name, sizeof target->name, "%s%s%.1s%s%.1s", target->processor,
             target->sramecc ? ":sramecc" : "", &target->sramecc, target->xnack ? ":xnack" : "",
             &target->xnack);
    return true;
}

static bool parse_name(const char *text, size_t length, kb_target *target) {
    char lower[sizeof target->name] = "";
    *target = (kb_target){0};
    if (length >= sizeof lower)
        return false;
    for (size_t i = 0; i < length; i++)
        lower[i] = kb_lower(text[i]);
    if (!(kb_starts_with(lower, "gfx") ? parse_hip(lower, target) : parse_cuda(lower, target)))
        return false;
    target->arch = find_arch(target->processor);
    return true;
}

static kb_status fail_name(const char *text) {
    kb_arena arena = {0};
    kb_strings known = {0};
    for (size_t i = 0; i < KB_COUNT(archs); i++)
        kb_strings_add(&arena, &known, archs[i].name);
    for (size_t i = 0; i < KB_COUNT(sets); i++)
        kb_strings_add(&arena, &known, sets[i].name);
    kb_set_unknown_error("target", text, &known);
    kb_arena_free(&arena);
    return KBAKE_ERROR_ARGUMENT;
}

kb_status kb_target_parse(const char *text, kb_target *out_target) {
    if (!parse_name(text, strlen(text), out_target)) {
        const target_set *set = find_set(text);
        if (set && set->group)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "'%s' is a group of targets: name one of %s", text,
                           set->members);
        if (!set || !parse_name(set->members, strcspn(set->members, " "), out_target))
            return fail_name(text);
    }
    const kb_target *t = out_target;
    unsigned needed = (t->suffix == 'a' ? KB_HAS_A : 0u) | (t->suffix == 'f' ? KB_HAS_F : 0u) |
                      (t->xnack ? KB_HAS_XNACK : 0u) | (t->sramecc ? KB_HAS_SRAMECC : 0u);
    if (t->arch && (t->arch->flags & needed) != needed)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "unknown target '%s': %s has no such %s", text, t->processor,
                       t->suffix ? "suffix" : "feature");
    return KBAKE_OK;
}

kb_status kb_target_parse_device(const char *text, kb_target *out_target) {
    return parse_name(text, strlen(text), out_target) ? KBAKE_OK : fail_name(text);
}

bool kb_targets_have(const kb_targets *list, const char *name) {
    KB_EACH (target, *list)
        if (kb_same(target->name, name))
            return true;
    return false;
}

kb_status kb_targets_add(kb_arena *arena, const char *text, kb_targets *list) {
    const target_set *set = find_set(text);
    kb_strings names = {.at = &text, .count = 1};
    if (set && set->group)
        names = kb_split(arena, set->members, " ");
    KB_EACH (name, names) {
        kb_target target;
        KB_TRY(kb_target_parse(*name, &target));
        if (!kb_targets_have(list, target.name))
            KB_ADD(arena, *list, target);
    }
    return kb_memory_status();
}

void kb_codec_target(kb_codec *codec, kb_target *target) {
    const char *name = target->name;
    kb_codec_string(codec, &name);
    if (codec->reading && !parse_name(name, strlen(name), target))
        codec->bad = true;
}

unsigned kb_target_warp_size(const kb_target *target) {
    if (target->arch)
        return target->arch->warp_size;
    return target->vendor == KB_HIP && target->processor[3] != '1' ? 64 : 32;
}

static bool exact_only(const kb_target *target) {
    return target->arch && (target->arch->flags & KB_EXACT_ONLY);
}

static unsigned fit_cuda(const kb_target *image, const kb_target *device) {
    unsigned rank = 3 * image->capability + (image->suffix == 'a' ? 2 : image->suffix == 'f');
    if (image->capability == device->capability)
        return rank + (device->suffix && image->suffix == device->suffix ? 2 : 0);
    if (image->capability > device->capability || image->suffix == 'a' || exact_only(image) ||
        exact_only(device))
        return 0;
    if (image->suffix == 'f')
        return image->arch && device->arch && kb_same(image->arch->family, device->arch->family) ? rank : 0;
    return image->capability / 10 == device->capability / 10 ? rank : 0;
}

static unsigned fit_hip(const kb_target *image, const kb_target *device) {
    if ((image->xnack && image->xnack != device->xnack) ||
        (image->sramecc && image->sramecc != device->sramecc))
        return 0;
    unsigned features = (image->xnack ? 2u : 0u) + (image->sramecc ? 1u : 0u);
    if (kb_same(image->processor, device->processor))
        return 5 + features;
    return device->arch && kb_same(device->arch->family, image->processor) ? 1 + features : 0;
}

unsigned kb_target_fit(const kb_target *image, const kb_target *device) {
    if (image->vendor != device->vendor)
        return 0;
    return image->vendor == KB_CUDA ? fit_cuda(image, device) : fit_hip(image, device);
}

unsigned kb_target_fit_ir(const kb_target *image, const kb_target *device) {
    if (image->vendor != KB_CUDA || device->vendor != KB_CUDA)
        return 0;
    if (image->suffix)
        return fit_cuda(image, device);
    return image->capability <= device->capability ? 3 * image->capability : 0;
}

bool kb_target_reached_by(const kb_target *target, unsigned release) {
    const kb_arch *arch = target->arch;
    if (target->suffix == 'f' && release < FIRST_RELEASE_WITH_F)
        return false;
    return !arch ||
           (release >= arch->first_release && (!arch->last_release || release <= arch->last_release));
}

const char *kb_column_name(kb_arena *arena, const char *text) {
    const target_set *set = find_set(text);
    kb_target target;
    if (kb_same_folded(text, "default"))
        return "default";
    if (set)
        return set->name;
    for (kb_vendor vendor = 0; vendor < KB_VENDORS; vendor++)
        if (kb_same_folded(text, kb_vendor_names[vendor]))
            return kb_vendor_names[vendor];
    return kb_target_parse(text, &target) ? NULL : kb_strdup(arena, target.name);
}

unsigned kb_column_fit(const char *column, const kb_target *target) {
    enum { DEFAULT = 1, VENDOR, SET = 1000, PROCESSOR, FEATURES, EXACT = FEATURES + 8 };
    if (kb_same(column, "default"))
        return DEFAULT;
    if (kb_same(column, target->name))
        return EXACT;
    if (kb_same(column, target->processor))
        return PROCESSOR;
    if (kb_same(column, kb_vendor_names[target->vendor]))
        return VENDOR;
    kb_target other;
    if (strchr(column, ':') && parse_name(column, strlen(column), &other))
        return kb_same(other.processor, target->processor) && fit_hip(&other, target) ? FEATURES : 0;
    const target_set *set =
        kb_starts_with(column, "sm_") || kb_starts_with(column, "gfx") ? NULL : find_set(column);
    if (!set || !has_member(set, target->processor))
        return 0;
    unsigned rank = SET;
    for (const char *c = set->members; *c; c++)
        rank -= *c == ' ';
    return rank;
}

kb_status kb_target_matches(const char *pattern, const kb_target *target, bool *out_matches) {
    kb_arena arena = {0};
    const char *column = kb_column_name(&arena, pattern);
    kb_status status = column ? KBAKE_OK : fail_name(pattern);
    /* "sm_90" does not take in sm_90a here: a module may be for only one of the two. */
    *out_matches =
        column && kb_column_fit(column, target) && !(target->suffix && kb_same(column, target->processor));
    kb_arena_free(&arena);
    return kb_checked(status);
}
