/* libkbake-load-only has this in place of fallback.c, and so links nothing that compiles. */
#include "select/selection.h"

static const char reason[] =
    "this program has libkbake-load-only, which serves prebuilt images and never compiles";

kb_status kb_use_own_sources(kb_selection *s, kb_project *project) {
    (void)project;
    return s->edited
               ? kb_fail(KBAKE_ERROR_OUTDATED, "module '%s': %s; %s", s->unit->module, s->part->miss, reason)
               : KBAKE_OK;
}

kb_status kb_fall_back(kb_selection *s) {
    kb_note(s, "fallback", "%s", reason);
    return KBAKE_OK;
}
