/* Turns a record into the message that the application sees. Thread: any. */
#pragma once
#include "codec/client/progress.h"
#include "codec/rocketmq/record.h"
#include "tools/libramjet/ramjet.h"

struct rj_feed;

/* Allocated zeroed, and released with ramjet_received_free. */
struct rj_received {
    struct ramjet_received message;
    void *storage; /* All that the message points to. */
    uint64_t log_offset;
    struct rj_feed *feed; /* Held, if the message counts towards a group's progress. */
    struct rj_progress_mark mark;
};

static inline struct rj_received *rj_received_of(struct ramjet_received *message)
{
    return RJ_CONTAINER_OF(message, struct rj_received, message);
}

/* Copies the record, and inflates its body. One from a group's retry topic gets its own topic back
 * if `retried`. False without memory. */
RJ_MUST_USE bool rj_received_fill(struct rj_received *received, const struct rj_record *record,
                                  const struct rj_placement *placement, const char *broker_name,
                                  bool retried);

/* The same into a new message, or NULL. */
struct ramjet_received *rj_received_create(const struct rj_record *record,
                                           const struct rj_placement *placement,
                                           const char *broker_name);
