/* Gives kernels further bodies, each for recorded values and behind a guard that compares their bits. */
#ifndef KB_SPECIALISE_H
#define KB_SPECIALISE_H

#include "compile/declarations.h"
#include "model/names.h"
#include "source/layout.h"

/* arguments.c */
/* The definitions that may be a kernel's, by what their names and lists show. */
kb_indexes kb_definitions_of(const kb_declarations *d, const kb_kernel_info *kernel);
kb_declarators kb_parameters_of(const kb_declarations *d, const kb_declaration *declaration);
/* The items of a kb_name's arguments or parameters. */
kb_strings kb_items_of(const char *list, kb_arena *arena);
/* Sets the image's `layouts`. */
void kb_note_layouts(const kb_declarations *d, kb_image *image);

/* guards.c */
typedef struct {
    const kb_kernel_info *kernel;
    kb_fields fields; /* the image's own */
    KB_LIST(kb_case) cases;
} kb_bodies;

typedef struct {
    KB_LIST(const kb_bodies *) kernels;
    bool builtin_types_only; /* of a template's arguments are named, as others may not be declared yet */
    bool members_unset;      /* they are tested, but their struct is not written to */
} kb_guards;

/* Whether the declaration's guards for one instance are sure to be left out of the other. */
bool kb_guards_exclude(const kb_declarations *d, size_t index, const kb_kernel_info *own,
                       const kb_kernel_info *other);
/* Sets the declaration's `before`, `opening` and `closing`. */
void kb_write_guards(kb_declarations *d, size_t index, const kb_guards *guards);

/* specialise.c: replaces the code, which has been made with the order as it is, and says in the image what
 * became of each recorded kernel. */
kb_status kb_specialise(kb_declarations *d, kb_made *made);

#endif
