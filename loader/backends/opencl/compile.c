/* The driver gives no preprocessed text, so all that a variant needs comes as macros. */
#include "backends/opencl/opencl.h"

#include "base/text.h"
#include "compile/readback.h"
#include "compile/survey.h"

/* KBAKE_CONST(a.b) becomes KBAKE_CONST(a_b), which the preprocessor can look up. */
static kb_files with_flat_names(const kb_files *files, kb_arena *arena) {
    kb_files flat = {0};
    KB_EACH (file, *files) {
        kb_file copy = {file->path, kb_copy(arena, file->text), file->twin};
        for (char *at = (char *)copy.text.data; (at = strstr(at, "KBAKE_CONST"));)
            for (at += strlen("KBAKE_CONST"); *at && (kb_is_word(*at) || strchr(" (.", *at)); at++)
                *at = (char)(*at == '.' ? '_' : *at);
        KB_ADD(arena, flat, copy);
    }
    return flat;
}

static kb_status add_macros(const kb_build *b, kb_task *task) {
    const kb_variant *variant = b->variant;
    kb_buf text = {0};
    if (variant->generic)
        return kb_fail(KBAKE_ERROR_COMPILE, "OpenCL has no generic variant: pass those values as arguments");
    kb_buf_printf(&text, "%s#undef KBAKE_BOUNDS\n#define KBAKE_BOUNDS(name) KBAKE_BOUNDS_##name\n%s",
                  (const char *)task->macros.data,
                  variant->mode->deterministic ? "#pragma OPENCL FP_CONTRACT OFF\n" : "");
    for (size_t i = 0; i < variant->unit->scan.uses.count; i++) {
        const kb_use *use = &variant->unit->scan.uses.at[i];
        const kb_value *value = &variant->values[i];
        if (value->constant && value->constant->array)
            kb_buf_puts(&text, kb_declare_constant(value, b->ops, false, b->arena));
        else if (use->kind == KB_USE_BOUND && kb_is_identifier(use->name))
            kb_buf_printf(&text, "#define KBAKE_BOUNDS_%s %s\n", use->name,
                          value->bound.threads
                              ? kb_format(b->arena, "__attribute__((reqd_work_group_size(%u, 1, 1)))",
                                          value->bound.threads)
                              : "");
    }
    task->macros = kb_buf_take(&text, b->arena);
    return KBAKE_OK;
}

static kb_status note_bounds(const kb_build *b, kb_kernel_list *kernels) {
    kb_assignment *wanted;
    KB_TRY(kb_assign_bounds(b->variant, kernels, b->arena, &wanted) ? KBAKE_ERROR_COMPILE : KBAKE_OK);
    for (size_t i = 0; i < kernels->count; i++) {
        kb_kernel_info *kernel = &kernels->at[i];
        kb_bound bound = wanted[i].bound;
        if (!bound.threads)
            continue;
        if (kernel->max_threads && kernel->max_threads != bound.threads)
            return kb_fail(KBAKE_ERROR_COMPILE,
                           "kernel '%s' takes only work-groups of %u, and its bound is %u", kernel->name,
                           kernel->max_threads, bound.threads);
        kernel->max_threads = bound.threads, kernel->min_blocks = bound.blocks, kernel->bounded = true;
    }
    return KBAKE_OK;
}

static kb_status build(kb_build *b, kb_made *made) {
    kb_task task = kb_build_task(b, KB_COMPILE, 0);
    kb_reply reply;
    kb_write_prelude(b->project, b->variant, 0, KB_NO_HOLES, b->arena, &task);
    KB_TRY(add_macros(b, &task));
    task.files = with_flat_names(&task.files, b->arena);
    KB_TRY(kb_build_run(b, &task, &b->basis, &reply));
    KB_TRY(kb_check_reads(b->project, &reply.reads, b->arena));
    *made = (kb_made){.parts = reply.image.parts, .image = reply.image, .log = reply.log};
    KB_EACH (kernel, b->variant->unit->kernels)
        kb_strings_add(b->arena, &b->expressions, kernel->expression);
    KB_TRY(kb_keep_listed(b, made));
    return note_bounds(b, &made->image.kernels);
}

const kb_compile_ops kb_opencl_compile = {
    .build = build,
    .tools = {[KB_ROLE_RTC] = {"opencl", "OpenCL", "OPENCL", offsetof(kbake_options, opencl),
                               "the OpenCL ICD loader that builds programs", KB_ICD_LOADER,
                               "an ICD loader and a driver, such as PoCL", .any_target = true}},
    .variables = KB_CL_VARIABLES,
    .worker_variable = kb_cl_worker_variable,
    .array_storage = "__constant"};
