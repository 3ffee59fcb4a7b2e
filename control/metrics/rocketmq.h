/* The metrics that have RocketMQ's names and labels, less its labels for the node. */
#pragma once
#include "control/metrics/ledger.h"
#include "control/metrics/vitals.h"

/* The topic or group under which all that have no series of their own are summed. */
#define RJ_UNNAMED "(other)"

/* `ledger` is open. */
void rj_rocketmq_metrics_put(const struct rj_ledger *ledger, const struct rj_sums *sums,
                             uint64_t now_ms, struct rj_sample_sink *sink);
