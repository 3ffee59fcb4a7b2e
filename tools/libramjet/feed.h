/* One queue that a consumer reads: pulls from it, stocks what comes, and follows its progress.
 * Unless a function says otherwise, any thread calls it, with the consumer's lock held. */
#pragma once
#include "codec/client/asks.h"
#include "tools/libramjet/conduit.h"
#include "tools/libramjet/consumer.h"
#include "tools/libramjet/invoke.h"
#include "tools/libramjet/received.h"

#define RJ_ADDRESS_BYTES (RJ_HOST_BYTES + 8)

enum rj_feed_state {
    RJ_FEED_RESTING, /* New, or its last pull failed. The keeper starts it. */
    RJ_FEED_PULLING,
    RJ_FEED_SATED,
    RJ_FEED_FINISHED,
};

struct rj_feed {
    struct ramjet_consumer *consumer;
    const struct rj_interest *interest;
    struct rj_queue_name queue;
    char broker[RJ_ROUTING_NAME_MAX_BYTES + 1];
    int64_t end_offset; /* INT64_MAX, unless the reader stops there. */

    char address[RJ_ADDRESS_BYTES];
    TAILQ_ENTRY(rj_feed) listed;
    size_t holders; /* The consumer's list, a pull, each haul, and each message that names it. */
    size_t hauls;   /* In the consumer's stock. */
    enum rj_feed_state state;
    bool dropped;
    bool recommits; /* The broker may no longer have what was committed. */
    struct rj_progress progress;
    int64_t committed; /* Under the consumer's `committing`; -1 for nothing. */

    int64_t next_offset; /* Only the engine changes it. */
    struct rj_task task;
    struct rj_exchange pull;
};

/* Adds a resting feed to the consumer, or returns NULL without memory. */
struct rj_feed *rj_feed_add(struct ramjet_consumer *consumer, const struct rj_interest *interest,
                            const struct rj_routing_broker *broker, int32_t queue_id,
                            int64_t offset);
/* Stops its pulls, and discards what it has stocked. It can still be committed. */
void rj_feed_drop(struct rj_feed *feed);
/* Takes a dropped feed off the consumer's list. */
void rj_feed_remove(struct rj_feed *feed);

/* Starts a feed that is resting. */
void rj_feed_resume(struct rj_feed *feed);

/* Takes the consumer's next message, which is not inflated yet. RJ_ERR_WAIT if none is in stock.
 * After RJ_ERR_NO_MEMORY it stays there. */
RJ_MUST_USE enum rj_err rj_feeds_take(struct ramjet_consumer *consumer, struct rj_received **out);

/* As rj_reader_skim. */
void rj_feeds_skim(struct ramjet_consumer *reader, rj_body_fn *take, void *context);

/* Without the lock. Ends the hold that a message has on its feed, and takes its haul back. */
void rj_feed_settle(struct rj_received *received, bool done);
