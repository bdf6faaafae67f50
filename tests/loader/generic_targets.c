/* AMD's generic targets, by the tables alone: ROCm before 6.4 cannot compile for them. */
#include "model/target.h"

#include <stdio.h>

static unsigned fit(const char *image, const char *device) {
    kb_target made, present;
    return kb_target_parse(image, &made) || kb_target_parse(device, &present)
               ? ~0u
               : kb_target_fit(&made, &present);
}

int main(void) {
    const struct {
        const char *rule;
        bool holds;
    } rules[] = {
#define RULE(condition) {#condition, condition}
        RULE(fit("gfx11-generic", "gfx1101") > 0),
        RULE(fit("gfx11-generic", "gfx1101") < fit("gfx1101", "gfx1101")),
        RULE(fit("gfx11-generic", "gfx1030") == 0),
        RULE(fit("gfx11-generic", "gfx1199") == 0),
        RULE(fit("gfx1100", "gfx1101") == 0),
        RULE(fit("gfx9-generic", "gfx906:xnack-") < fit("gfx9-generic:xnack-", "gfx906:xnack-")),
        RULE(fit("gfx9-generic:xnack-", "gfx906:xnack-") < fit("gfx906", "gfx906:xnack-")),
        RULE(fit("gfx9-generic:xnack+", "gfx906:xnack-") == 0),
        RULE(fit("gfx9-generic", "gfx908") == 0),
        RULE(fit("gfx9-generic", "gfx90a") == 0),
        RULE(fit("gfx9-4-generic", "gfx942") == 1),
    };
    int failed = 0;
    for (size_t i = 0; i < KB_COUNT(rules); i++)
        failed += !rules[i].holds && printf("false: %s\n", rules[i].rule) > 0;
    return failed != 0;
}
