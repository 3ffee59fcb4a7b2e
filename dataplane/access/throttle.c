#include "dataplane/access/throttle.h"

#include <stdatomic.h>

#include "codec/base/endian.h"
#include "codec/base/random.h"
#include "dataplane/access/rules.h"

/* A connection has far less than its source, so a client that keeps trying an old secret does not
 * bar its neighbours who have the new one. */
static const struct rj_allowance of_connection = {20, RJ_NS_PER_S};
static const struct rj_allowance of_source = {400, RJ_NS_PER_S / 20};

static bool is_left(struct rj_allowance allowance, uint64_t spent_until_ns, uint64_t now_ns)
{
    return spent_until_ns <= now_ns + (allowance.burst - 1) * allowance.interval_ns;
}

bool rj_allowance_take(struct rj_allowance allowance, _Atomic uint64_t *meter, uint64_t now_ns)
{
    for (uint64_t seen = atomic_load(meter); is_left(allowance, seen, now_ns);) {
        if (atomic_compare_exchange_weak(meter, &seen,
                                         rj_max(seen, now_ns) + allowance.interval_ns)) {
            return true;
        }
    }
    return false;
}

/* One IPv6 host can have a whole /64. */
static _Atomic uint64_t *meter_of(struct rj_throttle *throttle, const struct rj_attempt *attempt)
{
    struct rj_slice ip = rj_source_ip(attempt->from);
    uint64_t source = ip.len == 4 ? rj_load_be32(ip.data) : rj_load_be64(attempt->from->ip);
    return &throttle->meters[rj_mix(rj_mix(throttle->seed ^ source) + attempt->account_id) %
                             RJ_THROTTLE_METERS];
}

bool rj_throttle_bars(struct rj_throttle *throttle, const struct rj_attempt *attempt)
{
    return !is_left(of_source, *meter_of(throttle, attempt), attempt->now_ns) ||
           (attempt->connection != NULL &&
            !is_left(of_connection, attempt->connection->failures, attempt->now_ns));
}

void rj_throttle_note_failure(struct rj_throttle *throttle, const struct rj_attempt *attempt)
{
    (void)rj_allowance_take(of_source, meter_of(throttle, attempt), attempt->now_ns);
    if (attempt->connection != NULL) {
        (void)rj_allowance_take(of_connection, &attempt->connection->failures, attempt->now_ns);
    }
}
