/* The few running totals from which health and the console's plots follow. Thread: any. */
#pragma once
#include "dataplane/core/core.h"
#include "dataplane/core/latency.h"

/* Member, and the metric whose samples it sums. */
#define RJ_VITAL_SUMS(X)                                       \
    X(stored, "ramjet_messages_stored_total")                  \
    X(stored_bytes, "ramjet_message_bytes_stored_total")       \
    X(delivered, "ramjet_messages_delivered_total")            \
    X(delivered_bytes, "ramjet_message_bytes_delivered_total") \
    X(refused, "ramjet_requests_refused_total")                \
    X(connections, "ramjet_connections")                       \
    X(written_bytes, "ramjet_log_flushed_bytes_total")         \
    X(read_bytes, "ramjet_log_read_bytes_total")               \
    X(durable, "ramjet_log_durable_position")                  \
    X(pending_flushes, "ramjet_log_flushes_pending")           \
    X(unsynced_bytes, "ramjet_log_unsynced_bytes")             \
    X(store_bytes, "ramjet_store_bytes")                       \
    X(store_full, "ramjet_store_full")                         \
    X(timers_set, "ramjet_timers_set_total")                   \
    X(timers_fired, "ramjet_timers_fired_total")               \
    X(timers_pending, "ramjet_timers_pending")                 \
    X(undecided, "ramjet_transactions_undecided")              \
    X(commits, "ramjet_transactions_committed_total")          \
    X(rollbacks, "ramjet_transactions_rolled_back_total")      \
    X(topics, "ramjet_topics")                                 \
    X(groups, "ramjet_groups")

/* A sink that sums those, and passes every sample on to `next`, unless that is NULL. */
struct rj_sums {
    struct rj_sample_sink sink;
    struct rj_sample_sink *next;
#define X(member, name) double member;
    RJ_VITAL_SUMS(X)
#undef X
};

struct rj_sums rj_sums_before(struct rj_sample_sink *next);

struct rj_vitals {
    struct rj_time at;
    struct rj_sums sums;
    struct rj_latencies latencies;
    unsigned core_count;
    struct {
        uint64_t turns;
        uint64_t busy_ns;
    } cores[RJ_MAX_CORES];
};

/* It also wakes the cores, so that one that is merely idle has turned by the next reading. */
void rj_vitals_read(struct rj_dataplane *dataplane, struct rj_time now, struct rj_vitals *out);
