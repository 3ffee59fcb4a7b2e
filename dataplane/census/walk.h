/* The dispatchers' part in a census. */
#pragma once
#include "dataplane/census/census.h"

/* The request's `state`. It starts zeroed, but for the census. */
struct rj_census_walk {
    struct rj_census *census;
    uint64_t patient_until_ns; /* After it, times are estimated rather than read from the disk. */
    uint64_t oldest_position;
    size_t topic;
    uint32_t queue;
    /* Within the queue: its own figures, then each group's offset, then what each was handed. */
    enum {
        RJ_WALK_QUEUE,
        RJ_WALK_OFFSETS,
        RJ_WALK_READINGS
    } part;
    uint64_t next_group_id;
    uint64_t retained;
};

rj_step_fn rj_census_walk;
