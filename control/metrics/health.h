/* Decides from readings of the vitals whether a core or the disk hangs. It counts readings rather
 * than time, so a pause of the whole machine is not a hang. Thread: one owner. */
#pragma once
#include "control/metrics/vitals.h"

#define RJ_HEALTH_TEXT_BYTES 96

/* Starts zeroed. */
struct rj_health {
    uint64_t core_stalls[RJ_MAX_CORES]; /* Readings in a row without progress. */
    uint64_t disk_stalls;
    char problem[RJ_HEALTH_TEXT_BYTES]; /* Empty while all is well. */
};

/* A part hangs once it has made no progress in `patience` readings. Changes are reported. */
void rj_health_judge(struct rj_health *health, const struct rj_vitals *earlier,
                     const struct rj_vitals *later, uint64_t patience);
