/* The detector and the data layout, for the kernels and for the C application alike.
 * Lengths are in cm, fields in T and momenta in GeV. */
#ifndef TRACKER_DETECTOR_H
#define TRACKER_DETECTOR_H

#define SENSOR_STRIPS 2048
#define EVENT_TRACKS 1024

#define CLUSTER_RADIUS 2
#define CLUSTER_THRESHOLD 40

/* Plane l stands at z = l * PLANE_GAP in a dipole field along y. */
#define PLANE_GAP 10.0f
#define PLANE_SCATTERING 1e-6f /* variance of the angle at 1 GeV and normal incidence */
#define FIELD_LENGTH 100.0f    /* the field is a polynomial in z / FIELD_LENGTH */
#define FIELD_TERMS 4
#define BEND_PER_TESLA 2.99792458e-3f

#define FIT_PASSES 4        /* even, so that the result is at the first plane */
#define FIT_STEPS 2         /* Runge-Kutta steps between two planes */
#define FIT_LOOSENING 20.0f /* a pass starts with errors this many times the resolution */

#define SHAPE_ORDER 12
#define SHAPE_SCALE 0.008f

#define REDUCE_CHUNK 4096

/* The columns of the fit's output. The first TRACK_PARAMETERS are the state: position, slopes, charge over
 * momentum. */
enum { TRACK_X, TRACK_Y, TRACK_TX, TRACK_TY, TRACK_QP, TRACK_CHI2, TRACK_COLUMNS };
#define TRACK_PARAMETERS 5

struct fit_settings {
    int layers;
    int shape_correction;
    float resolution;
    float field[FIELD_TERMS];
};

/* Zeroed before each launch. */
struct reduce_result {
    float sum;
    unsigned finished_blocks;
};

#endif
