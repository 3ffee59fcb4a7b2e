/* Bounds how often something may happen, such as a wrong guess at a secret. Any thread, no locks.
 */
#pragma once
#include "codec/base/address.h"
#include "dataplane/access/permission.h"

/* `burst` at once, and then one for each `interval_ns`. A meter holds the time up to which its
 * allowance is spent, and starts at 0. */
struct rj_allowance {
    uint64_t burst;
    uint64_t interval_ns;
};

/* False if none is left. */
bool rj_allowance_take(struct rj_allowance allowance, _Atomic uint64_t *meter, uint64_t now_ns);

#define RJ_THROTTLE_METERS 16384

/* The failed logins of each pair of a source and an account. Pairs that hash alike share a meter,
 * which only tightens their limit. Starts zeroed, but for a `seed` that no caller can know. */
struct rj_throttle {
    uint64_t seed;
    _Atomic uint64_t meters[RJ_THROTTLE_METERS];
};

/* How logging in has gone on a connection that may try again and again. It starts zeroed. */
struct rj_login_history {
    rj_login proven;           /* The last that worked. */
    _Atomic uint64_t failures; /* A meter. */
};

struct rj_attempt {
    const struct rj_address *from;
    uint64_t account_id;
    struct rj_login_history *connection; /* May be NULL. */
    uint64_t now_ns;
};

/* Whether so many have failed that this one must fail too, whatever its secret. */
bool rj_throttle_bars(struct rj_throttle *throttle, const struct rj_attempt *attempt);
void rj_throttle_note_failure(struct rj_throttle *throttle, const struct rj_attempt *attempt);
