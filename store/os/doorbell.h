/* Wakes a thread that may be asleep. Any thread rings; one owner listens.
 * The owner calls rj_doorbell_reset, looks for work, and sleeps only if rj_doorbell_try_sleep lets
 * it. Every step is an exchange on one word, so what was published before a ring is seen by the
 * turn that follows the next reset, and no ring is lost. */
#pragma once
#include <stdatomic.h>

#include "codec/base/error.h"

enum rj_doorbell_state {
    RJ_DOORBELL_AWAKE,
    RJ_DOORBELL_RUNG,
    RJ_DOORBELL_ASLEEP
};

/* A zeroed doorbell serves an owner that never sleeps, such as a test that steps by hand. */
struct rj_doorbell {
    _Atomic int state;
    int fd; /* An eventfd that turns readable when a sleeping owner is rung. */
} RJ_CACHE_ALIGNED;

RJ_MUST_USE enum rj_err rj_doorbell_init(struct rj_doorbell *bell);
void rj_doorbell_fini(struct rj_doorbell *bell);
void rj_doorbell_ring(struct rj_doorbell *bell);

static inline void rj_doorbell_reset(struct rj_doorbell *bell)
{
    /* Acquires what the exchange in rj_doorbell_ring released. */
    (void)atomic_exchange(&bell->state, RJ_DOORBELL_AWAKE);
}

/* False when the bell rang since the last reset. */
static inline bool rj_doorbell_try_sleep(struct rj_doorbell *bell)
{
    int awake = RJ_DOORBELL_AWAKE;
    return atomic_compare_exchange_strong(&bell->state, &awake, RJ_DOORBELL_ASLEEP);
}

/* For an owner with no reactor: sleeps, if it may, until a ring or for `timeout_ms`. */
void rj_doorbell_wait(struct rj_doorbell *bell, int timeout_ms);
/* The same, but it also wakes when `fd` has one of poll's `events`, and returns those. */
short rj_doorbell_wait_on(struct rj_doorbell *bell, int fd, short events, int timeout_ms);
