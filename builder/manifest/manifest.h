/* A manifest, checked and turned into a catalog. docs/manifest.md describes the fields. */
#ifndef KB_MANIFEST_H
#define KB_MANIFEST_H

#include "compile/tools.h"
#include "manifest/json.h"
#include "model/variant.h"
#include "source/project.h"

typedef struct {
    kb_strings modules; /* empty for all */
    kb_pattern cells;
} kb_exclusion;

/* Another text of the run-time header. */
typedef struct {
    const char *name;
    kb_header_text text;
} kb_prebuilt_header;

/* The rows of a set that name no listed kernel. */
typedef struct {
    const char *place;
    kb_strings names;
    bool is_table, any_placed;
} kb_unplaced_rows;

typedef struct {
    const char *path, *dir;
    const char *commands; /* from the command line, or NULL */
    const char *name, *version;
    uint64_t generation;
    kb_catalog catalog;
    kb_targets ptx_targets;         /* the virtual entries of `archs` */
    KB_LIST(kb_strings) unit_archs; /* for each unit, its module's `archs` */
    kb_json_list unit_places;       /* and where its module stands, for kb_json_blame() alone */
    kb_strings modules;
    kb_map module_index;
    kb_map split_by_bounds, varying_rows; /* modules, and the base names whose rows differ between sets */
    KB_LIST(kb_exclusion) exclusions;
    KB_LIST(kb_prebuilt_header) headers;
    KB_LIST(kb_tool_rule) tool_rules;
    kb_strings recordings; /* their paths */
    kb_project *projects;  /* for each unit */
    kb_strings inputs;     /* every file that was read */
    kb_strings warnings;
    KB_LIST(kb_unplaced_rows) unplaced; /* the compilers may yet find their kernels */
} kb_manifest;

/* Reads the manifest, its bounds files and its modules' sources. Unless it is NULL, `commands` stands for the
 * path in that field. */
kb_status kb_manifest_load(const char *path, const char *commands, kb_arena *arena,
                           kb_manifest *out_manifest);

void kb_warn_of_rows(const kb_unplaced_rows *rows, const kb_strings *kernels, kb_manifest *manifest,
                     kb_arena *arena);

#endif
