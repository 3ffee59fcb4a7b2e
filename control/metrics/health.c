#include "control/metrics/health.h"

#include <stdio.h>

#include "store/os/report.h"

void rj_health_judge(struct rj_health *health, const struct rj_vitals *earlier,
                     const struct rj_vitals *later, uint64_t patience)
{
    char problem[RJ_HEALTH_TEXT_BYTES] = "";
    /* A flush that only followers have yet to confirm is not pending. */
    bool disk_stands = earlier->sums.pending_flushes > 0 && later->sums.pending_flushes > 0 &&
                       later->sums.durable == earlier->sums.durable;
    health->disk_stalls = disk_stands ? health->disk_stalls + 1 : 0;
    if (health->disk_stalls >= patience) {
        (void)snprintf(problem, sizeof problem, "the disk does not finish a write of the log");
    }
    /* Second, since a writer that hangs makes the disk seem to. */
    for (unsigned i = 0; i < later->core_count; i++) {
        bool stands = later->cores[i].turns == earlier->cores[i].turns;
        health->core_stalls[i] = stands ? health->core_stalls[i] + 1 : 0;
        if (health->core_stalls[i] >= patience) {
            (void)snprintf(problem, sizeof problem, "core %u does not run", i);
        }
    }
    if (strcmp(problem, health->problem) == 0) {
        return;
    }
    if (problem[0] != '\0') {
        rj_report(RJ_ERROR, "unhealthy: %s", problem);
    } else {
        rj_report(RJ_INFO, "healthy again");
    }
    memcpy(health->problem, problem, sizeof problem);
}
