/* The machine's clocks. Only the loops around the roles read them; roles are handed the time. */
#pragma once
#include <pthread.h>

#include "codec/base/basics.h"

struct rj_time rj_clock_read(void);
uint64_t rj_clock_mono_ns(void);

/* Waits for a condition variable. False once the monotonic clock has passed `deadline_ns`. */
bool rj_clock_wait_before(pthread_cond_t *changed, pthread_mutex_t *lock, uint64_t deadline_ns);

/* Paces a loop that retries, off the request path: false once the monotonic clock has passed
 * `deadline_ns`, and otherwise true after a short sleep. */
bool rj_clock_nap_before(uint64_t deadline_ns);
