/* Writes samples in Prometheus's text format. */
#pragma once
#include "codec/base/builder.h"
#include "store/base/counter.h"

#define RJ_EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct rj_exposition {
    struct rj_sample_sink sink;
    struct rj_builder *out;
    size_t name_at; /* Where in `out` the name of the latest family stands. */
    size_t name_bytes;
    bool in_histogram;
    /* The caller may set labels that every metric under RocketMQ's names gets. */
    struct rj_label node[RJ_MAX_LABELS];
};

/* Borrows `out`, which grows with each sample that `sink` takes. */
void rj_exposition_init(struct rj_exposition *exposition, struct rj_builder *out);
