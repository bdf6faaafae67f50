#include "source/prelude.h"

#include "base/text.h"
#include "source/copies.h"
#include "source/o2.h"
#include "source/outline.h"

#include <stdlib.h>

typedef struct {
    const kb_project *project;
    const kb_variant *variant;
    kb_holes holes;
    kb_arena *arena;
    kb_task *task;
    const kb_translation *own;
    kb_buf text;
    kb_strings values;
} writer;

static const char *hole_for(writer *w, kb_holes least, const char *value) {
    if (w->holes < least || w->holes == KB_READ_MARKS)
        return value;
    kb_strings_add(w->arena, &w->values, value);
    return kb_format(w->arena, KB_HOLE "%zu?", w->values.count - 1);
}

static const char *bound_text(writer *w, const kb_value *value, bool threads) {
    unsigned number = threads ? value->bound.threads : value->bound.blocks ? value->bound.blocks : 1;
    return hole_for(w, KB_BOUND_HOLES, kb_format(w->arena, "%u", number));
}

/* To `#if`, a cast of a signed operand is a sum with 0. */
const char *kb_constant_text(const kb_value *value, const kb_compile_ops *language, kb_arena *arena) {
    const kb_constant *constant = value->constant;
    const char *name = kb_flat_name(arena, constant->name);
    kb_buf literal = {0};
    if (value->in_memory) /* `*&` makes `#if KBAKE_CONST(x)` an error, not 0 */
        return kb_format(arena, "(*&" KB_CONSTANT_PREFIX "%s)", name);
    if (constant->array)
        return kb_format(arena, KB_ARRAY_PREFIX "%s", name);
    kb_constant_print(&literal, constant, language->array_storage);
    const char *text = kb_buf_take_text(&literal, arena);
    return constant->type < KB_INT8
               ? text
               : kb_format(arena, "((kbake_%s)+%s)", kb_types[constant->type].name, text);
}

const char *kb_declare_constant(const kb_value *value, const kb_compile_ops *language, bool elsewhere,
                                kb_arena *arena) {
    const kb_constant *constant = value->constant;
    bool as_c = language->array_storage;
    const char *type = !as_c                         ? kb_c_types[constant->type]
                       : constant->type == KB_BOOL   ? "unsigned char"
                       : constant->type == KB_INT64  ? "long"
                       : constant->type == KB_UINT64 ? "unsigned long"
                                                     : kb_c_types[constant->type],
               *declarator = kb_format(arena, constant->array ? "%s %s%s[%zu]" : "%s %s%s", type,
                                       value->in_memory ? KB_CONSTANT_PREFIX : KB_ARRAY_PREFIX,
                                       kb_flat_name(arena, constant->name), constant->bits.count);
    kb_buf text = {0};
    if (value->in_memory) /* in host code the loader fills it in the file, and no compiler may assume 0 */
        return kb_format(arena,
                         as_c ? "%s__attribute__((weak, section(\".data\"))) %s;\n"
                              : "extern \"C\" { %s__attribute__((constant)) %s; }\n",
                         elsewhere ? "extern " : "", declarator);
    kb_buf_printf(&text,
                  "%s %s = ", as_c ? language->array_storage : "static constexpr __attribute__((device))",
                  declarator);
    kb_constant_print(&text, constant, as_c);
    kb_buf_puts(&text, ";\n");
    return kb_buf_take_text(&text, arena);
}

static const char *constant_text(writer *w, const kb_value *value) {
    const char *text = kb_constant_text(value, kb_compiling(w->variant->target.backend), w->arena);
    return value->in_memory || value->constant->array ? text : hole_for(w, KB_ALL_HOLES, text);
}

/* Each is a call, since a call of an unknown name is an error in `#if`, where the bare name would be 0. */
static void write_value(writer *w, const kb_use *use, const kb_value *value) {
    if (use->kind == KB_USE_CONSTANT)
        kb_buf_printf(&w->text, "#define KBAKE_CONST_%s() %s\n", kb_flat_name(w->arena, use->name),
                      constant_text(w, value));
    else if (use->kind == KB_USE_PARAMETER)
        kb_buf_printf(&w->text, "#define KBAKE_PARAM_%s() %s\n", use->name,
                      *value->parameter
                          ? value->parameter
                          : kb_format(w->arena, "the_bounds_set_has_no_parameter_%s()", use->name));
    else if (kb_is_identifier(use->name)) {
        kb_buf_printf(&w->text, "#define KBAKE_MAX_THREADS_%s() %s\n", use->name, bound_text(w, value, true));
        kb_buf_printf(&w->text, "#define KBAKE_MIN_BLOCKS_%s() %s\n", use->name, bound_text(w, value, false));
    }
}

static void write_driven(writer *w, const kb_define *define) {
    kb_use use = kb_define_use(define);
    size_t index = define->kind ? kb_find_use(&w->variant->unit->scan.uses, use.kind, use.name) : KB_ABSENT;
    if (index == KB_ABSENT)
        return;
    const kb_value *value = &w->variant->values[index];
    const char *text = define->kind == KB_DEFINE_CONSTANT ? constant_text(w, value)
                       : define->kind == KB_DEFINE_PARAMETER
                           ? value->parameter
                           : bound_text(w, value, define->kind == KB_DEFINE_THREADS);
    if (*text)
        kb_buf_printf(&w->text, "#define %s %s\n", define->name, text);
}

static void write_text(writer *w, const kb_define *define) {
    if (define->kind == KB_DEFINE_TEXT)
        kb_buf_printf(&w->text, "#define %s %s\n", define->name, define->value);
}

static void write_rule(writer *w, const kb_when *rule) {
    KB_EACH (name, rule->undefined)
        kb_buf_printf(&w->text, "#undef %s\n", *name);
    KB_EACH (define, rule->defines) {
        kb_buf_printf(&w->text, "#undef %.*s\n", (int)strcspn(define->name, "("), define->name);
        write_text(w, define);
        write_driven(w, define);
    }
}

/* Sources that read it, and neither test nor define it, count on O2's run-time compilation for it. */
static bool lacks_warp_size(writer *w) {
    KB_EACH (node, w->project->tree->nodes) {
        kb_o2_words words = kb_find_o2_words(node->file.text, w->arena);
        KB_EACH (word, words)
            if (word->role != KB_O2_READ && kb_same(word->row, KB_WARP_SIZE_ROW))
                return false;
    }
    return true;
}

static void redefine(writer *w, const char *prefix, const char *name, const char *text) {
    kb_buf_printf(&w->text, "#undef %s%s\n#define %s%s %s\n", prefix, name, prefix, name, text);
}

/* As O2's own run-time compilation has them: with no grid, and a second number in the vendor's terms. */
static void write_o2_macro(writer *w, size_t index) {
    const kb_use *use = &w->variant->unit->scan.uses.at[index];
    const kb_value *value = &w->variant->values[index];
    const kb_target *target = &w->variant->target;
    const kb_compile_ops *ops = kb_compiling(target->backend);
    if (value->bound.threads) {
        unsigned second = ops->second_of ? ops->second_of(value->bound, target) : value->bound.blocks;
        const char *mark = w->holes == KB_READ_MARKS ? kb_read_mark(index, w->arena) : "";
        redefine(
            w, KB_O2_BOUND, use->name,
            kb_format(w->arena, second ? "%s%u, %s%u" : "%s%u", mark, value->bound.threads, mark, second));
    }
    if (*value->parameter)
        redefine(w, KB_O2_PARAMETER, use->name, value->parameter);
    if (use->kind == KB_USE_PARAMETER && kb_same(use->name, KB_WARP_SIZE_ROW) &&
        (*value->parameter || lacks_warp_size(w)))
        redefine(w, KB_O2_PREFIX, use->name, *value->parameter ? value->parameter : "KBAKE_WARP_SIZE");
}

/* A library's header is not edited, and so can still define one anew. */
static void check_o2_macros(writer *w) {
    const kb_uses *uses = &w->variant->unit->scan.uses;
    for (size_t i = 0; w->holes != KB_READ_MARKS && !*w->task->project_dir && i < uses->count; i++)
        if (uses->at[i].macro && w->variant->values[i].bound.threads)
            kb_buf_printf(
                &w->text,
                "#if KBAKE_FIRST(" KB_O2_BOUND "%s) != %u\n#error a library gives " KB_O2_BOUND
                "%s another value than the bounds set; name its folder in \"include_dirs\"\n#endif\n",
                uses->at[i].name, w->variant->values[i].bound.threads, uses->at[i].name);
}

static void write_macros(writer *w) {
    const kb_variant *variant = w->variant;
    kb_buf_printf(&w->text,
                  "#define KBAKE_BUILD 1\n"
                  "#define KBAKE_DETERMINISTIC %d\n"
                  "#define KBAKE_GENERIC %d\n"
                  "#define KBAKE_WARP_SIZE %u\n"
                  "#define KBAKE_BOUNDS(name) " KB_ROW_MARK
                  "##name\n"
                  "#define KBAKE_MAX_THREADS(name) KBAKE_MAX_THREADS_##name()\n"
                  "#define KBAKE_MIN_BLOCKS(name) KBAKE_MIN_BLOCKS_##name()\n"
                  "#define KBAKE_CONST(name) KBAKE_CONST_##name()\n"
                  "#define KBAKE_PARAM(name) KBAKE_PARAM_##name()\n"
                  "#define KBAKE_FIRST_OF(first, ...) first\n"
                  "#define KBAKE_FIRST(...) KBAKE_FIRST_OF(__VA_ARGS__, 0)\n"
                  "#define KBAKE_QUOTED(...) #__VA_ARGS__\n"
                  "#define KBAKE_TEXT_OF(...) KBAKE_QUOTED(__VA_ARGS__)\n",
                  variant->mode->deterministic, variant->generic, variant->target.warp_size);
    KB_EACH (macro, w->own->macros)
        kb_buf_printf(&w->text, "#define %s\n", *macro);
    KB_EACH (define, variant->unit->defines)
        write_text(w, define);
    for (size_t i = 0; i < variant->unit->scan.uses.count; i++)
        write_value(w, &variant->unit->scan.uses.at[i], &variant->values[i]);
    KB_EACH (define, variant->unit->defines)
        write_driven(w, define);
    KB_EACH (rule, variant->when)
        write_rule(w, &variant->unit->when.at[*rule]);
    for (size_t i = 0; i < variant->unit->scan.uses.count; i++)
        if (variant->unit->scan.uses.at[i].macro)
            write_o2_macro(w, i);
    /* A task's key has its macros, and of its files only the project's own texts. */
    char digest[KB_HEX_SIZE];
    kb_buf_printf(&w->text, "/* %d %s */\n", w->holes == KB_READ_MARKS,
                  variant->header ? kb_hex(variant->header->digest.bytes, KB_SHA256_SIZE, digest) : "");
}

/* `#if` can pass over a type only if its name is one word. */
static void write_types(writer *w) {
    bool used[KB_TYPES] = {false};
    for (size_t i = 0; i < w->variant->unit->scan.uses.count; i++)
        if (w->variant->values[i].constant)
            used[w->variant->values[i].constant->type] = true;
    for (kb_type type = KB_INT8; type < KB_TYPES; type++)
        if (used[type])
            kb_buf_printf(&w->text, "typedef %s kbake_%s; ", kb_c_types[type], kb_types[type].name);
}

kb_strings kb_tested_macros(const kb_tree *tree, kb_arena *arena) {
    kb_strings words = {0};
    kb_map defined = {0};
    KB_EACH (node, tree->nodes)
        KB_EACH (macro, node->directives.macros)
            kb_map_add(arena, &defined, kb_token_bytes(macro->name), 0);
    KB_EACH (node, tree->nodes)
        KB_EACH (word, node->directives.tested)
            if (!kb_map_has(&defined, *word) && !kb_starts_with(*word, "__has_") &&
                !kb_starts_with(*word, "__is_") && !kb_starts_with(*word, "KBAKE_") &&
                !kb_has_word("and or not bitand bitor xor compl not_eq", *word))
                kb_strings_add(arena, &words, *word);
    kb_strings_sort(&words);
    return words;
}

static void write_tests(writer *w) {
    const kb_tree *tree = w->project->tree;
    kb_strings words = kb_tested_macros(tree, w->arena);
    KB_EACH (word, words)
        kb_buf_printf(&w->text, "#ifdef %s\n\"%s\" KBAKE_TEXT_OF(%s)\n#endif\n", *word, *word, *word);
    KB_EACH (node, tree->nodes)
        KB_EACH (include, node->directives.includes)
            if (include->probe && include->name && kb_strings_have(&tree->externals, include->name) &&
                !strpbrk(include->name, "\"\\"))
                kb_buf_printf(&w->text, "#if __has_include(\"%s\")\n\"%s\" \"\"\n#endif\n", include->name,
                              include->name);
}

static const char *path_for(writer *w, const char *path) {
    if (!*w->task->project_dir)
        return kb_tree_path(w->arena, path);
    return kb_format(w->arena, *path == '/' ? KB_ROOT_LINK "%s" : KB_PROJECT_LINK "/%s", path);
}

static void write_main(writer *w, size_t translation) {
    const kb_unit *unit = w->variant->unit;
    bool built_in = !kb_is_program(w->task->tool);
    kb_buf_printf(&w->text, "#line 1 \".kbake/main\"\n%s\n", built_in ? KB_TEXT_BEGIN : "");
    write_types(w);
    kb_buf_puts(&w->text, "\n");
    if (kb_compiling(unit->backend)->needs_anchor)
        kb_buf_printf(&w->text, "%svoid " KB_ANCHOR_NAME "() {}\n", built_in ? "__device__ " : "",
                      kb_translation_name(unit, translation, w->arena));
    kb_strings pre_includes = {0};
    kb_strings_extend(w->arena, &pre_includes, &w->own->pre_includes);
    kb_strings_extend(w->arena, &pre_includes, &unit->pre_includes);
    KB_EACH (name, pre_includes)
        kb_buf_printf(&w->text, "#include \"%s\"\n", **name == '/' ? path_for(w, *name) : *name);
    for (size_t i = 0; i < unit->sources.count; i++)
        if (unit->link == KB_WHOLE || i == translation)
            kb_buf_printf(&w->text, "#include \"%s\"\n", path_for(w, unit->sources.at[i]));
    check_o2_macros(w);
    kb_buf_puts(&w->text, KB_TAIL "\n");
    KB_EACH (kernel, unit->kernels)
        kb_buf_printf(&w->text, "%s " KB_TAIL "\n", unit->discovered ? "" : kernel->expression);
    if (unit->compiler == KB_AUTO)
        write_tests(w);
    kb_buf_printf(&w->text, KB_TAIL " %s\n", built_in ? KB_TEXT_END : "");
}

/* The translation's own, then those of the unit that are no translation's. */
static kb_strings dirs_of(writer *w, bool system) {
    const kb_unit *unit = w->variant->unit;
    kb_strings dirs = {0};
    kb_strings_extend(w->arena, &dirs, system ? &w->own->system_include_dirs : &w->own->include_dirs);
    KB_EACH (dir, *(system ? &unit->system_include_dirs : &unit->include_dirs)) {
        bool owned = false;
        KB_EACH (each, unit->translations)
            owned = owned || kb_strings_have(system ? &each->system_include_dirs : &each->include_dirs, *dir);
        if (!owned)
            kb_strings_add(w->arena, &dirs, *dir);
    }
    return dirs;
}

kb_strings kb_write_prelude(const kb_project *project, const kb_variant *variant, size_t translation,
                            kb_holes holes, kb_arena *arena, kb_task *task) {
    static const kb_translation none = {0};
    const kb_translation *own =
        variant->unit->translations.count ? &variant->unit->translations.at[translation] : &none;
    writer w = {project, variant, holes, arena, task, own, {0}, {0}};
    kb_strings include_dirs = dirs_of(&w, false);
    task->files = kb_variant_files(project, variant, holes == KB_READ_MARKS, arena);
    task->dirs = project->tree->dirs;
    task->system_include_dirs = dirs_of(&w, true);
    KB_EACH (dir, include_dirs)
        kb_strings_add(arena, &task->include_dirs, path_for(&w, *dir));
    KB_EACH (name, project->tree->externals)
        task->native |= kb_starts_with_any(*name, kb_compiling(variant->unit->backend)->own_headers);
    write_macros(&w);
    task->macros = kb_buf_take(&w.text, arena);
    write_main(&w, translation);
    task->main_text = kb_buf_take(&w.text, arena);
    return w.values;
}

/* The preprocessor would have put a space between a value and such a neighbour. */
static bool would_join(char neighbour) {
    return kb_is_word(neighbour) || neighbour == '.' || neighbour == '\'';
}

bool kb_fill_holes(kb_bytes text, const kb_strings *values, kb_buf *result, size_t *out_first) {
    const char *at = (const char *)text.data, *end = at + text.size;
    *out_first = text.size;
    for (const char *hole;
         values->count && (hole = memmem(at, (size_t)(end - at), KB_HOLE, strlen(KB_HOLE)));) {
        char *close;
        size_t index = strtoul(hole + strlen(KB_HOLE), &close, 10);
        if (*close != '?' || index >= values->count || hole == at || would_join(hole[-1]) ||
            would_join(close[1]))
            return false;
        *out_first = result->size ? *out_first : (size_t)(hole - at);
        kb_buf_add(result, at, (size_t)(hole - at));
        kb_buf_puts(result, values->at[index]);
        at = close + 1;
    }
    kb_buf_add(result, at, (size_t)(end - at));
    return true;
}
