#include "model/mode.h"

const kb_mode kb_builtin_modes[KB_BUILTIN_MODES] = {
    [KB_STANDARD] = {"standard", false, {"", ""}},
    [KB_FAST] = {"fast",
                 false,
                 {"--use_fast_math", "-ffast-math\n-fgpu-flush-denormals-to-zero\n-munsafe-fp-atomics"}},
    [KB_DETERMINISTIC] = {"deterministic",
                          true,
                          {"--fmad=false\n--ftz=false\n--prec-div=true\n--prec-sqrt=true",
                           "-ffp-contract=off\n-fno-fast-math\n-fno-gpu-flush-denormals-to-zero\n"
                           "-fhip-fp32-correctly-rounded-divide-sqrt"}},
};

/* Flags that change floating-point results, without dashes or values. Later flags do not undo them. */
static const char loose_math[] =
    " use_fast_math fmad ftz prec-div prec-sqrt prec_div prec_sqrt fma Ofast ffast-math ffp-contract "
    "ffp-model"
    " funsafe-math-optimizations ffinite-math-only fassociative-math freciprocal-math fno-signed-zeros"
    " fapprox-func fno-honor-nans fno-honor-infinities fdenormal-fp-math fdenormal-fp-math-f32"
    " munsafe-fp-atomics fgpu-flush-denormals-to-zero fcuda-flush-denormals-to-zero"
    " fgpu-approx-transcendentals fcuda-approx-transcendentals fno-hip-fp32-correctly-rounded-divide-sqrt"
    " menable-unsafe-fp-math menable-no-nans menable-no-infs mreassociate enable-unsafe-fp-math fp-contract"
    " cl-fast-relaxed-math cl-unsafe-math-optimizations cl-mad-enable cl-denorms-are-zero "
    "cl-finite-math-only ";

/* Flags that hand their value to another tool. */
static const char forwarding[] =
    " Xptxas ptxas-options Xcicc Xnvvm Xcompiler compiler-options Xclang mllvm"
    " Xarch_device ";

/* nvcc's flags whose value may be the next argument. */
static const char valued[] = " fmad ftz prec-div prec-sqrt maxrregcount Xptxas ptxas-options ";

static bool named_in(const char *table, const char *flag) {
    size_t dashes = strspn(flag, "-"), length = strcspn(flag + dashes, "= ");
    for (const char *at = table; dashes && at[1]; at = strchr(at + 1, ' '))
        if (strncmp(at + 1, flag + dashes, length) == 0 && at[length + 1] == ' ')
            return true;
    return false;
}

/* Joins each flag with a value that stands apart: "name=value" where nvcc allows it, else with a newline. */
static kb_strings paired(kb_arena *arena, const kb_strings *options) {
    kb_strings flags = {0};
    for (size_t i = 0; i < options->count; i++) {
        const char *flag = options->at[i];
        bool joins = named_in(valued, flag);
        if (!strchr(flag, '=') && i + 1 < options->count && (joins || named_in(forwarding, flag)))
            flag = kb_format(arena, "%s%c%s", flag, joins ? '=' : '\n', options->at[++i]);
        kb_strings_add(arena, &flags, flag);
    }
    return flags;
}

/* The flag with no loose math in it, or NULL if nothing is left. */
static const char *tightened(kb_arena *arena, const char *flag) {
    size_t length = strcspn(flag, "=\n");
    const char *name = kb_strndup(arena, flag, length);
    if (!flag[length] || !named_in(forwarding, name))
        return kb_same(flag, "-Ofast") ? "-O3" : named_in(loose_math, name) ? NULL : flag;
    kb_strings inner = kb_split(arena, flag + length + 1, ","), kept = {0};
    KB_EACH (part, inner)
        if (!named_in(loose_math, *part))
            kb_strings_add(arena, &kept, *part);
    return kept.count ? kb_format(arena, "%s%c%s", name, flag[length], kb_join(arena, &kept, ",")) : NULL;
}

const kb_mode *kb_builtin_mode(const char *name) {
    for (size_t i = 0; i < KB_BUILTIN_MODES; i++)
        if (kb_same(kb_builtin_modes[i].name, name))
            return &kb_builtin_modes[i];
    return NULL;
}

kb_strings kb_mode_options(kb_arena *arena, const kb_mode *mode, kb_vendor vendor,
                           const kb_strings *options) {
    kb_strings own = paired(arena, options), all = {0}, of_mode = kb_split(arena, mode->flags[vendor], "\n");
    KB_EACH (flag, own) {
        const char *kept = mode->deterministic ? tightened(arena, *flag) : *flag;
        /* NVRTC warns of a flag that it is given twice. */
        if (kept && !kb_strings_have(&of_mode, kept))
            kb_strings_add(arena, &all, kept);
    }
    kb_strings_extend(arena, &all, &of_mode);
    return kb_split(arena, kb_join(arena, &all, "\n"), "\n");
}

kb_strings kb_lto_options(kb_arena *arena, const kb_strings *options) {
    static const char *const names[][2] = {
        {" fmad ", "fma"}, {" ftz ", "ftz"}, {" prec-div ", "prec-div"}, {" prec-sqrt ", "prec-sqrt"}};
    kb_strings flags = paired(arena, options), link = {0};
    bool fast = false;
    KB_EACH (flag, flags) {
        const char *value = strchr(*flag, '=');
        fast |= named_in(" use_fast_math ", *flag);
        if (value && named_in(" maxrregcount ", *flag))
            kb_strings_add(arena, &link, kb_format(arena, "-maxrregcount%s", value));
        if (value && named_in(" Xptxas ptxas-options ", *flag))
            kb_strings_add(arena, &link, kb_format(arena, "-Xptxas%s", value));
        if (named_in(" lineinfo generate-line-info ", *flag))
            kb_strings_add(arena, &link, "-lineinfo");
    }
    bool on[] = {true, fast, !fast, !fast};
    for (size_t i = 0; i < KB_COUNT(names); i++) {
        KB_EACH (flag, flags)
            if (named_in(names[i][0], *flag))
                on[i] = kb_ends_with(*flag, "=true") || kb_ends_with(*flag, "=1");
        kb_strings_add(arena, &link, kb_format(arena, "-%s=%d", names[i][1], on[i]));
    }
    return link;
}
