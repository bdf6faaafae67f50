#include "model/backend.h"

#include <stdio.h>

/* The levels are those of the x86-64 psABI. A processor has no blocks, so nothing is out of its reach. */
#define ROW(name, family)                                                                                    \
    { name, 1, UINT16_MAX, UINT8_MAX, 0, 0, 0, 0, family }
static const kb_arch archs[] = {ROW("x86-64", "x86-64"), ROW("x86-64-v2", "x86-64"),
                                ROW("x86-64-v3", "x86-64"), ROW("x86-64-v4", "x86-64"),
                                ROW("aarch64", "aarch64")};

static bool parse(const char *text, kb_target *target) {
    char name[sizeof target->processor];
    snprintf(name, sizeof name, "%s", kb_same(text, "arm64") ? "aarch64" : text);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    for (unsigned i = 0; i < KB_COUNT(archs); i++)
        if (kb_same(kb_same(name, "x86-64-v1") ? "x86-64" : name, archs[i].name)) {
            memcpy(target->name, archs[i].name, sizeof archs[i].name);
            memcpy(target->processor, archs[i].name, sizeof archs[i].name);
            target->level = i + 1;
        }
    return target->level;
}

static unsigned fit(const kb_target *image, const kb_target *device) {
    return kb_same(image->arch->family, device->arch->family) && image->level <= device->level ? image->level
                                                                                               : 0;
}

const kb_target_ops kb_cpu_targets = {
    "cpu",
    "the CPU",
    archs,
    NULL,
    KB_COUNT(archs),
    0,
    parse,
    fit,
    .mode_flags = {[KB_STANDARD] = "",
                   [KB_FAST] = "-ffast-math\n-fno-finite-math-only",
                   [KB_DETERMINISTIC] = "-ffp-contract=off\n-fno-math-errno"},
    .has_no_threads = true};
