/* Target names. A target's own name must give the same target, and it must run its own images. */
#include "fuzz.h"

#include "model/target.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    const char *text = (const char *)input.data, *column = kb_column_name(arena, text);
    kb_target target, again;
    kb_targets group = {0};
    bool matches;
    (void)kb_targets_add(arena, text, &group);
    REQUIRE(kb_target_parse_device(text, &target) || target.warp_size);
    KB_TRY(kb_target_parse(text, &target));
    REQUIRE(!kb_target_parse(target.name, &again) && kb_same(again.name, target.name));
    REQUIRE(kb_target_fit(&target, &again));
    REQUIRE(!target.name[strspn(target.name, "abcdefghijklmnopqrstuvwxyz0123456789_:+-")]);
    REQUIRE(!kb_target_matches(text, &target, &matches) && matches);
    REQUIRE(!column || kb_column_fit(column, &target));
    return KBAKE_OK;
}
