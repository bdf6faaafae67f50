#include "compile/flags.h"

/* Those of GCC and clang, beside each back end's own. */
static const char loose_math[] =
    "Ofast ffast-math ffp-contract ffp-model funsafe-math-optimizations ffinite-math-only fassociative-math "
    "freciprocal-math fno-signed-zeros fapprox-func fno-honor-nans fno-honor-infinities fdenormal-fp-math "
    "fdenormal-fp-math-f32 menable-unsafe-fp-math menable-no-nans menable-no-infs mreassociate "
    "enable-unsafe-fp-math fp-contract cl-fast-relaxed-math cl-unsafe-math-optimizations cl-mad-enable "
    "cl-denorms-are-zero cl-finite-math-only";
static const char forwarding[] = "Xclang mllvm Xarch_device";

bool kb_flag_in(const char *list, const char *flag) {
    size_t dashes = strspn(flag, "-"), length = strcspn(flag + dashes, "= ");
    for (; dashes && list && *list; list += strcspn(list, " "), list += *list == ' ')
        if (strcspn(list, " ") == length && strncmp(list, flag + dashes, length) == 0)
            return true;
    return false;
}

static bool is_loose(const kb_compile_ops *ops, const char *flag) {
    return kb_flag_in(loose_math, flag) || kb_flag_in(ops->loose_math, flag);
}

static bool forwards(const kb_compile_ops *ops, const char *flag) {
    return kb_flag_in(forwarding, flag) || kb_flag_in(ops->forwarding, flag);
}

kb_strings kb_paired_flags(kb_backend_id backend, const kb_strings *options, kb_arena *arena) {
    kb_strings flags = {0};
    for (size_t i = 0; i < options->count; i++) {
        const char *flag = options->at[i];
        bool joins = kb_flag_in(kb_compiling(backend)->valued, flag);
        if (!strchr(flag, '=') && i + 1 < options->count && (joins || forwards(kb_compiling(backend), flag)))
            flag = kb_format(arena, "%s%c%s", flag, joins ? '=' : '\n', options->at[++i]);
        kb_strings_add(arena, &flags, flag);
    }
    return flags;
}

/* The flag with no loose math in it, or NULL if nothing is left. */
static const char *tightened(const kb_compile_ops *ops, kb_arena *arena, const char *flag) {
    size_t length = strcspn(flag, "=\n");
    const char *name = kb_strndup(arena, flag, length);
    if (!flag[length] || !forwards(ops, name))
        return kb_same(flag, "-Ofast") ? "-O3" : is_loose(ops, name) ? NULL : flag;
    kb_strings inner = kb_split(arena, flag + length + 1, ","), kept = {0};
    KB_EACH (part, inner)
        if (!is_loose(ops, *part))
            kb_strings_add(arena, &kept, *part);
    return kept.count ? kb_format(arena, "%s%c%s", name, flag[length], kb_join(arena, &kept, ",")) : NULL;
}

kb_strings kb_mode_options(kb_arena *arena, const kb_mode *mode, kb_backend_id backend,
                           const kb_strings *options) {
    kb_strings own = kb_paired_flags(backend, options, arena), all = {0},
               of_mode = kb_split(arena, kb_mode_flags(mode, backend), "\n");
    KB_EACH (flag, own) {
        const char *kept = mode->deterministic ? tightened(kb_compiling(backend), arena, *flag) : *flag;
        /* A compiler may warn of a flag that it is given twice. */
        if (kept && !kb_strings_have(&of_mode, kept))
            kb_strings_add(arena, &all, kept);
    }
    kb_strings_extend(arena, &all, &of_mode);
    return kb_split(arena, kb_join(arena, &all, "\n"), "\n");
}
