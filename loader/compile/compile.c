#include "compile/compile.h"

#include "compile/readback.h"

typedef struct {
    const kb_compiler *compiler;
    const kb_project *project; /* NULL when only linking */
    const kb_tree *tree;
    const kb_variant *variant;
    kb_arena *arena;
    const kb_tool *tool, *linker;
    kb_strings options;
    const char **symbols; /* for each kernel, where a compiler has told it */
    kb_buf log;
} job;

kb_digest kb_cache_key(const kb_digest *tools, const kb_digest *input) {
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake cache " KBAKE_VERSION);
    kb_put_digest(&codec, input);
    kb_put_digest(&codec, tools);
    return kb_digest_of(&codec);
}

kb_compiler_kind kb_compiled_by(const char *compiler) {
    return kb_starts_with(compiler, "nvrtc") || kb_starts_with(compiler, "hiprtc") ? KB_RTC : KB_TOOLCHAIN;
}

static kb_status pick_tools(const kb_compiler *c, const kb_unit *unit, const kb_target *target, kb_form form,
                            kb_compiler_kind kind, const kb_tool **tool, const kb_tool **linker) {
    static const kb_tool_kind kinds[KB_VENDORS][KB_COMPILER_KINDS] = {
        [KB_CUDA] = {[KB_RTC] = KB_NVRTC, [KB_TOOLCHAIN] = KB_NVCC},
        [KB_HIP] = {[KB_RTC] = KB_HIPRTC, [KB_TOOLCHAIN] = KB_HIPCC}};
    bool cuda = unit->vendor == KB_CUDA;
    if (!cuda && kind == KB_RTC && unit->link != KB_WHOLE)
        return kb_fail(KBAKE_ERROR_NO_VARIANT,
                       "hiprtc cannot link without a GPU, so \"link\": \"%s\" needs hipcc",
                       kb_link_names[unit->link]);
    KB_TRY(kb_tools_pick(c->tools, c->workers, kinds[unit->vendor][kind], target, 0, cuda ? c->most_major : 0,
                         tool));
    *linker = *tool;
    if (!cuda || (unit->link == KB_WHOLE && form == KB_FORM_IMAGE))
        return KBAKE_OK;
    unsigned major = (*tool)->release / 100;
    return kb_tools_pick(c->tools, c->workers, KB_NVJITLINK, target, major, major, linker);
}

kb_status kb_check_reach(const kb_compiler *compiler, const kb_unit *unit, const kb_target *target,
                         kb_form form) {
    const kb_tool *tool, *linker;
    kb_status status = pick_tools(compiler, unit, target, form,
                                  unit->compiler == KB_AUTO ? KB_RTC : unit->compiler, &tool, &linker);
    if (status != KBAKE_ERROR_NO_VARIANT || unit->compiler != KB_AUTO)
        return status;
    kb_arena arena = {0};
    const char *first = kb_strdup(&arena, kb_error());
    status = pick_tools(compiler, unit, target, form, KB_TOOLCHAIN, &tool, &linker);
    if (status)
        kb_set_error("%s\n%s", first, kb_error());
    kb_arena_free(&arena);
    return status;
}

static kb_status run(job *j, kb_task *task, kb_reply *reply) {
    /* Earlier releases number the calls in PTX on from a process's last compile. */
    enum { FIRST_WITH_OWN_NUMBERS = 1209 };
    const kb_tool *tool = task->operation == KB_LINK ? j->linker : j->tool;
    if (task->output == KB_CODE_PTX && task->tool != KB_NVCC && tool->release < FIRST_WITH_OWN_NUMBERS)
        kb_workers_stop(j->compiler->workers);
    kb_status status = kb_workers_run(j->compiler->workers, task, j->arena, reply);
    if (status == KBAKE_ERROR_COMPILE)
        return kb_fail(status, "%s", kb_plain_log(j->arena, reply->log));
    if (!status && reply->image.parts.count != 1)
        return kb_fail(KBAKE_ERROR_IO, "%s gave no code", task->tool_path);
    return status;
}

/* An object is keyed by just what its compile reads, so variants that agree on that share it. */
static kb_status run_shared(job *j, kb_task *task, kb_reply *reply) {
    kb_codec codec = {0};
    kb_code_task_inputs(&codec, task);
    kb_put_string(&codec, j->tool->version);
    kb_put_string(&codec,
                  j->compiler->tools->store ? NULL : task->tool_path); /* else the fingerprint has them */
    kb_put_string(&codec, j->compiler->tools->store ? NULL : task->host_compiler);
    kb_digest tools = kb_tools_fingerprint(j->compiler->tools, j->variant->unit, &j->variant->target, false);
    kb_digest input = kb_digest_of(&codec), key = kb_cache_key(&tools, &input);
    KB_TRY(KBAKE_OK);
    kb_store_lock lock;
    kb_bytes stored;
    kb_status status;
    if (kb_store_claim(j->compiler->store, &key, j->arena, &stored, &lock)) {
        codec = kb_reader_of(stored, j->arena);
        *reply = (kb_reply){0};
        kb_code_reply(&codec, reply);
        codec.bad |= reply->image.parts.count != 1;
        status = kb_codec_done(&codec, "a cached object");
    } else if (!(status = run(j, task, reply))) {
        kb_code_reply(&codec, reply);
        kb_store_put(j->compiler->store, &key, kb_buf_bytes(&codec.out));
        kb_buf_free(&codec.out);
    }
    kb_store_release(&lock);
    return kb_checked(status);
}

static kb_status compile_one(job *j, size_t translation, kb_code_kind output, bool probe, kb_reply *reply) {
    const kb_unit *unit = j->variant->unit;
    kb_task task = {.operation = KB_COMPILE,
                    .tool = j->tool->kind,
                    .tool_path = j->tool->path,
                    .host_compiler = kb_tools_host_compiler(j->compiler->tools, &j->variant->target),
                    .target = j->variant->target.name,
                    .output = output,
                    .has_siblings = j->compiler->precompile,
                    .system_include_dirs = unit->system_include_dirs};
    kb_strings_add(j->arena, &task.options, kb_format(j->arena, "-std=%s", unit->std));
    kb_strings_extend(j->arena, &task.options, &j->options);
    kb_rewrite_files(j->project, j->variant, translation, j->arena, &task);
    kb_write_main(j->project, j->variant, translation, probe, j->arena, &task);
    KB_TRY(output == KB_CODE_OBJECT || output == KB_CODE_LTO ? run_shared(j, &task, reply)
                                                             : run(j, &task, reply));
    kb_buf_puts(&j->log, reply->log);
    for (size_t i = 0; i < unit->kernels.count; i++) {
        size_t asked = kb_strings_find(&task.expressions, unit->kernels.at[i].expression);
        if (asked < reply->symbols.count)
            j->symbols[i] = reply->symbols.at[asked];
    }
    return kb_checked(KBAKE_OK);
}

static void add_libraries(job *j, kb_task *task) {
    KB_EACH (library, j->variant->unit->libraries) {
        const char *path = kb_tree_path(j->arena, *library);
        task->device_runtime |= kb_same(*library, "cudadevrt");
        for (size_t i = 0; j->tree && i < j->tree->nodes.count; i++)
            if (kb_same(j->tree->nodes.at[i].file.path, path))
                KB_ADD(j->arena, task->libraries, j->tree->nodes.at[i].file.text);
    }
}

static kb_status link_code(job *j, kb_byte_list inputs, kb_code_kind input, kb_code_kind output,
                           kb_reply *reply) {
    kb_task task = {.operation = KB_LINK,
                    .tool = j->linker->kind,
                    .tool_path = j->linker->path,
                    .target = j->variant->target.name,
                    .input = input,
                    .output = output,
                    .inputs = inputs};
    if (input == KB_CODE_LTO && task.tool == KB_NVJITLINK)
        task.options = kb_lto_options(j->arena, &j->options);
    if (input != KB_CODE_PTX)
        add_libraries(j, &task);
    KB_TRY(run(j, &task, reply));
    kb_buf_puts(&j->log, reply->log);
    return KBAKE_OK;
}

/* `parts` is what gets stored, and `loadable` the image that it is or that it links to. */
static kb_status make_code(job *j, bool probe, kb_byte_list *parts, kb_reply *loadable) {
    kb_link_kind link = j->variant->unit->link;
    kb_form form = j->variant->form;
    kb_code_kind kind = KB_CODE_LTO;
    if (link == KB_WHOLE && form != KB_FORM_LTO)
        kind = form == KB_FORM_PTX ? KB_CODE_PTX : KB_CODE_IMAGE;
    else if (link == KB_RDC && form == KB_FORM_IMAGE)
        kind = KB_CODE_OBJECT;
    *parts = (kb_byte_list){0};
    for (size_t i = 0; i < j->project->translations.count; i++) {
        KB_TRY(compile_one(j, i, kind, probe, loadable));
        KB_ADD(j->arena, *parts, loadable->image.parts.at[0]);
    }
    if (form == KB_FORM_PTX && kind == KB_CODE_LTO) {
        KB_TRY(link_code(j, *parts, kind, KB_CODE_PTX, loadable));
        *parts = loadable->image.parts;
        kind = KB_CODE_PTX;
    }
    if (kind != KB_CODE_IMAGE)
        KB_TRY(link_code(j, *parts, kind, KB_CODE_IMAGE, loadable));
    if (form == KB_FORM_IMAGE)
        *parts = loadable->image.parts;
    return kb_checked(KBAKE_OK);
}

static kb_status finish(job *j, kb_byte_list parts, const kb_image *loadable, const char *made_by,
                        kb_compiled *compiled) {
    kb_image image = {.parts = parts, .compiler = made_by};
    KB_TRY(kb_read_back(j->variant, loadable, j->symbols, kb_buf_text(&j->log), j->arena, &image));
    compiled->blob = kb_image_encode(&image, j->arena);
    compiled->warnings = kb_plain_log(j->arena, kb_buf_text(&j->log));
    return kb_checked(KBAKE_OK);
}

static kb_status start_job(job *j) {
    const kb_unit *unit = j->variant->unit;
    j->options = kb_mode_options(j->arena, j->variant->mode, unit->vendor, &unit->options);
    j->symbols = kb_alloc(j->arena, unit->kernels.count, sizeof *j->symbols);
    return j->symbols ? KBAKE_OK : KBAKE_ERROR_MEMORY;
}

static kb_status compile_with(job *j, kb_compiler_kind kind, kb_compiled *compiled) {
    const kb_variant *variant = j->variant;
    kb_byte_list parts, probe_parts;
    kb_reply loadable = {0}, probed = {0};
    kb_buf_free(&j->log);
    KB_TRY(start_job(j));
    KB_TRY(
        pick_tools(j->compiler, variant->unit, &variant->target, variant->form, kind, &j->tool, &j->linker));
    KB_TRY(make_code(j, false, &parts, &loadable));
    /* The names alone may not tell instances apart. Then a second compile, which is thrown away, does. */
    if (kb_is_ambiguous(variant->unit, &loadable.image, j->symbols, j->arena)) {
        KB_TRY(make_code(j, true, &probe_parts, &probed));
        kb_read_probes(variant->unit, &probed.image, j->symbols);
    }
    return finish(j, parts, &loadable.image,
                  j->linker == j->tool ? j->tool->version
                                       : kb_format(j->arena, "%s, %s", j->tool->version, j->linker->version),
                  compiled);
}

static kb_status compile_auto(job *j, kb_compiled *compiled) {
    kb_status first = kb_checked(compile_with(j, KB_RTC, compiled));
    /* A crash says nothing of the source, and must not decide which compiler's code is kept. */
    if (first != KBAKE_ERROR_COMPILE && first != KBAKE_ERROR_NO_VARIANT)
        return first;
    compiled->refusal = kb_strdup(j->arena, kb_error());
    kb_status second = compile_with(j, KB_TOOLCHAIN, compiled);
    return second == KBAKE_ERROR_NO_VARIANT ? kb_fail(first, "%s\n%s", compiled->refusal, kb_error())
                                            : second;
}

kb_status kb_compile(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                     kb_compiler_kind kind, kb_arena *arena, kb_compiled *out_compiled) {
    job j = {
        .compiler = compiler, .project = project, .tree = project->tree, .variant = variant, .arena = arena};
    *out_compiled = (kb_compiled){0};
    kb_status status =
        kind == KB_AUTO ? compile_auto(&j, out_compiled) : compile_with(&j, kind, out_compiled);
    kb_buf_free(&j.log);
    return kb_checked(status);
}

static kb_status link_stored(job *j, const kb_image *ir, kb_compiled *compiled) {
    unsigned major = 0;
    for (const char *digit = ir->compiler + strcspn(ir->compiler, "0123456789");
         *digit >= '0' && *digit <= '9'; digit++)
        major = major * 10 + (unsigned)(*digit - '0');
    kb_reply linked;
    KB_TRY(start_job(j));
    KB_TRY(kb_tools_pick(j->compiler->tools, j->compiler->workers, KB_NVJITLINK, &j->variant->target, major,
                         major, &j->linker));
    for (size_t i = 0; i < ir->kernels.count; i++)
        j->symbols[i] = ir->kernels.at[i].symbol;
    KB_TRY(link_code(j, ir->parts, KB_CODE_LTO, KB_CODE_IMAGE, &linked));
    return finish(
        j, linked.image.parts, &linked.image,
        kb_format(j->arena, "%.*s, %s", (int)strcspn(ir->compiler, ","), ir->compiler, j->linker->version),
        compiled);
}

kb_status kb_link_stored(const kb_compiler *compiler, const kb_tree *tree, const kb_variant *variant,
                         const kb_image *ir, kb_arena *arena, kb_compiled *out_compiled) {
    job j = {.compiler = compiler, .tree = tree, .variant = variant, .arena = arena};
    *out_compiled = (kb_compiled){0};
    kb_status status = link_stored(&j, ir, out_compiled);
    kb_buf_free(&j.log);
    return kb_checked(status);
}
