/* The source scanner and rewriter, from a stored file to the text that a compiler would get. */
#include "fuzz.h"

#include "source/prelude.h"
#include "source/rewrite.h"

static kb_status rewrite(const kb_project *project, const kb_catalog *catalog, kb_bytes input,
                         kb_arena *arena) {
    kb_target target;
    kb_choice choice;
    kb_variant variant;
    kb_task task = {.tool = kb_tool_kind_of(0, KB_ROLE_RTC), .target = "sm_80", .project_dir = ""};
    KB_TRY(kb_target_parse(task.target, &target));
    KB_TRY(kb_choose(catalog, &(kb_request){0}, arena, &choice));
    KB_TRY(kb_variant_make(&project->unit, &choice, &target, &target, KB_FORM_IMAGE, arena, &variant));
    kb_strings values = kb_write_prelude(project, &variant, 0, KB_ALL_HOLES, arena, &task);
    kb_text text = {.text = input, .outline = kb_read_outline(input, kb_compiling(target.backend), arena)};
    kb_buf filled = {0};
    (void)kb_fill_holes(input, &values, &filled, &text.first_value);
    kb_buf_free(&filled);
    const kb_change changes[] = {{.bound = "bound", .unbound = true}, {.body = ";"}, {.removed = true}};
    kb_rewriting rewriting = {kb_alloc(arena, text.outline.sites.count, sizeof(void *)), input.size & 4, {0}};
    for (size_t i = 0; i < text.outline.sites.count; i++)
        rewriting.changes[i] = &changes[i % KB_COUNT(changes)];
    kb_rewrite(&text, &variant, 0, &rewriting, arena, &task);
    return KBAKE_OK;
}

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_catalog catalog = {0};
    kb_bounds_set set;
    kb_profile profile = {.name = "default"};
    kb_constant factor = {.name = "factor", .type = KB_INT};
    KB_TRY(kb_bounds_parse("#define KBAKE_LB_scale 128, 2\n", "default", arena, &set));
    KB_ADD(arena, factor.bits, 3);
    kb_profile_add(arena, &profile, factor);
    KB_ADD(arena, catalog.modes, *kb_builtin_mode("standard"));
    KB_ADD(arena, catalog.sets, set);
    KB_ADD(arena, catalog.profiles, profile);

    kb_unit unit = {.module = "m", .std = "c++17", .partial = input.size & 1, .force_inline = input.size & 2};
    kb_strings_add(arena, &unit.sources, "a.cu");
    KB_ADD(arena, unit.kernels, (kb_kernel_spec){"scale", "scale"});
    KB_ADD(arena, unit.kernels, (kb_kernel_spec){"scan", "ns::scan<float>"});

    kb_files files = {0};
    kb_codec codec = {0};
    kb_tree tree;
    kb_project project = {.unit = unit, .tree = &tree, .catalog = &catalog};
    KB_ADD(arena, files, (kb_file){.path = "a.cu", .text = input});
    kb_codec_files(&codec, &files);
    KB_TRY(kb_tree_restore(&unit, kb_buf_take(&codec.out, arena), &(kb_strings){0}, arena, &tree));
    KB_TRY(kb_project_scan(&project, arena));
    return rewrite(&project, &catalog, input, arena);
}
