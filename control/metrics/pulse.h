/* A thread that reads the vitals each second, judges health and keeps the history. Thread: any. */
#pragma once
#include "control/metrics/health.h"
#include "control/metrics/history.h"

struct rj_pulse;

/* The thread has the caller's CPUs. A failure is reported. */
RJ_MUST_USE enum rj_err rj_pulse_create(struct rj_dataplane *dataplane, uint64_t stall_ns,
                                        const cpu_set_t *cpus, struct rj_pulse **out);
void rj_pulse_destroy(struct rj_pulse *pulse);

/* If not, `problem` says why. */
bool rj_pulse_is_healthy(struct rj_pulse *pulse, char problem[RJ_HEALTH_TEXT_BYTES]);
/* rj_store_fullness, as last read. */
double rj_pulse_fullness(struct rj_pulse *pulse);
/* As rj_history_put. */
void rj_pulse_put_history(struct rj_pulse *pulse, uint64_t first, struct rj_json_writer *json);
