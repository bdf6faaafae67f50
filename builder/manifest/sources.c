#include "manifest/sources.h"

#include "manifest/fields.h"

kb_bytes kb_findings_record(const kb_project *project, kb_arena *arena) {
    kb_findings findings = project->findings;
    kb_codec codec = {0};
    if (!kb_unit_falls_back(&project->unit, KB_STEP_SOURCE) &&
        kb_unit_falls_back(&project->unit, KB_STEP_LTO))
        KB_EACH (library, project->unit.libraries)
            KB_EACH (file, project->tree->files)
                if (kb_same(file->path, kb_tree_path(arena, *library)))
                    KB_ADD(arena, findings.archives, *file);
    if (findings.shapes.count || findings.libraries.count || findings.archives.count)
        kb_codec_findings(&codec, &findings);
    return kb_buf_take(&codec.out, arena);
}

/* Of what decides which files a unit has. */
static kb_digest files_recipe(kb_unit unit) {
    unit.backend = 0, unit.compiler = KB_AUTO, unit.link = KB_WHOLE;
    unit.deterministic = false, unit.kernels.count = 0;
    return kb_unit_digest(&unit, &(kb_digest){0});
}

kb_status kb_scan_module(kb_manifest *manifest, size_t first, const kb_tree *known, kb_arena *arena) {
    kb_catalog *catalog = &manifest->catalog;
    kb_digest recipe = files_recipe(catalog->units.at[first]);
    for (size_t i = first, end = kb_module_end(catalog, first); i < end; i++) {
        kb_project *project = &manifest->projects[i];
        kb_digest its = files_recipe(catalog->units.at[i]);
        project->unit = catalog->units.at[i];
        project->tree = known && kb_same_digest(&its, &recipe) ? known : NULL;
        kb_status status = project->tree ? kb_project_scan(project, arena) : kb_project_read(project, arena);
        KB_TRY(project->tree ? status : kb_json_blame(manifest->unit_places.at[i], status));
        known = project->tree, recipe = its;
        kb_bytes findings = kb_findings_record(project, arena);
        project->unit.scan.findings = findings.size ? kb_sha256(findings) : (kb_digest){0};
        catalog->units.at[i].scan = project->unit.scan;
    }
    return kb_add_aliases(manifest, first, arena);
}

void kb_list_inputs(kb_manifest *manifest, kb_arena *arena) {
    kb_map listed = {0};
    KB_EACH (input, manifest->inputs)
        kb_map_mark(arena, &listed, *input);
    for (const kb_project *each = manifest->projects;
         each < manifest->projects + manifest->catalog.units.count; each++) {
        if (each > manifest->projects && each->tree == each[-1].tree)
            continue;
        KB_EACH (node, each->tree->nodes)
            if (node->real && !kb_starts_with((const char *)node->file.text.data, KB_GENERATED) &&
                kb_map_mark(arena, &listed, node->real))
                kb_strings_add(arena, &manifest->inputs, node->real);
        KB_EACH (file, each->findings.libraries)
            if (kb_map_mark(arena, &listed, file->path))
                kb_strings_add(arena, &manifest->inputs, file->path);
    }
}

kb_status kb_read_sources(kb_json sets, kb_manifest *manifest) {
    kb_arena *arena = sets.document->arena;
    const kb_catalog *catalog = &manifest->catalog;
    manifest->projects = kb_alloc(arena, catalog->units.count, sizeof *manifest->projects);
    KB_CHECK_ALLOCATED(manifest->projects);
    for (size_t i = 0; i < catalog->units.count; i++) {
        kb_project *project = &manifest->projects[i];
        *project = (kb_project){.catalog = catalog, .dir = manifest->dir};
        KB_EACH (target, catalog->targets)
            if (!project->first_target && target->backend == catalog->units.at[i].backend &&
                kb_archs_allow(&manifest->unit_archs.at[i], target))
                project->first_target = target;
    }
    for (size_t first = 0; first < catalog->units.count; first = kb_module_end(catalog, first))
        KB_TRY(kb_scan_module(manifest, first, NULL, arena));
    kb_list_inputs(manifest, arena);
    return kb_check_names(sets, manifest);
}
