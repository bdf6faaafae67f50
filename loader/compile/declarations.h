/* The kernels' declarations in all of a build's translations, and which kernel of an image each makes. */
#ifndef KB_DECLARATIONS_H
#define KB_DECLARATIONS_H

#include "compile/build.h"

/* The sites that translations share through a header are one. */
typedef struct {
    const kb_site *site;
    size_t translation; /* the first to have it */
    kb_change change;
} kb_declaration;

/* All that have one name, namespaces and template arguments aside. */
typedef struct {
    kb_indexes all;
    /* The definitions, and those of the other kinds that have bounds or a row. */
    kb_indexes telling[KB_SITE_KINDS];
    bool kept;      /* a listed kernel may be among them */
    bool concerned; /* it matters which kernel each makes */
} kb_family;

typedef struct {
    kb_build *build;
    KB_LIST(kb_declaration) list;
    KB_LIST(kb_family) families;
    kb_map family_of;
    kb_order order;             /* whose changes are the declarations' */
    kb_map tags[KB_SITE_KINDS]; /* from a kernel's symbol to its place among its family's telling ones */
} kb_declarations;

kb_status kb_list_declarations(kb_build *b, kb_declarations *out_declarations);
/* Of a kernel's expression, signature or symbol. NULL if there is none. */
kb_family *kb_family_of(const kb_declarations *d, const char *name);

/* Whether the name alone does not tell which of this kind is a kernel's. */
bool kb_is_contested(const kb_family *family, kb_site_kind kind);
/* Asks the compiler about the concerned families: it bounds each declaration to a number of threads of its
 * own, and reads them back. The code is thrown away. */
kb_status kb_take_census(kb_declarations *d);
/* NULL if the kernel has none of this kind, or it is contested and no census has told. */
kb_declaration *kb_owner(const kb_declarations *d, const kb_family *family, const kb_kernel_info *kernel,
                         kb_site_kind kind);

#endif
