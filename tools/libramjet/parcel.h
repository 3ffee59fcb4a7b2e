/* A message or a batch on its way out: checked, and copied in the form that a send carries. */
#pragma once
#include "codec/client/asks.h"
#include "codec/client/unique_key.h"
#include "tools/libramjet/engine.h"

/* The most that a body may be before compression, or inflate to. */
#define RJ_BODY_MAX_BYTES (64 * RJ_MIB)

struct rj_producer;
struct rj_destination;

/* One allocation, released with free(). */
struct rj_parcel {
    struct rj_send_terms terms;
    struct rj_queue_name queue; /* The topic is constant; the rest is the latest attempt's. */
    struct rj_slice order_key;  /* Has no data if there is none. */
    const char *wanted_broker;  /* With `placed`; NULL for the first. */
    bool placed;                /* The application chose the queue. */
    uint8_t id[RJ_UNIQUE_KEY_BYTES];
    size_t bytes; /* All of the allocation. */

    /* The sender sets these. */
    bool oneway;
    bool awaits_reply;
    bool awaited; /* Its sender waits for its end. */
    ramjet_sent_fn *sent;
    void *context;

    /* The producer's. */
    struct rj_producer *producer;
    struct rj_destination *destination;
    struct rj_task task;
    struct rj_exchange exchange;
    uint64_t deadline_ns;
    int attempts;
    bool saw_route; /* A look-up has ended since it came. */
    bool was_postponed;
    /* How an attempt ended that may have stored it, or RAMJET_OK. */
    enum ramjet_status doubt;
    char broker[128];

    /* The throttle's. */
    uint64_t number;
    bool was_held;
};

static inline bool rj_parcel_is_pinned(const struct rj_parcel *parcel)
{
    return parcel->placed || parcel->order_key.data != NULL;
}

/* Any thread. Both run the hook `before_send`. `extra` are properties, in the form of the wire. */
enum ramjet_status rj_parcel_of_message(struct rj_producer *producer,
                                        const struct ramjet_message *message, struct rj_slice extra,
                                        struct rj_parcel **out, struct ramjet_error *error);
enum ramjet_status rj_parcel_of_batch(struct rj_producer *producer,
                                      const struct ramjet_message *messages, size_t count,
                                      struct rj_parcel **out, struct ramjet_error *error);
