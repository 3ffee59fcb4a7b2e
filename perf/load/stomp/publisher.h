/* The workload of STOMP's SENDs, each with a receipt. */
#pragma once
#include "perf/load/flow.h"

/* With `audience`, a message stays in the window until all its subscribers there have it. NULL
 * after a problem. */
struct rj_flow *rj_load_publisher_create(struct rj_session *session, struct rj_flow *audience);
