/* A bounds table as CSV. The header is the first row that names a target or `default` after its first cell;
 * that also tells the separator, and rows above it are titles. */
#include "manifest/table.h"

#include "base/text.h"

typedef struct {
    kb_table *table;
    const char *at;
    size_t line, row_line;
    char separator;
    size_t names;                 /* the column of the rows' names, which changes places with the first */
    kb_strings headings, columns; /* a column is NULL where its cells are passed over */
    kb_section section;
} reader;

static kb_status read_quoted(reader *r, kb_buf *cell) {
    for (r->at++; *r->at && (*r->at != '"' || r->at[1] == '"'); r->at++) {
        r->at += *r->at == '"';
        r->line += *r->at == '\n';
        kb_buf_add(cell, r->at, 1);
    }
    if (!*r->at)
        return kb_fail(KBAKE_ERROR_FORMAT, "a quote is not closed");
    r->at++;
    return KBAKE_OK;
}

static void put_name_first(const reader *r, kb_strings *cells) {
    while (cells->count <= r->names && !kb_no_memory())
        kb_strings_add(r->table->arena, cells, "");
    if (cells->count <= r->names)
        return;
    const char *name = cells->at[r->names];
    cells->at[r->names] = cells->at[0];
    cells->at[0] = name;
}

static kb_status read_row(reader *r, kb_strings *cells) {
    *cells = (kb_strings){0};
    r->row_line = r->line;
    for (bool more = true; more; r->at += *r->at != 0) {
        kb_buf cell = {0};
        r->at += strspn(r->at, " ");
        kb_status status = *r->at == '"' ? read_quoted(r, &cell) : KBAKE_OK;
        /* Brackets keep a bound together even where its quotes were forgotten. */
        for (bool bracket = false; *r->at && *r->at != '\n' && (bracket || *r->at != r->separator); r->at++) {
            bracket = *r->at == '[' || (bracket && *r->at != ']');
            bool no_break_space = kb_starts_with(r->at, "\xc2\xa0");
            r->at += no_break_space;
            kb_buf_add(&cell, no_break_space ? " " : r->at, 1);
        }
        kb_strings_add(r->table->arena, cells, kb_trim(r->table->arena, kb_buf_text(&cell), cell.size));
        kb_buf_free(&cell);
        KB_TRY(status);
        more = *r->at == r->separator;
    }
    r->line++;
    return KBAKE_OK;
}

static bool heads_names(const char *cell) {
    static const char *const usual[] = {"kernel", "kernels", "name", "arch", "architecture", "target"};
    for (size_t i = 0; i < KB_COUNT(usual); i++)
        if (kb_same_folded(cell, usual[i]))
            return true;
    return false;
}

/* "fit,80" is more likely a bound than the heading of sm_80, so bare numbers need a heading beside them. */
static bool is_header(reader *r, kb_strings *cells) {
    for (size_t i = cells->count; i--;)
        r->names = heads_names(cells->at[i]) ? i : r->names;
    if (r->names && !*cells->at[0]) /* row numbers */
        cells->at[0] = "notes";
    put_name_first(r, cells);
    size_t named = 0, filled = 0;
    bool spelt = false;
    for (size_t i = 1; i < cells->count; i++) {
        filled += *cells->at[i] != 0;
        bool names = *cells->at[i] && kb_column_name(r->table->arena, cells->at[i]);
        named += names;
        spelt |= names && !kb_is_digit(*cells->at[i]);
        if (kb_same_folded(cells->at[i], "default"))
            return true;
    }
    return named && 2 * named >= filled && (spelt || !*cells->at[0] || heads_names(cells->at[0]));
}

static kb_status find_header(reader *r) {
    enum { MOST_TITLE_ROWS = 50 };
    while (*r->at && r->line <= MOST_TITLE_ROWS) {
        for (const char *separator = ",;\t|"; *separator; separator++) {
            reader trial = *r;
            trial.separator = *separator;
            if (!read_row(&trial, &trial.headings) && is_header(&trial, &trial.headings)) {
                *r = trial;
                return KBAKE_OK;
            }
        }
        r->at += strcspn(r->at, "\n");
        r->at += *r->at != 0;
        r->line++;
    }
    r->row_line = 1;
    return kb_fail(KBAKE_ERROR_FORMAT,
                   "no header row: one such as 'kernel,default,AMPERE,gfx90a' must come before the bounds");
}

static kb_status read_columns(reader *r, const char *path) {
    kb_arena *arena = r->table->arena;
    kb_strings seen = {0};
    for (size_t i = 0; i < r->headings.count; i++) {
        const char *column = NULL;
        if (i && *r->headings.at[i] && kb_table_column(r->table, r->headings.at[i], &column))
            kb_strings_add(
                arena, r->table->warnings,
                kb_format(arena, "%s:%zu: a column is passed over: %s", path, r->row_line, kb_error()));
        if (column && kb_strings_have(&seen, column))
            return kb_fail(KBAKE_ERROR_FORMAT, "duplicate column '%s'", r->headings.at[i]);
        if (column)
            kb_strings_add(arena, &seen, column);
        kb_strings_add(arena, &r->columns, column);
    }
    return KBAKE_OK;
}

static kb_status read_values(reader *r, const kb_strings *cells, const char *path) {
    const char *name = cells->at[0];
    size_t filled = 0;
    for (size_t i = 1; i < cells->count; i++) {
        filled += *cells->at[i] != 0;
        if (*cells->at[i] && *name != '#' && (i >= r->headings.count || !*r->headings.at[i]))
            return kb_fail(
                KBAKE_ERROR_FORMAT,
                "cell %zu, '%.40s', is under no heading; a bound with commas needs brackets or quotes", i + 1,
                cells->at[i]);
    }
    if (*name == '#' || (!filled && !kb_ends_with(name, ":")))
        return filled || !*name || !kb_is_identifier(name) ? KBAKE_OK
                                                           : kb_table_add_row(r->table, r->section, name);
    for (kb_section section = 0; section < KB_SECTIONS; section++)
        if (kb_same_folded(name, kb_format(r->table->arena, "%s:", kb_section_names[section]))) {
            r->section = section;
            return KBAKE_OK;
        }
    if (!*name || kb_ends_with(name, ":"))
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "'%.80s' is neither a row's name nor one of the sections CORE:, LB: and PAR:", name);
    KB_TRY(kb_table_add_row(r->table, r->section, name));
    for (size_t i = 1; i < cells->count && i < r->columns.count; i++)
        if (*cells->at[i] && r->columns.at[i])
            KB_TRY(kb_table_add_cell(
                r->table,
                (kb_table_cell){r->columns.at[i], cells->at[i], {.file = path, .line = r->row_line}}));
    return KBAKE_OK;
}

static kb_status read_table(reader *r, const char *path) {
    KB_TRY(find_header(r));
    KB_TRY(read_columns(r, path));
    while (*r->at) {
        kb_strings cells;
        bool comment = *r->at == '#';
        KB_TRY(read_row(r, &cells));
        put_name_first(r, &cells);
        KB_TRY(cells.count && !comment ? read_values(r, &cells, path) : KBAKE_OK);
    }
    return KBAKE_OK;
}

kb_status kb_table_read_csv(kb_table *table, const char *text, const char *path) {
    reader r = {.table = table, .at = text, .line = 1, .section = KB_LB};
    kb_status status = read_table(&r, path);
    return status ? kb_fail(status, "%s:%zu: %s", path, r.row_line, kb_error()) : KBAKE_OK;
}
