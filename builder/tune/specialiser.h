/* Finds the bodies that make a command's kernels faster. The command's own loader compiles each candidate, so
 * no archive is built and no key is needed. */
#ifndef KB_SPECIALISER_H
#define KB_SPECIALISER_H

#include "manifest/recordings.h"
#include "tune/meter.h"

/* No bodies; then with values and the block, with alignments too, and with the grid too. */
enum { KB_CANDIDATES = KB_GRID_FIELD + 1 };

typedef struct {
    const kb_recorded *recorded;
    kb_recorded bodies[KB_CANDIDATES];
    kb_stats
        log_times[KB_CANDIDATES]; /* of a run's milliseconds; logarithms, so that a slow run weighs little */
    kb_strings served[KB_CANDIDATES]; /* what the compile made of the bodies */
    const char *left_alone[KB_CANDIDATES];
    size_t kept;        /* 0 for none */
    const char *reason; /* for keeping none */
} kb_contender;

typedef KB_LIST(kb_contender) kb_contenders;

/* The geometric mean, or 0 if it did not run. */
double kb_milliseconds_of(const kb_contender *contender, size_t candidate);

/* The slowest kernel first. */
kb_status kb_find_gains(kb_meter *meter, const kb_manifest *manifest, bool quiet, kb_arena *arena,
                        kb_contenders *out_contenders);

#endif
