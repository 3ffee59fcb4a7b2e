/* What the two halves of Produce share: checking its batches, and storing them.
 * Thread: whichever holds the request. */
#pragma once
#include "dataplane/kafka/topics.h"

/* One partition of the request. */
struct rj_kafka_part {
    uint64_t queue_key;
    struct rj_queue *queue; /* While it is staged. */
    int64_t max_time_ms;
    uint64_t offset;
    uint64_t start_offset;
    const char *problem;
    struct rj_span batch;
    uint32_t stored_bytes; /* Of its entry; 0 once it has an outcome. */
    int32_t index;
    int16_t error;
    bool opens_topic;
};

/* The request's state. The frame is gone when the response is built, so this holds all it needs. */
struct rj_kafka_producing {
    uint32_t count;
    uint32_t checked;    /* Of the parts. */
    uint32_t name_bytes; /* Each topic's name, after its length in two bytes. */
    uint32_t throttle_ms;
    /* The parts and then the names, unless they need the request's scratch. */
    _Alignas(8) uint8_t room[RJ_REQUEST_STATE_BYTES - 16];
};

static inline struct rj_kafka_part *rj_kafka_parts(const struct rj_request *req)
{
    return (void *)(req->scratch != NULL ? req->scratch->data
                                         : RJ_STATE(req, struct rj_kafka_producing)->room);
}

static inline uint8_t *rj_kafka_part_names(const struct rj_request *req)
{
    return (uint8_t *)(rj_kafka_parts(req) + RJ_STATE(req, struct rj_kafka_producing)->count);
}

static inline void rj_kafka_part_fail(struct rj_kafka_part *part, enum rj_kafka_error error,
                                      const char *problem)
{
    part->stored_bytes = 0;
    part->error = (int16_t)error;
    part->problem = problem;
}

/* The protocol's `schedule`, for Produce. It lays out the parts, and checks their batches unless
 * that takes long. */
uint64_t rj_kafka_schedule_produce(struct rj_station *at, struct rj_request *req);
