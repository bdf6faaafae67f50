/* A unit with its files, and what it takes from the matrix. */
#ifndef KB_PROJECT_H
#define KB_PROJECT_H

#include "source/tree.h"

/* A file that is neither the project's nor the compiler's own. */
typedef struct {
    const char *path;
    kb_digest content;
} kb_library_file;

/* What compilers were seen to read of a module, beyond what its `#include` lines spell out. */
typedef struct {
    kb_strings shapes; /* of the project's paths that they looked for, found or not; sorted */
    KB_LIST(kb_library_file) libraries; /* sorted */
    kb_files archives;                  /* the unit's .a files, where its sources are not stored */
} kb_findings;

typedef struct {
    kb_unit unit; /* with its scan filled in */
    const kb_tree *tree;
    const kb_catalog *catalog;
    const char *dir; /* the manifest's; NULL when the files came from an archive */
    kb_findings findings;
    const kb_target *first_target; /* that it is built for; NULL in the loader */
} kb_project;

void kb_codec_findings(kb_codec *codec, kb_findings *findings);

/* Fills in the unit's scan from the tree. Its findings, and the aliases of its bounds, stay as they were. */
kb_status kb_project_scan(kb_project *project, kb_arena *arena);
/* Gathers the tree from the project's folder; scans a tree that no project has yet; and both. */
kb_status kb_project_gather(kb_project *project, kb_arena *arena);
kb_status kb_project_scan_new(kb_project *project, kb_arena *arena);
kb_status kb_project_read(kb_project *project, kb_arena *arena);

/* Its copy of the catalog's run-time header, or NULL. */
const kb_file *kb_project_header(const kb_project *project);

/* How often the compiler runs: once for a `whole` unit, else for each source. */
static inline size_t kb_translation_count(const kb_unit *unit) {
    return unit->link == KB_WHOLE ? 1 : unit->sources.count;
}

/* What tells a translation's main file and anchor from the others'. */
static inline const char *kb_translation_name(const kb_unit *unit, size_t translation, kb_arena *arena) {
    return unit->translations.count ? unit->translations.at[translation].name
                                    : kb_format(arena, "%zu", translation);
}

/* Whether the other parts' kernels are cut out. With the device runtime, a kernel may launch them. */
static inline bool kb_is_cut(const kb_unit *unit) {
    return unit->partial && !unit->libraries.count;
}

#endif
