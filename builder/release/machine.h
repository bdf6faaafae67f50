/* What this machine has: compilers, drivers and GPUs, and the targets that the compilers reach. */
#ifndef KB_MACHINE_H
#define KB_MACHINE_H

#include "device/device.h"
#include "matrix/workshop.h"

typedef struct {
    unsigned release;    /* major * 100 + minor */
    const char *problem; /* why there is no GPU of this vendor, or NULL */
    kb_devices gpus;
} kb_driver_facts;

typedef struct {
    kb_target target;
    const kb_tool *rtc, *toolchain; /* those that a build would pick, or NULL */
    const char *advice;             /* what to install if both are NULL; else NULL */
} kb_reach;

/* The tools are the workshop's. */
typedef struct {
    kb_tool_list tools;
    kb_driver_facts drivers[KB_BACKENDS];
    KB_LIST(kb_reach) reaches;
} kb_machine;

/* With no `targets`, of all in the tables. */
kb_status kb_examine_machine(kb_workshop *shop, const kb_targets *targets, kb_arena *arena,
                             kb_machine *out_machine);

#endif
