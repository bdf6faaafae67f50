/* Threads per block, blocks per multiprocessor, and an optional forced grid. */
#define KBAKE_LB_cluster 512, 2
#define KBAKE_LB_scan 128, 8
#define KBAKE_LB_fit 256, 2
#define KBAKE_LB_reduce 512, 1, 128
#define KBAKE_LB_sort 128, 4
