/* One run of `kbake tune`: measure the start, search, and check the winner against the start. */
#ifndef KB_TUNER_H
#define KB_TUNER_H

#include "tune/ahead.h"
#include "tune/journal.h"
#include "tune/search.h"
#include "tune/start.h"

typedef struct {
    const char *phase; /* "start", "sample", "refine", "confirm-start" or "confirm-best" */
    kb_configuration configuration;
    const char *text; /* its bounds file */
    kb_measurement result;
} kb_trial;

typedef struct {
    /* The caller sets these, and the search's strategy, budget, seed and `ahead`. */
    kb_arena *arena;
    kb_start start;
    kb_space space;
    kb_meter meter;
    kb_search search;
    const char *log_path;
    unsigned jobs; /* 0: the command compiles for itself */
    uint64_t confirmations;
    bool resume, timeout_given;

    kb_journal journal;
    kb_ahead ahead;
    kb_rows rows;
    KB_LIST(kb_trial) trials; /* the start, the search's, then the confirmations */
    size_t tried;             /* how many come before the confirmations */

    size_t winner;                    /* the trial whose bounds are the result; 0 if there is no gain */
    kb_stats start_costs, best_costs; /* of the confirmations; without any, of the trial */
    double margin;                    /* the least difference between them that counts */
} kb_tuner;

/* Close the tuner whether or not this fails. */
kb_status kb_tuner_run(kb_tuner *tuner);
void kb_tuner_close(kb_tuner *tuner);

#endif
