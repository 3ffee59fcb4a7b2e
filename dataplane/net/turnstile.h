/* Holds new connections to the rates at which they may be made, and to their listener's limit.
 * Rates are counted by whole seconds. Thread: any. It takes a lock, as admission.h does. */
#pragma once
#include "codec/base/address.h"

#define RJ_TURNSTILE_LISTENERS 16

/* Each is 0 for no limit. */
struct rj_turnstile_limits {
    uint32_t per_s;
    uint32_t per_ip_per_s;
    uint32_t listener_per_s;
    uint32_t listener_connections;
};

enum rj_turnstile_verdict {
    RJ_PASSED,
    RJ_OVER_RATE,
    RJ_OVER_IP_RATE,
    RJ_OVER_LISTENER_RATE,
    RJ_OVER_LISTENER_LIMIT,
};

struct rj_turnstile;

/* NULL when there is no memory. */
struct rj_turnstile *rj_turnstile_create(void);
/* Accepts NULL. */
void rj_turnstile_destroy(struct rj_turnstile *turnstile);

/* One that is refused counts towards no rate. If `listener_connections` is set, each RJ_PASSED is
 * paired with one rj_turnstile_leave. */
enum rj_turnstile_verdict rj_turnstile_pass(struct rj_turnstile *turnstile,
                                            const struct rj_turnstile_limits *limits,
                                            unsigned listener, const struct rj_address *peer,
                                            uint64_t now_ns);
void rj_turnstile_leave(struct rj_turnstile *turnstile, unsigned listener);
