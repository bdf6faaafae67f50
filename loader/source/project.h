/* A unit laid over its tree: where its kernels are, and what each translation unit takes from the matrix. */
#ifndef KB_PROJECT_H
#define KB_PROJECT_H

#include "source/tree.h"

/* What one run of the compiler sees: all sources in a `whole` unit, else one. */
typedef struct {
    size_t first_source, source_count;
    bool *reaches; /* for each node */
    bool *uses;    /* for each of the unit's uses */
    bool *drives;  /* for each define: it is driven by the matrix, and may matter here */
    size_t head;   /* how much of a lone source's start is the same in every variant */
} kb_translation;

typedef struct {
    const char *base;  /* "scan", of "ns::scan<float>" */
    const char *scope; /* "ns"; NULL if no declaration is in it, and so any will do */
    const char *cast;  /* an overload's expression from its parameters on; NULL if no definition fits them */
    size_t fit;        /* that of the definition which fits them best */
    bool hidden;       /* no definition is in sight: a macro writes it */
    bool instantiated; /* a template or overload, which must be asked for by its expression */
    size_t home;       /* the translation that defines it */
} kb_kernel_site;

typedef struct {
    kb_unit unit; /* with its scan filled in */
    const kb_tree *tree;
    kb_kernel_site *sites; /* for each kernel */
    KB_LIST(kb_translation) translations;
} kb_project;

/* The catalog gives the names of the constants and parameters. */
kb_status kb_project_make(const kb_unit *unit, const kb_tree *tree, const kb_catalog *catalog,
                          kb_arena *arena, kb_project *out_project);

bool kb_declares(const kb_kernel_decl *decl, const kb_kernel_site *site);
/* Whether a declaration is of another part's kernel, and is cut out of this one. */
bool kb_is_dropped(const kb_project *project, const kb_kernel_decl *decl);

#endif
