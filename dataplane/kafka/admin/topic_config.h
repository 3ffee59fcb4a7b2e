/* The configs of a topic, by Kafka's names. Each is honoured, or has one value and refuses others.
 * Thread: any station's. */
#pragma once
#include "codec/base/number.h"
#include "dataplane/kafka/admin/outcomes.h"

struct rj_kafka_config {
    struct rj_slice name;
    struct rj_slice value; /* It may point to `memory`. */
    enum rj_kafka_config_source source;
    uint8_t memory[RJ_NUMBER_MAX_BYTES];
};

/* By index from 0; false after the last. */
bool rj_kafka_topic_config(const struct rj_station *at, const struct rj_topic_settings *topic,
                           unsigned index, struct rj_kafka_config *out);

/* Makes one change to `topic`. On false it has failed the item. */
RJ_MUST_USE bool rj_kafka_amend_topic(const struct rj_station *at, struct rj_topic_settings *topic,
                                      struct rj_kafka_amendment change,
                                      struct rj_kafka_outcome *outcome);
/* Replaces all of its configs with `settings`, in the same way. */
RJ_MUST_USE bool rj_kafka_configure_topic(const struct rj_station *at,
                                          struct rj_topic_settings *topic,
                                          struct rj_kafka_array settings,
                                          struct rj_kafka_outcome *outcome);
