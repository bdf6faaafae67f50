/* The stages that work on tracks: fit them, then sum and rank their chi-squares. */
#ifndef APP_TRACKER_TRACKS_H
#define APP_TRACKER_TRACKS_H

#include "app/stage.h"
#include "model.h"

struct tracks {
    int count;
    struct fitted *expected; /* the CPU's results for the distinct candidates */
    float *chi2;             /* from the last tracks_fit() */
    void *device_hits;
    void *device_tracks;
};

/* Simulates hits for the constants that the fit's module was loaded with. */
struct tracks tracks_new(const struct stage *fit, int count);
void tracks_free(struct tracks *tracks);

/* One fit of all tracks, neither timed nor checked. */
void tracks_fit_once(struct tracks *tracks, const struct stage *fit);

/* These run and check a stage. The fit comes first. */
void tracks_fit(struct tracks *tracks, struct stage *stage, int repeat);
void tracks_reduce(struct tracks *tracks, struct stage *stage, int repeat);
void tracks_sort(struct tracks *tracks, struct stage *stage, int repeat);

#endif
