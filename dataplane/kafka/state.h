/* What the Kafka processors keep in memory only.
 * Thread: as each member says. */
#pragma once
#include "codec/kafka/mapping.h"
#include "dataplane/core/plant.h"
#include "dataplane/dispatch/slow_lane.h"
#include "dataplane/kafka/cluster/chart.h"
#include "dataplane/kafka/groups/groups.h"

/* Room for turning one stored message into a record. Only the pages that are used take memory. */
struct rj_kafka_converter {
    struct rj_inflater inflater;
    uint8_t headers[RJ_KAFKA_HEADERS_BYTES];
    uint8_t stored[RJ_MAX_APPEND_BYTES];
};

struct rj_kafka {
    struct rj_kafka_groups groups;
    struct rj_kafka_cluster cluster;
    _Atomic uint64_t producer_ids_made;
    /* Each thread's own, by its station's number. */
    struct rj_inflater io_inflaters[RJ_MAX_CORES];
    struct rj_inflater worker_inflaters[RJ_MAX_SLOW_LANE_WORKERS];
    struct rj_kafka_converter *converters[RJ_MAX_CORES]; /* Made on first use. */
};

static inline struct rj_kafka *rj_kafka_of(const struct rj_station *at)
{
    return at->plant->kafka;
}
