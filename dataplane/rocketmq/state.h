/* What the RocketMQ processors keep in memory only.
 * Thread: as each member, or its header, says. */
#pragma once
#include "dataplane/core/plant.h"
#include "dataplane/rocketmq/consume/programs.h"
#include "dataplane/rocketmq/groups/locks.h"
#include "dataplane/rocketmq/groups/members.h"
#include "dataplane/rocketmq/nameserver/bulletin.h"
#include "dataplane/rocketmq/nameserver/registry.h"

struct rj_rocketmq {
    struct rj_builder stamp; /* The properties that every single send gains. */
    uint64_t seed;
    _Atomic uint64_t keys_made;
    struct rj_bulletin bulletin;
    struct rj_registry registry;
    struct rj_members members;
    struct rj_locks locks;
    _Atomic size_t survey_bytes;
    _Atomic size_t registering_topics; /* In registrations that are read and not yet answered. */
    uint64_t checks_paused_until_ns[RJ_MAX_CORES]; /* Each dispatcher's own. */
    struct rj_programs programs[RJ_MAX_CORES];     /* By dispatcher. */
    _Atomic unsigned searches; /* Look-ups by key that are using the slow lane. */
};

static inline struct rj_rocketmq *rj_rocketmq_of(const struct rj_station *at)
{
    return at->plant->rocketmq;
}

/* rj_members_roster for a group of consumers. */
static inline const struct rj_roster *rj_consumers_of(const struct rj_station *at,
                                                      struct rj_slice group)
{
    return rj_members_roster(&rj_rocketmq_of(at)->members, RJ_CONSUMERS, group);
}
