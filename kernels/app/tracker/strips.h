/* The stages that work on strips: find the clusters, then number them. */
#ifndef APP_TRACKER_STRIPS_H
#define APP_TRACKER_STRIPS_H

#include "app/stage.h"

/* Runs and checks both stages on `count` simulated strips. */
void strips_run(struct stage *cluster, struct stage *scan, int count, int repeat);

#endif
