/* What a replica group keeps in etcd. Members are known by ids, which go with their stores: one
 * whose store is wiped or renamed has a new id. */
#pragma once
#include "dataplane/core/roster.h"

#define RJ_GROUP_KEY_BYTES 32

/* All that needs agreement, under one key that changes only by compare-and-swap. */
struct rj_charter {
    uint64_t group_id;
    uint64_t epoch;
    uint64_t leader;                 /* Of that epoch. */
    uint64_t successor;              /* The one that the leader chose as it resigned, or 0. */
    uint8_t key[RJ_GROUP_KEY_BYTES]; /* Random; part of what authenticates the links. */
    struct rj_seat {
        struct rj_whereabouts at; /* A vacant seat is all zeros. */
        uint64_t id;
        bool in_sync; /* Its store has everything that was ever acknowledged. */
    } seats[RJ_MAX_REPLICAS];
};

/* What a running member says of itself, under its name and its lease. It seldom changes. */
struct rj_presence {
    struct rj_whereabouts at;
    uint64_t id;
    uint64_t group_id;  /* Of its store, or 0. */
    uint64_t committed; /* The most that it knew to be committed when it last lost a leader. */
    bool has_log;
};

#define RJ_MAX_PRESENCES (2 * RJ_MAX_REPLICAS)

/* The group's keys at one moment. */
struct rj_view {
    uint64_t revision; /* Of the charter's last change, or 0 if there is no charter. */
    struct rj_charter charter;
    bool leader_has_lease;
    size_t presence_count;
    struct rj_presence presences[RJ_MAX_PRESENCES];
};

/* A new charter, which takes effect only if the old one is still at `revision`. */
struct rj_motion {
    uint64_t revision;
    struct rj_charter charter;
    /* With it the leader's key is put under the mover's lease, or else deleted. */
    bool takes_lease;
};
