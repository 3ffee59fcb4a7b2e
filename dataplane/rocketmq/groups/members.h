/* Who is in each consumer and producer group, and what the consumers subscribe to. A member is a
 * connection. Rosters and members are immutable, and a change replaces them.
 * Thread: any RCU reader may look; the coordinator alone makes changes. */
#pragma once
#include "codec/rocketmq/heartbeat.h"
#include "codec/rocketmq/tags.h"
#include "dataplane/core/request.h"

enum rj_side {
    RJ_CONSUMERS,
    RJ_PRODUCERS,
    RJ_SIDES
};

struct rj_subscription {
    struct rj_slice topic;
    struct rj_slice expression;
    int64_t version;
    bool sql;
    struct rj_tag_filter tags; /* Matches all, for SQL. */
};

struct rj_group_member {
    struct rj_retired retired;
    enum rj_side side;
    struct rj_slice group;
    struct rj_slice client_id;
    uint64_t peer_id;
    rj_login login; /* Of its heartbeat, if accounts are required. */
    struct rj_address address;
    struct rj_address broker; /* As it knows us. */
    int32_t version;
    enum rj_language language;
    enum rj_consume_type type;
    enum rj_message_model model;
    enum rj_consume_from from;
    /* The coordinator's own. */
    int32_t fingerprint;
    _Atomic uint64_t heard_ns; /* Others may read it. */
    size_t bytes;
    TAILQ_ENTRY(rj_group_member) age;
    LIST_ENTRY(rj_group_member) of_peer;

    size_t subscription_count;
    struct rj_subscription subscriptions[]; /* By topic. */
};

/* What a group wants of one topic. */
struct rj_interest {
    const struct rj_subscription *newest;
    bool disputed; /* Its members' expressions differ. */
};

struct rj_roster {
    struct rj_retired retired;
    struct rj_listing listing; /* The group's name. */
    size_t member_count;       /* At least 1. */
    const struct rj_group_member **members;
    size_t interest_count;
    struct rj_interest *interests; /* By topic. */
    bool conflicted;               /* Its members differ in their topics or expressions. */
    bool duplicated;               /* Two of them have one client id. */
};

struct rj_members {
    struct rj_rcu *rcu;
    struct rj_directory rosters[RJ_SIDES];
    struct rj_map peers;
    TAILQ_HEAD(, rj_group_member) quietest_first;
    size_t bytes;
    struct rj_counter counts[RJ_SIDES];
    struct rj_counter conflicted_count;
    struct rj_counter duplicated_count;
};

void rj_members_init(struct rj_members *members, struct rj_rcu *rcu, uint64_t seed);
void rj_members_fini(struct rj_members *members);

/* Results are NULL, or valid until the reader's next quiet point. */
const struct rj_roster *rj_members_roster(const struct rj_members *members, enum rj_side side,
                                          struct rj_slice group);
const struct rj_roster *rj_members_next(const struct rj_members *members, enum rj_side side,
                                        struct rj_directory_walk *walk);
const struct rj_interest *rj_roster_interest(const struct rj_roster *roster, struct rj_slice topic);
const struct rj_group_member *rj_roster_member_at(const struct rj_roster *roster, uint64_t peer_id);
const struct rj_group_member *rj_roster_member_named(const struct rj_roster *roster,
                                                     struct rj_slice client_id);
const struct rj_subscription *rj_group_member_subscription(const struct rj_group_member *member,
                                                           struct rj_slice topic);

/* Whether the group is online and subscribes to other topics only, so that it is not behind. */
static inline bool rj_members_have_left(const struct rj_members *members, struct rj_slice group,
                                        struct rj_slice topic)
{
    const struct rj_roster *roster = rj_members_roster(members, RJ_CONSUMERS, group);
    return roster != NULL && roster->interest_count > 0 &&
           rj_roster_interest(roster, topic) == NULL;
}

/* The member that joined or changed last, which speaks for the group. */
static inline const struct rj_group_member *rj_roster_newest(const struct rj_roster *roster)
{
    return roster->members[roster->member_count - 1];
}

static inline bool rj_roster_shares_offsets(const struct rj_roster *roster)
{
    return rj_roster_newest(roster)->model == RJ_MODEL_CLUSTERING;
}

/* Records that the request's peer is in a group; for a producer only the group's name is read.
 * Consumers that share offsets are told when they must divide the queues anew. `*resend` is set
 * when a heartbeat without subscriptions does not stand for the ones that we have. RJ_ERR_FULL:
 * members already take all the memory that they may. */
RJ_MUST_USE enum rj_err rj_members_hear(struct rj_members *members, struct rj_station *at,
                                        const struct rj_request *req,
                                        const struct rj_heartbeat *heartbeat, enum rj_side side,
                                        const struct rj_heartbeat_consumer *group, bool *resend);
void rj_members_leave(struct rj_members *members, struct rj_station *at, uint64_t peer_id,
                      enum rj_side side, struct rj_slice group);
void rj_members_drop_peer(struct rj_members *members, struct rj_station *at, uint64_t peer_id);
/* Drops the members that have fallen silent. Returns when the next one will have. */
uint64_t rj_members_expire(struct rj_members *members, struct rj_station *at);

/* Any thread. */
void rj_members_collect(const struct rj_members *members, struct rj_sample_sink *sink);

/* roster.c, for members.c. Both results come from malloc, and are NULL when there is no memory. */
struct rj_group_member *rj_group_member_create(const struct rj_request *req,
                                               struct rj_slice client_id, enum rj_side side,
                                               const struct rj_heartbeat_consumer *group);
bool rj_group_member_says_the_same(const struct rj_group_member *a,
                                   const struct rj_group_member *b);
/* `old` (or none) without `gone` and with `joined`, which leaves at least one. Any may be NULL.
 * It reports a conflict or a duplicate id that `joined` is part of. */
struct rj_roster *rj_roster_create(const struct rj_roster *old, const struct rj_group_member *gone,
                                   const struct rj_group_member *joined);
