/* The rules that take in some of the matrix's cells: `exclude` and `when`. */
#include "manifest/fields.h"

#include "base/text.h"

#define PATTERN_FIELDS "module arch mode bounds profile"

static kb_status check_module(const kb_manifest *manifest, const char *name) {
    return kb_map_has(&manifest->module_index, name) ? KBAKE_OK
                                                     : kb_fail_unknown("module", name, &manifest->modules);
}

static kb_status read_pattern(kb_json node, const kb_manifest *manifest, kb_strings *modules,
                              kb_pattern *cells) {
    kb_arena *arena = node.document->arena;
    const struct {
        const char *field;
        kb_strings *list;
    } axes[] = {{"module", modules},
                {"mode", &cells->modes},
                {"bounds", &cells->sets},
                {"profile", &cells->profiles}};
    KB_TRY(kb_read_archs(kb_json_get(node, "arch"), &cells->archs));
    KB_EACH (arch, cells->archs) {
        const char *column = kb_column_name(arena, *arch);
        *arch = column ? column : *arch;
    }
    for (size_t i = 0; i < KB_COUNT(axes); i++) {
        kb_json field = kb_json_get(node, axes[i].field);
        kb_json_list items = kb_json_one_or_many(field);
        if (field.value && !items.count)
            return kb_json_fail(field, "the list is empty");
        KB_EACH (item, items) {
            const char *name = "";
            kb_choice choice;
            KB_TRY(kb_json_string(*item, &name));
            kb_request request = {.mode = i == 1 ? name : NULL,
                                  .bounds = i == 2 ? name : NULL,
                                  .profile = i == 3 ? name : NULL};
            KB_TRY(kb_json_blame(*item, i ? kb_choose(&manifest->catalog, &request, arena, &choice)
                                          : check_module(manifest, name)));
            kb_strings_add(arena, axes[i].list, name);
        }
    }
    return KBAKE_OK;
}

kb_status kb_read_exclusion(kb_json node, kb_manifest *manifest) {
    kb_exclusion rule = {0};
    const kb_pattern *cells = &rule.cells;
    KB_TRY(kb_json_fields(node, PATTERN_FIELDS, 0));
    KB_TRY(read_pattern(node, manifest, &rule.modules, &rule.cells));
    KB_ADD(node.document->arena, manifest->exclusions, rule);
    return rule.modules.count || cells->archs.count || cells->modes.count || cells->sets.count ||
                   cells->profiles.count
               ? KBAKE_OK
               : kb_json_fail(node, "a rule with no field would leave everything out");
}

static kb_status read_undefined(kb_json node, const kb_map *defined, kb_strings *names) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *name = "";
        KB_TRY(kb_json_string(*item, &name));
        if (!kb_is_identifier(name))
            return kb_json_fail(*item, "'%s' is not a macro's name", name);
        if (kb_map_has(defined, name))
            return kb_json_fail(*item, "this rule also defines '%s'", name);
        kb_strings_add(node.document->arena, names, name);
    }
    return KBAKE_OK;
}

kb_status kb_read_when(kb_json node, const kb_manifest *manifest, kb_unit *unit) {
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        kb_when rule = {0};
        kb_strings modules = {0};
        kb_map defined = {0};
        KB_TRY(kb_json_fields(*item, PATTERN_FIELDS " defines undefine options", 0));
        KB_TRY(read_pattern(*item, manifest, &modules, &rule.cells));
        KB_TRY(kb_read_defines(kb_json_get(*item, "defines"), &manifest->catalog, &defined, &rule.defines));
        KB_TRY(read_undefined(kb_json_get(*item, "undefine"), &defined, &rule.undefined));
        KB_TRY(kb_read_options_list(kb_json_get(*item, "options"), &rule.options));
        if (!modules.count || kb_strings_have(&modules, unit->module))
            KB_ADD(node.document->arena, unit->when, rule);
    }
    return KBAKE_OK;
}
