#include "tune/configuration.h"

static void print_rows(kb_buf *text, const kb_rows *rows, kb_arena *arena, kb_map *printed) {
    KB_EACH (row, *rows)
        if ((row->bound.threads || *row->parameter) && kb_map_mark(arena, printed, row->name))
            kb_bounds_print(text, false, row);
}

const char *kb_configuration_text(const kb_configuration *configuration, const kb_rows *others,
                                  kb_arena *arena) {
    kb_buf text = {0};
    kb_map bounds = {0}, parameters = {0};
    print_rows(&text, &configuration->bounds, arena, &bounds);
    print_rows(&text, &configuration->parameters, arena, &parameters);
    KB_EACH (row, *others)
        if (!kb_map_has(*row->parameter ? &parameters : &bounds, row->name))
            kb_bounds_print(&text, false, row);
    return kb_buf_take_text(&text, arena);
}

json_t *kb_add_configuration(json_t *object, const kb_configuration *configuration) {
    json_t *bounds = json_object(), *parameters = json_object();
    KB_EACH (row, configuration->bounds)
        json_object_set_new(bounds, row->name,
                            json_pack("{s:i, s:i, s:i}", "threads", row->bound.threads, "blocks",
                                      row->bound.blocks, "grid", row->bound.grid));
    KB_EACH (row, configuration->parameters)
        json_object_set_new(parameters, row->name,
                            *row->parameter ? json_string(row->parameter) : json_null());
    json_object_set_new(object, "bounds", bounds);
    json_object_set_new(object, "parameters", parameters);
    return object;
}
