/* Repeatable input, the same with every C library. */
#ifndef APP_RANDOM_H
#define APP_RANDOM_H

#include <stdint.h>

/* A linear congruential generator, of which only the high bits are good. */
static inline double random_between(uint64_t *state, double low, double high) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return low + (high - low) * (double)(*state >> 11) * 0x1p-53;
}

/* Nearly normal, with mean 0 and variance 1. */
static inline double random_normal(uint64_t *state) {
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += random_between(state, -1, 1);
    return sum;
}

#endif
