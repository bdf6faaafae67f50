/* A unit's files: its sources and every project header that they may include.
 *
 * Compilers never see the project itself, only a private copy of the tree. So a compile cannot read a project
 * file that the digest lacks, and the loader compiles from the archive exactly what the builder compiled. */
#ifndef KB_TREE_H
#define KB_TREE_H

#include "compile/task.h"
#include "source/outline.h"

typedef struct {
    kb_file file;
    const char *real; /* where it was read; NULL when it came from an archive */
    kb_directives directives;
    kb_outline outline;
    KB_LIST(size_t) included; /* for each file that it may include: the index, */
    KB_LIST(size_t) at;       /* and where */
} kb_node;

enum { KB_DEFINES_NODE = 0 }; /* the manifest's defines, as a file that is never stored */

typedef struct {
    KB_LIST(kb_node) nodes;
    KB_LIST(size_t) sources; /* the node of each of the unit's sources */
    KB_LIST(size_t) extras;  /* and of each of its `files` */
    kb_strings include_dirs; /* as paths in the tree */
    kb_strings dirs;         /* folders that must exist though they may hold no file */
    kb_strings externals;
    kb_bytes encoded; /* what an archive stores */
    kb_digest digest; /* of that */
} kb_tree;

/* Reads the files from the manifest's folder. */
kb_status kb_tree_gather(const kb_unit *unit, const char *dir, kb_arena *arena, kb_tree *out_tree);
/* Takes them from what an archive stores, which the tree then points into. */
kb_status kb_tree_restore(const kb_unit *unit, kb_bytes encoded, kb_arena *arena, kb_tree *out_tree);

/* Whether two units have the same tree, given the same folder. */
bool kb_tree_shared(const kb_unit *a, const kb_unit *b);
/* Marks a node and all that it may include. */
void kb_tree_reach(const kb_tree *tree, size_t node, bool *reached, kb_arena *arena);
/* A path of the manifest as a path in the tree. */
const char *kb_tree_path(kb_arena *arena, const char *path);

#endif
