/* The last quarter of an hour of rates and levels, for the console's plots. Thread: one at a time.
 */
#pragma once
#include "codec/rocketmq/json_writer.h"
#include "control/metrics/vitals.h"

#define RJ_HISTORY_POINTS 900

struct rj_history;

/* From malloc. NULL when there is no memory. */
struct rj_history *rj_history_create(void);

/* Adds a point for the time between two readings. `fullness` is rj_store_fullness. */
void rj_history_add(struct rj_history *history, const struct rj_vitals *earlier,
                    const struct rj_vitals *later, double fullness);

/* Adds members to an open object: `next`, to pass as `first` in the next call, and `series`, with
 * an array for each figure of the points from `first` on. A latency with no sample is null. */
void rj_history_put(const struct rj_history *history, uint64_t first, struct rj_json_writer *json);
