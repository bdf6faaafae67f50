/* A bounds file is a C header of these lines, with blank lines and comments:
 *
 *   #define KBAKE_LB_kernel threads[, blocks[, grid]]      or GPUCA_LB_kernel
 *   #undef KBAKE_LB_kernel                                 leaves the kernel unbounded
 *   #pragma kbake bound "ns::kernel<1>" [threads...]       the same two, for any name
 *   #define KBAKE_PARAM_NAME value                         or GPUCA_PAR_NAME, or GPUCA_NAME
 *   #define OTHER value                                    only for other lines to refer to
 *
 * A value may be the name of another macro of the file. `#pragma once` and an include guard are passed over.
 * Other conditionals are refused: taking both branches, or the wrong one, would give wrong bounds.
 */
#include "model/bounds.h"

#include "base/text.h"

#include <stdlib.h>

enum { DEEPEST_REFERENCE = 16, MOST_MACROS = 100000 };

typedef struct {
    const char *name, *value; /* no value: #undef */
    const char *row;          /* the name without its prefix, or NULL if it makes no row */
    bool parameter;
    size_t line;
} macro;

typedef struct {
    kb_arena *arena;
    KB_LIST(macro) macros;
    const macro **by_name;
    const char *guard;
    size_t line;
} parser;

/* The next line, with comments as spaces and continued lines joined. */
static kb_status next_line(const char **cursor, size_t *number, kb_buf *line) {
    const char *at = *cursor;
    while (*at && *at != '\n') {
        if (kb_starts_with(at, "//")) {
            at += strcspn(at, "\n");
        } else if (kb_starts_with(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                return kb_fail(KBAKE_ERROR_FORMAT, "this comment never ends");
            for (; at < end + 2; at++)
                *number += *at == '\n';
            kb_buf_puts(line, " ");
        } else if (kb_starts_with(at, "\\\n")) {
            at += 2, ++*number;
        } else if (kb_starts_with(at, "\xc2\xa0")) { /* a no-break space, from a web page or a spreadsheet */
            kb_buf_puts(line, " ");
            at += 2;
        } else {
            kb_buf_add(line, at++, 1);
        }
    }
    *cursor = at + (*at == '\n');
    ++*number;
    return KBAKE_OK;
}

static const char *next_word(parser *p, const char **cursor) {
    const char *start = *cursor + strspn(*cursor, " \t"), *end = start;
    while (kb_is_word(*end))
        end++;
    *cursor = end;
    return kb_strndup(p->arena, start, (size_t)(end - start));
}

static kb_status add_macro(parser *p, const char *name, const char *value) {
    static const struct {
        const char *prefix;
        bool parameter;
    } kinds[] = {{"KBAKE_LB_", false},
                 {"GPUCA_LB_", false},
                 {"KBAKE_PARAM_", true},
                 {"GPUCA_PAR_", true},
                 {"GPUCA_", true}};
    macro added = {.name = name, .value = value, .line = p->line};
    for (size_t i = 0; !added.row && i < KB_COUNT(kinds); i++)
        if (kb_starts_with(name, kinds[i].prefix))
            added.row = name + strlen(kinds[i].prefix), added.parameter = kinds[i].parameter;
    if (!*name || kb_is_digit(*name) || (added.row && !*added.row))
        return kb_fail(KBAKE_ERROR_FORMAT, "expected a name such as KBAKE_LB_kernel");
    if (kb_starts_with(name, "GPUCA_lb_") ||
        (!added.row && (strcasestr(name, "KBAKE_") == name || strcasestr(name, "_LB_") ||
                        strcasestr(name, "LB_") == name || (value && strchr(value, ',')))))
        return kb_fail(KBAKE_ERROR_FORMAT, "'%s' does not start with KBAKE_LB_, GPUCA_LB_ or KBAKE_PARAM_",
                       name);
    if (p->macros.count >= MOST_MACROS)
        return kb_fail(KBAKE_ERROR_LIMIT, "more than the limit of %d macros", MOST_MACROS);
    KB_ADD(p->arena, p->macros, added);
    return KBAKE_OK;
}

static kb_status add_quoted(parser *p, const char *at) {
    kb_buf name = {0};
    bool opened = kb_same(next_word(p, &at), "bound") && *(at += strspn(at, " \t")) == '"';
    for (at += opened; opened && *at && *at != '"'; at++) {
        char c = *at;
        if (c == '\\' && strspn(at + 1, "01234567") >= 3)
            c = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0')), at += 3;
        kb_buf_add(&name, &c, 1);
    }
    const char *row = kb_buf_take_text(&name, p->arena);
    if (!opened || !*at || !*row)
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "expected '#pragma kbake bound \"kernel\" threads[, blocks[, grid]]'");
    const char *value = kb_trim(p->arena, at + 1, strlen(at + 1));
    return add_macro(p, kb_format(p->arena, "KBAKE_LB_%s", row), *value ? value : NULL);
}

static kb_status read_line(parser *p, const char *line) {
    const char *at = line + strspn(line, " \t\f");
    if (!*at)
        return KBAKE_OK;
    const char *directive = *at++ == '#' ? next_word(p, &at) : "";
    const char *name = next_word(p, &at), *value = kb_trim(p->arena, at, strlen(at));
    if (kb_same(directive, "pragma") && kb_same(name, "kbake"))
        return add_quoted(p, value);
    if (kb_same(directive, "pragma") || (kb_same(directive, "endif") && p->guard))
        return KBAKE_OK;
    if (kb_same(directive, "ifndef") && !p->guard && !p->macros.count && !strstr(name, "_LB_")) {
        p->guard = name;
        return KBAKE_OK;
    }
    if (kb_same(directive, "define"))
        return p->guard && kb_same(name, p->guard) ? KBAKE_OK : add_macro(p, name, value);
    if (kb_same(directive, "undef"))
        return add_macro(p, name, NULL);
    return kb_fail(KBAKE_ERROR_FORMAT,
                   "expected '#define KBAKE_LB_kernel threads[, blocks[, grid]]', not '%.60s'%s", line,
                   *directive || !line[strcspn(line, ",;{")]
                       ? ""
                       : "; for a table, `kbake bounds TABLE --arch TARGET` writes such lines");
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(const macro *const *)a)->name, (*(const macro *const *)b)->name);
}

/* Macros that set the same thing end up side by side. */
static int by_meaning(const void *a, const void *b) {
    const macro *x = *(const macro *const *)a, *y = *(const macro *const *)b;
    int kind = (x->row ? 1 + x->parameter : 0) - (y->row ? 1 + y->parameter : 0);
    return kind ? kind : strcmp(x->row ? x->row : x->name, y->row ? y->row : y->name);
}

static kb_status index_macros(parser *p) {
    size_t count = p->macros.count;
    p->by_name = kb_alloc(p->arena, count, sizeof(const macro *));
    if (!p->by_name)
        return KBAKE_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++)
        p->by_name[i] = &p->macros.at[i];
    qsort(p->by_name, count, sizeof(const macro *), by_meaning);
    for (size_t i = 1; i < count; i++) {
        const macro *a = p->by_name[i - 1], *b = p->by_name[i];
        if (by_meaning(&a, &b) == 0) {
            p->line = a->line > b->line ? a->line : b->line;
            return kb_fail(KBAKE_ERROR_FORMAT, "duplicate: '%s' is also set on line %zu",
                           a->row ? a->row : a->name, a->line + b->line - p->line);
        }
    }
    qsort(p->by_name, count, sizeof(const macro *), by_name);
    return KBAKE_OK;
}

static const char *value_of(const parser *p, const char *name) {
    const macro wanted = {.name = name}, *key = &wanted;
    const macro *const *found = bsearch(&key, p->by_name, p->macros.count, sizeof(const macro *), by_name);
    return found ? (*found)->value : NULL;
}

static kb_status expand(parser *p, const char *text, int depth, uint64_t numbers[4], size_t *count) {
    if (depth > DEEPEST_REFERENCE)
        return kb_fail(KBAKE_ERROR_FORMAT, "'%s' refers to itself", text);
    do {
        size_t length = strcspn(text, ",");
        const char *item = kb_trim(p->arena, text, length), *referred = value_of(p, item);
        if (*count > 3)
            return KBAKE_OK;
        if (referred)
            KB_TRY(expand(p, referred, depth + 1, numbers, count));
        else if ((item[0] == '0' && item[1]) || !kb_parse_number(item, &numbers[(*count)++]))
            return kb_fail(KBAKE_ERROR_FORMAT,
                           "'%.60s' is neither a plain whole number nor a macro of this file", item);
        text += length;
    } while (*text++);
    return KBAKE_OK;
}

static kb_status make_row(parser *p, const macro *from, kb_bounds_row *row) {
    *row = (kb_bounds_row){.name = from->row, .column = "default", .parameter = ""};
    if (from->parameter) {
        row->core = from->row == from->name + strlen("GPUCA_");
        row->parameter = from->value ? from->value : "";
        for (int depth = 0; depth < DEEPEST_REFERENCE && value_of(p, row->parameter); depth++)
            row->parameter = value_of(p, row->parameter);
        return kb_parameter_read(&row->parameter);
    }
    if (!from->value)
        return KBAKE_OK;
    uint64_t numbers[4];
    size_t count = 0;
    KB_TRY(expand(p, from->value, 0, numbers, &count));
    return kb_bound_make(numbers, count, &row->bound);
}

static kb_status parse(parser *p, const char *text, kb_bounds_set *set) {
    for (size_t next = 1; *text;) {
        kb_buf line = {0};
        p->line = next;
        kb_status status = next_line(&text, &next, &line);
        if (!status)
            status = read_line(p, kb_buf_text(&line));
        kb_buf_free(&line);
        KB_TRY(status);
    }
    KB_TRY(index_macros(p));
    KB_EACH (each, p->macros) {
        kb_bounds_row row;
        if (!each->row)
            continue;
        p->line = each->line;
        KB_TRY(make_row(p, each, &row));
        kb_bounds_add(p->arena, set, row);
    }
    return KBAKE_OK;
}

kb_status kb_bounds_parse(const char *text, const char *path, kb_arena *arena, kb_bounds_set *out_set) {
    parser p = {.arena = arena};
    *out_set = (kb_bounds_set){.name = path};
    kb_status status = kb_checked(parse(&p, text, out_set));
    return status ? kb_fail(status, "%s:%zu: %s", path, p.line, kb_error()) : KBAKE_OK;
}
