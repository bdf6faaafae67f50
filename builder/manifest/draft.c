#include "manifest/draft.h"

#include "compile/survey.h"

static bool is_included(const kb_draft *draft, const kb_tree *trees, size_t index) {
    const char *path = draft->sources.at[index].unit.sources.at[0];
    for (size_t other = 0; other < draft->sources.count; other++)
        KB_EACH (file, trees[other].files) /* of a file that is named twice, the first counts */
            if (kb_same(file->path, path) &&
                (other < index || !kb_same(draft->sources.at[other].unit.sources.at[0], path)))
                return true;
    return false;
}

static void add_constants(kb_draft *draft, const kb_tree *tree, kb_arena *arena) {
    KB_EACH (node, tree->nodes)
        KB_EACH (mention, node->directives.mentions) {
            kb_constant constant = {.name = mention->use.name, .type = KB_INT};
            if (mention->use.kind != KB_USE_CONSTANT || !constant.name ||
                kb_profile_find(&draft->constants, constant.name))
                continue;
            KB_ADD(arena, constant.bits, 1);
            kb_profile_add(arena, &draft->constants, constant);
        }
}

static kb_status count_kernels(kb_draft *draft, kb_draft_source *source, const kb_compiler *compiler,
                               kb_arena *arena) {
    kb_catalog catalog = {.sets = {&(kb_bounds_set){.name = "default"}, 1, 1},
                          .profiles = {&draft->constants, 1, 1}};
    kb_project project = {.unit = source->unit, .catalog = &catalog, .dir = draft->dir};
    kb_point point = {kb_choice_of(&catalog, kb_builtin_modes, catalog.sets.at, &draft->constants),
                      &draft->target};
    kb_variant variant;
    kb_compiled compiled;
    kb_image image;
    project.unit.compiler = KB_TOOLCHAIN;
    if (kb_check_reach(compiler, &project.unit, &draft->target, KB_FORM_IMAGE))
        project.unit.compiler = KB_AUTO;
    kb_fit_to_tools(&project.unit);
    KB_TRY(kb_project_read(&project, arena));
    KB_TRY(kb_survey(compiler, &project, &(kb_points){&point, 1, 1}, arena, &(kb_basis){0}));
    KB_TRY(kb_variant_make(&project.unit, &point.choice, &draft->target, &draft->target, KB_FORM_IMAGE, arena,
                           &variant));
    KB_TRY(kb_compile(compiler, &project, &variant, project.unit.compiler, arena, &compiled));
    KB_TRY(kb_image_decode(compiled.blob, 0, arena, &image));
    source->kernels = image.kernels.count;
    return KBAKE_OK;
}

static kb_status try_source(kb_draft *draft, kb_draft_source *source, const kb_compiler *compiler,
                            kb_arena *arena) {
    const kb_command_ops *commands = kb_backends[draft->target.backend].commands;
    const char *list = commands ? commands->advised_options : NULL;
    kb_strings advised = kb_split(arena, list ? list : "", " ");
    kb_status status = kb_checked(count_kernels(draft, source, compiler, arena));
    KB_EACH (option, advised)
        if (status == KBAKE_ERROR_COMPILE && strstr(kb_error(), *option) &&
            !kb_strings_have(&source->unit.options, *option)) {
            kb_strings_add(arena, &source->unit.options, *option);
            status = kb_checked(count_kernels(draft, source, compiler, arena));
        }
    source->failure = status ? kb_strdup(arena, kb_error()) : NULL;
    return status == KBAKE_ERROR_COMPILE || status == KBAKE_ERROR_NO_VARIANT ? KBAKE_OK : status;
}

/* What does not compile by itself may need the helpers, or the device runtime to launch a kernel. */
static kb_status link_module(kb_draft *draft, kb_draft_source *source, const kb_strings *helpers,
                             const kb_compiler *compiler, kb_arena *arena) {
    kb_strings_extend(arena, &source->unit.sources, helpers);
    source->unit.link = helpers->count ? KB_LTO : KB_WHOLE;
    KB_TRY(source->failure && helpers->count ? try_source(draft, source, compiler, arena) : KBAKE_OK);
    const char *runtime = kb_compiling(draft->target.backend)->device_runtime;
    if (!source->failure || !runtime)
        return KBAKE_OK;
    kb_draft_source launching = *source;
    launching.unit.link = helpers->count ? KB_LTO : KB_RDC;
    kb_strings_add(arena, &launching.unit.libraries, runtime);
    KB_TRY(try_source(draft, &launching, compiler, arena));
    *source = launching.failure ? *source : launching;
    return KBAKE_OK;
}

kb_status kb_complete_draft(kb_draft *draft, const kb_compiler *compiler, kb_arena *arena) {
    kb_tree *trees = kb_alloc(arena, draft->sources.count, sizeof *trees);
    kb_strings helpers = {0};
    KB_CHECK_ALLOCATED(trees);
    for (size_t i = 0; i < draft->sources.count; i++) {
        KB_TRY(kb_tree_gather(&draft->sources.at[i].unit, draft->dir, &(kb_strings){0}, arena, &trees[i]));
        add_constants(draft, &trees[i], arena);
    }
    for (size_t i = 0; i < draft->sources.count; i++) {
        kb_draft_source *source = &draft->sources.at[i];
        if (is_included(draft, trees, i))
            continue;
        KB_TRY(try_source(draft, source, compiler, arena));
        /* One that does not compile alone is judged by its letters. */
        source->is_module = source->failure ? memmem(trees[i].encoded.data, trees[i].encoded.size,
                                                     "__global__", strlen("__global__")) != NULL
                                            : source->kernels > 0;
        if (!source->is_module)
            kb_strings_add(arena, &helpers, source->unit.sources.at[0]);
    }
    KB_EACH (source, draft->sources)
        KB_TRY(source->is_module ? link_module(draft, source, &helpers, compiler, arena) : KBAKE_OK);
    return KBAKE_OK;
}
