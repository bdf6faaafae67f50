/* What a build did, and where its time and bytes went. */
#ifndef KB_SUMMARY_H
#define KB_SUMMARY_H

#include "matrix/run.h"
#include "pack/writer.h"

typedef struct {
    const kb_plan *plan;
    const kb_contents *contents;
    kb_unit_tally *tallies;
    kb_sizes sizes;
    double plan_seconds, compile_seconds, pack_seconds;
} kb_summary;

json_t *kb_summary_json(const kb_summary *summary, kb_arena *arena);
/* Makes that the summary of a build that has only found it unchanged. */
void kb_summary_repeat(json_t *summary, double seconds);
void kb_summary_print(const json_t *summary, const char *output, kb_arena *arena);

#endif
