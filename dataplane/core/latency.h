/* Times a sample of the requests, stage by stage. Rare requests are all timed, and frequent ones
 * about one in 128, each of which then counts for those that were passed over.
 * Thread: whichever holds the request. An I/O role owns the figures of its own requests. */
#pragma once
#include "dataplane/core/request.h"
#include "store/base/histogram.h"

/* The most kinds of request and outcome that an I/O role tells apart. */
#define RJ_MAX_OUTCOMES 256

/* Neither of the first two counts RJ_STAGE_WAITING. */
struct rj_latencies {
    struct rj_durations writes; /* Requests that waited for a commit. */
    struct rj_durations others;
    struct rj_durations stages[RJ_STAGE_COUNT];
};

/* One for each I/O role. It starts zeroed. */
struct rj_stopwatch {
    uint64_t next[RJ_MAX_ROWS]; /* The count of a row's requests at which one is timed. */
    struct rj_pace {
        uint64_t count; /* When the last one was. */
        uint64_t at_ns;
        uint64_t stride;
    } paces[RJ_MAX_ROWS];
    struct rj_latencies latencies;
    _Atomic size_t outcome_count; /* Releases the outcomes' names. */
    struct rj_outcome {
        const struct rj_protocol *protocol;
        const struct rj_row *row;
        const char *refusal; /* NULL for success. */
        bool waited;
        bool oneway;
        struct rj_durations durations;
    } outcomes[RJ_MAX_OUTCOMES];
};

extern const char *const rj_stage_names[RJ_STAGE_COUNT];

/* The rest is for a request that is `timed`. It is the `count`th of its row on this I/O role. */
void rj_latency_begin(struct rj_stopwatch *stopwatch, struct rj_request *req, uint64_t count);
/* On a dispatcher, around each step. */
void rj_latency_before_step(struct rj_request *req);
void rj_latency_after_step(struct rj_request *req, enum rj_verdict verdict);
/* On its I/O role, with the reply. */
void rj_latency_end(struct rj_stopwatch *stopwatch, struct rj_request *req);

/* Any thread. */
void rj_latency_sum(const struct rj_plant *plant, struct rj_latencies *out);
void rj_latency_collect(const struct rj_plant *plant, struct rj_sample_sink *sink);
