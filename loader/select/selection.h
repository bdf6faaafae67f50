/* One run of selection: select.c has the order, stored.c the archives, and fallback.c the rest. */
#ifndef KB_SELECTION_H
#define KB_SELECTION_H

#include "select/handles.h"
#include "source/project.h"

typedef struct {
    kb_part *part;
    kbake_module *module;
    kbake_archive *archive;
    kb_arena *arena;
    kb_status (*accept)(kb_part *part);
    const kb_unit *unit;       /* the part's, or the one from the application's own sources */
    const kb_project *project; /* of those sources, if it names them */
    bool edited;               /* they differ from the archive's */
    kb_target compile_target;
    kb_buf steps;
    kb_status verdict; /* what to return if no step serves */
    bool served;
} kb_selection;

/* Something that an archive holds for a variant. */
typedef struct {
    kb_variant variant;
    kb_key key;
    kb_reader *reader;
    kb_ref ref;
} kb_stored;

typedef KB_LIST(kb_stored) kb_stored_list;

/* Records why a step did not serve. */
void kb_note(kb_selection *s, const char *step, const char *format, ...) KB_PRINTF(3, 4);

/* What the archives hold in this form that the device can use, best first. If nothing, notes why under
 * `step`, unless that is NULL. */
kb_status kb_find_stored(kb_selection *s, kb_form form, const char *step, kb_stored_list *out_list);
/* Makes an encoded image the part's. Sets `served` unless the driver turns it down. */
kb_status kb_offer(kb_selection *s, kbake_origin origin, const kb_variant *variant, const kb_key *key,
                   kb_bytes blob);
kb_status kb_serve_stored(kb_selection *s, kb_form form, kbake_origin origin);
kb_status kb_serve_prebuilt(kb_selection *s);
kb_target kb_target_to_compile(const kb_selection *s);
/* "mode fast, bounds default, ..." */
const char *kb_values_wanted(kb_selection *s);

/* What an archive stores under a digest. KBAKE_ERROR_ALTERED if it is damaged in every archive that has it.
 */
kb_status kb_read_by_digest(kb_selection *s, const kb_digest *digest, const char *what, kb_bytes *out_blob);
/* The part's unit as a project, with its findings and no tree. */
kb_status kb_start_project(kb_selection *s, kb_project *out_project);

/* fallback.c, or load_only.c */
/* Takes the application's sources, which are gathered and not yet scanned. */
kb_status kb_use_own_sources(kb_selection *s, kb_project *project);
/* The disk cache, then the module's fallbacks. */
kb_status kb_fall_back(kb_selection *s);

#endif
