/* The parts of the manifest reader. */
#ifndef KB_FIELDS_H
#define KB_FIELDS_H

#include "manifest/commands.h"

/* A target may be written as a bare number: 90, or 9.0. */
kb_status kb_read_arch_text(kb_json node, const char **text);
/* These add to the list. */
kb_status kb_read_archs(kb_json node, kb_strings *archs);
kb_status kb_read_targets(kb_json node, kb_manifest *manifest);
kb_status kb_read_options_list(kb_json node, kb_strings *options);

enum { KB_PATH_LISTS = 6 };

/* A unit, with an index of what its lists hold. */
typedef struct {
    kb_unit unit;
    kb_map macros, paths[KB_PATH_LISTS];
} kb_settings;

/* Each adds a layer: lists and macros add to what is there, and single values replace it. */
kb_status kb_read_settings(kb_json node, const kb_manifest *manifest, kb_settings *settings);
void kb_add_settings(kb_arena *arena, kb_unit layer, kb_settings *settings);

/* What may stand in a unit's fields, whether it comes from the manifest or from a command. */
kb_status kb_check_path(kb_arena *arena, const char *path);
kb_status kb_check_define(kb_arena *arena, const kb_define *define);
kb_status kb_check_option_text(const char *text);
/* The field that must say what the option says, or NULL. */
const char *kb_option_field(kb_arena *arena, const char *text);
/* Adds the macro, or replaces the one of that name. `names` is the index of the list. */
void kb_put_define(kb_arena *arena, kb_map *names, kb_defines *defines, kb_define define);
kb_status kb_read_defines(kb_json node, const kb_catalog *catalog, kb_map *names, kb_defines *defines);

/* These two need the modules' names. */
kb_status kb_read_exclusion(kb_json node, kb_manifest *manifest);
kb_status kb_read_when(kb_json node, const kb_manifest *manifest, kb_unit *unit);
kb_status kb_read_runtime_header(kb_json node, kb_manifest *manifest);
/* Once the compilers have shown what the modules read. */
kb_status kb_check_runtime_header(const kb_manifest *manifest);

typedef struct {
    kb_kernel_spec spec;
    bool deterministic;
    const char *symbol; /* if the compiler named it */
} kb_kernel_entry;

typedef KB_LIST(kb_kernel_entry) kb_kernel_entries;
typedef KB_LIST(kb_unit) kb_unit_list;

kb_status kb_read_split(kb_json node, kb_manifest *manifest, kb_unit *unit);
/* With no kernels, the one part is the whole. */
kb_unit_list kb_make_parts(const kb_manifest *manifest, const kb_unit *whole,
                           const kb_kernel_entries *kernels, kb_arena *arena);

kb_status kb_read_profiles(kb_json node, kb_catalog *catalog);
kb_status kb_read_modules(kb_json modules, kb_json defaults, const kb_compile_commands *commands,
                          kb_manifest *manifest);
/* Makes the projects, and holds the names in the sources and in the `bounds` field against the kernels. */
kb_status kb_read_sources(kb_json sets, kb_manifest *manifest);

#endif
