#include "manifest/sets.h"

#include "base/file.h"
#include "base/text.h"
#include "manifest/csv.h"

static kb_status read_json_row(kb_table *table, kb_section section, kb_json node) {
    kb_json_list cells = {0};
    bool by_target = json_is_object(node.value);
    KB_TRY(kb_json_blame(node, kb_table_add_row(table, section, node.key)));
    if (by_target)
        cells = kb_json_children(node);
    else
        KB_ADD(table->arena, cells, node);
    KB_EACH (cell, cells) {
        const char *column = "default";
        KB_TRY(by_target ? kb_json_blame(*cell, kb_table_column(table, cell->key, &column)) : KBAKE_OK);
        if (column)
            KB_TRY(kb_json_blame(
                *cell,
                kb_table_add_cell(table, (kb_table_cell){column, kb_json_source(*cell), {.node = *cell}})));
    }
    return KBAKE_OK;
}

kb_status kb_bounds_from_json(kb_json node, kb_strings *warnings, kb_bounds_set *out_set) {
    kb_table table = {.arena = node.document->arena, .warnings = warnings};
    kb_json_list members, rows;
    KB_TRY(kb_json_object(node, &members));
    KB_EACH (member, members) {
        kb_section section = kb_same(member->key, "parameters") ? KB_PAR : KB_CORE;
        while (section < KB_SECTIONS && !kb_same(member->key, kb_section_names[section]) &&
               !kb_same(member->key, "parameters"))
            section++;
        if (section == KB_SECTIONS) {
            KB_TRY(read_json_row(&table, KB_LB, *member));
            continue;
        }
        KB_TRY(kb_json_object(*member, &rows));
        KB_EACH (row, rows)
            KB_TRY(read_json_row(&table, section, *row));
    }
    return kb_table_flatten(&table, out_set);
}

kb_status kb_bounds_from_text(const char *text, const char *path, kb_arena *arena, kb_strings *warnings,
                              kb_bounds_set *out_set) {
    const char *start = text + strspn(text, " \t\n");
    bool named_csv = strlen(path) >= 4 && kb_same_folded(path + strlen(path) - 4, ".csv");
    if (*start == '{') {
        kb_json_document document;
        kb_json root;
        kb_status status = kb_json_parse(text, path, arena, &document, &root);
        status = status ? status : kb_bounds_from_json(root, warnings, out_set);
        kb_json_free(&document);
        return status;
    }
    if (!named_csv &&
        (!*start || *start == '#' || *start == '/' || kb_ends_with(path, ".h") || strstr(text, "#define")))
        return kb_bounds_parse(text, path, arena, out_set);
    kb_table table = {.arena = arena, .warnings = warnings};
    KB_TRY(kb_table_read_csv(&table, text, path));
    return kb_table_flatten(&table, out_set);
}

kb_status kb_read_bounds_text(const char *path, const kb_dump_names *names, kb_arena *arena,
                              const char **out_text) {
    kb_bytes file;
    KB_TRY(kb_blame_size(path, kb_read_file(path, KB_MAX_TEXT, arena, &file)));
    return kb_blame_size(path, kb_bounds_text(file, path, names, arena, out_text));
}

kb_status kb_bounds_load(const char *path, const kb_dump_names *names, kb_arena *arena, kb_strings *warnings,
                         kb_bounds_set *out_set) {
    const char *text;
    KB_TRY(kb_read_bounds_text(path, names, arena, &text));
    KB_TRY(kb_bounds_from_text(text, path, arena, warnings, out_set));
    if (!out_set->rows.count)
        kb_strings_add(arena, warnings, kb_format(arena, "%s: the file holds no bound", path));
    return KBAKE_OK;
}
