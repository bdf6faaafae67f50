#include "compile/readback.h"

/* A gcc is for one family, and names it in its version. */
static bool reaches(const char *version, unsigned release, const kb_target *target) {
    bool is_gcc = kb_starts_with(version, "gcc");
    return (!is_gcc || strstr(version, target->arch->family)) &&
           (!strstr(target->name, "-v") || release >= (is_gcc ? 1100 : 1200));
}

static void add_own_options(kb_build *b) {
    bool is_c = true, is_gcc = kb_starts_with(b->tool->version, "gcc");
    KB_EACH (source, b->variant->unit->sources)
        is_c &= kb_ends_with(*source, ".c");
    kb_strings_add(b->arena, &b->options, is_c ? "-xc" : "-xc++");
    /* Unique symbols would be shared by all variants in a process. */
    kb_strings_add(b->arena, &b->options, is_gcc ? "-fno-gnu-unique" : "-Wno-unused-command-line-argument");
    if (!is_gcc)
        kb_strings_add(b->arena, &b->options,
                       kb_format(b->arena, "--target=%s-linux-gnu",
                                 *b->variant->target.name == 'x' ? "x86_64" : "aarch64"));
    /* GCC 12's vectoriser fuses the products of complex numbers, whatever -ffp-contract says. */
    if (is_gcc && b->tool->release / 100 == 12 && b->variant->mode->deterministic &&
        *b->variant->target.name == 'x') {
        kb_strings_add(b->arena, &b->options, "-mno-fma");
        kb_strings_add(b->arena, &b->options, "-mno-avx512f");
    }
}

static kb_status build(kb_build *b, kb_made *made) {
    static const kb_change none = {0};
    KB_TRY(kb_preprocess(b));
    kb_order order = {.rewritings = kb_alloc(b->arena, b->texts.count, sizeof(kb_rewriting)),
                      .homes = kb_alloc(b->arena, b->expressions.count, sizeof(size_t)),
                      .instances = b->expressions.at};
    KB_CHECK_ALLOCATED(order.rewritings && order.homes);
    for (size_t i = 0; i < b->texts.count; i++) {
        size_t count = b->texts.at[i].outline.sites.count;
        KB_CHECK_ALLOCATED(order.rewritings[i].changes = kb_alloc(b->arena, count, sizeof(kb_change *)));
        while (count--)
            order.rewritings[i].changes[count] = &none;
    }
    for (size_t i = 0; i < b->expressions.count; i++) /* an instance of a template must be asked for */
        order.homes[i] = b->texts.count == 1 && strchr(b->expressions.at[i], '<') ? 0 : KB_ABSENT;
    KB_TRY(kb_build_make(b, &order, made));
    return kb_keep_listed(b, made);
}

static kb_strings link_options(const kb_strings *flags, kb_code_kind input, kb_arena *arena) {
    (void)input, (void)arena;
    return *flags;
}

const kb_compile_ops kb_cpu_compile = {
    .build = build,
    .tools = {[KB_ROLE_TOOLCHAIN] = {"cc", "the C compiler", "CC", offsetof(kbake_options, cc),
                                     "gcc or clang, for CPU targets", "cc gcc clang",
                                     .install = "gcc or clang"}},
    .reaches = reaches,
    .add_own_options = add_own_options,
    .link_options = link_options,
    .array_storage = "static const",
    .bound_names = "",
    .threads_names = "",
    .second_names = ""};
