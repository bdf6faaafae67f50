// Both prefixes, and all three values.
#define GPUCA_LB_scale 192, 2, 100
#define KBAKE_LB_fill 32
