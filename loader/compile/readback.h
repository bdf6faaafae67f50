/* Holds a compiler's output against what was asked for. */
#ifndef KB_READBACK_H
#define KB_READBACK_H

#include "compile/build.h"
#include "model/assign.h"

/* The image's kernels with the listed ones first, or by name if none is listed. A listed kernel that is
 * absent or ambiguous is KBAKE_ERROR_COMPILE, but KBAKE_ERROR_NOT_FOUND if a probe could tell. */
kb_status kb_order_kernels(const kb_build *b, const kb_order *order, const kb_made *made,
                           kb_kernel_list *out_kernels);

/* The same where names alone tell, leaving the image with the unit's kernels. */
kb_status kb_keep_listed(const kb_build *b, kb_made *made);

/* KBAKE_ERROR_COMPILE unless the kernel has these threads and, where the compiler shows them, these blocks.
 */
kb_status kb_check_bound(const kb_build *b, const kb_kernel_info *kernel, kb_bound bound, bool stays);
/* The same if the sources have read another thread count than a kernel's own, or that of no kernel. */
kb_status kb_check_sizes(const kb_build *b, const kb_kernel_list *kernels, const kb_assignment *wanted);
/* The same if the options ask for a version of the code object that the compiler has not made. */
kb_status kb_check_code_version(const kb_build *b, const kb_made *made);

#endif
