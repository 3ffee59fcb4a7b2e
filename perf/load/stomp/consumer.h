/* The workload that drains a STOMP queue of --count messages, with `ack:auto`. */
#pragma once
#include "perf/load/flow.h"

/* NULL on a problem. */
struct rj_flow *rj_load_consumer_create(struct rj_session *session);
