/* Which of a variant's bounds is for which kernel of an image. */
#ifndef KB_ASSIGN_H
#define KB_ASSIGN_H

#include "model/image.h"
#include "model/names.h"
#include "model/variant.h"

typedef struct {
    const char *row; /* the name that the bound goes by; NULL if nothing names the kernel */
    kb_bound bound;  /* no threads: the kernel stays as its source has it */
} kb_assignment;

kb_name_index kb_index_kernels(const kb_kernel_list *kernels, kb_arena *arena);
/* KBAKE_ERROR_ARGUMENT, listing them: "NAME could be any of ..." */
kb_status kb_fail_ambiguous(const char *what, const char *name, const kb_kernel_list *kernels,
                            const kb_indexes *fits, kb_arena *arena);

/* One for each kernel. The unit's listed kernels come first, in its order. A row that fits several kernels,
 * other than the instances of one template, is KBAKE_ERROR_ARGUMENT. */
kb_status kb_assign_bounds(const kb_variant *variant, const kb_kernel_list *kernels, kb_arena *arena,
                           kb_assignment **out_assignments);

/* The same by the listed names and the kernels' `row` alone. */
kb_status kb_assign_by_rows(const kb_variant *variant, const kb_kernel_list *kernels, kb_arena *arena,
                            kb_assignment **out_assignments);

/* Whether an image that was made for other rows has the very bounds that the variant's give. */
bool kb_has_bounds_of(const kb_variant *variant, const kb_kernel_list *kernels, kb_arena *arena);

#endif
