#include "store/base/histogram.h"

#include <stdio.h>
#include <string.h>

#define DECADE(ns) (ns), (ns)*3 / 2, (ns)*2, (ns)*3, (ns)*5, (ns)*7

static const uint64_t bounds_ns[RJ_DURATION_BUCKETS] = {
    DECADE(RJ_NS_PER_US), DECADE(10 * RJ_NS_PER_US), DECADE(100 * RJ_NS_PER_US),
    DECADE(RJ_NS_PER_MS), DECADE(10 * RJ_NS_PER_MS), DECADE(100 * RJ_NS_PER_MS),
    DECADE(RJ_NS_PER_S),  10 * RJ_NS_PER_S,          RJ_NEVER,
};

void rj_durations_add(struct rj_durations *durations, uint64_t ns, uint64_t weight)
{
    size_t bucket = 0;
    while (ns > bounds_ns[bucket]) {
        bucket++;
    }
    rj_counter_add(&durations->counts[bucket], weight);
    rj_counter_add(&durations->sum_ns, ns * weight);
}

void rj_durations_merge(struct rj_durations *into, const struct rj_durations *from)
{
    for (size_t i = 0; i < RJ_DURATION_BUCKETS; i++) {
        rj_counter_add(&into->counts[i], rj_counter_read(&from->counts[i]));
    }
    rj_counter_add(&into->sum_ns, rj_counter_read(&from->sum_ns));
}

double rj_durations_quantile(const struct rj_durations *later, const struct rj_durations *earlier,
                             double quantile)
{
    double counts[RJ_DURATION_BUCKETS];
    double total = 0;
    for (size_t i = 0; i < RJ_DURATION_BUCKETS; i++) {
        counts[i] =
            (double)(rj_counter_read(&later->counts[i]) - rj_counter_read(&earlier->counts[i]));
        total += counts[i];
    }
    double rank = quantile * total;
    double low_ns = 0;
    for (size_t i = 0; i + 1 < RJ_DURATION_BUCKETS; i++) {
        if (counts[i] > 0 && rank <= counts[i]) {
            return (low_ns + ((double)bounds_ns[i] - low_ns) * rank / counts[i]) / RJ_NS_PER_S;
        }
        rank -= counts[i];
        low_ns = (double)bounds_ns[i];
    }
    return total > 0 ? low_ns / RJ_NS_PER_S : -1;
}

void rj_durations_put(struct rj_sample_sink *sink, struct rj_sample family,
                      const struct rj_durations *durations, const struct rj_duration_scale *scale)
{
    double bounds[RJ_DURATION_BUCKETS];
    uint64_t counts[RJ_DURATION_BUCKETS] = {0};
    size_t kept = 0;
    for (size_t i = 0; i < RJ_DURATION_BUCKETS; i++) {
        counts[kept] += rj_counter_read(&durations->counts[i]);
        if (bounds_ns[i] == scale->bounds_us[kept] * RJ_NS_PER_US) {
            bounds[kept++] = (double)bounds_ns[i] / (double)scale->unit_ns;
        }
    }
    family.value = (double)rj_counter_read(&durations->sum_ns) / (double)scale->unit_ns;
    rj_histogram_put(sink, family, bounds, counts, kept);
}

static void put_part(struct rj_sample_sink *sink, struct rj_sample sample, const char *suffix,
                     double value)
{
    char name[128];
    (void)snprintf(name, sizeof name, "%s%s", sample.name, suffix);
    sample.name = name;
    sample.value = value;
    sink->take(sink, &sample);
}

void rj_histogram_put(struct rj_sample_sink *sink, struct rj_sample family, const double *bounds,
                      const uint64_t *counts, size_t bound_count)
{
    struct rj_sample bucket = family;
    struct rj_label *bound = bucket.labels;
    while (bound->name != NULL) {
        bound++;
    }
    uint64_t total = 0;
    for (size_t i = 0; i <= bound_count; i++) {
        char text[32] = "+Inf";
        if (i < bound_count) {
            /* A bound is matched as text, and RocketMQ's whole ones end in ".0". */
            bool whole = bounds[i] == (double)(uint64_t)bounds[i];
            (void)snprintf(text, sizeof text, whole ? "%.1f" : "%g", bounds[i]);
        }
        *bound = (struct rj_label){"le", text};
        total += counts[i];
        put_part(sink, bucket, "_bucket", (double)total);
    }
    put_part(sink, family, "_sum", family.value);
    put_part(sink, family, "_count", (double)total);
}
