/* What only a compiler can tell of a manifest's modules. */
#include "manifest/sources.h"

#include "compile/survey.h"
#include "manifest/fields.h"
#include "util/parallel.h"

typedef struct {
    size_t first; /* unit */
    kb_arena arena;
    kb_project project;                  /* its first unit's, with the findings of all */
    kb_kernel_list kernels[KB_BACKENDS]; /* where they were to be named */
} module_survey;

typedef struct {
    kb_manifest *manifest;
    const kb_compiler *compiler;
    kb_workers *workers; /* for each thread but the first */
    KB_LIST(module_survey) modules;
} surveys;

static kb_points points_of(const kb_manifest *manifest, size_t unit, kb_arena *arena) {
    const kb_catalog *catalog = &manifest->catalog;
    bool all = kb_survey_need_of(&manifest->projects[unit], arena) == KB_SURVEY_ALL;
    kb_points points = {0};
    KB_EACH (target, catalog->targets)
        if (target->backend == catalog->units.at[unit].backend &&
            kb_archs_allow(&manifest->unit_archs.at[unit], target))
            for (size_t i = 0;
                 i < (all ? catalog->modes.count * catalog->sets.count * catalog->profiles.count : 1); i++)
                KB_ADD(arena, points,
                       (kb_point){
                           kb_choice_of(
                               catalog, &catalog->modes.at[i / catalog->sets.count / catalog->profiles.count],
                               &catalog->sets.at[i % catalog->sets.count],
                               &catalog->profiles.at[i / catalog->sets.count % catalog->profiles.count]),
                           target});
    return points;
}

static bool awaits_names(const kb_unit *unit) {
    return unit->lazy && !unit->kernels.count;
}

/* They are those of the first variant. */
static kb_status name_kernels(const kb_compiler *compiler, kb_project project, const kb_point *point,
                              kb_arena *arena, kb_kernel_list *kernels) {
    kb_variant variant;
    kb_compiled compiled;
    kb_image image;
    kb_basis basis = {0};
    project.unit.partial &= project.unit.kernels.count > 0;
    KB_TRY(kb_variant_make(&project.unit, &point->choice, point->target, point->target, KB_FORM_IMAGE, arena,
                           &variant));
    variant.rules.count = 0;
    kb_key its = kb_variant_key(&variant);
    kb_digest setting = kb_setting_digest(compiler, &project.unit, point->target, false),
              key = kb_cache_key(&setting, &its.sha256);
    if (!kb_memo_get(compiler->tools, compiler->store, &key, arena, &basis, &compiled.blob)) {
        KB_TRY(kb_compile(compiler, &project, &variant, project.unit.compiler, arena, &compiled));
        kb_memo_put(compiler->store, &key, &compiled.basis, compiled.blob);
    }
    KB_TRY(kb_image_decode(compiled.blob, 0, arena, &image));
    *kernels = image.kernels;
    return kernels->count || !project.unit.lazy
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_COMPILE, "it has no kernel to split off");
}

kb_status kb_first_kernels(const kb_manifest *manifest, const kb_compiler *compiler, size_t unit,
                           kb_arena *arena, kb_kernel_list *out_kernels) {
    kb_points points = points_of(manifest, unit, arena);
    kb_status status = points.count
                           ? name_kernels(compiler, manifest->projects[unit], points.at, arena, out_kernels)
                           : KBAKE_OK;
    return status ? kb_fail(status, "%s: module '%s': %s", manifest->path,
                            manifest->catalog.units.at[unit].module, kb_error())
                  : KBAKE_OK;
}

static kb_status survey_module(void *user, size_t index, unsigned thread) {
    surveys *s = user;
    module_survey *m = &s->modules.at[index];
    const kb_manifest *manifest = s->manifest;
    kb_compiler compiler = *s->compiler;
    kb_basis basis = {0};
    compiler.workers = thread ? &s->workers[thread] : compiler.workers;
    for (size_t i = m->first, end = kb_module_end(&manifest->catalog, m->first); i < end; i++) {
        kb_project project = manifest->projects[i];
        if (i > m->first && project.unit.backend == manifest->projects[i - 1].unit.backend)
            continue;
        kb_points points = points_of(manifest, i, &m->arena);
        project.findings = m->project.findings;
        KB_TRY(project.findings.shapes.count ? kb_project_read(&project, &m->arena) : KBAKE_OK);
        kb_status status = kb_survey(&compiler, &project, &points, &m->arena, &basis);
        if (!status && awaits_names(&project.unit) && points.count)
            status =
                name_kernels(&compiler, project, points.at, &m->arena, &m->kernels[project.unit.backend]);
        if (status)
            return kb_fail(status, "%s: module '%s': %s", manifest->path, project.unit.module, kb_error());
        m->project.findings = project.findings;
        m->project.tree = i == m->first ? project.tree : m->project.tree;
    }
    return KBAKE_OK;
}

/* A back end that is not built takes another's kernels. */
static void add_units(kb_manifest *manifest, const kb_manifest *before, size_t index, const module_survey *m,
                      kb_arena *arena) {
    const kb_unit *unit = &before->catalog.units.at[index];
    const kb_kernel_list *kernels = &m->kernels[unit->backend];
    KB_EACH_BACKEND (other)
        kernels = kernels->count ? kernels : &m->kernels[other];
    kb_kernel_entries named = {0};
    KB_EACH (kernel, *kernels) {
        const char *expression = kb_same(kernel->name, kernel->symbol) ? kernel->symbol : kernel->signature;
        if (awaits_names(unit))
            KB_ADD(arena, named, (kb_kernel_entry){{kernel->name, expression}, false, kernel->symbol});
    }
    kb_unit own = *unit;
    kb_unit_list parts =
        awaits_names(unit) ? kb_make_parts(manifest, unit, &named, arena) : (kb_unit_list){&own, 1, 1};
    for (size_t i = 0; i < parts.count && (named.count || !awaits_names(unit)); i++) {
        KB_ADD(arena, manifest->catalog.units, parts.at[i]);
        KB_ADD(arena, manifest->unit_archs, before->unit_archs.at[index]);
        KB_ADD(arena, manifest->unit_places, before->unit_places.at[index]);
        manifest->projects[manifest->catalog.units.count - 1] = before->projects[index];
        manifest->projects[manifest->catalog.units.count - 1].findings = m->project.findings;
    }
}

static kb_status take_results(surveys *s, kb_arena *arena) {
    kb_manifest *manifest = s->manifest, before = *manifest;
    size_t most = before.catalog.units.count;
    KB_EACH (m, s->modules)
        KB_EACH_BACKEND (backend)
            most += KB_BACKENDS * m->kernels[backend].count;
    memset(&manifest->catalog.units, 0, sizeof manifest->catalog.units);
    memset(&manifest->unit_archs, 0, sizeof manifest->unit_archs);
    manifest->unit_places = (kb_json_list){0};
    KB_CHECK_ALLOCATED(manifest->projects = kb_alloc(arena, most, sizeof(kb_project)));
    KB_EACH (m, s->modules) {
        const kb_findings *findings = &m->project.findings;
        size_t first = manifest->catalog.units.count;
        for (size_t i = m->first, end = kb_module_end(&before.catalog, m->first); i < end && !kb_no_memory();
             i++)
            add_units(manifest, &before, i, m, arena);
        KB_CHECK_MEMORY();
        if (first < manifest->catalog.units.count && (findings->shapes.count || findings->libraries.count ||
                                                      manifest->catalog.units.at[first].discovered))
            KB_TRY(kb_scan_module(manifest, first, findings->shapes.count ? NULL : m->project.tree, arena));
    }
    kb_list_inputs(manifest, arena);
    return kb_check_runtime_header(manifest);
}

kb_status kb_survey_sources(kb_manifest *manifest, const kb_compiler *compiler, unsigned threads,
                            kb_arena *arena) {
    surveys s = {
        .manifest = manifest, .compiler = compiler, .workers = kb_alloc(arena, threads, sizeof(kb_workers))};
    for (size_t first = 0; first < manifest->catalog.units.count;
         first = kb_module_end(&manifest->catalog, first))
        KB_ADD(arena, s.modules, (module_survey){.first = first});
    KB_CHECK_ALLOCATED(s.workers);
    for (size_t i = 0; i < threads; i++)
        s.workers[i].options = compiler->workers->options;
    kb_status status = kb_parallel(s.modules.count, threads, survey_module, &s);
    for (size_t i = 0; i < threads; i++)
        kb_workers_stop(&s.workers[i]);
    KB_EACH (m, s.modules)
        kb_arena_adopt(arena, &m->arena);
    return status ? status : take_results(&s, arena);
}
