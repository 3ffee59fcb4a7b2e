/* The workload that reads a topic's backlog with Fetch: one partition in each request, and one
 * request in flight for each partition. */
#pragma once
#include "perf/load/flow.h"

/* NULL with the session's problem set. */
struct rj_flow *rj_load_fetcher_create(struct rj_session *session);
