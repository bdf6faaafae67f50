/* The layout of a type named T, from any text. */
#include "fuzz.h"

#include "source/layout.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_layouts layouts = {.text = input, .language = kb_compiling(input.size % KB_BACKENDS), .arena = arena};
    kb_layout layout = kb_layout_of(&layouts, kb_lexer_of(kb_bytes_of("T")), "");
    REQUIRE(layout.scalars.count <= KB_MOST_FIELDS);
    return KBAKE_OK;
}
