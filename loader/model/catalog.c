#include "model/catalog.h"

#include "base/text.h"

const char *const kb_compiler_names[KB_COMPILER_KINDS] = {"auto", "rtc", "toolchain"};
const char *const kb_link_names[KB_LINK_KINDS] = {"whole", "rdc", "lto"};
const char *const kb_step_names[KB_STEPS] = {"lto", "source", "ptx"};
const char *const kb_define_names[KB_DEFINE_KINDS] = {"text", "threads", "blocks", "constant", "parameter"};

static void codec_targets(kb_codec *codec, kb_targets *targets) {
    KB_CODEC_COUNT(codec, *targets);
    KB_EACH (target, *targets)
        kb_codec_target(codec, target);
}

static void codec_defines(kb_codec *codec, kb_defines *defines) {
    KB_CODEC_COUNT(codec, *defines);
    KB_EACH (define, *defines) {
        kb_codec_string(codec, &define->name);
        kb_codec_choice(codec, &define->kind, KB_DEFINE_KINDS);
        kb_codec_string(codec, &define->value);
    }
}

static void codec_when(kb_codec *codec, kb_unit *unit) {
    KB_CODEC_COUNT(codec, unit->when);
    KB_EACH (rule, unit->when) {
        kb_strings *lists[] = {&rule->cells.archs,    &rule->cells.modes, &rule->cells.sets,
                               &rule->cells.profiles, &rule->undefined,   &rule->options};
        for (size_t i = 0; i < KB_COUNT(lists); i++)
            kb_codec_strings(codec, lists[i]);
        codec_defines(codec, &rule->defines);
    }
}

static void codec_recipe(kb_codec *codec, kb_unit *unit) {
    kb_codec_choice(codec, &unit->backend, kb_on_request(KB_BACKENDS) ? KB_BACKENDS : UINT8_MAX);
    kb_codec_choice(codec, &unit->compiler, KB_COMPILER_KINDS);
    kb_codec_choice(codec, &unit->link, KB_LINK_KINDS);
    kb_codec_bool(codec, &unit->force_inline);
    kb_codec_bool(codec, &unit->deterministic);
    kb_codec_bool(codec, &unit->partial);
    kb_codec_string(codec, &unit->std);
    kb_strings *lists[] = {&unit->sources, &unit->include_dirs, &unit->system_include_dirs, &unit->files,
                           &unit->options, &unit->libraries,    &unit->generic_names};
    for (size_t i = 0; i < KB_COUNT(lists); i++)
        kb_codec_strings(codec, lists[i]);
    codec_defines(codec, &unit->defines);
    KB_CODEC_COUNT(codec, unit->kernels);
    KB_EACH (kernel, unit->kernels) {
        kb_codec_string(codec, &kernel->name);
        kb_codec_string(codec, &kernel->expression);
    }
}

static void codec_recipe_additions(kb_codec *codec, kb_unit *unit) {
    kb_codec_strings(codec, &unit->pre_includes);
    kb_codec_bool(codec, &unit->discovered);
    KB_CODEC_COUNT(codec, unit->translations);
    KB_EACH (each, unit->translations) {
        kb_strings *lists[] = {&each->options, &each->macros, &each->include_dirs, &each->system_include_dirs,
                               &each->pre_includes};
        kb_codec_string(codec, &each->name);
        for (size_t i = 0; i < KB_COUNT(lists); i++)
            kb_codec_strings(codec, lists[i]);
    }
    kb_codec_string(codec, &unit->identity);
    codec_targets(codec, &unit->host_targets);
}

/* A recipe that format 1 can hold has the digest that it had there. */
static void put_recipe(kb_codec *codec, kb_unit unit) {
    codec_recipe(codec, &unit);
    if (unit.pre_includes.count || unit.discovered || unit.translations.count || unit.when.count)
        codec_recipe_additions(codec, &unit);
    if (unit.when.count)
        codec_when(codec, &unit);
}

kb_digest kb_unit_digest(const kb_unit *unit, const kb_digest *files) {
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake unit 1");
    kb_put_digest(&codec, files);
    put_recipe(&codec, *unit);
    return kb_digest_of(&codec);
}

const char *kb_unit_kernel(const kb_unit *unit) {
    return unit->kernels.count ? unit->kernels.at[0].name : "";
}

const kb_target *kb_host_target(const kb_unit *unit, const kb_target *target) {
    const kb_target *best = NULL;
    KB_EACH (each, unit->host_targets)
        best = kb_target_fit_ir(each, target) > (best ? kb_target_fit_ir(best, target) : 0) ? each : best;
    return best;
}

static void codec_scan(kb_codec *codec, kb_scan *scan, unsigned format) {
    kb_strings externals = {0};
    kb_codec_digest(codec, &scan->tree);
    kb_codec_digest(codec, &scan->digest);
    KB_CODEC_COUNT(codec, scan->uses);
    KB_EACH (use, scan->uses) {
        kb_codec_choice(codec, &use->kind, KB_USE_KINDS);
        kb_codec_string(codec, &use->name);
        kb_codec_bool(codec, &use->sized);
        if (format > 1)
            kb_codec_strings(codec, &use->aliases);
    }
    kb_codec_strings(codec, &scan->kernel_bounds);
    if (format > 1) {
        kb_codec_digest(codec, &scan->findings);
        kb_codec_bool(codec, &scan->format_1);
    } else {
        kb_codec_strings(codec, &externals);
        scan->format_1 = true;
    }
}

static void codec_unit(kb_codec *codec, kb_unit *unit, unsigned format) {
    kb_codec_string(codec, &unit->module);
    kb_codec_bool(codec, &unit->lazy);
    KB_CODEC_COUNT(codec, unit->fallback);
    KB_EACH (step, unit->fallback)
        kb_codec_choice(codec, step, KB_STEPS);
    codec_targets(codec, &unit->ir_targets);
    kb_codec_bool(codec, &unit->generic);
    kb_codec_choice(codec, &unit->built_by, KB_COMPILER_KINDS);
    codec_recipe(codec, unit);
    if (format > 1)
        codec_recipe_additions(codec, unit);
    codec_scan(codec, &unit->scan, format);
    codec->bad |= !unit->sources.count || unit->scan.kernel_bounds.count != unit->kernels.count ||
                  (unit->lazy && unit->kernels.count != 1) ||
                  (unit->translations.count && unit->translations.count != unit->sources.count);
}

/* A back end that the catalog does not count has only a built-in mode's flags, and one that this release
 * lacks is passed over. */
static void codec_mode(kb_codec *codec, kb_mode *mode, unsigned back_ends) {
    kb_codec_string(codec, &mode->name);
    kb_codec_bool(codec, &mode->deterministic);
    for (unsigned i = 0; !codec->bad && (i < back_ends || i < KB_BACKENDS); i++) {
        const char *flags = i < KB_BACKENDS && !codec->reading ? kb_mode_flags(mode, i) : "";
        if (i < back_ends)
            kb_codec_string(codec, &flags);
        if (i < KB_BACKENDS && codec->reading)
            mode->flags[i] = i < back_ends ? flags : NULL;
    }
}

/* A catalog may end before these. */
static void codec_ending(kb_codec *codec, kb_catalog *catalog) {
    if (kb_codec_ends(codec)) {
        catalog->header = "";
        return;
    }
    kb_codec_string(codec, &catalog->header);
    kb_codec_strings(codec, &catalog->dump.kernels);
    kb_codec_strings(codec, &catalog->dump.numbers);
    kb_codec_strings(codec, &catalog->dump.texts);
    KB_EACH (unit, catalog->units) {
        codec_when(codec, unit);
        if (*catalog->header)
            kb_codec_digest(codec, &unit->scan.header);
        KB_EACH (use, unit->scan.uses)
            kb_codec_choice(codec, &use->macro, KB_MACRO_USES);
    }
    if (kb_codec_ends(codec))
        return;
    KB_EACH (unit, catalog->units)
        kb_codec_bytes(codec, &unit->bodies);
}

void kb_codec_catalog(kb_codec *codec, kb_catalog *catalog, unsigned format) {
    enum { BACK_ENDS_OF_FORMAT_1 = 2 };
    unsigned back_ends = format > 1 ? KB_BACKENDS : BACK_ENDS_OF_FORMAT_1;
    if (format > 1)
        kb_codec_unsigned(codec, &back_ends);
    codec_targets(codec, &catalog->targets);
    KB_CODEC_COUNT(codec, catalog->modes);
    KB_EACH (mode, catalog->modes)
        codec_mode(codec, mode, back_ends);
    KB_CODEC_COUNT(codec, catalog->sets);
    KB_EACH (set, catalog->sets)
        kb_codec_bounds_set(codec, set);
    KB_CODEC_COUNT(codec, catalog->profiles);
    KB_EACH (profile, catalog->profiles)
        kb_codec_profile(codec, profile);
    KB_CODEC_COUNT(codec, catalog->units);
    KB_EACH (unit, catalog->units)
        codec_unit(codec, unit, format);
    codec_ending(codec, catalog);
    codec->bad |= !catalog->modes.count || !catalog->sets.count || !catalog->profiles.count;
}

kb_digest kb_catalog_source_digest(const kb_catalog *catalog) {
    kb_codec recipes = {0}, whole = {0};
    kb_put_string(&recipes, "kbake recipes 1");
    kb_put_string(&whole, "kbake source digest 1");
    KB_EACH (unit, catalog->units) {
        put_recipe(&recipes, *unit);
        kb_put_digest(&whole, &unit->scan.digest);
    }
    kb_digest digest = kb_digest_of(&whole), of_recipes = kb_digest_of(&recipes);
    memcpy(digest.bytes, of_recipes.bytes, KB_RECIPES_DIGEST_SIZE);
    return digest;
}

/* Modes, sets and profiles all start with their name. */
static const void *find_named(const void *list, size_t count, size_t size, const char *what, const char *name,
                              bool are_modes) {
    const char *first = list;
    for (size_t i = 0; i < count; i++)
        if (!name || kb_same(*(const char *const *)(const void *)(first + i * size), name))
            return first + i * size;
    kb_arena arena = {0};
    kb_strings known = {0};
    for (size_t i = 0; i < count; i++)
        kb_strings_add(&arena, &known, *(const char *const *)(const void *)(first + i * size));
    for (size_t i = 0; are_modes && i < KB_BUILTIN_MODES; i++)
        kb_strings_add_new(&arena, &known, kb_builtin_modes[i].name);
    kb_set_unknown_error(what, name ? name : "", &known);
    kb_arena_free(&arena);
    return NULL;
}

#define FIND_NAMED(list, ...) find_named((list).at, (list).count, sizeof *(list).at, __VA_ARGS__)

kb_status kb_find_mode(const kb_catalog *catalog, const char *name, const kb_mode **out_mode) {
    *out_mode = FIND_NAMED(catalog->modes, "mode", name, true);
    if (!*out_mode && name)
        *out_mode = kb_builtin_mode(name);
    return *out_mode ? KBAKE_OK : KBAKE_ERROR_NOT_FOUND;
}

kb_status kb_find_set(const kb_catalog *catalog, const char *name, const kb_bounds_set **out_set) {
    *out_set = FIND_NAMED(catalog->sets, "bounds set", name, false);
    return *out_set ? KBAKE_OK : KBAKE_ERROR_NOT_FOUND;
}

kb_status kb_find_profile(const kb_catalog *catalog, const char *name, const kb_profile **out_profile) {
    *out_profile = FIND_NAMED(catalog->profiles, "profile", name, false);
    return *out_profile ? KBAKE_OK : KBAKE_ERROR_NOT_FOUND;
}

kb_defines kb_all_defines(const kb_unit *unit, kb_arena *arena) {
    kb_defines all = {unit->defines.at, unit->defines.count, unit->defines.count};
    KB_EACH (rule, unit->when)
        KB_EACH (define, rule->defines)
            KB_ADD(arena, all, *define);
    return all;
}

kb_strings kb_all_options(const kb_unit *unit, kb_arena *arena) {
    kb_strings all = {unit->options.at, unit->options.count, unit->options.count};
    KB_EACH (rule, unit->when)
        kb_strings_extend(arena, &all, &rule->options);
    return all;
}

kb_use kb_define_use(const kb_define *define) {
    kb_use_kind kind = define->kind == KB_DEFINE_CONSTANT    ? KB_USE_CONSTANT
                       : define->kind == KB_DEFINE_PARAMETER ? KB_USE_PARAMETER
                                                             : KB_USE_BOUND;
    return (kb_use){.kind = kind, .name = define->value, .sized = define->kind == KB_DEFINE_THREADS};
}

size_t kb_find_use(const kb_uses *uses, kb_use_kind kind, const char *name) {
    for (size_t i = 0; i < uses->count; i++)
        if (uses->at[i].kind == kind && kb_same(uses->at[i].name, name))
            return i;
    return KB_ABSENT;
}

bool kb_catalog_uses(const kb_catalog *catalog, kb_use_kind kind, const char *name) {
    KB_EACH (unit, catalog->units) {
        if (kind == KB_USE_BOUND && !unit->kernels.count)
            return true;
        KB_EACH (use, unit->scan.uses)
            if (use->kind == kind && (kb_same(use->name, name) || kb_strings_have(&use->aliases, name)))
                return true;
    }
    return false;
}

bool kb_unit_falls_back(const kb_unit *unit, kb_step step) {
    KB_EACH (listed, unit->fallback)
        if (*listed == step)
            return true;
    return false;
}
