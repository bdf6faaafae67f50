#include "manifest/table.h"

#include "base/text.h"

const char *const kb_section_names[KB_SECTIONS] = {"CORE", "LB", "PAR"};

enum { DEEPEST_REFERENCE = 16 };

kb_status kb_table_column(kb_table *table, const char *heading, const char **out_column) {
    static const char *const foreign[] = {"default_cpu", "TAHITI",  "TESLA",    "FERMI", "KEPLER", "OPENCL",
                                          "METAL",       "comment", "comments", "note",  "notes"};
    kb_target target;
    *out_column = NULL;
    for (size_t i = 0; i < KB_COUNT(foreign); i++)
        if (kb_same_folded(heading, foreign[i]))
            return KBAKE_OK;
    *out_column = kb_column_name(table->arena, heading);
    if (!*out_column)
        return kb_target_parse(heading, &target);
    kb_strings_add_new(table->arena, &table->columns, *out_column);
    return KBAKE_OK;
}

kb_status kb_table_add_row(kb_table *table, kb_section section, const char *name) {
    static const char *const prefixes[KB_SECTIONS] = {"", "LB_", "PAR_"};
    const char *reference = kb_format(table->arena, "GPUCA_%s%s", prefixes[section], name);
    const char *twin =
        kb_format(table->arena, "GPUCA_%s%s", prefixes[section == KB_CORE ? KB_PAR : KB_CORE], name);
    if (section != KB_LB && !kb_is_identifier(name))
        return kb_fail(KBAKE_ERROR_FORMAT, "'%.80s' is not a parameter's name", name);
    if (strpbrk(name, "\";\t\n"))
        return kb_fail(KBAKE_ERROR_FORMAT, "'%.80s' is not a kernel's name", name);
    if (kb_map_add(table->arena, &table->references, kb_bytes_of(reference), table->rows.count) !=
            table->rows.count ||
        (section != KB_LB && kb_map_get(&table->references, kb_bytes_of(twin)) != KB_ABSENT))
        return kb_fail(KBAKE_ERROR_FORMAT, "duplicate: there is already a row '%.80s'", name);
    KB_ADD(table->arena, table->rows, (kb_table_row){.section = section, .name = name});
    return kb_memory_status();
}

static const kb_table_cell *cell_in(const kb_table_row *row, const char *column) {
    KB_EACH (cell, row->cells)
        if (kb_same(cell->column, column))
            return cell;
    return NULL;
}

kb_status kb_table_add_cell(kb_table *table, kb_table_cell cell) {
    kb_table_row *row = &table->rows.at[table->rows.count - 1];
    if (cell_in(row, cell.column))
        return kb_fail(KBAKE_ERROR_FORMAT, "duplicate: '%s' already has a value for %s", row->name,
                       cell.column);
    KB_ADD(table->arena, row->cells, cell);
    return KBAKE_OK;
}

static const kb_table_cell *cell_for(const kb_table_row *row, const char *column) {
    const kb_table_cell *cell = cell_in(row, column);
    return cell ? cell : cell_in(row, "default");
}

/* Adds a cell's values, with each reference replaced by what its row has in the same column. */
static kb_status expand(kb_table *table, const char *text, const char *column, int depth,
                        kb_strings *values) {
    if (depth > DEEPEST_REFERENCE)
        return kb_fail(KBAKE_ERROR_FORMAT, "its references go round in a circle");
    if (*text == '[' && kb_ends_with(text, "]"))
        text = kb_strndup(table->arena, text + 1, strlen(text) - 2);
    do {
        size_t length = strcspn(text, ",");
        const char *item = kb_trim(table->arena, text, length);
        if (*item == '"' && strlen(item) > 1 && kb_ends_with(item, "\""))
            item = kb_strndup(table->arena, item + 1, strlen(item) - 2);
        size_t row = kb_map_get(&table->references, kb_bytes_of(item));
        const kb_table_cell *cell = row < table->rows.count ? cell_for(&table->rows.at[row], column) : NULL;
        if (row == KB_ABSENT && kb_starts_with(item, "GPUCA_"))
            return kb_fail(KBAKE_ERROR_FORMAT, "'%.80s' refers to no row", item);
        if (cell)
            KB_TRY(expand(table, cell->text, column, depth + 1, values));
        else
            kb_strings_add(table->arena, values, row == KB_ABSENT ? item : "0");
        text += length;
    } while (*text++ && values->count <= 3);
    return KBAKE_OK;
}

static kb_status evaluate(kb_table *table, const kb_table_row *row, const kb_table_cell *cell,
                          kb_bounds_row *result) {
    kb_strings values = {0};
    uint64_t numbers[3] = {0};
    KB_TRY(expand(table, cell->text, result->column, 0, &values));
    if (row->section != KB_LB) {
        result->core = row->section == KB_CORE;
        result->parameter = kb_join(table->arena, &values, ",");
        return kb_parameter_read(&result->parameter);
    }
    KB_EACH (value, values) /* as a data frame writes a column with gaps */
        if (kb_ends_with(*value, ".0"))
            *value = kb_strndup(table->arena, *value, strlen(*value) - 2);
    for (size_t i = 0; i < values.count && i < KB_COUNT(numbers); i++)
        /* A leading zero is what a thousands separator leaves: 1,024. */
        if ((!kb_parse_number(values.at[i], &numbers[i]) || (values.at[i][0] == '0' && values.at[i][1])) &&
            !kb_same(cell->text, "null"))
            return kb_fail(KBAKE_ERROR_FORMAT,
                           "'%.80s' is not a whole number; a bound is threads or [threads, blocks, grid]",
                           values.at[i]);
    /* O2 sets a parameter to 0 where it does not apply, and a bound that rests on it then does not either. */
    if (kb_same(cell->text, "null") || (!numbers[0] && strstr(cell->text, "GPUCA_")))
        return KBAKE_OK;
    return kb_bound_make(numbers, values.count, &result->bound);
}

static kb_status fail_cell(kb_status status, const kb_table_row *row, const kb_table_cell *cell,
                           const char *column) {
    if (cell->place.node.document)
        return kb_json_blame(cell->place.node, status);
    return kb_fail(status, "%s:%zu: %s, column %s: %s", cell->place.file, cell->place.line, row->name, column,
                   kb_error());
}

/* A column gets a row of its own if it has a cell, or if the default's references lead elsewhere in it. */
kb_status kb_table_flatten(kb_table *table, kb_bounds_set *set) {
    *set = (kb_bounds_set){.name = ""};
    KB_EACH (row, table->rows) {
        kb_bounds_row usual = {0};
        for (size_t i = 0; i <= table->columns.count; i++) {
            kb_bounds_row result = {
                .name = row->name, .column = i ? table->columns.at[i - 1] : "default", .parameter = ""};
            const kb_table_cell *cell = cell_for(row, result.column);
            bool own = cell_in(row, result.column);
            if (!cell || (i && kb_same(result.column, "default")) || (!own && !strstr(cell->text, "GPUCA_")))
                continue;
            kb_status status = evaluate(table, row, cell, &result);
            if (status)
                return fail_cell(status, row, cell, result.column);
            if (own || !usual.name || !kb_same(usual.parameter, result.parameter) ||
                memcmp(&usual.bound, &result.bound, sizeof result.bound) != 0)
                kb_bounds_add(table->arena, set, result);
            usual = i ? usual : result;
        }
    }
    return kb_memory_status();
}
