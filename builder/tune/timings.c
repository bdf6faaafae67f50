#include "tune/timings.h"

#include "base/file.h"

const char *kb_field_text(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

void kb_timings_add(kb_timings *timings, const kb_timing *timing, kb_arena *arena) {
    KB_EACH (known, *timings)
        if (known->step == timing->step && kb_same(known->name, timing->name)) {
            known->launches += timing->launches;
            kb_stats_merge(&known->milliseconds, timing->milliseconds);
            return;
        }
    KB_ADD(arena, *timings, *timing);
}

static void add_load(json_t *loads, json_t *load) {
    json_object_del(load, "origin");
    for (size_t i = 0; i < json_array_size(loads); i++)
        if (json_equal(json_array_get(loads, i), load))
            return;
    json_array_append(loads, load);
}

kb_status kb_timings_read(const char *path, kb_arena *arena, kb_timings *timings, json_t *loads) {
    kb_bytes content;
    if (!kb_is_file(path))
        return KBAKE_OK;
    KB_TRY(kb_read_file(path, KB_MAX_BLOB, arena, &content));
    kb_strings lines = kb_split(arena, (const char *)content.data, "\n");
    KB_EACH (line, lines) {
        json_t *entry = json_loads(*line, 0, NULL); /* a killed process can leave half a line */
        const char *kind = kb_field_text(entry, "kind");
        double count = json_number_value(json_object_get(entry, "count"));
        if (kb_same(kind, "load"))
            add_load(loads, entry);
        else if (count >= 1 && (kb_same(kind, "kernel") || kb_same(kind, "step")))
            kb_timings_add(timings,
                           &(kb_timing){.name = kb_strdup(arena, kb_field_text(entry, "name")),
                                        .bound = kb_strdup(arena, kb_field_text(entry, "bound")),
                                        .step = kb_same(kind, "step"),
                                        .launches = count,
                                        .milliseconds = kb_stats_of(
                                            count > 1 ? count - 1 : 1,
                                            json_number_value(json_object_get(entry, "mean_ns")) / 1e6,
                                            json_number_value(json_object_get(entry, "deviation_ns")) / 1e6)},
                           arena);
        json_decref(entry);
    }
    return kb_memory_status();
}
