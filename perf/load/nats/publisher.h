/* The workload that publishes to a stream of NATS JetStream, and awaits each acknowledgement. */
#pragma once
#include "perf/load/flow.h"

/* Unless the options forbid it, it first creates the stream, with a file store. NULL on a problem.
 */
struct rj_flow *rj_load_nats_publisher_create(struct rj_session *session);
