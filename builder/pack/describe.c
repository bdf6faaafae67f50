#include "pack/writer.h"

#include "util/output.h"

static json_t *describe_set(const kb_bounds_set *set) {
    json_t *kernels = json_object();
    KB_EACH (row, set->rows) {
        const kb_bound *bound = &row->bound;
        json_t *parent = kernels;
        const char *names[] = {*row->parameter ? "parameters" : NULL, row->name};
        for (size_t i = !names[0]; i < KB_COUNT(names); i++) {
            if (!json_object_get(parent, names[i]))
                json_object_set_new(parent, names[i], json_object());
            parent = json_object_get(parent, names[i]);
        }
        json_object_set_new(parent, row->column,
                            *row->parameter   ? json_string(row->parameter)
                            : !bound->threads ? json_null()
                            : bound->grid ? json_pack("[i, i, i]", bound->threads, bound->blocks, bound->grid)
                            : bound->blocks ? json_pack("[i, i]", bound->threads, bound->blocks)
                                            : json_integer(bound->threads));
    }
    return kernels;
}

static json_t *describe_profile(const kb_profile *profile) {
    json_t *constants = json_object();
    KB_EACH (constant, profile->constants) {
        kb_buf text = {0};
        kb_constant_print(&text, constant, false);
        json_object_set_new(constants, constant->name, json_string(kb_buf_text(&text)));
        kb_buf_free(&text);
    }
    return constants;
}

static json_t *describe_defines(const kb_defines *list) {
    json_t *defines = json_object();
    KB_EACH (define, *list)
        json_object_set_new(defines, define->name,
                            define->kind ? json_pack("{s:s}", kb_define_names[define->kind], define->value)
                                         : json_string(define->value));
    return defines;
}

static json_t *describe_rule(const kb_when *rule) {
    return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "arch", kb_json_strings(&rule->cells.archs),
                     "mode", kb_json_strings(&rule->cells.modes), "bounds",
                     kb_json_strings(&rule->cells.sets), "profile", kb_json_strings(&rule->cells.profiles),
                     "defines", describe_defines(&rule->defines), "undefine",
                     kb_json_strings(&rule->undefined), "options", kb_json_strings(&rule->options));
}

static json_t *describe_unit(const kb_unit *unit) {
    json_t *kernels = json_array(), *fallback = json_array(), *when = json_array();
    KB_EACH (kernel, unit->kernels)
        json_array_append_new(kernels, json_string(kernel->name));
    KB_EACH (step, unit->fallback)
        json_array_append_new(fallback, json_string(kb_step_names[*step]));
    KB_EACH (rule, unit->when)
        json_array_append_new(when, describe_rule(rule));
    return json_pack(
        "{s:s, s:s, s:o, s:o, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "name", unit->module, "vendor",
        kb_backend_name(unit->backend), "kernels", kernels, "sources", kb_json_strings(&unit->sources),
        "compiler", kb_compiler_names[unit->built_by ? unit->built_by : unit->compiler], "link",
        kb_link_names[unit->link], "std", unit->std, "include_dirs", kb_json_strings(&unit->include_dirs),
        "pre_includes", kb_json_strings(&unit->pre_includes), "defines", describe_defines(&unit->defines),
        "when", when, "options", kb_json_strings(&unit->options), "fallback", fallback);
}

json_t *kb_describe(const char *name, const char *version, uint64_t generation, const kb_catalog *catalog) {
    json_t *archs = json_array(), *modes = json_array(), *sets = json_object(), *profiles = json_object(),
           *modules = json_array();
    kb_digest sources = kb_catalog_source_digest(catalog);
    KB_EACH (target, catalog->targets)
        json_array_append_new(archs, json_string(target->name));
    KB_EACH (mode, catalog->modes)
        json_array_append_new(modes, json_string(mode->name));
    KB_EACH (set, catalog->sets)
        json_object_set_new(sets, set->name, describe_set(set));
    KB_EACH (profile, catalog->profiles)
        json_object_set_new(profiles, profile->name, describe_profile(profile));
    KB_EACH (unit, catalog->units)
        json_array_append_new(modules, describe_unit(unit));
    return json_pack("{s:o, s:o, s:I, s:o, s:o, s:o, s:o, s:o, s:o}", "name", kb_json_text(name), "version",
                     kb_json_text(version), "generation", (json_int_t)generation, "source_digest",
                     kb_json_hex(sources.bytes, sizeof sources), "archs", archs, "modes", modes, "bounds",
                     sets, "profiles", profiles, "modules", modules);
}
