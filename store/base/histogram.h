/* Distributions, and the way they reach the metrics. Thread: one writes, and any reads. */
#pragma once
#include "store/base/counter.h"

/* Six to a decade (1, 1.5, 2, 3, 5, 7) from a microsecond to ten seconds, and one for the rest. */
#define RJ_DURATION_BUCKETS 44

/* Starts zeroed. */
struct rj_durations {
    struct rj_counter counts[RJ_DURATION_BUCKETS];
    struct rj_counter sum_ns;
};

/* Counts it `weight` times. */
void rj_durations_add(struct rj_durations *durations, uint64_t ns, uint64_t weight);
void rj_durations_merge(struct rj_durations *into, const struct rj_durations *from);
/* Estimates a quantile, in seconds, of what was added since `earlier`. Negative if nothing was. */
double rj_durations_quantile(const struct rj_durations *later, const struct rj_durations *earlier,
                             double quantile);

/* How durations are shown: a unit, and those of their bounds to keep. */
struct rj_duration_scale {
    uint64_t unit_ns;
    uint64_t bounds_us[RJ_DURATION_BUCKETS]; /* Rising, and ended by 0. */
};

/* `family` has the name, the help and fewer than RJ_MAX_LABELS labels. */
void rj_durations_put(struct rj_sample_sink *sink, struct rj_sample family,
                      const struct rj_durations *durations, const struct rj_duration_scale *scale);

/* The same for any quantity, whose sum is the family's value. There is one more count than there
 * are bounds, and each has what lies above the bound before it. */
void rj_histogram_put(struct rj_sample_sink *sink, struct rj_sample family, const double *bounds,
                      const uint64_t *counts, size_t bound_count);
