/* Means, deviations, and whether two means differ. */
#ifndef KB_STATS_H
#define KB_STATS_H

#include <stdbool.h>
#include <stddef.h>

/* Zero-filled, it has no values. */
typedef struct {
    double count, mean, squares;
} kb_stats;

void kb_stats_add(kb_stats *stats, double value);
void kb_stats_merge(kb_stats *stats, kb_stats other);
kb_stats kb_stats_of(double count, double mean, double deviation);
/* Of a sample; 0 for fewer than two values. */
double kb_stats_deviation(kb_stats stats);
/* Half the width of the 99% confidence interval of the difference of the means, by Welch's test. Each needs
 * two values. */
double kb_stats_margin(kb_stats a, kb_stats b);

#endif
