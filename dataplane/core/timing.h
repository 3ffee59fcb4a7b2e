/* What a request carries while it is timed; see latency.h. */
#pragma once
#include "codec/base/basics.h"

/* Constant, label. */
#define RJ_STAGES(X)                                                       \
    X(INBOUND, "inbound")     /* On its way to a dispatcher. */            \
    X(PROCESS, "process")     /* In its processor. */                      \
    X(COMMIT, "commit")       /* Until what it wrote is committed. */      \
    X(STORE, "store")         /* For a read from the disk, or for room. */ \
    X(SLOW_LANE, "slow_lane") /* Queued there, or running. */              \
    X(WAITING, "waiting")     /* For a message, or for a client. */        \
    X(OUTBOUND, "outbound")   /* On its way back. */

enum rj_stage {
#define X(constant, label) RJ_STAGE_##constant,
    RJ_STAGES(X)
#undef X
    RJ_STAGE_COUNT
};

struct rj_timing {
    uint64_t spent_ns[RJ_STAGE_COUNT];
    uint64_t entered_ns;
    const char *refusal; /* A protocol may name its reply's error here, with a constant. */
    uint32_t weight;     /* The requests that it stands for. */
    uint8_t stage;
    uint8_t visited; /* A bit for each stage. */
};
