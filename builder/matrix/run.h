/* Compiles a plan's variants, or takes them from the build cache, into an archive's contents. */
#ifndef KB_RUN_H
#define KB_RUN_H

#include "matrix/plan.h"
#include "matrix/workshop.h"

typedef struct {
    unsigned threads;
    bool keep_going, quiet;
    bool no_precompile;
} kb_run_options;

/* For one unit. */
typedef struct {
    size_t compiled, compiled_fallbacks, cached;
    double seconds;      /* in its compiles, summed over the threads */
    const char *refusal; /* why `auto` passed over the run-time compiler, or NULL */
    bool warned;
} kb_unit_tally;

/* Fills in the contents, whose spool is open, and gives a tally for each unit. */
kb_status kb_run_plan(const kb_plan *plan, kb_workshop *shop, const kb_run_options *options,
                      kb_contents *contents, kb_unit_tally **out_tallies);

#endif
