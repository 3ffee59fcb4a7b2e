/* The workload of STOMP's subscribers, each on a connection of its own. It times every delivery. */
#pragma once
#include "perf/load/flow.h"

/* NULL after a problem. */
struct rj_flow *rj_load_audience_create(struct rj_session *session);

/* Whether it has had enough of the `sent` messages for one more to fit in the windows. If not, it
 * offers the publisher's links once half of the windows are free. */
bool rj_load_audience_has_room(struct rj_flow *flow, struct rj_flow *publisher, uint64_t sent);
