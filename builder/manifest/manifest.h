/* A manifest, checked and turned into a catalog. docs/manifest.md describes the fields. */
#ifndef KB_MANIFEST_H
#define KB_MANIFEST_H

#include "compile/tools.h"
#include "source/project.h"

/* A cell is left out when each list is empty or has its value. */
typedef struct {
    kb_strings modules, archs, modes, sets, profiles;
} kb_exclusion;

typedef struct {
    const char *path, *dir;
    const char *name, *version;
    uint64_t generation;
    kb_catalog catalog;
    KB_LIST(kb_strings) unit_archs; /* for each unit, its module's `archs` */
    KB_LIST(kb_exclusion) exclusions;
    KB_LIST(kb_tool_rule) tool_rules;
    kb_project *projects; /* for each unit */
    kb_strings inputs;    /* every file that was read */
    kb_strings warnings;
} kb_manifest;

/* Reads the manifest, its bounds files and its modules' sources. */
kb_status kb_manifest_load(const char *path, kb_arena *arena, kb_manifest *out_manifest);

/* Whether the list is empty, or one of its targets, aliases, groups or vendors takes in the target. */
bool kb_archs_allow(const kb_strings *archs, const kb_target *target);

#endif
