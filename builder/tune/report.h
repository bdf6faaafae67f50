/* What a run of the tuner leaves behind. */
#ifndef KB_REPORT_H
#define KB_REPORT_H

#include "tune/tuner.h"

/* One sentence on what was gained. */
const char *kb_report_verdict(const kb_tuner *tuner);
const char *kb_report_bounds(const kb_tuner *tuner);
const char *kb_report_csv(const kb_tuner *tuner);
json_t *kb_report_json(const kb_tuner *tuner);

/* plot.c: each trial's cost and the best so far, as SVG. */
const char *kb_report_plot(const kb_tuner *tuner);

#endif
