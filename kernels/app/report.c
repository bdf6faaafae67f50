#include "report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void print_row(const struct stage *stage) {
    const kbake_kernel *kernel = stage->kernel;
    printf("%-12s %-8s %-10s %5u %6u %9u %9.4f  %016" PRIx64 "  %s\n", stage->name,
           kbake_origin_name(kernel->report->origin), kernel->report->target, kernel->block, kernel->grid,
           kernel->registers, stage->median_ms, stage->hash, stage->wrong ? "WRONG" : "ok");
}

static void print_object(const struct stage *stage) {
    const kbake_kernel *kernel = stage->kernel;
    printf("  {\"module\": \"%s\", \"origin\": \"%s\", \"target\": \"%s\", \"key\": \"%s\", ", stage->name,
           kbake_origin_name(kernel->report->origin), kernel->report->target, kernel->report->key);
    printf("\"block\": %u, \"grid\": %u, \"registers\": %u, \"load_ms\": %.3f, ", kernel->block, kernel->grid,
           kernel->registers, 1e3 * kernel->report->seconds);
    printf("\"ms\": %.5f, \"hash\": \"%016" PRIx64 "\", \"ok\": %s}", stage->median_ms, stage->hash,
           stage->wrong ? "false" : "true");
}

int report(const struct stage *stages, size_t count, bool json) {
    bool right = true;
    double total_ms = 0;
    for (size_t i = 0; i < count; i++) {
        right = right && !stages[i].wrong;
        total_ms += stages[i].median_ms;
    }
    if (json) {
        printf("{\"ok\": %s, \"total_ms\": %.5f, \"modules\": [\n", right ? "true" : "false", total_ms);
        for (size_t i = 0; i < count; i++) {
            print_object(&stages[i]);
            puts(i + 1 < count ? "," : "");
        }
        puts("]}");
    } else {
        printf("%-12s %-8s %-10s %5s %6s %9s %9s  %-16s  %s\n", "module", "origin", "target", "block", "grid",
               "registers", "ms", "hash", "check");
        for (size_t i = 0; i < count; i++)
            print_row(&stages[i]);
        printf("total ms %.4f\n", total_ms);
    }
    return right && fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
