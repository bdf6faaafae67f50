#include "source/rewrite.h"

#include "base/text.h"
#include "source/prelude.h"

#include <stdlib.h>

typedef struct {
    kb_span span;
    const char *text;
    size_t order;
} edit;

typedef struct {
    const kb_text *text;
    const kb_variant *variant;
    kb_arena *arena;
    KB_LIST(edit) edits;
} editor;

static void replace(editor *e, kb_span span, const char *text) {
    if (span.end && text)
        KB_ADD(e->arena, e->edits, (edit){span, text, e->edits.count});
}

static void insert(editor *e, size_t at, const char *text) {
    replace(e, (kb_span){at, at}, text);
}

static void edit_site(editor *e, const kb_site *site, const kb_change *change) {
    if (change->removed) {
        replace(e, site->whole, "");
        return;
    }
    insert(e, site->whole.start, change->before);
    insert(e, site->body.start, change->opening);
    insert(e, site->body.end, change->closing);
    KB_EACH (own, site->bounds)
        replace(e, *own, change->unbound ? "" : NULL);
    insert(e, site->insert_at, change->bound);
    replace(e, site->body, change->body);
}

/* The preprocessor cannot look a nested name up. */
static void fill_nested_constant(editor *e, const kb_span *mark, const kb_map *constants) {
    kb_lexer ahead = {(const char *)e->text->text.data, e->text->text.size,
                      mark->start + strlen(KB_NESTED_MARK), .in_line = true};
    kb_buf name = {0};
    kb_token token;
    while (name.size <= KB_LONGEST_NESTED_NAME &&
           ((token = kb_lex(&ahead)).kind == KB_TOKEN_WORD || kb_token_is_sign(token, '.')))
        kb_buf_add(&name, token.text, token.end - token.start);
    size_t use = kb_map_get(constants, kb_buf_bytes(&name));
    kb_buf_free(&name);
    if (use != KB_ABSENT && kb_token_is_sign(kb_lex(&ahead), ')'))
        replace(
            e, (kb_span){mark->start, ahead.at},
            kb_constant_text(&e->variant->values[use], kb_compiling(e->variant->target.backend), e->arena));
}

/* Where a macro's argument names the kernel and no row does, nothing has defined these. */
static void edit_marks(editor *e) {
    static const char *const defaults[][2] = {{"KBAKE_MAX_THREADS_", "256"}, {"KBAKE_MIN_BLOCKS_", "1"}};
    const char *text = (const char *)e->text->text.data;
    kb_map constants = {0};
    for (size_t i = 0; i < e->variant->unit->scan.uses.count; i++)
        if (e->variant->values[i].constant)
            kb_map_add(e->arena, &constants, kb_bytes_of(e->variant->values[i].constant->name), i);
    KB_EACH (mark, e->text->outline.marks) {
        const char *word = kb_strndup(e->arena, text + mark->start, mark->end - mark->start);
        replace(e, *mark, kb_starts_with(word, KB_ROW_MARK) ? "" : NULL);
        if (kb_starts_with(word, KB_NESTED_MARK))
            fill_nested_constant(e, mark, &constants);
        for (size_t i = 0; !e->variant->unit->kernels.count && i < KB_COUNT(defaults); i++) {
            bool unnamed = kb_starts_with(word, defaults[i][0]) && kb_starts_with(text + mark->end, "()");
            KB_EACH (rule, e->variant->rules)
                unnamed = unnamed && !kb_same(rule->name, word + strlen(defaults[i][0]));
            replace(e, (kb_span){mark->start, mark->end + strlen("()")}, unnamed ? defaults[i][1] : NULL);
        }
    }
}

/* It must be static, and host code must take its address. */
static void keep_variable(editor *e, const kb_variable *variable) {
    insert(e, variable->static_at, " static ");
    insert(
        e, variable->end,
        kb_format(e->arena,
                  " static __attribute__((host, used)) const volatile void *kbake_keep_%s() { return &%s; }",
                  variable->name, variable->name));
}

/* A translation declares only those that it uses, so that variants can share its object. The first defines
 * all that are in memory. *first becomes no later than any use. */
static const char *constants_of(editor *e, size_t translation, size_t *first) {
    kb_bytes text = e->text->text;
    kb_buf declarations = {0};
    for (size_t i = 0; i < e->variant->unit->scan.uses.count; i++) {
        const kb_constant *constant = e->variant->values[i].constant;
        bool in_memory = e->variant->values[i].in_memory;
        if (!constant || !(constant->array || in_memory))
            continue;
        const char *name = kb_format(e->arena, "%s%s", in_memory ? KB_CONSTANT_PREFIX : KB_ARRAY_PREFIX,
                                     kb_flat_name(e->arena, constant->name));
        const uint8_t *use = memmem(text.data, text.size, name, strlen(name));
        KB_EACH (each, e->edits)
            if (strstr(each->text, name) && (!use || text.data + each->span.start < use))
                use = text.data + each->span.start;
        *first = use && (size_t)(use - text.data) < *first ? (size_t)(use - text.data) : *first;
        if (use || (in_memory && !translation))
            kb_buf_puts(&declarations,
                        kb_declare_constant(&e->variant->values[i], kb_compiling(e->variant->target.backend),
                                            translation, e->arena));
    }
    return kb_buf_take_text(&declarations, e->arena);
}

static int by_place(const void *a, const void *b) {
    const edit *x = a, *y = b;
    if (x->span.start != y->span.start)
        return x->span.start < y->span.start ? -1 : 1;
    if ((x->span.start == x->span.end) != (y->span.start == y->span.end))
        return x->span.start == x->span.end ? -1 : 1;
    return x->span.end != y->span.end ? (x->span.end > y->span.end ? -1 : 1) : x->order < y->order ? -1 : 1;
}

static void put_line_structure(kb_buf *result, const char *text, kb_span span) {
    for (const char *line = text + span.start; (line = memchr(line, '\n', (size_t)(text + span.end - line)));
         line++) {
        bool marker =
            kb_starts_with(line, "\n#line ") || (kb_starts_with(line, "\n# ") && kb_is_digit(line[3]));
        kb_buf_add(result, line, 1 + (marker ? strcspn(line + 1, "\n") : 0));
    }
}

static void apply(editor *e, kb_buf *result) {
    const char *text = (const char *)e->text->text.data;
    size_t done = 0;
    if (e->edits.count)
        qsort(e->edits.at, e->edits.count, sizeof *e->edits.at, by_place);
    KB_EACH (next, e->edits) {
        if (next->span.start < done) /* inside what has gone */
            continue;
        kb_buf_add(result, text + done, next->span.start - done);
        kb_buf_puts(result, next->text);
        put_line_structure(result, text, next->span);
        done = next->span.end;
    }
    kb_buf_add(result, text + done, e->text->text.size - done);
}

void kb_rewrite(const kb_text *text, const kb_variant *variant, size_t translation,
                const kb_rewriting *rewriting, kb_arena *arena, kb_task *task) {
    const kb_outline *outline = &text->outline;
    editor e = {text, variant, arena, {0}};
    for (size_t i = 0; i < outline->sites.count; i++)
        edit_site(&e, &outline->sites.at[i], rewriting->changes[i]);
    edit_marks(&e);
    KB_EACH (body, outline->host_bodies)
        replace(&e, *body,
                rewriting->no_host_code ? "{ extern void kbake_cut(); for (;;) kbake_cut(); }" : NULL);
    KB_EACH (variable, outline->variables)
        if (kb_compiling(variant->target.backend)->folds_variables && variable->is_internal)
            keep_variable(&e, variable);
    KB_EACH (function, outline->functions)
        if (variant->unit->force_inline && !function->noinline)
            insert(&e, function->at,
                   function->is_inline ? " __attribute__((always_inline)) "
                                       : " inline __attribute__((always_inline)) ");
    size_t first = text->first_value;
    const char *constants = constants_of(&e, translation, &first);
    KB_EACH (each, e.edits)
        first = each->span.start < first ? each->span.start : first;
    KB_EACH (stop, outline->stops)
        if (*stop <= first || stop == outline->stops.at)
            task->head_size = (unsigned)*stop;
    insert(&e, task->head_size, constants);
    task->head_size = task->head_size <= first ? task->head_size : 0;
    kb_buf result = {0};
    apply(&e, &result);
    kb_buf_printf(&result, "\n%s 1 \"the manifest's kernels\"\n%s\n",
                  kb_tool_info_of(task->tool)->only_line ? "#line" : "#",
                  kb_join(arena, &rewriting->tail, ""));
    task->main_text = kb_buf_take(&result, arena);
}
