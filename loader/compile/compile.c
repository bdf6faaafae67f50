#include "compile/build.h"

#include "base/text.h"
#include "compile/flags.h"
#include "compile/readback.h"

kb_digest kb_setting_digest(const kb_compiler *compiler, const kb_unit *unit, const kb_target *target,
                            bool link_only) {
    kb_codec codec = {0};
    kb_put_digest(&codec, &compiler->signer);
    kb_put_digest(&codec, &unit->scan.tree);
    kb_put_digest(&codec, &unit->scan.findings);
    kb_put_number(&codec, unit->scan.format_1);
    kb_put_tools(&codec, compiler->tools, unit, target, link_only);
    return kb_memo_key(&codec);
}

kb_digest kb_cache_key(const kb_digest *setting, const kb_digest *input) {
    kb_codec codec = {0};
    kb_put_digest(&codec, setting);
    kb_put_digest(&codec, input);
    return kb_digest_of(&codec);
}

kb_status kb_check_reach(const kb_compiler *compiler, const kb_unit *unit, const kb_target *target,
                         kb_form form) {
    kb_arena arena = {0};
    kb_variant variant = {.unit = unit, .form = form, .target = *target, .mode = kb_builtin_modes};
    kb_build b = {.compiler = compiler, .variant = &variant, .arena = &arena};
    kb_status status = kb_build_start(&b, unit->compiler == KB_AUTO ? KB_RTC : unit->compiler);
    if (status == KBAKE_ERROR_NO_VARIANT && unit->compiler == KB_AUTO) {
        const char *first = kb_strdup(&arena, kb_error());
        if ((status = kb_build_start(&b, KB_TOOLCHAIN)))
            kb_set_error("%s\n%s", first, kb_error());
    }
    kb_arena_free(&arena);
    return status;
}

static kb_status finish(kb_build *b, kb_image image, const char *log, kb_compiled *compiled) {
    compiled->blob = kb_image_encode(&image, b->arena);
    compiled->warnings = kb_trim(b->arena, log, strlen(log));
    compiled->basis = b->basis;
    compiled->reused = !b->worked;
    return kb_memory_status();
}

kb_status kb_build_with(kb_build *b, kb_compiler_kind kind, kb_made *out_made, kb_compiled *out_compiled) {
    *out_compiled = (kb_compiled){0};
    KB_TRY(kb_build_start(b, kind));
    KB_TRY(b->ops->build(b, out_made));
    KB_TRY(kb_check_code_version(b, out_made));
    if (b->unwatched)
        kb_strings_add(b->arena, &out_made->image.warnings,
                       kb_format(b->arena,
                                 "%s does not show which files it reads, so they cannot be checked; a "
                                 "wrapper must pass on LD_PRELOAD",
                                 kb_basename(b->tool->path)));
    out_made->image.parts = out_made->parts;
    out_made->image.made_by = (kb_maker){b->tool->version, b->tool->release, kind == KB_RTC};
    out_made->image.compiler = b->linker == b->tool
                                   ? b->tool->version
                                   : kb_format(b->arena, "%s, %s", b->tool->version, b->linker->version);
    return finish(b, out_made->image, out_made->log, out_compiled);
}

kb_status kb_link_stored(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                         const kb_image *ir, kb_arena *arena, kb_compiled *out_compiled) {
    kb_backend_id backend = variant->unit->backend;
    kb_strings options = kb_variant_options(variant, arena);
    kb_build b = {.compiler = compiler,
                  .project = project,
                  .variant = variant,
                  .arena = arena,
                  .output = KB_CODE_LTO,
                  .ops = kb_compiling(backend),
                  .options = kb_mode_options(arena, variant->mode, backend, &options)};
    kb_reply linked;
    *out_compiled = (kb_compiled){0};
    KB_TRY(kb_tools_pick(compiler->tools, compiler->workers, kb_tool_kind_of(backend, KB_ROLE_LINKER),
                         &variant->target, kb_linker_releases(ir->made_by.release), &b.linker));
    KB_TRY(kb_build_link(&b, ir->parts, KB_CODE_LTO, KB_CODE_IMAGE, &linked));
    kb_image image = linked.image;
    kb_map found = kb_kernels_by_symbol(&linked.image.kernels, arena);
    image.kernels = (kb_kernel_list){0};
    image.made_by = ir->made_by;
    image.layouts = ir->layouts;
    image.compiler = kb_format(arena, "%s, %s", ir->made_by.version, b.linker->version);
    KB_EACH (stored, ir->kernels) {
        size_t at = kb_map_get(&found, kb_bytes_of(stored->symbol));
        if (at >= linked.image.kernels.count)
            return kb_checked(
                kb_fail(KBAKE_ERROR_COMPILE, "kernel '%s' is not in the linked code", stored->name));
        kb_kernel_info kernel = linked.image.kernels.at[at];
        KB_TRY(kb_check_bound(&b, &kernel, (kb_bound){stored->max_threads, 0, 0}, true));
        kernel.name = stored->name, kernel.row = stored->row;
        kernel.kinds = stored->kinds, kernel.types = stored->types;
        kernel.min_blocks = stored->min_blocks, kernel.bounded = stored->bounded;
        KB_ADD(arena, image.kernels, kernel);
    }
    return finish(&b, image, linked.log, out_compiled);
}
