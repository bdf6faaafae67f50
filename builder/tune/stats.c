#include "tune/stats.h"

#include <math.h>

void kb_stats_merge(kb_stats *stats, kb_stats other) {
    if (other.count <= 0)
        return;
    double count = stats->count + other.count, shift = other.mean - stats->mean;
    stats->squares += other.squares + shift * (stats->count * other.count / count) * shift;
    stats->mean += shift * (other.count / count);
    stats->count = count;
}

void kb_stats_add(kb_stats *stats, double value) {
    kb_stats_merge(stats, (kb_stats){1, value, 0});
}

kb_stats kb_stats_of(double count, double mean, double deviation) {
    return (kb_stats){count, mean, count > 1 ? deviation * deviation * (count - 1) : 0};
}

double kb_stats_deviation(kb_stats stats) {
    return stats.count > 1 ? sqrt(stats.squares / (stats.count - 1)) : 0;
}

/* Student's t at 0.995: tabled where it falls steeply, then a series in 1 / freedom. */
static double t_quantile(double freedom) {
    static const double first[] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169};
    size_t whole = freedom < 1 ? 1 : (size_t)(freedom + 1e-9);
    return whole <= sizeof first / sizeof *first ? first[whole - 1]
                                                 : 2.576 + (4.917 + 10.1 / freedom) / freedom;
}

double kb_stats_margin(kb_stats a, kb_stats b) {
    double x = a.squares / (a.count - 1) / a.count, y = b.squares / (b.count - 1) / b.count;
    if (x + y <= 0)
        return 0;
    double share = x / (x + y);
    return t_quantile(1 / (share * share / (a.count - 1) + (1 - share) * (1 - share) / (b.count - 1))) *
           sqrt(x + y);
}
