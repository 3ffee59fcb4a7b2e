/* The calls that prepare a run, one at a time. No other connection is open meanwhile. */
#pragma once
#include "perf/load/session.h"

/* The offsets that a queue holds: from `min` up to, and without, `max`. */
struct rj_queue_range {
    uint64_t min;
    uint64_t max;
};

/* Completes the session's broker, and creates the topic there if the options call for that. */
RJ_MUST_USE bool rj_admin_prepare(struct rj_session *session);

/* Fills one range for each of the run's queues. */
RJ_MUST_USE bool rj_admin_read_ranges(struct rj_session *session, struct rj_queue_range *out);
