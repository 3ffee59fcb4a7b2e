/* Figures that one thread writes and any thread reads, and the way they reach the metrics. */
#pragma once
#include <stdatomic.h>

#include "codec/base/basics.h"

struct rj_counter {
    _Atomic uint64_t value;
};

static inline uint64_t rj_counter_read(const struct rj_counter *counter)
{
    return atomic_load_explicit(&counter->value, memory_order_relaxed);
}

static inline void rj_counter_set(struct rj_counter *counter, uint64_t value)
{
    atomic_store_explicit(&counter->value, value, memory_order_relaxed);
}

static inline void rj_counter_add(struct rj_counter *counter, uint64_t amount)
{
    rj_counter_set(counter, rj_counter_read(counter) + amount);
}

#define RJ_MAX_LABELS 6

/* One sample. A name that ends in "_total" is a counter, one that ends in "_bucket" starts a
 * histogram (histogram.h), and any other is a gauge. */
struct rj_sample {
    const char *name;
    const char *help;
    struct rj_label {
        const char *name; /* NULL ends the list. */
        const char *value;
    } labels[RJ_MAX_LABELS];
    double value;
};

/* Takes samples, borrowed for the call. Those of one name come one after another. */
struct rj_sample_sink {
    void (*take)(struct rj_sample_sink *sink, const struct rj_sample *sample);
};

/* Hands `sink` a sample with no labels. */
static inline void rj_sample_put(struct rj_sample_sink *sink, const char *name, const char *help,
                                 uint64_t value)
{
    sink->take(sink, &(struct rj_sample){.name = name, .help = help, .value = (double)value});
}
