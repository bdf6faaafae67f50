/* From a wrapped unit's identity to code for every GPU of the process. This library speaks on standard error,
 * since the program knows nothing of it. */
#ifndef KB_SERVE_H
#define KB_SERVE_H

#include "api/api.h"
#include "wrapped/stub.h"

/* The unit's image for one target. */
typedef struct {
    kb_target device;
    kbake_module *module;
    kb_map by_symbol; /* of its kernels */
} kb_serving;

typedef struct {
    kb_arena arena;
    kb_backend_id backend;
    KB_LIST(kb_serving) servings;
    const void *code; /* for the runtime; NULL after a failure */
} kb_served;

void kb_tell(const char *format, ...) KB_PRINTF(1, 2);

/* A failure is told. `own_code` then serves if the unit keeps it and it is what was asked for. */
void kb_serve(const kb_stub_unit *unit, const void *own_code, kb_served *out_served);
void kb_served_free(kb_served *served);

/* The image's name for what the host registers. NULL for a kernel that it lacks. */
const char *kb_served_symbol(const kb_served *served, const char *name, bool is_kernel);
/* The most threads that the bounds in force allow on any device, or UINT_MAX. */
unsigned kb_served_bound(const kb_served *served, const char *symbol);
bool kb_served_is_timed(const kb_served *served);
/* For a launch on the thread's device: tells once of a block past the bound, and starts any timing. */
kb_series *kb_served_launch(const kb_served *served, const char *symbol, const kb_launch *launch,
                            atomic_bool *told);

#endif
