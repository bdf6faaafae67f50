#include "model/backend.h"

/* "opencl" stands for the devices that are present, each of which is "opencl:" and 16 hex digits. */
static const kb_arch archs[] = {{"opencl", 1, UINT16_MAX, UINT8_MAX, 0, 0, 0, 0, ""}};

static bool parse(const char *text, kb_target *target) {
    enum { DIGITS = 16 };
    size_t start = strlen("opencl:");
    if (!kb_same(text, "opencl") && !(kb_starts_with(text, "opencl:") && strlen(text) == start + DIGITS &&
                                      strspn(text + start, "0123456789abcdef") == DIGITS))
        return false;
    memcpy(target->processor, archs->name, sizeof archs->name);
    memcpy(target->name, text, strlen(text));
    return true;
}

static unsigned fit(const kb_target *image, const kb_target *device) {
    return kb_same(image->name, device->name);
}

const kb_target_ops kb_opencl_targets = {
    "opencl",
    "OpenCL",
    archs,
    NULL,
    KB_COUNT(archs),
    0,
    parse,
    fit,
    .mode_flags = {[KB_STANDARD] = "",
                   [KB_FAST] = "-cl-unsafe-math-optimizations\n-cl-denorms-are-zero",
                   [KB_DETERMINISTIC] = "-cl-fp32-correctly-rounded-divide-sqrt"},
    .by_device = true};
