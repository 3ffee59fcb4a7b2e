/* A message on its way into the store, and the general way there: its record is built apart, with
 * whatever changes to its properties, and copied into the log on its queue's dispatcher.
 * Thread: a dispatcher. */
#pragma once
#include "codec/rocketmq/record.h"
#include "dataplane/core/request.h"

/* A first send leaves this much of the limit on properties for what retries and delays add, so that
 * a message that was accepted once fits every later hop. */
#define RJ_PROPERTIES_RESERVE_BYTES 1024
/* The longest UNIQ_KEY that a client makes: with an IPv6 address. */
#define RJ_UNIQUE_KEY_BYTES 56

#define RJ_TIMER_PROPERTIES                                               \
    (RJ_PROPERTY_BIT(TIMER_DELAY_SEC) | RJ_PROPERTY_BIT(TIMER_DELAY_MS) | \
     RJ_PROPERTY_BIT(TIMER_DELIVER_MS))
/* What a message that is delayed anew must lose: rj_outgoing_store states its delay. */
#define RJ_DELAY_PROPERTIES                                                             \
    (RJ_PROPERTY_BIT(DELAY) | RJ_PROPERTY_BIT(REAL_TOPIC) | RJ_PROPERTY_BIT(REAL_QID) | \
     RJ_TIMER_PROPERTIES)

/* The start of the state of a request that stores a message. What the reply needs comes first. */
struct rj_outgoing {
    struct rj_receipt receipt;
    int32_t queue_id;
    uint8_t key_bytes;
    uint8_t key[RJ_UNIQUE_KEY_BYTES];
    struct rj_draft draft;
    union {
        rj_step_fn *stored; /* Until it is staged. */
        struct rj_queue *queue;
    };
};

/* The state of a request once rj_outgoing_store has taken a message with a delivery time. */
struct rj_stored {
    struct rj_outgoing outgoing;
    struct rj_time as_of; /* The clocks by which the delivery time holds. */
    uint64_t due_ms;      /* In running time, once it is written. */
};

struct rj_destination {
    const struct rj_object *topic;
    int32_t queue_id;
    int64_t delay_level;    /* 0 or less for none; one that is too high means the highest. */
    uint64_t deliver_at_ms; /* By the wall clock, or 0. Not with a level. */
};

/* Starts the properties of a rewritten record in `at->text`, without those in `dropped_mask`. */
struct rj_builder *rj_outgoing_properties(struct rj_station *at, struct rj_slice properties,
                                          uint32_t dropped_mask);

/* Refuses the request and returns false unless those properties can be stored. */
bool rj_outgoing_check_properties(struct rj_station *at, struct rj_request *req);

/* Stores `record` with the properties in `at->text`, and the destination's topic and queue.
 * `stored` is the step after the append. */
enum rj_verdict rj_outgoing_store(struct rj_station *at, struct rj_request *req,
                                  struct rj_record record, struct rj_destination to,
                                  rj_step_fn *stored);

/* Finds the queue of `draft`, which this dispatcher owns, and stages an append of `bytes`. */
enum rj_verdict rj_outgoing_stage(struct rj_station *at, struct rj_request *req, uint64_t bytes,
                                  void (*fill)(struct rj_append *append, struct rj_shard *shard),
                                  rj_step_fn *stored);

/* Adds the properties by which a message that waits elsewhere says where it belongs. */
void rj_outgoing_name_destination(struct rj_builder *properties, struct rj_slice topic,
                                  int32_t queue_id);

/* A write queue of a topic that has one, the same each time for one request. */
int32_t rj_outgoing_any_queue(const struct rj_request *req, const struct rj_object *topic);
