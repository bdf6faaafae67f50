#include "manifest/dump.h"

#include "base/text.h"
#include "model/constant.h"

/* O2 registers "Class, step", and calls that Class_step. */
static kb_status read_names(kb_json node, kb_map *seen, kb_strings *names) {
    kb_arena *arena = node.document->arena;
    kb_json_list items = kb_json_one_or_many(node);
    KB_EACH (item, items) {
        const char *name = "";
        KB_TRY(kb_json_string(*item, &name));
        kb_strings words = kb_split(arena, name, ", ");
        name = kb_join(arena, &words, "_");
        if (!kb_is_identifier(name))
            return kb_json_fail(*item, "a name is made of letters, digits and '_'");
        if (!kb_map_mark(arena, seen, name))
            return kb_json_fail(*item, "duplicate name '%s'", name);
        kb_strings_add(arena, names, name);
    }
    return KBAKE_OK;
}

kb_status kb_read_dump_names(kb_json node, kb_dump_names *out_names) {
    kb_map kernels = {0}, parameters = {0};
    *out_names = (kb_dump_names){0};
    KB_TRY(kb_json_fields(node, "kernels parameters string_parameters", 1));
    KB_TRY(read_names(kb_json_get(node, "kernels"), &kernels, &out_names->kernels));
    KB_TRY(read_names(kb_json_get(node, "parameters"), &parameters, &out_names->numbers));
    KB_TRY(read_names(kb_json_get(node, "string_parameters"), &parameters, &out_names->texts));
    return out_names->kernels.count ? KBAKE_OK
                                    : kb_json_fail(kb_json_get(node, "kernels"), "the list is empty");
}

kb_status kb_load_dump_names(const char *path, kb_arena *arena, kb_dump_names *out_names) {
    const char *text;
    kb_json_document document;
    kb_json root;
    KB_TRY(kb_blame_size(path, kb_read_text(path, arena, &text)));
    kb_status status = kb_json_parse(text, path, arena, &document, &root);
    status = status ? status : kb_read_dump_names(root, out_names);
    kb_json_free(&document);
    return status;
}

/* O2 would take a missing parameter for 0, which is a value. */
static kb_status write_parameter(const kb_bounds_row *row, const char *name, bool is_number, uint8_t *place) {
    uint64_t bits;
    if (!row)
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "it has no value for the parameter %s", name);
    if (!is_number) {
        if (strlen(row->parameter) >= KB_DUMP_TEXT_SIZE)
            return kb_fail(KBAKE_ERROR_FORMAT, "%s: a dump holds %d characters", name, KB_DUMP_TEXT_SIZE - 1);
        memcpy(place, row->parameter, strlen(row->parameter) + 1);
        return KBAKE_OK;
    }
    if (kb_scalar_parse(row->parameter, KB_BOOL, &bits) && kb_scalar_parse(row->parameter, KB_INT, &bits))
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: %s", name, kb_error());
    kb_store_le(place, KB_DUMP_NUMBER_SIZE, bits);
    return KBAKE_OK;
}

kb_status kb_write_dump(const kb_bounds_set *column, const kb_target *target, const kb_dump_names *names,
                        kb_arena *arena, kb_strings *left_out, kb_bytes *out_dump) {
    uint8_t *dump = kb_alloc(arena, kb_dump_size(names), 1), *next = dump;
    bool *written = kb_alloc(arena, column->rows.count, sizeof *written);
    KB_CHECK_ALLOCATED(dump && written);
    for (size_t value = 0; value < 3; value++)
        KB_EACH (name, names->kernels) {
            const kb_bounds_row *row = kb_bounds_find(column, *name, false, target);
            if (row) {
                const unsigned values[] = {row->bound.threads, row->bound.blocks, row->bound.grid};
                kb_store_le(next, KB_DUMP_NUMBER_SIZE, values[value]);
                written[row - column->rows.at] = true;
            }
            next += KB_DUMP_NUMBER_SIZE;
        }
    for (int is_number = 1; is_number >= 0; is_number--)
        KB_EACH (name, *(is_number ? &names->numbers : &names->texts)) {
            const kb_bounds_row *row = kb_bounds_find(column, *name, true, target);
            KB_TRY(write_parameter(row, *name, is_number, next));
            written[row - column->rows.at] = true;
            next += is_number ? KB_DUMP_NUMBER_SIZE : KB_DUMP_TEXT_SIZE;
        }
    KB_EACH (row, column->rows)
        if (!written[row - column->rows.at] && !row->core)
            kb_strings_add(arena, left_out, row->name);
    *out_dump = (kb_bytes){dump, kb_dump_size(names)};
    return kb_memory_status();
}
