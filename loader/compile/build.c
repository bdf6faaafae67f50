#include "compile/build.h"

#include "base/text.h"
#include "compile/flags.h"

unsigned kb_build_code_version(const kb_build *b) {
    const char *prefix = b->ops->version_option;
    uint64_t asked = 0;
    KB_EACH (option, b->options)
        if (prefix && kb_starts_with(*option, prefix))
            (void)kb_parse_number(*option + strlen(prefix), &asked);
    return (unsigned)asked;
}

static kb_status pick(kb_build *b, kb_tool_role role, kb_releases wanted, const kb_tool **out_tool) {
    kb_target target = b->variant->target;
    unsigned version = kb_build_code_version(b), first = version ? b->ops->first_release_with(version) : 0;
    target.first_release = first > target.first_release ? first : target.first_release;
    b->lack = kb_format(b->arena, "no %s reaches %s", b->ops->tools[role].name, target.name);
    kb_status status = kb_tools_pick(b->compiler->tools, b->compiler->workers,
                                     kb_tool_kind_of(target.backend, role), &target, wanted, out_tool);
    return status && first ? kb_fail(status, "with code object version %u, %s", version, kb_error()) : status;
}

const char *kb_front_target(const kb_unit *unit, const kb_target *target, kb_strings *options,
                            kb_arena *arena) {
    const kb_compile_ops *ops = kb_compiling(unit->backend);
    const kb_target *host = kb_host_target(unit, target);
    const char *chosen = ops->take_front_target ? ops->take_front_target(target->name, options, arena) : NULL;
    return chosen ? chosen : host ? host->name : target->name;
}

static bool shares_front(const kb_build *b) {
    const kb_variant *variant = b->variant;
    kb_strings options = b->options;
    const char *own = kb_front_target(variant->unit, &variant->target, &options, b->arena);
    KB_EACH (other, b->project->catalog->targets) {
        options = b->options;
        if (!kb_same(other->name, variant->target.name) &&
            kb_same(own, kb_front_target(variant->unit, other, &options, b->arena)))
            return true;
    }
    return false;
}

kb_status kb_build_start(kb_build *b, kb_compiler_kind kind) {
    const kb_variant *variant = b->variant;
    const kb_unit *unit = variant->unit;
    const kb_tool_info *tools = (b->ops = kb_compiling(unit->backend))->tools;
    kb_strings options = kb_variant_options(variant, b->arena);
    b->options = kb_mode_options(b->arena, variant->mode, unit->backend, &options);
    if (unit->host_targets.count && !kb_host_target(unit, &variant->target)) {
        b->lack = "its host code is for other targets";
        return kb_fail(
            KBAKE_ERROR_NO_VARIANT,
            "the host code of %s was compiled for no target whose program can run on %s; add one to "
            "the compiler's options",
            unit->sources.at[0], variant->target.name);
    }
    b->output = KB_CODE_LTO;
    if (unit->link == KB_WHOLE && variant->form != KB_FORM_LTO)
        b->output = variant->form == KB_FORM_PTX ? KB_CODE_PTX : KB_CODE_IMAGE;
    else if (unit->link == KB_RDC && variant->form == KB_FORM_IMAGE)
        b->output = KB_CODE_OBJECT;
    if (!tools[KB_ROLE_LINKER].name && kind == KB_RTC && unit->link != KB_WHOLE) {
        b->lack =
            kb_format(b->arena, "%s cannot link without a GPU, so \"link\": \"%s\" needs %s",
                      tools[KB_ROLE_RTC].name, kb_link_names[unit->link], tools[KB_ROLE_TOOLCHAIN].name);
        return kb_fail(KBAKE_ERROR_NO_VARIANT, "%s", b->lack);
    }
    KB_TRY(pick(b, kind == KB_RTC ? KB_ROLE_RTC : KB_ROLE_TOOLCHAIN,
                (kb_releases){0, b->ops->driver_limits_release ? b->compiler->most_major : 0}, &b->tool));
    b->linker = b->tool;
    if (b->ops->add_own_options)
        b->ops->add_own_options(b);
    b->shares_front =
        kind != KB_RTC && b->ops->assembled_for && b->project && b->project->first_target && shares_front(b);
    return tools[KB_ROLE_LINKER].name && b->output != KB_CODE_IMAGE
               ? pick(b, KB_ROLE_LINKER, kb_linker_releases(b->tool->release), &b->linker)
               : KBAKE_OK;
}

kb_map kb_kernels_by_symbol(const kb_kernel_list *kernels, kb_arena *arena) {
    kb_map map = {0};
    for (size_t i = 0; i < kernels->count; i++)
        kb_map_add(arena, &map, kb_bytes_of(kernels->at[i].symbol), i);
    return map;
}

bool kb_build_shows_blocks(const kb_build *b) {
    return b->ops->shows_blocks && (b->output != KB_CODE_LTO || b->variant->form == KB_FORM_PTX);
}

kb_holes kb_most_holes(const kb_project *project, const kb_variant *variant) {
    kb_holes most = KB_BOUND_HOLES;
    for (size_t i = 0; i < variant->unit->scan.uses.count; i++)
        most = variant->values[i].constant ? KB_ALL_HOLES : most;
    KB_EACH (node, project->tree->nodes)
        most =
            memmem(node->file.text.data, node->file.text.size, KB_HOLE, strlen(KB_HOLE)) ? KB_NO_HOLES : most;
    /* A hole in the name that __has_include asks for would pass unnoticed. */
    return project->tree->computed || variant->header ? KB_NO_HOLES : most;
}

kb_task kb_build_task(kb_build *b, kb_operation operation, size_t translation) {
    const kb_unit *unit = b->variant->unit;
    kb_task task = {.operation = operation,
                    .tool = b->tool->kind,
                    .tool_path = b->tool->path,
                    .host_compiler = kb_tools_host_compiler(b->compiler->tools, &b->variant->target),
                    .target = b->variant->target.name,
                    .output = b->output,
                    .project_dir = "",
                    .main_name =
                        kb_format(b->arena, KB_MAIN_NAME, kb_translation_name(unit, translation, b->arena)),
                    .has_siblings = b->compiler->precompile};
    kb_strings own = {0}, options = b->options;
    if (*unit->std)
        kb_strings_add(b->arena, &task.options, kb_format(b->arena, "-std=%s", unit->std));
    if (unit->translations.count && unit->translations.at[translation].options.count) {
        kb_strings_extend(b->arena, &own, &unit->translations.at[translation].options);
        options = kb_variant_options(b->variant, b->arena);
        kb_strings_extend(b->arena, &own, &options);
        options = kb_mode_options(b->arena, b->variant->mode, unit->backend, &own);
    }
    if (kb_is_program(task.tool))
        task.target = kb_front_target(unit, &b->variant->target, &options, b->arena);
    kb_strings_extend(b->arena, &task.options, &options);
    return task;
}

/* A build with a cache keeps every stage, for the next one. */
static bool keeps_stages(const kb_build *b) {
    return b->compiler->run && !b->compiler->workers->options.keep_dir;
}

/* On a miss, another constant or header often leaves the PTX as it was. */
static bool keeps_assembly(const kb_build *b) {
    bool has_values = b->variant->header;
    for (size_t i = 0; i < b->variant->unit->scan.uses.count; i++)
        has_values |= b->variant->values[i].constant != NULL;
    return has_values && b->compiler->store->dir && !b->compiler->workers->options.keep_dir;
}

static kb_status run(kb_build *b, kb_task *task, bool shared, kb_reply *reply) {
    return shared || keeps_stages(b) ? kb_run_stage(b, task, &b->basis, reply)
                                     : kb_build_run(b, task, &b->basis, reply);
}

/* Other targets may share the first stage, and texts that give the same PTX the second. */
static kb_status compile_and_assemble(kb_build *b, kb_task task, bool shared, kb_reply *reply) {
    task.output = KB_CODE_PTX;
    task.relocatable = b->output == KB_CODE_OBJECT;
    KB_TRY(run(b, &task, shared || b->shares_front, reply));
    const char *log = reply->log;
    task.operation = KB_LINK;
    task.target = b->ops->assembled_for(task.target, b->variant->target.name);
    task.input = KB_CODE_PTX, task.output = b->output;
    task.inputs = reply->image.parts;
    task.main_text = kb_bytes_of("");
    KB_TRY(run(b, &task, shared || keeps_assembly(b), reply));
    reply->log = kb_format(b->arena, "%s%s", log, reply->log);
    return KBAKE_OK;
}

static kb_status compile_one(kb_build *b, const kb_order *order, size_t translation, kb_made *made,
                             kb_reply *reply) {
    kb_task task = kb_build_task(b, KB_COMPILE, translation);
    kb_rewriting rewriting = order->rewritings[translation];
    bool names_instances = kb_tool_info_of(task.tool)->names_instances;
    kb_indexes asked = {0};
    kb_buf tail = {0};
    for (size_t i = 0; i < b->expressions.count; i++) {
        if (order->homes[i] != translation)
            continue;
        if (names_instances) {
            KB_ADD(b->arena, asked, i);
            kb_strings_add(b->arena, &task.expressions, order->instances[i]);
        } else if (order->probe) {
            kb_buf_printf(&tail,
                          "extern \"C\" { __attribute__((device, used)) void *" KB_PROBE_PREFIX
                          "%zu = (void *)(%s); }\n",
                          i, order->instances[i]);
        }
        if (!names_instances)
            kb_buf_printf(&tail, "void *kbake_instance_%zu = (void *)(%s);\n", i, order->instances[i]);
    }
    rewriting.tail.room = rewriting.tail.count; /* so that the order keeps its own */
    kb_strings_add(b->arena, &rewriting.tail, kb_buf_take_text(&tail, b->arena));
    task.files = b->project->tree->files;
    task.dirs = b->project->tree->dirs;
    kb_rewrite(&b->texts.at[translation], b->variant, translation, &rewriting, b->arena, &task);
    bool shared = order->shared || b->output == KB_CODE_OBJECT || b->output == KB_CODE_LTO;
    if (b->output <= KB_CODE_OBJECT && b->ops->assembled_for && kb_is_program(task.tool) &&
        (keeps_stages(b) || keeps_assembly(b) || b->shares_front ||
         !kb_same(task.target, b->variant->target.name)))
        KB_TRY(compile_and_assemble(b, task, shared, reply));
    else
        KB_TRY(run(b, &task, shared || b->shares_front, reply));
    for (size_t i = 0; i < asked.count && i < reply->symbols.count; i++)
        made->symbols[asked.at[i]] = reply->symbols.at[i];
    made->log = kb_format(b->arena, "%s%s", made->log, reply->log);
    return kb_memory_status();
}

static void add_libraries(kb_build *b, kb_task *task) {
    const kb_files *files = b->project->tree ? &b->project->tree->files : &b->project->findings.archives;
    KB_EACH (library, b->variant->unit->libraries) {
        const char *path = kb_tree_path(b->arena, *library);
        task->device_runtime |= b->ops->device_runtime && kb_same(*library, b->ops->device_runtime);
        KB_EACH (file, *files)
            if (kb_same(file->path, path))
                KB_ADD(b->arena, task->libraries, file->text);
    }
}

kb_status kb_build_link(kb_build *b, kb_byte_list inputs, kb_code_kind input, kb_code_kind output,
                        kb_reply *out_reply) {
    kb_task task = {.operation = KB_LINK,
                    .tool = b->linker->kind,
                    .tool_path = b->linker->path,
                    .target = b->variant->target.name,
                    .input = input,
                    .output = output,
                    .inputs = inputs};
    if (b->ops->link_options) {
        kb_strings flags = kb_paired_flags(b->variant->unit->backend, &b->options, b->arena);
        task.options = b->ops->link_options(&flags, input, b->arena);
    }
    if (input != KB_CODE_PTX)
        add_libraries(b, &task);
    return run(b, &task, false, out_reply);
}

/* A linked image no longer shows what its objects' compiles did. */
static void take_from_objects(kb_build *b, const kb_kernel_list *of_objects, kb_image *image) {
    kb_map by_symbol = kb_kernels_by_symbol(of_objects, b->arena);
    KB_EACH (kernel, image->kernels) {
        size_t at = kb_map_get(&by_symbol, kb_bytes_of(kernel->symbol));
        if (at < of_objects->count) {
            kernel->min_blocks = of_objects->at[at].min_blocks;
            kernel->spill_bytes = of_objects->at[at].spill_bytes;
        }
    }
}

kb_status kb_build_make(kb_build *b, const kb_order *order, kb_made *out_made) {
    kb_code_kind kind = b->output;
    kb_kernel_list of_objects = {0};
    kb_reply reply = {0};
    *out_made = (kb_made){.symbols = kb_alloc(b->arena, b->expressions.count, sizeof(char *)), .log = b->log};
    KB_CHECK_ALLOCATED(out_made->symbols);
    for (size_t i = 0; i < b->texts.count; i++) {
        KB_TRY(compile_one(b, order, i, out_made, &reply));
        KB_ADD(b->arena, out_made->parts, reply.image.parts.at[0]);
        KB_EACH (kernel, reply.image.kernels)
            if (kind == KB_CODE_OBJECT)
                KB_ADD(b->arena, of_objects, *kernel);
    }
    if (b->variant->form == KB_FORM_PTX && kind == KB_CODE_LTO) {
        KB_TRY(kb_build_link(b, out_made->parts, kind, KB_CODE_PTX, &reply));
        out_made->parts = reply.image.parts;
        kind = KB_CODE_PTX;
    }
    if (kind != KB_CODE_IMAGE) {
        KB_TRY(kb_build_link(b, out_made->parts, kind, KB_CODE_IMAGE, &reply));
        out_made->log = kb_format(b->arena, "%s%s", out_made->log, reply.log);
    }
    if (b->variant->form == KB_FORM_IMAGE)
        out_made->parts = reply.image.parts;
    out_made->image = reply.image;
    out_made->essence = reply.essence;
    take_from_objects(b, &of_objects, &out_made->image);
    KB_EACH (variable, reply.image.variables) {
        uint64_t index;
        if (kb_starts_with(variable->name, KB_PROBE_PREFIX) &&
            kb_parse_number(variable->name + strlen(KB_PROBE_PREFIX), &index) && index < b->expressions.count)
            out_made->symbols[index] = variable->symbol;
    }
    return kb_memory_status();
}
