/* The header is the first row that names a target or `default` after its first cell;
 * that also tells the separator, and rows above it are titles. */
#include "manifest/csv.h"

#include "base/text.h"
#include "model/backend.h"

#include <csv.h>
#include <stdlib.h>

enum { LONGEST_BOUND = 1000 };

typedef struct {
    kb_table *table;
    const char *at;
    size_t line, row_line;
    char separator;
    size_t names;                 /* the column of the rows' names, which changes places with the first */
    kb_strings headings, columns; /* a column is NULL where its cells are passed over */
    kb_section section;
    struct {
        double whole, part; /* the second since the last section or subtotal */
    } * sums;               /* of each column's plain numbers */
} reader;

typedef struct {
    kb_arena *arena;
    char separator;
    kb_strings cells;
    bool in_brackets, ended;
} row;

/* Brackets keep a bound together even where its quotes were forgotten. */
static void take_cell(void *data, size_t size, void *user) {
    row *r = user;
    char *text = (char *)kb_strndup(r->arena, size ? data : "", size);
    for (char *no_break_space = text; (no_break_space = strstr(no_break_space, "\xc2\xa0"));)
        memset(no_break_space, ' ', 2);
    const char *cell = kb_trim(r->arena, text, strlen(text));
    if (r->in_brackets && r->cells.count)
        cell = kb_format(r->arena, "%s%c%s", r->cells.at[--r->cells.count], r->separator, cell);
    kb_strings_add(r->arena, &r->cells, cell);
    r->in_brackets = *cell == '[' && !strchr(cell, ']') && strlen(cell) < LONGEST_BOUND;
}

static void end_row(int terminator, void *user) {
    (void)terminator;
    ((row *)user)->ended = true;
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

/* Line by line, since a quoted cell may have several. */
static kb_status read_row(reader *r, kb_strings *out_cells) {
    row found = {r->table->arena, r->separator, {0}, false, false};
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)r->separator);
    for (r->row_line = r->line; *r->at && !found.ended; r->line++) {
        size_t length = strcspn(r->at, "\n");
        length += r->at[length] != 0;
        csv_set_blk_size(&parser, length + csv_get_buffer_size(&parser));
        if (csv_parse(&parser, r->at, length, take_cell, end_row, &found) < length)
            kb_note_no_memory();
        r->at += length;
    }
    bool closed = found.ended || (csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI) == 0 &&
                                  csv_fini(&parser, take_cell, end_row, &found) == 0);
    csv_free(&parser);
    *out_cells = found.cells;
    return kb_checked(closed ? KBAKE_OK : kb_fail(KBAKE_ERROR_FORMAT, "a quote is not closed"));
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
    const char *usual = kb_backends[0].commands->usual_targets;
    r->row_line = 1;
    return kb_fail(KBAKE_ERROR_FORMAT,
                   "no header row that names targets: one such as 'kernel,default,%.*s' must come before the "
                   "bounds, and a cell holds a whole bound, as \"[256, 2]\"",
                   (int)strcspn(usual, " "), usual);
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

static double number_in(const char *cell) {
    char *end;
    double number = strtod(cell, &end);
    return *end ? 0 : number;
}

/* It has such a name, and its cells add up. A `sum` in lower case with a possible bound is left for a kernel.
 */
static bool is_total(const reader *r, const kb_strings *cells) {
    static const char *const names[] = {"total", "totals", "totale", "subtotal", "grand total",
                                        "sum",   "summe",  "gesamt", "somme"};
    const char *name =
        kb_strndup(r->table->arena, cells->at[0], strlen(cells->at[0]) - kb_ends_with(cells->at[0], ":"));
    bool named = false, plausible = kb_is_identifier(cells->at[0]) && *name >= 'a';
    for (size_t i = 0; i < KB_COUNT(names); i++)
        named |= kb_same_folded(name, names[i]);
    for (size_t i = 1; named && i < cells->count && i < r->columns.count; i++) {
        double number = number_in(cells->at[i]);
        named = !*cells->at[i] || !r->columns.at[i] || *cells->at[i] == '=' ||
                (kb_is_digit(*cells->at[i]) && (number == r->sums[i].whole || number == r->sums[i].part));
        plausible &= number <= KB_MAX_BLOCK_THREADS && *cells->at[i] != '=';
    }
    return named && !plausible;
}

static void add_to_sums(reader *r, const kb_strings *cells, bool ends_part) {
    for (size_t i = 1; i < r->columns.count; i++) {
        double number = !ends_part && i < cells->count ? number_in(cells->at[i]) : 0;
        r->sums[i].whole += number;
        r->sums[i].part = ends_part ? 0 : r->sums[i].part + number;
    }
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
    bool total = is_total(r, cells);
    if (filled || kb_ends_with(name, ":"))
        add_to_sums(r, cells, total || kb_ends_with(name, ":"));
    if (total)
        return KBAKE_OK;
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
    KB_CHECK_ALLOCATED(r->sums = kb_alloc(r->table->arena, r->columns.count, sizeof *r->sums));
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
