#include "backends/hip/hip.h"
#include "base/text.h"
#include "model/backend.h"

#include <elf.h>
#include <stdio.h>

enum { KB_HAS_SRAMECC = 1, KB_HAS_XNACK = 2, KB_GENERIC = 4, KB_WGP = 8 };

#define KB_ARCHS_FILE "amd.def"
#include "model/target_tables.h"

static const char *spelling(const kb_target *target, unsigned feature, const char *on, const char *off) {
    return !(target->features & feature) ? "" : target->enabled & feature ? on : off;
}

static bool parse(const char *text, kb_target *target) {
    if (!kb_starts_with(text, "gfx"))
        return false;
    size_t length = strspn(text + 3, "0123456789abcdef") + 3;
    if (text[length] == '-') {
        length += strspn(text + length, "-0123456789");
        if (text[length - 1] != '-' || !kb_starts_with(text + length, "generic"))
            return false;
        length += strlen("generic");
    }
    if (length < 6 || length >= sizeof target->processor || !kb_is_digit(text[3]))
        return false;
    memcpy(target->processor, text, length);
    target->warp_size = text[3] == '1' ? 32 : 64;
    for (text += length; *text; text++) {
        unsigned feature = kb_starts_with(text, ":xnack")     ? KB_HAS_XNACK
                           : kb_starts_with(text, ":sramecc") ? KB_HAS_SRAMECC
                                                              : 0;
        if (!feature || (target->features & feature))
            return false;
        text += feature == KB_HAS_XNACK ? strlen(":xnack") : strlen(":sramecc");
        if (*text != '+' && *text != '-')
            return false;
        target->features |= feature;
        target->enabled |= *text == '+' ? feature : 0;
    }
    snprintf(target->name, sizeof target->name, "%s%s%s", target->processor,
             spelling(target, KB_HAS_SRAMECC, ":sramecc+", ":sramecc-"),
             spelling(target, KB_HAS_XNACK, ":xnack+", ":xnack-"));
    return true;
}

/* The more features an image names, the closer it fits. */
static unsigned fit(const kb_target *image, const kb_target *device) {
    if (image->features & (~device->features | (image->enabled ^ device->enabled)))
        return 0;
    if (kb_same(image->processor, device->processor))
        return 5 + image->features;
    return device->arch && kb_same(device->arch->family, image->processor) ? 1 + image->features : 0;
}

/* A block of several waves takes one of the barriers. */
static unsigned most_blocks(const kb_target *target, unsigned threads) {
    return threads <= target->warp_size ? target->arch->max_blocks : target->arch->flags & KB_WGP ? 32 : 16;
}

unsigned kb_hip_release_with(unsigned version) {
    return version > 5 ? 603 : version == 5 ? 503 : 0;
}

static unsigned code_version(kb_bytes image, unsigned *release) {
    unsigned version = image.size > EI_ABIVERSION ? image.data[EI_ABIVERSION] + 2u : 0;
    *release = kb_hip_release_with(version);
    return version;
}

const kb_target_ops kb_hip_targets = {
    "hip",
    "HIP",
    archs,
    sets,
    KB_COUNT(archs),
    KB_COUNT(sets),
    parse,
    fit,
    .mode_flags =
        {[KB_STANDARD] = "",
         [KB_FAST] = "-ffast-math\n-fno-finite-math-only\n-fgpu-flush-denormals-to-zero\n-munsafe-fp-atomics",
         [KB_DETERMINISTIC] = "-ffp-contract=off\n-fno-fast-math\n-fno-gpu-flush-denormals-to-zero\n"
                              "-fhip-fp32-correctly-rounded-divide-sqrt"},
    .most_blocks = most_blocks,
    .most_threads = UINT32_MAX,
    .code_version = code_version};
