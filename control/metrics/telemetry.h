/* Serves the metrics on DPDK's telemetry socket, from DPDK's threads. */
#pragma once
#include "store/base/counter.h"

typedef void rj_collect_fn(void *context, struct rj_sample_sink *sink);

/* DPDK cannot forget a command, so NULL makes them fail instead. It waits for one under way. */
void rj_telemetry_serve(rj_collect_fn *collect, void *context);
