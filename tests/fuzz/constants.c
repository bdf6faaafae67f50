/* The text of KBAKE_CONSTANTS. Nothing but a literal may reach a kernel's source. */
#include "fuzz.h"

#include "model/constant.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_profile declared = {.name = "default"}, values;
    for (kb_type type = 0; type < KB_TYPES; type++) {
        kb_profile_add(arena, &declared, (kb_constant){.name = kb_types[type].name, .type = type});
        kb_profile_add(arena, &declared,
                       (kb_constant){kb_format(arena, "%ss", kb_types[type].name), type, true, {0}});
    }
    KB_TRY(kb_constants_parse((const char *)input.data, &declared, arena, &values));
    KB_EACH (constant, values.constants) {
        kb_buf text = {0};
        kb_constant_print(&text, constant, false);
        REQUIRE(text.size && !strpbrk(kb_buf_text(&text), "\n;#\"\\/"));
        REQUIRE(constant->array || constant->bits.count == 1);
        REQUIRE(kb_constant_bytes(arena, constant).size ==
                constant->bits.count * kb_types[constant->type].size);
        kb_buf_free(&text);
    }
    return KBAKE_OK;
}
