/* What the parts of a consumer share. Three kinds of thread meet here: the engine's pulls into its
 * feeds, its keeper decides which feeds it has, and the application's threads poll and acknowledge.
 */
#pragma once
#include "codec/client/routing.h"
#include "tools/libramjet/engine.h"
#include "tools/libramjet/spares.h"

struct rj_feed;
struct rj_haul;

/* One subscription. */
struct rj_interest {
    char *topic;
    char *expression;
    bool sql;
    bool checks_tags; /* Brokers compare only the hashes of tags. */
    bool retries;     /* It is the group's retry topic. */

    /* The keeper's. */
    struct rj_routing *routing;
    struct rj_routing *first_routing; /* As it was on opening; may be the same, or NULL. */
    bool checked;                     /* A broker has accepted the SQL. */
};

struct ramjet_consumer {
    /* Constant once it is open. */
    struct ramjet_client *client;
    char *group;
    bool member; /* Otherwise a reader. */
    struct rj_interest *interests;
    size_t interest_count;
    enum ramjet_from from;
    int64_t position;
    bool stops_at_end;
    bool one_queue;
    char *one_broker; /* With `one_queue`; NULL for the first. */
    int32_t one_queue_id;
    int max_retries;
    size_t prefetch_bytes;
    uint64_t commit_interval_ns;
    pthread_t keeper;
    LIST_ENTRY(ramjet_consumer) listed; /* Under the client's lock. */

    struct rj_spares spares; /* For hauls. */

    /* Held around the requests that commit, so that an older offset cannot land after a newer one,
     * and around every change to `feeds`. It is taken before `lock`. */
    pthread_mutex_t committing;

    pthread_mutex_t lock;   /* Guards the rest, and the feeds. */
    pthread_cond_t stocked; /* For those who poll. */
    pthread_cond_t stirred; /* For the keeper. */
    size_t holders;         /* The application until it closes, and each feed. */
    TAILQ_HEAD(, rj_feed) feeds;
    TAILQ_HEAD(, rj_haul) hauls; /* What has been pulled and awaits a poll. */
    size_t haul_bytes;
    size_t unfinished;            /* Feeds that have not reached their end. */
    bool sated;                   /* Some feed waits for `haul_bytes` to fall. */
    struct ramjet_error obstacle; /* For the next poll, if its status is set. */
    bool regrouped;               /* The group's members have changed. */
    bool unsettled;               /* Something failed, so routes and membership are in doubt. */
    bool stopped;
    bool closing;
};

/* Unlocks a consumer, and frees it if nobody holds it any more. */
void rj_consumer_unlock(struct ramjet_consumer *consumer);

/* With its lock held. Has the keeper look at everything again soon, and keeps for the next poll an
 * error that will not pass by itself. `error` may be NULL. */
void rj_consumer_unsettle(struct ramjet_consumer *consumer, const struct ramjet_error *error);

/* Whether only a person can end this failure. */
bool rj_is_obstacle(const struct ramjet_error *error);

/* The engine's thread tells a client's consumers its news. */
void rj_consumers_regroup(struct ramjet_client *client, struct rj_slice group);
void rj_consumers_unsettle(struct ramjet_client *client);
