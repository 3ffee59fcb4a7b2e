/* What the threads of replication share. */
#pragma once
#include <sys/queue.h>

#include "control/replica/channel.h"
#include "control/replica/member.h"
#include "control/replica/replication.h"
#include "store/replica/follower.h"

/* A member that dials a machine which has gone must soon be free to dial its successor. */
#define RJ_DIAL_NS (250 * RJ_NS_PER_MS)

struct rj_replication {
    struct rj_doorbell council_bell;
    struct rj_doorbell porter_bell;
    struct rj_doorbell follower_bell;
    struct rj_doorbell tap_bells[RJ_MAX_REPLICAS];
    struct rj_replica_service service;
    const struct rj_plan *plan;
    struct rj_events *events;
    struct rj_channel_secret operators_secret;
    struct rj_etcd *etcd; /* The council's. */
    int listener;         /* Open for as long as the process lives, which is what it shows. */
    pthread_t council;
    pthread_t porter;
    bool council_runs;
    bool porter_runs;
    _Atomic bool stops;
    _Atomic bool failed;

    /* The term's, and so fixed while its threads run, but for the follower's use of `replica`. */
    struct rj_replica replica;
    struct rj_store *store;
    uint64_t epoch; /* That it leads, or 0. */
    struct rj_quorum quorum;
    pthread_t follower;
    bool follower_runs;
    _Atomic bool term_ends;
    _Atomic bool follower_is_spent;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct rj_member member;
    unsigned caller_count;                 /* Threads that the porter has started. */
    unsigned relay_count;                  /* Those of them that use the term's store. */
    LIST_HEAD(, rj_link_caller) strangers; /* Those yet to prove themselves, newest first. */
};

/* The threads' bodies, which each take the whole. */
void *rj_council_run(void *argument);   /* Deals with etcd. */
void *rj_porter_run(void *argument);    /* Accepts followers, and starts a relay for each. */
void *rj_following_run(void *argument); /* Follows or copies for one term. */

/* The lock is held. */
static inline struct rj_channel_secret
rj_replication_secret(const struct rj_replication *replication)
{
    return rj_channel_secret_mix(&replication->operators_secret, replication->member.charter.key);
}

static inline uint64_t rj_replication_dial_ns(const struct rj_replication *replication)
{
    return rj_max(RJ_DIAL_NS, replication->plan->replicas.patience_ns / 8);
}

static inline void rj_replication_fail(struct rj_replication *replication)
{
    atomic_store(&replication->failed, true);
    rj_events_post(replication->events);
}
