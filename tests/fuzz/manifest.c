/* Manifests, up to the plan. Run it in a folder with the sources that the seeds name. */
#include "fuzz.h"

#include "base/file.h"
#include "matrix/plan.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_manifest manifest;
    kb_plan plan;
    /* With no slash, spelt or escaped, no path leads to a file outside this folder. */
    if (memchr(input.data, '/', input.size) || memmem(input.data, input.size, "u002", 4))
        return KBAKE_OK;
    REQUIRE(!kb_write_file("fuzzed.json", input, 0600));
    KB_TRY(kb_manifest_load("fuzzed.json", NULL, arena, &manifest));
    return kb_plan_make(&manifest, &(kb_plan_options){0}, arena, &plan);
}
