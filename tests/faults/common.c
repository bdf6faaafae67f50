#include "common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void give_up(const char *condition, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nexpected: %s\nlast error: %s\n", condition, kbake_last_error());
    _Exit(1);
}

static void mix(uint64_t *hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the bytes of an integer */
        *hash = (*hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
}

served serve(kbake_archive *archive, const char *module, const kbake_load_options *wish) {
    kbake_module *resolved;
    served result = {.status = kbake_resolve(archive, module, wish, &resolved)};
    REQUIRE(!result.status == (resolved != NULL), "status %d and the handle disagree", result.status);
    for (size_t i = 0; !result.status && kbake_kernel_name(resolved, i); i++) {
        const kbake_kernel *kernel;
        if ((result.status = kbake_get_kernel(resolved, kbake_kernel_name(resolved, i), &kernel)))
            break;
        const kbake_report *report = kernel->report;
        const unsigned numbers[] = {kernel->block, kernel->max_threads, kernel->min_blocks,
                                    kernel->forced_grid, kernel->registers};
        const char *const texts[] = {kernel->symbol, report->key, report->target, report->bounds};
        mix(&result.hash, numbers, sizeof numbers);
        for (size_t j = 0; j < sizeof texts / sizeof *texts; j++)
            mix(&result.hash, texts[j], strlen(texts[j]));
        mix(&result.hash, report->image, report->image_size);
        result.origin = report->origin;
    }
    REQUIRE(!result.status || *kbake_last_error(), "status %d has no message", result.status);
    kbake_unload(resolved);
    return result;
}

size_t number_from(const char *text) {
    char *end;
    size_t number = strtoul(text, &end, 10);
    REQUIRE(*text && !*end, "'%s' is not a number", text);
    return number;
}
