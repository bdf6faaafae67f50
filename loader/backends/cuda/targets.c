#include "base/text.h"
#include "model/backend.h"

#include <stdio.h>

enum { KB_EXACT_ONLY = 1, KB_HAS_A = 2, KB_HAS_F = 4, FIRST_RELEASE_WITH_F = 1209 };

#define KB_ARCHS_FILE "nvidia.def"
#include "model/target_tables.h"

/* A target's level is its compute capability: 90. */
static bool parse(const char *text, kb_target *target) {
    static const char *const prefixes[] = {"sm_", "sm-", "sm", "compute_", ""};
    size_t prefix = 0, count = 0;
    while (!kb_starts_with(text, prefixes[prefix]))
        prefix++;
    for (text += strlen(prefixes[prefix]); kb_is_digit(*text) && count < 3; count++) {
        target->level = target->level * 10 + (unsigned)(*text++ - '0');
        text += *text == '.' && kb_is_digit(text[1]) && !kb_is_digit(text[2]);
    }
    if (*text == 'a' || *text == 'f')
        target->suffix = *text++;
    target->features = !target->suffix ? 0 : target->suffix == 'a' ? KB_HAS_A : KB_HAS_F;
    target->first_release = target->suffix == 'f' ? FIRST_RELEASE_WITH_F : 0;
    target->warp_size = 32;
    snprintf(target->processor, sizeof target->processor, "sm_%u", target->level);
    snprintf(target->name, sizeof target->name, "%s%.1s", target->processor, &target->suffix);
    return !*text && target->level >= 20;
}

static bool exact_only(const kb_target *target) {
    return target->arch && (target->arch->flags & KB_EXACT_ONLY);
}

static unsigned fit(const kb_target *image, const kb_target *device) {
    unsigned rank = 3 * image->level + (image->suffix == 'a' ? 2 : image->suffix == 'f');
    if (image->level == device->level)
        return rank + (device->suffix && image->suffix == device->suffix ? 2 : 0);
    if (image->level > device->level || image->suffix == 'a' || exact_only(image) || exact_only(device))
        return 0;
    if (image->suffix == 'f')
        return image->arch && device->arch && kb_same(image->arch->family, device->arch->family) ? rank : 0;
    return image->level / 10 == device->level / 10 ? rank : 0;
}

static unsigned fit_ir(const kb_target *image, const kb_target *device) {
    if (image->suffix)
        return fit(image, device);
    return image->level <= device->level ? 3 * image->level : 0;
}

const kb_target_ops kb_cuda_targets = {
    "cuda",
    "CUDA",
    archs,
    sets,
    KB_COUNT(archs),
    KB_COUNT(sets),
    parse,
    fit,
    fit_ir,
    .future = "sm_999",
    .mode_flags = {[KB_STANDARD] = "",
                   [KB_FAST] = "--use_fast_math",
                   [KB_DETERMINISTIC] = "--fmad=false\n--ftz=false\n--prec-div=true\n--prec-sqrt=true"}};
