/* Bounds files, dumps, and CSV and JSON tables, in any encoding. What is read must survive being printed. */
#include "fuzz.h"

#include "base/text.h"
#include "manifest/sets.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    const char *text;
    kb_strings warnings = {0};
    kb_bounds_set set, again;
    const kb_dump_names names = {kb_split(arena, "a b", " "), kb_split(arena, "N", " "),
                                 kb_split(arena, "T", " ")};
    KB_TRY(kb_bounds_text(input, "bounds", &names, arena, &text));
    (void)kb_bounds_parse(text, "bounds", arena, &set);
    KB_TRY(kb_bounds_from_text(text, "bounds", arena, &warnings, &set));
    KB_EACH (row, set.rows) {
        kb_buf line = {0};
        REQUIRE(row->bound.threads <= KB_MAX_BLOCK_THREADS);
        if (*row->parameter || !row->bound.threads || !kb_is_identifier(row->name))
            continue;
        kb_bounds_print(&line, false, row);
        REQUIRE(!kb_bounds_parse(kb_buf_take_text(&line, arena), "printed", arena, &again));
        REQUIRE(again.rows.count == 1 && kb_same(again.rows.at[0].name, row->name) &&
                again.rows.at[0].bound.threads == row->bound.threads &&
                again.rows.at[0].bound.grid == row->bound.grid);
    }
    return KBAKE_OK;
}
