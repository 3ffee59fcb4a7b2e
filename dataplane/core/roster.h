/* What the data plane knows of its replica group. The control plane keeps it up to date. */
#pragma once
#include "dataplane/settings.h"
#include "store/settings.h"

#define RJ_REPLICA_NAME_BYTES 64

/* Where a member can be reached. It has no padding and unused bytes are zero, so it can be compared
 * as bytes. */
struct rj_whereabouts {
    char name[RJ_REPLICA_NAME_BYTES];
    struct rj_address link; /* For the other members. */
    uint32_t door_count;
    /* One for each listener. */
    struct rj_door {
        char listener[RJ_LISTENER_NAME_BYTES + 1];
        uint16_t service;         /* An enum rj_service. */
        struct rj_address broker; /* As in its settings, but always with an IP. */
    } doors[RJ_MAX_LISTENERS];
};

#define RJ_NO_SEAT RJ_MAX_REPLICAS

struct rj_replica_roster {
    uint64_t epoch; /* Grows with each leadership. 0 until etcd has been read. */
    unsigned min_in_sync;
    unsigned leader; /* This and the next are seats, or RJ_NO_SEAT. It is the last known leader. */
    unsigned self;
    bool etcd_answers;
    /* This member reaches neither etcd nor a working group, so the rest may be out of date. */
    bool adrift;
    /* A member keeps its seat's number. A vacant one has an empty name. */
    struct rj_roster_seat {
        struct rj_whereabouts at;
        bool present; /* It holds a lease in etcd, or its link to the leader is up. */
        bool in_sync;
        uint64_t lag_bytes; /* Behind the leader's log, or RJ_NEVER if that is not known. */
    } seats[RJ_MAX_REPLICAS];
};

/* Thread: any. Each call takes a lock that is held only briefly, and waits for nothing else. */
struct rj_replica_service {
    void (*read)(struct rj_replica_service *service, struct rj_replica_roster *out);
    /* These two are for the leader. Each starts a change that the roster then shows, or refuses and
     * says why. With an empty name, leadership goes to any member that is in sync. */
    enum rj_err (*hand_over)(struct rj_replica_service *service, struct rj_slice name,
                             struct rj_builder *problem);
    /* Vacates the seat of a member that is gone for good. */
    enum rj_err (*forget)(struct rj_replica_service *service, struct rj_slice name,
                          struct rj_builder *problem);
};
