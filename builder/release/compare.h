/* What differs between two archives. Variants are paired by their labels, since any edit changes their keys.
 */
#ifndef KB_COMPARE_H
#define KB_COMPARE_H

#include "pack/listing.h"

#include <jansson.h>

/* The value that `kbake diff --json` prints; docs/releases.md describes it. The caller releases it. */
kb_status kb_compare(const kb_listing *before, const kb_listing *after, kb_arena *arena,
                     json_t **out_difference);

#endif
