#include "compile/readback.h"

#include "base/text.h"
#include "model/names.h"

#include <stdlib.h>

/* The closest fits to a kernel's expression. */
typedef KB_LIST(const kb_kernel_info *) candidates;

static candidates find_kernel(const kb_kernel_spec *spec, const kb_image *found, const char *symbol,
                              kb_arena *arena) {
    enum { SAME_SYMBOL = 100 };
    kb_name asked = kb_name_parse(arena, spec->expression);
    candidates best = {0};
    unsigned best_fit = 1;
    KB_EACH (kernel, found->kernels) {
        kb_name name = kb_name_parse(arena, kernel->name);
        unsigned fit = 2 * kb_name_fit(&asked, &name);
        fit += fit && kb_same(asked.arguments, name.arguments);
        if (*asked.arguments && !*name.arguments)
            fit = 0;
        if (kb_same(kernel->symbol, symbol ? symbol : spec->expression))
            fit = SAME_SYMBOL;
        if (fit > best_fit)
            best.count = 0, best_fit = fit;
        if (fit == best_fit)
            KB_ADD(arena, best, kernel);
    }
    return best;
}

bool kb_is_ambiguous(const kb_unit *unit, const kb_image *found, const char **symbols, kb_arena *arena) {
    for (size_t i = 0; i < unit->kernels.count; i++)
        if (strpbrk(unit->kernels.at[i].expression, "<(") &&
            find_kernel(&unit->kernels.at[i], found, symbols[i], arena).count > 1)
            return true;
    return false;
}

void kb_read_probes(const kb_unit *unit, const kb_image *found, const char **symbols) {
    KB_EACH (variable, found->variables) {
        uint64_t index;
        if (kb_starts_with(variable->name, KB_PROBE_PREFIX) &&
            kb_parse_number(variable->name + strlen(KB_PROBE_PREFIX), &index) && index < unit->kernels.count)
            symbols[index] = variable->symbol;
    }
}

static kb_status fail_kernel(const kb_kernel_spec *spec, const kb_image *found, const candidates *fits,
                             kb_arena *arena) {
    kb_strings names = {0};
    KB_EACH (kernel, *fits)
        kb_strings_add(arena, &names, kb_format(arena, "%s (%s)", (*kernel)->name, (*kernel)->symbol));
    if (fits->count)
        return kb_fail(KBAKE_ERROR_COMPILE,
                       "kernel '%s' could be any of %s; give its \"expression\", with a cast for an overload",
                       spec->expression, kb_join(arena, &names, ", "));
    KB_EACH (kernel, found->kernels)
        kb_strings_add(arena, &names, kernel->name);
    return kb_fail(
        KBAKE_ERROR_COMPILE, "kernel '%s' is not in the compiled code, which has %s%s", spec->expression,
        names.count ? kb_join(arena, &names, ", ") : "no kernel",
        strchr(spec->expression, '<') ? "" : " (a template needs an \"expression\" such as scan<float>)");
}

/* ptxas reports spills nowhere but in its log. */
static unsigned spills_in_log(const char *log, const char *symbol, kb_arena *arena) {
    static const char frame[] = "bytes stack frame, ";
    const char *report = strstr(log, kb_format(arena, "Function properties for %s\n", symbol));
    const char *spills = report ? strstr(report, frame) : NULL;
    return spills ? (unsigned)strtoul(spills + strlen(frame), NULL, 10) : 0;
}

kb_status kb_read_back(const kb_variant *variant, const kb_image *found, const char **symbols,
                       const char *log, kb_arena *arena, kb_image *image) {
    const kb_unit *unit = variant->unit;
    for (size_t i = 0; i < unit->kernels.count; i++) {
        const kb_kernel_spec *spec = &unit->kernels.at[i];
        candidates fits = find_kernel(spec, found, symbols[i], arena);
        if (fits.count != 1)
            return fail_kernel(spec, found, &fits, arena);
        kb_kernel_info kernel = *fits.at[0];
        unsigned wanted = kb_kernel_bound(variant, i).threads;
        /* An AMD code object gives the device's limit where there is no bound. */
        if (!wanted && unit->vendor == KB_HIP && kernel.max_threads == KB_MAX_BLOCK_THREADS)
            kernel.max_threads = 0;
        if (wanted && kernel.max_threads != wanted)
            return kb_fail(KBAKE_ERROR_COMPILE,
                           "kernel '%s' should be bounded to %u threads, but the compiled code says %u; "
                           "write KBAKE_BOUNDS(%s) as its only bound, or for a template set \"split\"",
                           spec->name, wanted, kernel.max_threads, spec->name);
        if (unit->vendor == KB_CUDA)
            kernel.spill_bytes = spills_in_log(log, kernel.symbol, arena);
        KB_ADD(arena, image->kernels, kernel);
    }
    image->variables = found->variables;
    return kb_checked(KBAKE_OK);
}

const char *kb_plain_log(kb_arena *arena, const char *log) {
    kb_strings lines = kb_split(arena, log, "\n"), kept = {0};
    KB_EACH (line, lines)
        if (!strstr(*line, "ptxas info") && !kb_starts_with(*line, "info    :") &&
            !strstr(*line, " bytes stack frame, ") &&
            !kb_starts_with(*line, "Remark: The warnings can be suppressed"))
            kb_strings_add(arena, &kept, *line);
    return kb_join(arena, &kept, "\n");
}
