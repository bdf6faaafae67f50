/* Warnings that need the compiled code. */
#ifndef KB_REVIEW_H
#define KB_REVIEW_H

#include "matrix/plan.h"

/* Adds them to the manifest's. `notes` get why recorded kernels were left alone. */
kb_status kb_review(const kb_plan *plan, const kb_contents *contents, kb_strings *notes);

#endif
