/* Counts connections, in all and by peer address, against their limits. Thread: any. It takes a
 * lock, which only accepting and closing ever meet. */
#pragma once
#include "codec/base/address.h"

#define RJ_MAX_IP_LIMITS 64

struct rj_admission_settings {
    uint32_t max_connections;
    uint32_t max_per_ip; /* 0 for no limit. */
    unsigned override_count;
    struct rj_ip_limit {
        struct rj_address ip;
        uint32_t max; /* Replaces `max_per_ip` for this address; 0 bars it. */
    } overrides[RJ_MAX_IP_LIMITS];
};

enum rj_admission_verdict {
    RJ_ADMITTED,
    RJ_OVER_TOTAL_LIMIT,
    RJ_OVER_IP_LIMIT
};

struct rj_admission;

RJ_MUST_USE enum rj_err rj_admission_create(const struct rj_admission_settings *settings,
                                            struct rj_admission **out);
void rj_admission_destroy(struct rj_admission *admission);

/* The limits for connections to come. Those that are open stay. */
void rj_admission_retune(struct rj_admission *admission,
                         const struct rj_admission_settings *settings);

/* Each RJ_ADMITTED is paired with one rj_admission_leave. Ports play no part. */
enum rj_admission_verdict rj_admission_enter(struct rj_admission *admission,
                                             const struct rj_address *peer);
void rj_admission_leave(struct rj_admission *admission, const struct rj_address *peer);
uint32_t rj_admission_count(struct rj_admission *admission);
