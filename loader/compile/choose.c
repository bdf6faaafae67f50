/* `auto`. The run-time compilers are faster, but lack the host compiler's macros, headers and some of its
 * rules. So one variant of each unit and mode goes on trial: both kinds compile it, and must agree. */
#include "compile/build.h"

#include "base/text.h"
#include "compile/readback.h"

typedef struct {
    const kb_compiler *compiler;
    const kb_project *project;
    const kb_variant *variant;
    kb_arena *arena;
    const char *refusal; /* empty if the run-time compiler will do; NULL while that is not known */
    kb_basis basis;
    kb_compiled made; /* if the trial was of this very variant */
} chooser;

typedef struct {
    kb_build build;
    kb_made made;
    kb_compiled compiled;
    kb_status status;
    const char *error;
} attempt;

static const char *name_of(const chooser *c, kb_compiler_kind kind) {
    return kb_compiling(c->variant->unit->backend)
        ->tools[kind == KB_RTC ? KB_ROLE_RTC : KB_ROLE_TOOLCHAIN]
        .title;
}

/* Fails only for what says nothing of the source, such as a crash, which must not decide whose code is kept.
 */
static kb_status make(const chooser *c, const kb_variant *variant, kb_compiler_kind kind, attempt *a) {
    *a = (attempt){
        .build = {.compiler = c->compiler, .project = c->project, .variant = variant, .arena = c->arena}};
    a->status = kb_checked(kb_build_with(&a->build, kind, &a->made, &a->compiled));
    a->error = kb_strdup(c->arena, a->status ? kb_error() : "");
    return a->status == KBAKE_ERROR_COMPILE || a->status == KBAKE_ERROR_NO_VARIANT ? KBAKE_OK : a->status;
}

static const char *calm_reason(const chooser *c, const char *log) {
    kb_strings lines = kb_split(c->arena, log, "\n");
    const char *line = lines.count ? lines.at[0] : "", *rtc = name_of(c, KB_RTC);
    for (size_t i = lines.count; i--;)
        line = strstr(lines.at[i], "error") ? lines.at[i] : line;
    const char *word = strstr(line, "error"), *cause = word ? strstr(word, ": ") : NULL,
               *quote = cause ? strpbrk(cause, "\"'") : NULL;
    if (!cause)
        return line;
    int place = (int)strcspn(line, " ");
    place -= place && line[place - 1] == ':';
    if (quote && (strstr(cause, "open source file") || strstr(cause, "file not found")))
        return kb_format(c->arena, "%s has no %.*s (%.*s)", rtc, (int)strcspn(quote + 1, "\"'"), quote + 1,
                         place, line);
    if (strstr(cause, "host function") || strstr(cause, "JIT mode"))
        return kb_format(c->arena, "%s takes no host code (%.*s)", rtc, place, line);
    return kb_format(c->arena, "%s does not take %.*s%.*s", rtc, place, line, (int)strcspn(cause, "."),
                     cause);
}

/* The first name, in quotes, that has no value in `b`, or another. */
static const char *first_difference(const kb_strings *a, const kb_strings *b, const char *but) {
    for (size_t i = 0; i + 1 < a->count; i += 2) {
        bool found = but && kb_has_word(a->at[i], but);
        for (size_t j = 0; !found && j + 1 < b->count; j += 2)
            found = kb_same(a->at[i], b->at[j]) && kb_same(a->at[i + 1], b->at[j + 1]);
        if (!found)
            return a->at[i];
    }
    return NULL;
}

/* A source that the toolchain cannot take is written for the run-time compiler, and may ask for it by name.
 */
static const char *compare(const chooser *c, const attempt *rtc, const attempt *toolchain) {
    const char *macro = first_difference(&toolchain->build.tested, &rtc->build.tested, NULL);
    macro = macro ? macro
                  : first_difference(&rtc->build.tested, &toolchain->build.tested,
                                     toolchain->status ? rtc->build.ops->rtc_macro : NULL);
    if (macro && toolchain->build.texts.count)
        return kb_format(c->arena, "the sources test %.*s, which differs between %s and %s",
                         (int)strlen(macro) - 2, macro + 1, name_of(c, KB_RTC), name_of(c, KB_TOOLCHAIN));
    return toolchain->status || (rtc->made.essence == toolchain->made.essence &&
                                 rtc->made.image.kernels.count == toolchain->made.image.kernels.count)
               ? ""
               : kb_format(c->arena, "%s makes other code of the sources than %s", rtc->build.tool->version,
                           toolchain->build.tool->version);
}

static kb_status hold_trial(chooser *c, const kb_variant *sample, bool own) {
    attempt rtc, toolchain = {0};
    KB_TRY(make(c, sample, KB_RTC, &rtc));
    KB_TRY(rtc.status ? KBAKE_OK : make(c, sample, KB_TOOLCHAIN, &toolchain));
    c->refusal = rtc.status ? calm_reason(c, rtc.error) : compare(c, &rtc, &toolchain);
    kb_basis_join(c->arena, &c->basis, &rtc.build.basis);
    kb_basis_join(c->arena, &c->basis, &toolchain.build.basis);
    if (own)
        c->made = *c->refusal ? toolchain.compiled : rtc.compiled;
    return kb_memory_status();
}

/* Why that kind of compiler cannot make the code; NULL if it can. */
static const char *lack_of(const chooser *c, const kb_target *target, kb_form form, kb_compiler_kind kind) {
    kb_variant variant = {
        .unit = &c->project->unit, .form = form, .target = *target, .mode = kb_builtin_modes};
    kb_build b = {.compiler = c->compiler, .variant = &variant, .arena = c->arena};
    return kb_build_start(&b, kind) ? b.lack : NULL;
}

/* The first of its mode, and of the first target unless the sources or rules may tell targets apart. */
static kb_status make_sample(const chooser *c, kb_variant *sample) {
    const kb_catalog *catalog = c->project->catalog;
    const kb_target *target = c->project->first_target;
    kb_strings tested = kb_tested_macros(c->project->tree, c->arena);
    KB_EACH (word, tested)
        target =
            kb_contains_any(*word, kb_compiling(c->variant->unit->backend)->target_macros) ? NULL : target;
    if (!target || c->variant->unit->when.count || lack_of(c, target, KB_FORM_IMAGE, KB_RTC) ||
        lack_of(c, target, KB_FORM_IMAGE, KB_TOOLCHAIN))
        target = &c->variant->target;
    kb_choice choice = kb_choice_of(catalog, c->variant->mode, catalog->sets.at, catalog->profiles.at);
    KB_TRY(kb_variant_make(c->variant->unit, &choice, target, target, KB_FORM_IMAGE, c->arena, sample));
    sample->when = c->variant->when, sample->header = c->variant->header;
    return KBAKE_OK;
}

static kb_status judge(chooser *c, bool wait) {
    const kb_compiler *compiler = c->compiler;
    kb_variant sample;
    KB_TRY(make_sample(c, &sample));
    kb_key its = kb_variant_key(&sample), own = kb_variant_key(c->variant);
    kb_digest setting = kb_setting_digest(compiler, sample.unit, &sample.target, false),
              key = kb_cache_key(&its.sha256, &setting); /* in this order, apart from the sample's code */
    kb_store_lock lock = {.fd = -1};
    kb_bytes stored;
    kb_status status = KBAKE_OK;
    bool known = kb_memo_get(compiler->tools, compiler->store, &key, c->arena, &c->basis, &stored);
    if (!known && !kb_store_take_lock(compiler->store, &key, wait, &lock) && !wait)
        return kb_memory_status();
    if (known || kb_memo_get(compiler->tools, compiler->store, &key, c->arena, &c->basis, &stored))
        c->refusal = (const char *)stored.data;
    else if (!(status = hold_trial(c, &sample, kb_same_digest(&its.sha256, &own.sha256))))
        kb_memo_put(compiler->store, &key, &c->basis, kb_bytes_of(c->refusal));
    kb_store_release(&lock);
    return status;
}

/* With nothing to compare with, only what is known to differ can be refused. */
static kb_status compile_unchecked(const chooser *c, kb_compiled *compiled) {
    const char *hosts = kb_compiling(c->variant->unit->backend)->host_macros;
    attempt rtc;
    KB_TRY(make(c, c->variant, KB_RTC, &rtc));
    kb_strings tested = kb_tested_macros(c->project->tree, c->arena);
    KB_EACH (word, tested)
        if (!rtc.status && hosts && kb_has_word(hosts, *word) &&
            !kb_strings_have(&rtc.build.tested, kb_format(c->arena, "\"%s\"", *word))) {
            rtc.status = KBAKE_ERROR_NO_VARIANT;
            rtc.error = kb_format(
                c->arena, "the sources test %s, which %s lacks; \"compiler\": \"rtc\" takes it all the same",
                *word, name_of(c, KB_RTC));
        }
    *compiled = rtc.compiled;
    if (rtc.status)
        (void)lack_of(c, &c->variant->target, c->variant->form, KB_TOOLCHAIN);
    return rtc.status ? kb_fail(rtc.status, "%s\n%s", rtc.error, kb_error()) : KBAKE_OK;
}

static kb_status decide(chooser *c, bool wait) {
    const kb_project *project = c->project;
    if (project->findings.libraries.count || project->unit.system_include_dirs.count)
        c->refusal = "the sources use an installed library, which may treat the compilers differently";
    else if (project->tree->computed)
        c->refusal = "macros name an included file, and may name another for each compiler";
    return c->refusal ? KBAKE_OK : judge(c, wait);
}

/* c->made may hold a result already. */
static kb_status compile_chosen(chooser *c, kb_compiled *compiled) {
    attempt a;
    if (!c->made.blob.size && !(c->refusal && *c->refusal)) {
        KB_TRY(make(c, c->variant, KB_RTC, &a));
        c->made = a.compiled;
        c->made.provisional = !c->refusal;
        c->refusal = a.status ? calm_reason(c, a.error) : "";
        kb_basis_join(c->arena, &c->basis, &a.build.basis);
    }
    if (!c->made.blob.size) {
        KB_TRY(make(c, c->variant, KB_TOOLCHAIN, &a));
        KB_TRY(a.status ? kb_fail(a.status, "%s", a.error) : KBAKE_OK);
        c->made = a.compiled;
    }
    *compiled = c->made;
    compiled->refusal = *c->refusal ? c->refusal : NULL;
    kb_basis_join(c->arena, &compiled->basis, &c->basis);
    return kb_memory_status();
}

kb_status kb_compile(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                     kb_compiler_kind kind, kb_arena *arena, kb_compiled *out_compiled) {
    chooser c = {.compiler = compiler, .project = project, .variant = variant, .arena = arena};
    kb_made made;
    *out_compiled = (kb_compiled){0};
    if (kind != KB_AUTO)
        return kb_checked(kb_build_with(
            &(kb_build){.compiler = compiler, .project = project, .variant = variant, .arena = arena}, kind,
            &made, out_compiled));
    KB_TRY(kb_check_reach(compiler, variant->unit, &variant->target, variant->form));
    c.refusal = lack_of(&c, &variant->target, variant->form, KB_RTC);
    if (!c.refusal && lack_of(&c, &variant->target, variant->form, KB_TOOLCHAIN))
        return compile_unchecked(&c, out_compiled);
    KB_TRY(c.refusal ? KBAKE_OK : decide(&c, !compiler->impatient));
    return compile_chosen(&c, out_compiled);
}

kb_status kb_confirm(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                     kb_arena *arena, kb_compiled *compiled) {
    chooser c = {.compiler = compiler, .project = project, .variant = variant, .arena = arena};
    KB_TRY(decide(&c, true));
    compiled->provisional = false;
    if (!*c.refusal)
        c.made = *compiled;
    return compile_chosen(&c, compiled);
}
