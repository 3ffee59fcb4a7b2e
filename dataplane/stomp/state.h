/* STOMP's state. Sessions and their subscriptions belong to the I/O role of their connection. */
#pragma once
#include <stdlib.h>

#include "codec/base/inflate.h"
#include "codec/sql/sql.h"
#include "codec/stomp/destination.h"
#include "dataplane/core/plant.h"
#include "dataplane/io/resident.h"
#include "dataplane/stomp/members.h"
#include "dataplane/stomp/unacked.h"

#define RJ_STOMP_MAX_SUBSCRIPTIONS 4096 /* Of a session. */
#define RJ_STOMP_MAX_PREFETCH 65535
#define RJ_STOMP_MAX_ID_BYTES 256
#define RJ_STOMP_MAX_SELECTOR_BYTES 4096
/* Of all of a session's, which bounds what it can make each message cost. */
#define RJ_STOMP_MAX_SELECTORS_BYTES 65536
#define RJ_STOMP_LONGEST_BACKOFF_MS 10000
#define RJ_STOMP_MAX_TRANSACTIONS 16 /* Of a session. */

/* The group that all /queue/ subscribers form. */
#define RJ_STOMP_GROUP_PREFIX "%STOMP%"
#define RJ_STOMP_QUEUE_GROUP RJ_LITERAL(RJ_STOMP_GROUP_PREFIX "queues")

/* A lease on a message that a subscriber holds never lapses. Its `stamp` is the run of the broker,
 * so that the next run knows it for free, and its `note` is one of these. */
#define RJ_STOMP_HELD_UNTIL_MS (RJ_NEVER / 2)
enum rj_stomp_lease {
    RJ_STOMP_LENT,
    RJ_STOMP_PASSED_OVER, /* By a selector. It waits for another subscriber. */
    RJ_STOMP_DEAD,        /* It is to go to the dead letters. */
};

enum rj_stomp_ack_mode {
    RJ_STOMP_AUTO,
    RJ_STOMP_CUMULATIVE,
    RJ_STOMP_INDIVIDUAL
};

/* Where a reader begins in each queue. */
struct rj_stomp_start {
    struct rj_index_query query;
    bool at_last; /* With the last message. */
};

/* Counted, since a feed that is away may outlive its subscription. */
struct rj_stomp_selector {
    unsigned holders;
    struct rj_sql *sql;
};

struct rj_stomp_subscription {
    struct rj_stomp_session *session;
    LIST_ENTRY(rj_stomp_subscription) in_session;
    /* Among the patterns, or in a wish. */
    LIST_ENTRY(rj_stomp_subscription) among_seekers;
    struct rj_stomp_wish *wish; /* NULL for a pattern. */
    bool seeks;
    /* While a pattern looks through the topics up to `sweeps_to_id`. It is 0 otherwise. */
    uint64_t sweeps_to_id;
    struct rj_directory_sweep sweep;
    TAILQ_ENTRY(rj_stomp_subscription) among_sweepers;
    LIST_HEAD(, rj_stomp_tap) taps;

    uint32_t serial;
    uint32_t prefetch;
    enum rj_stomp_ack_mode ack_mode;
    enum rj_stomp_kind kind;
    bool is_pattern;
    uint64_t group_id; /* Whose leases it takes; 0 if it gets a copy of every message. */
    struct rj_stomp_start start;
    struct rj_stomp_selector *selector; /* Or NULL. */
    uint32_t selector_bytes;
    uint32_t redeliveries; /* Its taps that each fetch one message again. */
    struct rj_stomp_unacked unacked;
    struct rj_stomp_member member;

    struct rj_slice id;    /* As on the wire. These three lie in `text`. */
    struct rj_slice name;  /* Or pattern. */
    struct rj_slice topic; /* Empty for a pattern. */
    uint8_t text[];
};

/* The subscriptions that name a topic, by the hash of its name. */
struct rj_stomp_wish {
    struct rj_map_node node;
    LIST_HEAD(rj_stomp_subscriptions, rj_stomp_subscription) subscriptions;
};

/* One subscription's draw on one topic. */
struct rj_stomp_tap {
    struct rj_stomp_subscription *subscription;
    LIST_ENTRY(rj_stomp_tap) in_subscription;
    struct rj_stomp_feed *feed;
    LIST_ENTRY(rj_stomp_tap) in_feed;
    /* NULL, or by queue the offset before which it has had all that it wants. */
    uint64_t *floors;
    uint32_t floor_count;
    uint32_t head_bytes;
    uint8_t head[]; /* How each of its MESSAGE frames begins. */
};

struct rj_stomp_session {
    struct rj_peer *peer;
    struct rj_stomp_role *role;
    LIST_ENTRY(rj_stomp_session) among_all;
    enum rj_stomp_version version;
    uint64_t send_every_ns; /* This and the next are 0 without heart-beats. */
    uint64_t hear_within_ns;
    uint32_t serial;
    uint32_t subscription_count;
    uint32_t transaction_count;
    uint32_t selector_bytes;
    struct rj_stomp_subscriptions subscriptions;
    LIST_HEAD(, rj_stomp_transaction) transactions;
    LIST_HEAD(rj_stomp_feeds, rj_stomp_feed) blocked; /* They wait for it to read or to ack. */
    uint32_t client_id_bytes;
    uint8_t client_id[];
};

/* A request that an I/O role makes itself. */
struct rj_stomp_job {
    struct rj_request req;
    struct rj_stomp_role *role;
    void (*on_home)(struct rj_stomp_job *job);
    LIST_ENTRY(rj_stomp_job) among_away;
    bool away;
};

#define RJ_STOMP_COUNTERS(X)                                                                 \
    X(sessions_open, "ramjet_stomp_sessions", "STOMP sessions.")                             \
    X(subscriptions_open, "ramjet_stomp_subscriptions", "Their subscriptions.")              \
    X(delivered, "ramjet_stomp_delivered_total", "MESSAGE frames sent.")                     \
    X(fell_behind, "ramjet_stomp_fell_behind_total",                                         \
      "Times that a subscriber fell behind the others of its topic.")                        \
    X(dead_letters, "ramjet_stomp_dead_letters_total", "Messages given up on after a NACK.") \
    X(reclaimed, "ramjet_stomp_destinations_reclaimed_total",                                \
      "Session and reply destinations that were deleted.")                                   \
    X(reclaimed_messages, "ramjet_stomp_reclaimed_messages_total",                           \
      "Unread messages that they held.")

/* Messages that subscribers with no group have had. The dispatchers keep the broker's totals. */
struct rj_stomp_copies {
    uint64_t count;
    uint64_t bytes;
};

struct rj_stomp_role {
    RJ_CACHE_ALIGNED struct rj_station *at;
    struct rj_stomp *stomp;
    LIST_HEAD(, rj_stomp_session) sessions;
    LIST_HEAD(, rj_stomp_job) away;
    uint32_t away_count;
    uint32_t tap_count;
    uint32_t feed_count;
    uint64_t transaction_bytes;
    uint64_t unacked_capacity;     /* Of all its subscriptions. */
    struct rj_stomp_copies copies; /* The next feed to leave reports them. */
    uint64_t beat_at_ns;
    bool has_begun;
    bool is_abandoned;

    uint64_t seen_id; /* It knows of the topics up to this one. */
    struct rj_map wishes;
    struct rj_stomp_subscriptions patterns;
    TAILQ_HEAD(, rj_stomp_subscription) sweepers;

    struct rj_map live_feeds; /* By topic. */
    struct rj_stomp_feeds due;
    TAILQ_HEAD(, rj_stomp_feed) large; /* They wait their turn for a large message. */
    bool large_is_away;

    /* Only the first role has these. */
    struct {
        uint64_t *items;
        size_t count;
        size_t capacity;
    } transients;
    size_t next_transient;
    uint64_t reclaim_at_ns;
    uint32_t reclaiming;
    bool plays_journal;

#define X(member, name, help) struct rj_counter member;
    RJ_STOMP_COUNTERS(X)
#undef X
};

/* A dispatcher's own. */
struct rj_stomp_reader {
    struct rj_inflater inflater;
    struct rj_builder record;
};

struct rj_stomp {
    struct rj_peer nobody; /* The peer of the jobs. */
    uint64_t run;          /* Secret, and different in each run of the broker. */
    uint64_t stamp;        /* Of this run's leases. */
    _Atomic uint64_t newest_id;
    bool was_aside; /* The coordinator's: the roles may have put off their own work. */
    struct rj_stomp_members members;
    struct rj_stomp_reader readers[RJ_MAX_CORES];
    struct rj_stomp_role roles[RJ_MAX_CORES];
};

static inline struct rj_stomp_role *rj_stomp_role_of(const struct rj_station *at)
{
    return &at->plant->stomp->roles[at->number];
}

/* NULL before CONNECT and after the end. */
static inline struct rj_stomp_session **rj_stomp_session_at(struct rj_peer *peer)
{
    return RJ_SESSION(peer, struct rj_stomp_session *);
}

static inline bool rj_stomp_memory_is_scarce(const struct rj_stomp_role *role)
{
    return rj_pool_used_bytes(role->at->pool) > role->at->plant->settings.io_pool_bytes / 2;
}

/* Otherwise the role closes connections that do not read. */
static inline bool rj_stomp_memory_is_left(const struct rj_stomp_role *role)
{
    return rj_pool_used_bytes(role->at->pool) <= role->at->plant->settings.io_pool_bytes;
}

/* job.c. A job starts a struct of `bytes`, which is otherwise zeroed. NULL without memory. */
void *rj_stomp_job_create(struct rj_stomp_role *role, size_t bytes,
                          void (*on_home)(struct rj_stomp_job *job));
void rj_stomp_job_send(struct rj_stomp_job *job, unsigned dispatcher, rj_step_fn *step);
void rj_stomp_job_destroy(struct rj_stomp_job *job);
