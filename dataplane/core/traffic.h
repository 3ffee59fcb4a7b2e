/* Counts what one dispatcher stores and delivers, for the statistics that tools ask for. Requests
 * only add to plain counts, and the rates follow from those once in each turn.
 * Thread: that dispatcher. */
#pragma once
#include "dataplane/core/request.h"

enum rj_flow {
    RJ_FLOW_STORED,
    RJ_FLOW_DELIVERED,
    RJ_FLOW_READS_FOUND,
    RJ_FLOW_READS_MISSED,
    RJ_FLOW_TIMERS_SET,
    RJ_FLOW_TIMERS_FIRED,
    RJ_FLOWS
};

/* About ten seconds, a minute and ten minutes. */
extern const struct rj_windows rj_recent_windows;

struct rj_traffic {
    uint64_t counts[RJ_FLOWS];
    uint64_t sampled[RJ_FLOWS];
    uint64_t day; /* Of the last sample, in local time. */
    int64_t utc_offset_ms;
    uint64_t started_ms;
    struct rj_counter delivered; /* Any thread may read these two. */
    struct rj_counter delivered_bytes;
    struct rj_flow_history {
        struct rj_meter recent;
        struct rj_meter lasting;
        uint64_t at_midnight[2]; /* The last one first. */
    } flows[RJ_FLOWS];
} RJ_CACHE_ALIGNED;

/* One flow, summed over dispatchers. */
struct rj_flow_report {
    uint64_t total;
    uint64_t at_midnight[2];
    uint64_t recent[RJ_METER_WINDOWS];
    uint64_t lasting[RJ_METER_WINDOWS]; /* By rj_minute_hour_day. */
};

/* An array, from malloc. NULL when there is no memory. */
struct rj_traffic *rj_traffic_create(unsigned dispatcher_count);

/* A group was handed `count` of the queue's messages, in `bytes`, and goes on from `next_offset`.
 */
void rj_traffic_note_delivery(struct rj_station *at, struct rj_queue *queue, uint64_t group_id,
                              size_t count, uint64_t bytes, uint64_t next_offset);
/* The same where no group is known, which counts in the broker's totals alone. */
void rj_traffic_note_read(struct rj_station *at, size_t count, uint64_t bytes);
/* A Kafka fetch names no group, so a group's share is counted when it commits, at the size of what
 * was last fetched. Call the first for each fetch of a queue, and the second for one that finds
 * messages. */
static inline void rj_traffic_note_asker(struct rj_queue *queue, const struct rj_peer *peer,
                                         uint64_t offset)
{
    uint32_t asker = (uint32_t)peer->id + 1; /* 0 is nobody. */
    if (queue->fetcher.peer != asker || offset < queue->fetcher.first_offset) {
        queue->fetcher.peer = asker;
        queue->fetcher.first_offset = offset;
    }
}
void rj_traffic_note_fetch(struct rj_station *at, struct rj_queue *queue, size_t count,
                           uint64_t bytes);
/* Before a member's commit of `offset` takes effect. */
void rj_traffic_note_commit(struct rj_station *at, struct rj_queue *queue, uint64_t group_id,
                            uint64_t offset);
void rj_traffic_note_miss(struct rj_station *at);
/* At the end of each turn. */
void rj_traffic_sample(struct rj_station *at);

/* Any thread. */
void rj_traffic_collect(const struct rj_plant *plant, struct rj_sample_sink *sink);

/* Adds this dispatcher's share. */
void rj_traffic_report(struct rj_station *at, struct rj_flow_report reports[RJ_FLOWS]);

/* NULL if the group has had nothing from the queue since the broker started. */
struct rj_reading *rj_queue_reading(const struct rj_queue *queue, uint64_t group_id);
