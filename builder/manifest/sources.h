/* A manifest's sources: first as their `#include` lines have them, then as the compilers do. */
#ifndef KB_SOURCES_H
#define KB_SOURCES_H

#include "compile/compile.h"
#include "manifest/manifest.h"

/* Has the compilers show what each module reads, and name the kernels of those that are split and list none.
 */
kb_status kb_survey_sources(kb_manifest *manifest, const kb_compiler *compiler, unsigned threads,
                            kb_arena *arena);

/* Those of a unit's first variant, which is compiled for this. None if it has no target. */
kb_status kb_first_kernels(const kb_manifest *manifest, const kb_compiler *compiler, size_t unit,
                           kb_arena *arena, kb_kernel_list *out_kernels);
/* launches.c: appends a C++ function for each kernel, in the namespace `space`. */
kb_status kb_write_launches(const kb_manifest *manifest, const kb_compiler *compiler, const char *space,
                            kb_arena *arena, kb_buf *text);

/* What an archive stores of a project's findings; empty if there are none. */
kb_bytes kb_findings_record(const kb_project *project, kb_arena *arena);

/* sources.c: gathers and scans the module's projects, which have their findings. `known` is a tree for its
 * first, or NULL. */
kb_status kb_scan_module(kb_manifest *manifest, size_t first, const kb_tree *known, kb_arena *arena);
/* Lists every project's files among the manifest's inputs. */
void kb_list_inputs(kb_manifest *manifest, kb_arena *arena);

/* aliases.c. The units of a module are neighbours. */
size_t kb_module_end(const kb_catalog *catalog, size_t first);
/* Gives the module's listed kernels their C++ names as rows. A row that fits several is an error.
 */
kb_status kb_add_aliases(kb_manifest *manifest, size_t first, kb_arena *arena);
/* Holds the names in the manifest's sets, defines and sources against its kernels. */
kb_status kb_check_names(kb_json sets, kb_manifest *manifest);

#endif
