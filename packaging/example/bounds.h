#define KBAKE_LB_squares 128, 2
