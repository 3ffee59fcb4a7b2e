/* Topics and partitions as Kafka's clients name them. Thread: any station's. */
#pragma once
#include "codec/kafka/mapping.h"
#include "dataplane/core/request.h"

/* The most partitions, and the most topics, that one request may name. */
#define RJ_KAFKA_MAX_NAMED 16384

/* This broker's number, in Metadata and wherever else a response names a node. */
#define RJ_KAFKA_NODE_ID 1

struct rj_kafka_topic {
    const struct rj_object *object; /* NULL unless `error` is RJ_KAFKA_OK. */
    enum rj_kafka_error error;
};

/* Finds a topic on which the request has one of `actions`, which are those of permission.h. For
 * RJ_MAY_PUB or RJ_MAY_SUB alone, the topic's own permission must agree. */
struct rj_kafka_topic rj_kafka_find_topic(const struct rj_station *at, const struct rj_request *req,
                                          struct rj_slice name, unsigned actions);

uint32_t rj_kafka_partition_count(const struct rj_object *topic);

/* The dispatcher that owns the queue. */
static inline unsigned rj_kafka_owner(const struct rj_station *at, uint64_t queue_key)
{
    return at->dispatcher_count > 1 ? rj_key_shard(queue_key, at->dispatcher_count) : 0;
}

/* Gives the partition's queue, or the topic's error or its own. */
static inline enum rj_kafka_error rj_kafka_find_partition(struct rj_kafka_topic topic,
                                                          int32_t index, uint64_t *queue_key)
{
    if (topic.object == NULL) {
        return topic.error;
    }
    *queue_key = rj_queue_key(topic.object->id, (uint32_t)index);
    return (uint32_t)index < rj_kafka_partition_count(topic.object)
               ? RJ_KAFKA_OK
               : RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
}

/* Gives the request a scratch with `bytes_each` for each partition that it names. False when it has
 * been refused, and then the verdict is RJ_DONE. */
RJ_MUST_USE bool rj_kafka_take_scratch(struct rj_station *at, struct rj_request *req,
                                       int32_t topics, uint32_t partitions, size_t bytes_each);

/* On the coordinator: as rj_shard_define, for a topic that may be read and written. After
 * RJ_ERR_WAIT give RJ_RETRY. */
RJ_MUST_USE enum rj_err rj_kafka_create_topic(struct rj_station *at, struct rj_request *req,
                                              struct rj_slice stored_name, uint32_t partitions);
