/* How Kafka's topics and records appear to RocketMQ's clients, and the reverse. docs/kafka.md has
 * the rules. */
#pragma once
#include "codec/kafka/batch.h"
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/record.h"

/* The stored name of a Kafka topic, which may go to `memory`. Empty if it can have none. */
struct rj_slice rj_kafka_topic_to_stored(struct rj_slice name,
                                         uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES]);
/* The reverse. Empty for a topic that Kafka's clients cannot name. */
struct rj_slice rj_kafka_topic_from_stored(struct rj_slice name,
                                           uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES]);

/* Leaves room for what retries and redeliveries add. */
#define RJ_KAFKA_PROPERTIES_BYTES 30720

/* All but the topic and the queue. It borrows from `record`, and its properties go to `memory`. */
struct rj_record rj_kafka_record_to_rocketmq(const struct rj_kafka_record *record,
                                             uint8_t memory[RJ_KAFKA_PROPERTIES_BYTES]);

#define RJ_KAFKA_HEADERS_BYTES (RJ_PROPERTIES_MAX_BYTES + 2048)

/* All but the time and the offset. It borrows from `record` and the inflater, and its headers go to
 * `memory`. RJ_ERR_NO_MEMORY is the only failure. */
RJ_MUST_USE enum rj_err rj_kafka_record_from_rocketmq(const struct rj_record *record,
                                                      struct rj_inflater *inflater,
                                                      uint8_t memory[RJ_KAFKA_HEADERS_BYTES],
                                                      struct rj_kafka_record *out);
