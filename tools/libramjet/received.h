/* Turns a record into the message that the application sees. Thread: any. */
#pragma once
#include "codec/client/progress.h"
#include "codec/rocketmq/record.h"
#include "tools/libramjet/ramjet.h"

struct rj_feed;
struct rj_haul;

/* Released with ramjet_received_free. */
struct rj_received {
    struct ramjet_received message;
    uint64_t log_offset;
    int32_t sys_flag;
    void *inflated;       /* Holds the body, if it was compressed. */
    struct rj_haul *haul; /* Holds the body, if it was not copied. */
    struct rj_feed *feed; /* Held, if there is a haul or it counts towards a group's progress. */
    struct rj_progress_mark mark;
    _Alignas(max_align_t) uint8_t memory[]; /* All else that the message points to. */
};

struct rj_received_terms {
    const char *broker_name;
    bool retried; /* It is from a group's retry topic, and gets its own topic back. */
    /* If set, the record lies in this. Its body stays there, and the byte after that is cleared. */
    struct rj_haul *haul;
};

static inline struct rj_received *rj_received_of(struct ramjet_received *message)
{
    return RJ_CONTAINER_OF(message, struct rj_received, message);
}

/* Copies the record, with its body as stored. NULL without memory. */
struct rj_received *rj_received_make(const struct rj_record *record,
                                     const struct rj_placement *placement,
                                     const struct rj_received_terms *terms);
/* Completes it, by inflating a body that is compressed. False without memory. */
RJ_MUST_USE bool rj_received_inflate(struct rj_received *received);

/* Both steps, or NULL. */
struct ramjet_received *rj_received_create(const struct rj_record *record,
                                           const struct rj_placement *placement,
                                           const char *broker_name);
