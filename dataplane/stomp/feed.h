/* Feeds bring a topic's messages from the dispatchers to the subscribers of one I/O role.
 *
 * A feed is a job that waits at the dispatchers until it has a batch, which it encodes once and
 * takes home to its taps. The subscribers that are up to date share their topic's live feed. One
 * that cannot take a batch gets a feed of its own, which goes out only when it has room, and holds
 * nothing but offsets meanwhile. A subscriber that takes leases always has its own. */
#pragma once
#include "dataplane/stomp/deeds.h"

#define RJ_STOMP_UNKNOWN_OFFSET RJ_NEVER
#define RJ_STOMP_MAX_BATCH 512

/* A message in a batch. Its bytes follow, padded to a multiple of 8. */
struct rj_stomp_parcel {
    struct rj_stomp_delivery delivery;
    uint32_t properties_bytes;
    uint32_t lines_bytes; /* The headers that all subscribers get, with the empty line. */
    uint32_t body_bytes;  /* With the NUL. */
    bool has_escapes;
    bool is_dead; /* Then its `body` is the whole record, and it has nothing else. */
};

static inline size_t rj_stomp_parcel_span(const struct rj_stomp_parcel *parcel)
{
    return rj_align_up(
        sizeof *parcel + parcel->properties_bytes + parcel->lines_bytes + parcel->body_bytes, 8);
}

/* A selector's pass over the leases that have come back. */
struct rj_stomp_sifting {
    uint64_t offset; /* The next to look at, or 0 between passes. */
    uint64_t began_ms;
    uint64_t done_ms; /* It has seen those that came back before this. */
};

struct rj_stomp_cursor {
    uint64_t offset;   /* The next to read; for leases, the next to look at. */
    uint64_t launched; /* The I/O role's: `offset` when the feed last left. */
    struct rj_stomp_sifting sifting;
};

struct rj_stomp_feed {
    struct rj_stomp_job job; /* Its `reply` is the batch. */

    /* The dispatchers' while it is away. */
    uint64_t topic_id;
    uint64_t group_id;
    enum rj_stomp_kind kind;
    struct rj_stomp_start start;
    struct rj_stomp_selector *selector; /* Only with leases. */
    struct rj_stomp_cursor *cursors;
    uint32_t cursor_count;
    uint32_t next_queue;
    uint32_t max_count;
    size_t max_bytes;
    bool is_large;                  /* It has the role's turn, and takes one message of any size. */
    struct rj_stomp_delivery again; /* If this has a count, it fetches just that, after a delay. */
    uint64_t delay_ms;
    struct rj_stomp_copies copies;
    uint64_t flashes;
    uint32_t count;
    bool moved;      /* A cursor has. */
    bool at_end;     /* Of every queue. */
    bool stalled;    /* Messages wait for something that wakes nobody. */
    bool needs_room; /* The next message is over `max_bytes`. */
    _Atomic bool cancelled;

    /* The I/O role's. */
    struct rj_map_node node; /* In `live_feeds`, if it is live. */
    bool is_live;
    LIST_HEAD(, rj_stomp_tap) taps;
    uint32_t tap_count;
    enum {
        RJ_STOMP_UNLISTED,
        RJ_STOMP_LISTED, /* As due, or as blocked. */
        RJ_STOMP_IN_LINE
    } place;
    LIST_ENTRY(rj_stomp_feed) in_list;
    TAILQ_ENTRY(rj_stomp_feed) in_line;
};

/* --- feed.c, on the I/O role --- */

/* False at the limit on taps, or without memory. */
RJ_MUST_USE bool rj_stomp_tap(struct rj_stomp_subscription *subscription,
                              const struct rj_object *topic, struct rj_slice name);
void rj_stomp_tap_destroy(struct rj_stomp_tap *tap);
/* Has a subscription that takes no leases get the message again. */
void rj_stomp_redeliver(struct rj_stomp_subscription *subscription,
                        struct rj_stomp_delivery delivery, uint64_t delay_ms);
/* The session has read, or has acknowledged something. */
void rj_stomp_unblock(struct rj_stomp_session *session);
/* Sends out the feeds that are due. */
unsigned rj_stomp_tend_feeds(struct rj_stomp_role *role);
bool rj_stomp_feeds_are_due(const struct rj_stomp_role *role);
void rj_stomp_selector_release(struct rj_stomp_selector *selector);

/* --- deliver.c, on the I/O role --- */

/* How many more messages the tap's subscriber can take now. */
uint32_t rj_stomp_room(const struct rj_stomp_tap *tap);
/* Writes the batch's messages that the tap wants, and returns the rest for which it had no room. */
struct rj_slice rj_stomp_deliver(struct rj_stomp_tap *tap, struct rj_slice batch);
/* The deeds that settle a batch's leases, when `rest` was not delivered. `tap` may be NULL. */
struct rj_stomp_deeds rj_stomp_account_for(struct rj_stomp_feed *feed,
                                           const struct rj_stomp_tap *tap, struct rj_slice batch,
                                           struct rj_slice rest);

static inline const struct rj_stomp_parcel *rj_stomp_take_parcel(struct rj_slice *batch)
{
    const struct rj_stomp_parcel *parcel = batch->len > 0 ? (const void *)batch->data : NULL;
    *batch = rj_slice_after(*batch, parcel != NULL ? rj_stomp_parcel_span(parcel) : 0);
    return parcel;
}

/* --- gather.c and lend.c, on the dispatchers --- */

rj_step_fn rj_stomp_gather;

/* Where a reader with no offset begins. */
RJ_MUST_USE enum rj_err rj_stomp_first_offset(struct rj_station *at, const struct rj_queue *queue,
                                              struct rj_stomp_start start, uint64_t *offset);

enum rj_stomp_packing {
    RJ_STOMP_PACKED,
    RJ_STOMP_NOT_FOR_IT, /* It is for the other kind of destination, or is damaged. */
    RJ_STOMP_NOT_SELECTED,
    RJ_STOMP_NO_ROOM,
};

/* Adds a selected message to the batch. It gives the store's errors. */
RJ_MUST_USE enum rj_err rj_stomp_pack(struct rj_station *at, struct rj_stomp_feed *feed,
                                      const struct rj_item *item, struct rj_stomp_parcel parcel,
                                      enum rj_stomp_packing *out);
/* Adds what the feed's group has in the queue, and lends it. */
RJ_MUST_USE enum rj_err rj_stomp_lend(struct rj_station *at, struct rj_stomp_feed *feed,
                                      struct rj_queue *queue, struct rj_stomp_cursor *cursor);
