/* What the operator has decided about the replica group. */
#pragma once
#include "control/config/endpoints.h"
#include "control/replica/charter.h"

/* What a member's name may have beside letters and digits. */
#define RJ_REPLICA_NAME_PUNCTUATION "-_.:[]"

struct rj_replica_settings {
    bool on;
    struct rj_endpoints etcd; /* Each has a scheme. */
    struct rj_whereabouts self;
    struct rj_address bind; /* Of the links' listener. */
    unsigned min_in_sync;   /* 0 for a majority of the seats that are taken, or of three. */
    uint64_t patience_ns;   /* With a member that is silent or behind. */
    uint64_t lease_ns;
    /* It takes over from this epoch even if it is not in sync; or RJ_NEVER. */
    uint64_t force_epoch;
};
