/* A module of the manifest becomes one unit for each vendor and part. */
#include "manifest/fields.h"

#include "base/text.h"

#define VENDOR_FIELDS "compiler link std include_dirs system_include_dirs files defines options libraries"

typedef struct {
    kb_kernel_spec spec;
    bool deterministic;
} kernel_entry;

typedef KB_LIST(kernel_entry) kernel_list;

static bool is_made_of(const char *text, const char *signs) {
    while (kb_is_word(*text) || (*text && strchr(signs, *text)))
        text++;
    return !*text;
}

kb_status kb_read_options_list(kb_json node, kb_strings *options) {
    static const struct {
        const char *prefix, *field;
    } elsewhere[] = {{"-I", "include_dirs"},
                     {"--include-path", "include_dirs"},
                     {"-isystem", "system_include_dirs"},
                     {"-iquote", "include_dirs"},
                     {"-D", "defines"},
                     {"--define-macro", "defines"},
                     {"-include", "sources"},
                     {"--pre-include", "sources"},
                     {"-arch", "archs"},
                     {"--gpu-architecture", "archs"},
                     {"-gencode", "archs"},
                     {"--offload-arch", "archs"},
                     {"-std=", "std"},
                     {"--std=", "std"},
                     {"-idirafter", "system_include_dirs"},
                     {"--system-include", "system_include_dirs"},
                     {"-imacros", "sources"},
                     {"--include", "sources"},
                     {"--generate-code", "archs"},
                     {"--relocatable-device-code", "link"},
                     {"--compiler-bindir", "compilers"},
                     {"-rdc", "link"},
                     {"-fgpu-rdc", "link"},
                     {"-dlto", "link"},
                     {"-ccbin", "compilers"},
                     {"--options-file", "options"},
                     {"-optf", "options"},
                     {"@", "options"}};
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *text = "";
        KB_TRY(kb_json_string(*item, &text));
        /* nvcc and hipcc hand their arguments to a shell. */
        if (!is_made_of(text, " -+=,./:@%"))
            return kb_json_fail(*item, "an option may hold letters, digits and _-+=,./:@%% only");
        kb_strings words = kb_split(node.document->arena, text, " ");
        kb_strings pieces =
            kb_split(node.document->arena, text, " ,="); /* also what is passed on to other tools */
        KB_EACH (word, pieces)
            for (size_t i = 0; i < KB_COUNT(elsewhere); i++)
                if (kb_starts_with(kb_format(node.document->arena, "%s=", *word), elsewhere[i].prefix))
                    return kb_json_fail(*item,
                                        "kbake must know what '%s' says: write it out in the field '%s'",
                                        *word, elsewhere[i].field);
        kb_strings_extend(node.document->arena, options, &words);
    }
    return KBAKE_OK;
}

static kb_status read_paths(kb_json node, kb_strings *paths) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *path = "";
        KB_TRY(kb_json_string(*item, &path));
        if (strpbrk(path, "\"\\"))
            return kb_json_fail(*item,
                                "a path may not hold a quote or a backslash; folders are separated by '/'");
        if (kb_path_climb(kb_tree_path(node.document->arena, path)) == KB_ABSENT)
            return kb_json_fail(*item, "this path climbs too far, or has a name that starts with .kbake");
        if (kb_same(node.key, "system_include_dirs") && *path != '/')
            return kb_json_fail(*item, "the folder of an installed library is named by its absolute path");
        if (kb_same(node.key, "libraries") && !kb_same(path, "cudadevrt") && !kb_ends_with(path, ".a"))
            return kb_json_fail(*item, "a library is cudadevrt, or the path of a .a file");
        if (kb_strings_have(paths, path))
            return kb_json_fail(*item, "duplicate: '%s' is already listed", path);
        kb_strings_add(node.document->arena, paths, path);
    }
    return KBAKE_OK;
}

static kb_status read_driven(kb_json node, const kb_catalog *catalog, kb_define *define) {
    KB_TRY(kb_json_fields(node, "threads blocks constant parameter", 0));
    for (kb_define_kind kind = KB_DEFINE_THREADS; json_object_size(node.value) == 1 && kind < KB_DEFINE_KINDS;
         kind++) {
        kb_json field = kb_json_get(node, kb_define_names[kind]);
        define->kind = field.value ? kind : define->kind;
        KB_TRY(kb_json_string(field, &define->value));
    }
    if (define->kind == KB_DEFINE_TEXT)
        return kb_json_fail(node, "expected one of the fields threads, blocks, constant and parameter");
    if (define->kind == KB_DEFINE_PARAMETER && !kb_is_identifier(define->value))
        return kb_json_fail(node, "'%s' is not a parameter's name", define->value);
    if (define->kind != KB_DEFINE_CONSTANT || kb_profile_find(&catalog->profiles.at[0], define->value))
        return KBAKE_OK;
    kb_set_unknown_constant_error(&catalog->profiles.at[0], define->value);
    return kb_json_blame(node, KBAKE_ERROR_NOT_FOUND);
}

static kb_status read_define(kb_json node, const kb_catalog *catalog, kb_define *define) {
    size_t length = strcspn(node.key, "(");
    *define = (kb_define){.name = node.key, .kind = KB_DEFINE_TEXT, .value = ""};
    bool plain = !node.key[length];
    if (!kb_is_identifier(kb_strndup(node.document->arena, node.key, length)) ||
        !(plain ||
          (kb_ends_with(node.key, ")") && is_made_of(node.key, "(),. ") && !json_is_object(node.value))))
        return kb_json_fail(node, "'%s' is not a macro's name", node.key);
    if (json_is_object(node.value))
        return read_driven(node, catalog, define);
    if (json_is_boolean(node.value))
        define->value = json_is_true(node.value) ? "1" : "0";
    else if (json_is_number(node.value))
        define->value = kb_json_source(node);
    else if (!json_is_null(node.value) && !(json_is_string(node.value) && !json_string_length(node.value)))
        KB_TRY(kb_json_string(node, &define->value));
    /* Whatever follows it in the generated file must stay a line of its own. */
    kb_lexer lexer =
        kb_lexer_of(kb_bytes_of(kb_format(node.document->arena, "#define M %s\nend", define->value)));
    while (!kb_token_ends_line(kb_lex(&lexer)))
        continue;
    return kb_token_is(kb_lex(&lexer), "end")
               ? KBAKE_OK
               : kb_json_fail(node, "a macro's text may not run past its line");
}

static kb_status read_settings(kb_json node, const kb_catalog *catalog, kb_unit *unit) {
    static const char *const standards[] = {"c++11", "c++14", "c++17", "c++20", "c++23"};
    const struct {
        const char *field;
        kb_strings *list;
    } paths[] = {{"sources", &unit->sources},
                 {"include_dirs", &unit->include_dirs},
                 {"system_include_dirs", &unit->system_include_dirs},
                 {"files", &unit->files},
                 {"libraries", &unit->libraries}};
    unsigned standard = KB_COUNT(standards);
    const char *compiler = json_string_value(kb_json_get(node, "compiler").value);
    if (compiler && *compiler && kb_has_word("nvcc hipcc nvrtc hiprtc", compiler))
        return kb_json_fail(kb_json_get(node, "compiler"), "for %s write '%s'", compiler,
                            kb_compiler_names[kb_ends_with(compiler, "cc") ? KB_TOOLCHAIN : KB_RTC]);
    KB_TRY(
        kb_json_choice(kb_json_get(node, "compiler"), kb_compiler_names, KB_COMPILER_KINDS, &unit->compiler));
    KB_TRY(kb_json_choice(kb_json_get(node, "link"), kb_link_names, KB_LINK_KINDS, &unit->link));
    KB_TRY(kb_json_choice(kb_json_get(node, "std"), standards, KB_COUNT(standards), &standard));
    unit->std = standard < KB_COUNT(standards) ? standards[standard] : unit->std;
    for (size_t i = 0; i < KB_COUNT(paths); i++)
        KB_TRY(read_paths(kb_json_get(node, paths[i].field), paths[i].list));
    KB_TRY(kb_read_options_list(kb_json_get(node, "options"), &unit->options));
    kb_json_list members;
    KB_TRY(kb_json_object(kb_json_get(node, "defines"), &members));
    KB_EACH (member, members) {
        kb_define define;
        size_t slot = 0;
        KB_TRY(read_define(*member, catalog, &define));
        while (slot < unit->defines.count && !kb_same(unit->defines.at[slot].name, define.name))
            slot++;
        if (slot < unit->defines.count)
            unit->defines.at[slot] = define;
        else
            KB_ADD(node.document->arena, unit->defines, define);
    }
    return KBAKE_OK;
}

static kb_status read_kernels(kb_json node, kernel_list *kernels) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        kernel_entry kernel = {.spec.name = ""};
        bool object = json_is_object(item->value);
        KB_TRY(object ? kb_json_fields(*item, "name expression deterministic", 1) : KBAKE_OK);
        KB_TRY(kb_json_string(object ? kb_json_get(*item, "name") : *item, &kernel.spec.name));
        kernel.spec.expression = kernel.spec.name;
        KB_TRY(kb_json_string(kb_json_get(*item, "expression"), &kernel.spec.expression));
        KB_TRY(kb_json_bool(kb_json_get(*item, "deterministic"), &kernel.deterministic));
        if (!is_made_of(kernel.spec.expression, " :<>,()*&+-.[]"))
            return kb_json_fail(*item, "'%s' is not the C++ name of a kernel", kernel.spec.expression);
        KB_EACH (other, *kernels)
            if (kb_same(other->spec.name, kernel.spec.name))
                return kb_json_fail(*item, "duplicate kernel '%s'", kernel.spec.name);
        KB_ADD(node.document->arena, *kernels, kernel);
    }
    return items.count || !node.value
               ? KBAKE_OK
               : kb_json_fail(node, "the list is empty; leave the field out for all kernels");
}

static kb_status read_fallback(kb_json node, kb_unit *unit) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        kb_step step = KB_STEP_SOURCE;
        KB_TRY(kb_json_choice(*item, kb_step_names, KB_STEPS, &step));
        if (kb_unit_falls_back(unit, step))
            return kb_json_fail(*item, "duplicate step '%s'", kb_step_names[step]);
        if (unit->vendor == KB_CUDA || step == KB_STEP_SOURCE) /* AMD has no portable IR */
            KB_ADD(arena, unit->fallback, step);
    }
    if (!node.value && unit->link == KB_LTO && unit->vendor == KB_CUDA)
        KB_ADD(arena, unit->fallback, KB_STEP_LTO);
    if (!node.value)
        KB_ADD(arena, unit->fallback, KB_STEP_SOURCE);
    return KBAKE_OK;
}

static kb_status read_generic(kb_json node, const kb_catalog *catalog, kb_unit *unit) {
    if (!json_is_array(node.value))
        return kb_json_bool(node, &unit->generic);
    kb_json_list items = kb_json_children(node);
    KB_EACH (item, items) {
        const char *name = "";
        KB_TRY(kb_json_string(*item, &name));
        if (!kb_profile_find(&catalog->profiles.at[0], name)) {
            kb_set_unknown_constant_error(&catalog->profiles.at[0], name);
            return kb_json_blame(*item, KBAKE_ERROR_NOT_FOUND);
        }
        kb_strings_add_new(node.document->arena, &unit->generic_names, name);
    }
    unit->generic = items.count > 0;
    return KBAKE_OK;
}

static kb_status read_unit(kb_json node, const kb_catalog *catalog, kb_unit *unit) {
    kb_json own = kb_json_get(node, kb_vendor_names[unit->vendor]);
    KB_TRY(read_settings(node, catalog, unit));
    if (unit->vendor == KB_HIP) /* the module's libraries are CUDA's */
        unit->libraries.count = 0;
    KB_TRY(kb_json_fields(own, "sources " VENDOR_FIELDS, 0));
    KB_TRY(read_settings(own, catalog, unit));
    KB_TRY(kb_json_bool(kb_json_get(node, "force_inline"), &unit->force_inline));
    KB_TRY(kb_json_bool(kb_json_get(node, "split"), &unit->lazy));
    KB_TRY(read_fallback(kb_json_get(node, "fallback"), unit));
    KB_TRY(read_generic(kb_json_get(node, "generic"), catalog, unit));
    if (unit->force_inline && unit->link != KB_WHOLE)
        return kb_json_fail(kb_json_get(node, "force_inline"), "forced inlining needs \"link\": \"whole\"");
    if (unit->libraries.count && unit->vendor == KB_HIP)
        return kb_json_fail(own, "device libraries are for CUDA; on HIP, list the library's sources");
    if (unit->libraries.count && unit->link == KB_WHOLE)
        return kb_json_fail(node, "device libraries need \"link\": \"rdc\" or \"lto\"");
    if (unit->libraries.count && kb_unit_falls_back(unit, KB_STEP_PTX))
        return kb_json_fail(node,
                            "the driver cannot link device libraries, so the fallback 'ptx' cannot work");
    return KBAKE_OK;
}

static bool allows_vendor(const kb_strings *archs, kb_vendor vendor, const kb_catalog *catalog) {
    kb_target target;
    KB_EACH (built, catalog->targets)
        if (built->vendor == vendor && kb_archs_allow(archs, built))
            return true;
    KB_EACH (name, *archs)
        if (!kb_target_parse(*name, &target) && target.vendor == vendor)
            return true;
    for (size_t i = 0; kb_arch_at(i); i++)
        if (!kb_target_parse(kb_arch_at(i)->name, &target) && target.vendor == vendor &&
            kb_archs_allow(archs, &target))
            return true;
    return false;
}

/* Mode flags hold for a whole compile, so the kernels that are always deterministic form a part of their own.
 */
static void add_parts(const kb_unit *whole, const kernel_list *kernels, kb_strings archs, kb_json node,
                      kb_manifest *manifest) {
    kb_arena *arena = node.document->arena;
    for (size_t part = 0; part < (!kernels->count ? 1 : whole->lazy ? kernels->count : 2); part++) {
        kb_unit unit = *whole;
        for (size_t i = 0; i < kernels->count; i++)
            if (whole->lazy ? i == part
                            : (kernels->at[i].deterministic != kernels->at[0].deterministic) == part) {
                KB_ADD(arena, unit.kernels, kernels->at[i].spec);
                unit.deterministic = kernels->at[i].deterministic;
            }
        unit.partial = whole->lazy || unit.kernels.count < kernels->count;
        if (unit.kernels.count || !kernels->count) {
            KB_ADD(arena, manifest->unit_places, node);
            KB_ADD(arena, manifest->catalog.units, unit);
            KB_ADD(arena, manifest->unit_archs, archs);
        }
    }
}

kb_status kb_read_module(kb_json node, kb_manifest *manifest) {
    const kb_catalog *catalog = &manifest->catalog;
    const char *name = "";
    kb_strings archs = {0};
    kernel_list kernels = {0};
    size_t before = catalog->units.count;
    KB_TRY(kb_json_fields(
        node, "name kernels sources archs force_inline split generic fallback cuda hip " VENDOR_FIELDS, 1));
    KB_TRY(kb_json_string(kb_json_get(node, "name"), &name));
    KB_EACH (unit, catalog->units)
        if (kb_same(unit->module, name))
            return kb_json_fail(kb_json_get(node, "name"), "duplicate module '%s'", name);
    KB_TRY(kb_read_archs(kb_json_get(node, "archs"), &archs));
    KB_TRY(read_kernels(kb_json_get(node, "kernels"), &kernels));
    bool built = false;
    KB_EACH (target, catalog->targets)
        built |= kb_archs_allow(&archs, target);
    if (!built)
        kb_strings_add(node.document->arena, &manifest->warnings,
                       kb_format(node.document->arena,
                                 "%s: module '%s' is for none of the manifest's targets, and gets no image",
                                 kb_json_place(kb_json_get(node, "archs")), name));
    for (kb_vendor vendor = 0; vendor < KB_VENDORS; vendor++) {
        kb_unit unit = {.module = name, .vendor = vendor, .std = "c++17"};
        KB_TRY(read_unit(node, catalog, &unit));
        if (unit.sources.count && allows_vendor(&archs, vendor, catalog))
            add_parts(&unit, &kernels, archs, node, manifest);
    }
    return catalog->units.count > before ? KBAKE_OK
                                         : kb_json_fail(node, "the field 'sources' is missing or empty");
}
