/* Whether an archive serves a whole matrix with no compile. It asks the loader's own selection. */
#ifndef KB_COVERAGE_H
#define KB_COVERAGE_H

#include "archive/trust.h"
#include "model/target.h"

/* An empty list stands for all that the archives with the module have. */
typedef struct {
    kb_strings modules, archs, modes, sets, profiles;
    unsigned driver_release; /* of the nodes, or 0 for any */
} kb_axes;

typedef struct {
    const char *module, *arch, *mode, *bounds, *profile;
    const char *reason;
} kb_gap;

typedef struct {
    size_t checked;
    KB_LIST(kb_gap) gaps;
    unsigned least_drivers[KB_BACKENDS]; /* that the images need; 0 where they do not tell */
} kb_coverage;

/* `path` is as for kbake_open(), and `archs` may hold aliases, groups and vendors. A gap is no failure; an
 * unknown name and damaged bytes are. */
kb_status kb_check_coverage(const char *path, const kb_trust *trust, const kb_axes *axes, kb_arena *arena,
                            kb_coverage *out_coverage);

#endif
