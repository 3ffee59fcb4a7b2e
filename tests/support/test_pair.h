/* A leader and one follower on two store rigs, with a link that the test steps and can speak into.
 * The leader counts nobody, so it commits by itself. Thread: one. */
#pragma once
#include "store/replica/follower.h"
#include "store/replica/relay.h"
#include "tests/support/test_store.h"

#define RJ_TEST_GROUP_ID 7

/* One end of the link. */
struct rj_test_end {
    struct rj_pipe pipe;
    struct rj_builder input;
    size_t taken;
    struct rj_test_end *other;
};

struct rj_test_pair {
    struct rj_doorbell bells[RJ_MAX_REPLICAS];
    struct rj_test_store *leader_rig;
    struct rj_replica leading;
    struct rj_quorum quorum;
    struct rj_relay *relay; /* NULL without a link. */
    struct rj_test_end leaders_end;

    struct rj_test_store *follower_rig; /* It lends its disk and settings, and stays closed. */
    struct rj_replica following;
    struct rj_store *store;       /* NULL for a copier. */
    struct rj_follower *follower; /* NULL while its process is down. */
    struct rj_test_end followers_end;
};

/* Borrows both rigs, and gives them the smallest segments. Neither member runs yet. */
struct rj_test_pair *rj_test_pair_create(struct rj_test_store *leader,
                                         struct rj_test_store *follower);
void rj_test_pair_destroy(struct rj_test_pair *pair);

/* Each starts that member, after a power cut of the leader or a stop of the follower if it runs. */
RJ_MUST_USE enum rj_err rj_test_pair_lead(struct rj_test_pair *pair, uint64_t epoch);
RJ_MUST_USE enum rj_err rj_test_pair_follow(struct rj_test_pair *pair);
/* Cuts the leader's power, if it runs. */
void rj_test_pair_depose(struct rj_test_pair *pair);

/* Both members run. It ends any earlier link. */
RJ_MUST_USE enum rj_err rj_test_pair_link(struct rj_test_pair *pair);
/* Each steps one end, with its disk and housekeeping, until it waits (RJ_ERR_WAIT) or fails. */
enum rj_err rj_test_pair_step_relay(struct rj_test_pair *pair);
enum rj_err rj_test_pair_step_follower(struct rj_test_pair *pair);
/* Starts the follower and links it as often as it takes, within reason, until it has confirmed the
 * whole log. */
RJ_MUST_USE bool rj_test_pair_catch_up(struct rj_test_pair *pair);

/* Adds a memo to what `end` will receive. Its `bytes` are those of the body, unless they are set.
 */
void rj_test_end_hear(struct rj_test_end *end, struct rj_memo memo, struct rj_slice body);
