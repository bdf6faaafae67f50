/* What one trial sets: some kernels' bounds, and some parameters. */
#ifndef KB_CONFIGURATION_H
#define KB_CONFIGURATION_H

#include "model/bounds.h"

#include <jansson.h>

/* A row with no threads and no text stands for what the start has. */
typedef KB_LIST(kb_bounds_row) kb_rows;

typedef struct {
    kb_rows bounds, parameters;
} kb_configuration;

/* A bounds file of the configuration, and of the rows that it leaves alone. */
const char *kb_configuration_text(const kb_configuration *configuration, const kb_rows *others,
                                  kb_arena *arena);
/* Adds "bounds": {"fit": {"threads", "blocks", "grid"}, ...} and "parameters": {"TILE": "4", ...}, and
 * returns the object. */
json_t *kb_add_configuration(json_t *object, const kb_configuration *configuration);

#endif
