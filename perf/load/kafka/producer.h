/* The workload that sends one batch in each Produce, with acks=all, to the partitions in turn. */
#pragma once
#include "perf/load/flow.h"

/* NULL with the session's problem set. */
struct rj_flow *rj_load_producer_create(struct rj_session *session);
