/* Threads per block, blocks per multiprocessor, and an optional forced grid.
 * These values show the form that `kbake tune` writes, and differ from the default set so that the examples
 * have two. They are not tuned for any GPU. */
#define KBAKE_LB_cluster 512, 2
#define KBAKE_LB_scan 128, 8
#define KBAKE_LB_fit 256, 2
#define KBAKE_LB_reduce 512, 1, 128
#define KBAKE_LB_sort 128, 4
