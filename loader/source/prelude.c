/* The main file of a compile. It has three parts: macros that hold for a whole target and mode, the variant's
 * values, and the sources. For NVRTC the source's leading includes move ahead of the values, so that they can
 * be precompiled once for many variants. */
#include "source/rewrite.h"

#include "base/text.h"

#define COMMON_FILE "kbake-common.h"

typedef struct {
    const kb_project *project;
    const kb_variant *variant;
    size_t translation;
    kb_arena *arena;
    kb_buf text;
} writer;

static void write_common(writer *w) {
    const kb_variant *variant = w->variant;
    kb_bytes defines = w->project->tree->nodes.at[KB_DEFINES_NODE].file.text;
    kb_buf_printf(&w->text,
                  "#define KBAKE_BUILD 1\n"
                  "#define KBAKE_DETERMINISTIC %d\n"
                  "#define KBAKE_GENERIC %d\n"
                  "#define KBAKE_WARP_SIZE %u\n"
                  "#define KBAKE_BOUNDS(name) KBAKE_BOUNDS_##name\n"
                  "#define KBAKE_MAX_THREADS(name) KBAKE_MAX_THREADS_##name\n"
                  "#define KBAKE_MIN_BLOCKS(name) KBAKE_MIN_BLOCKS_##name\n"
                  "#define KBAKE_CONST(name) KBAKE_CONST_##name\n"
                  "#define KBAKE_PARAM(name) KBAKE_PARAM_##name\n",
                  variant->mode->deterministic, variant->generic, kb_target_warp_size(&variant->target));
    kb_buf_add(&w->text, defines.data, defines.size);
}

static void write_constant(writer *w, const kb_value *value) {
    const kb_constant *constant = value->constant;
    const char *name = constant->name, *type = kb_types[constant->type].c_name;
    const char *extent = constant->array ? kb_format(w->arena, "[%zu]", constant->bits.count) : "";
    if (value->in_memory) {
        /* The first translation defines it. `*&` makes `#if KBAKE_CONST(x)` an error, not 0. */
        kb_buf_printf(&w->text,
                      "extern \"C\" { %s__constant__ %s " KB_CONSTANT_PREFIX
                      "%s%s; }\n"
                      "#define KBAKE_CONST_%s (*&" KB_CONSTANT_PREFIX "%s)\n",
                      w->translation ? "extern " : "", type, name, extent, name, name);
        return;
    }
    if (constant->array)
        kb_buf_printf(
            &w->text,
            "#define KBAKE_CONST_%s kbake_array_%s\nstatic constexpr __device__ %s kbake_array_%s%s = ", name,
            name, type, name, extent);
    else
        kb_buf_printf(&w->text, "#define KBAKE_CONST_%s ", name);
    kb_constant_print(&w->text, constant);
    kb_buf_puts(&w->text, constant->array ? ";\n" : "\n");
}

static void write_value(writer *w, const kb_use *use, const kb_value *value) {
    if (use->kind == KB_USE_CONSTANT) {
        write_constant(w, value);
    } else if (use->kind == KB_USE_PARAMETER) {
        /* A call is an error in `#if` too, where an unknown name would be 0. */
        kb_buf_printf(&w->text, "#define KBAKE_PARAM_%s %s\n", use->name,
                      *value->parameter
                          ? value->parameter
                          : kb_format(w->arena, "the_bounds_set_has_no_parameter_%s()", use->name));
    } else if (kb_is_identifier(use->name)) {
        kb_buf_printf(
            &w->text,
            "#define KBAKE_BOUNDS_%s %s\n#define KBAKE_MAX_THREADS_%s %u\n#define KBAKE_MIN_BLOCKS_%s %u\n",
            use->name, kb_bounds_attribute(value->bound, &w->variant->target, w->arena), use->name,
            value->bound.threads, use->name, value->bound.blocks ? value->bound.blocks : 1);
    }
}

static void write_driven(writer *w, const kb_define *define) {
    kb_use use = kb_define_use(define);
    size_t index = kb_find_use(&w->variant->unit->scan.uses, use.kind, use.name);
    if (index == KB_ABSENT)
        return;
    const kb_value *value = &w->variant->values[index];
    if (define->kind == KB_DEFINE_CONSTANT)
        kb_buf_printf(&w->text, "#define %s KBAKE_CONST_%s\n", define->name, define->value);
    else if (define->kind != KB_DEFINE_PARAMETER)
        kb_buf_printf(&w->text, "#define %s %u\n", define->name,
                      define->kind == KB_DEFINE_THREADS ? value->bound.threads
                      : value->bound.blocks             ? value->bound.blocks
                                                        : 1);
    else if (*value->parameter)
        kb_buf_printf(&w->text, "#define %s %s\n", define->name, value->parameter);
}

/* The bound of a kernel that a macro writes, or NULL. */
static const char *hidden_bound(writer *w, size_t kernel) {
    kb_bound bound = kb_kernel_bound(w->variant, kernel);
    if (!w->project->sites[kernel].hidden || !bound.threads ||
        !kb_is_identifier(w->project->sites[kernel].base) ||
        kb_needs_own_bound(w->project, w->variant, kernel))
        return NULL;
    return kb_bounds_attribute(bound, &w->variant->target, w->arena);
}

static void write_values(writer *w) {
    const kb_unit *unit = w->variant->unit;
    const kb_translation *t = &w->project->translations.at[w->translation];
    for (size_t i = 0; i < unit->scan.uses.count; i++)
        if (t->uses[i] || (w->variant->values[i].in_memory && !w->translation))
            write_value(w, &unit->scan.uses.at[i], &w->variant->values[i]);
    for (size_t i = 0; i < unit->defines.count; i++)
        if (t->drives[i])
            write_driven(w, &unit->defines.at[i]);
    /* However its name is put together, it is scanned again, and then brings the bound with it. */
    for (size_t i = 0; i < unit->kernels.count; i++) {
        const char *bound = hidden_bound(w, i), *base = w->project->sites[i].base;
        if (bound)
            kb_buf_printf(&w->text, "#define %s(...) %s %s(__VA_ARGS__)\n", base, bound, base);
    }
}

static void write_instances(writer *w, bool probe, kb_task *task) {
    const kb_unit *unit = w->variant->unit;
    kb_buf_puts(&w->text, "\n\n#line 1 \"the manifest's kernels\"\n");
    /* CUDA names internal symbols after a file's first external one, and lacking that, after the process id.
     */
    if (unit->vendor == KB_CUDA)
        kb_buf_printf(&w->text, "%svoid kbake_anchor_%zu() {}\n", task->tool == KB_NVRTC ? "__device__ " : "",
                      w->translation);
    for (size_t i = 0; i < unit->kernels.count; i++) {
        const kb_kernel_site *site = &w->project->sites[i];
        const char *expression = unit->kernels.at[i].expression;
        kb_bound bound = kb_kernel_bound(w->variant, i);
        if (site->home != w->translation || !site->instantiated)
            continue;
        if (bound.threads && kb_needs_own_bound(w->project, w->variant, i))
            kb_buf_printf(&w->text, "template __global__ %s decltype(%s) %s;\n",
                          kb_bounds_attribute(bound, &w->variant->target, w->arena), expression, expression);
        if (task->tool == KB_NVRTC)
            kb_strings_add(w->arena, &task->expressions, expression);
        else
            kb_buf_printf(&w->text, "void *kbake_instance_%zu = (void *)(%s);\n", i, expression);
        if (probe)
            kb_buf_printf(&w->text,
                          "extern \"C\" { __device__ __attribute__((used)) void *" KB_PROBE_PREFIX
                          "%zu = (void *)(%s); }\n",
                          i, expression);
    }
}

static const kb_file *find_file(const kb_task *task, const char *path) {
    KB_EACH (file, task->files)
        if (kb_same(file->path, path))
            return file;
    return NULL;
}

void kb_write_main(const kb_project *project, const kb_variant *variant, size_t translation, bool probe,
                   kb_arena *arena, kb_task *task) {
    writer w = {project, variant, translation, arena, {0}};
    const kb_tree *tree = project->tree;
    const kb_translation *t = &project->translations.at[translation];
    const kb_file *source = find_file(task, tree->nodes.at[tree->sources.at[t->first_source]].file.path);
    write_common(&w);
    if (task->tool == KB_NVRTC && t->head && source) {
        kb_bytes text = source->text;
        size_t start = kb_lexer_of(text).at;
        task->main_name = source->path; /* so that its quoted includes are found */
        /* A #line ahead of the stop would turn precompiling off, so the macros go into a file of their own.
         */
        KB_ADD(arena, task->files, (kb_file){COMMON_FILE, kb_buf_take(&w.text, arena), ""});
        kb_strings_add(arena, &task->options, "--pre-include=./" COMMON_FILE);
        kb_buf_add(&w.text, text.data + start, t->head - start);
        kb_buf_puts(&w.text, "\n#pragma nv_hdrstop\n");
        task->head_size = (unsigned)w.text.size;
        write_values(&w);
        kb_buf_printf(&w.text, "#line %zu\n", kb_line_at(text, t->head));
        kb_buf_add(&w.text, text.data + t->head, text.size - t->head);
    } else {
        task->main_name = kb_format(arena, "kbake-main-%zu.cu", translation);
        write_values(&w);
        for (size_t i = t->first_source; i < t->first_source + t->source_count; i++)
            kb_buf_printf(&w.text, "#include \"%s\"\n", tree->nodes.at[tree->sources.at[i]].file.path);
    }
    write_instances(&w, probe, task);
    task->main_text = kb_buf_take(&w.text, arena);
}
