/* The calls that prepare a run on Kafka's protocol, and what its workloads share. */
#pragma once
#include "codec/kafka/frame.h"
#include "perf/load/admin.h"
#include "perf/load/flow.h"

/* Bounds a request, without its records or its list of partitions. */
#define RJ_LOAD_KAFKA_HEAD_BYTES (128 + RJ_SESSION_NAME_BYTES)

/* Creates the topic if the options call for that, and waits until the broker serves the run's
 * partitions. Fills one range for each of them, unless `out` is NULL. */
RJ_MUST_USE bool rj_load_kafka_prepare(struct rj_session *session, struct rj_queue_range *out);

void rj_load_kafka_begin(struct rj_kafka_writer *writer, struct rj_builder *out,
                         const struct rj_kafka_header *header);

/* Reads the response to a request like `header`, whatever its correlation id. */
RJ_MUST_USE bool rj_load_kafka_read(struct rj_slice frame, struct rj_kafka_header header,
                                    const struct rj_kafka_layout *layout, void *out);
#define RJ_LOAD_KAFKA_READ(frame, header, name, out) \
    rj_load_kafka_read(frame, header, &rj_kafka_##name##_layout, RJ_KAFKA_AS(name, out))
