/* Topics and partitions as Kafka's clients name them. Thread: any station's. */
#pragma once
#include "codec/kafka/mapping.h"
#include "dataplane/core/objects.h"
#include "dataplane/kafka/cluster/chart.h"

/* The most partitions, and the most topics, that one request may name. */
#define RJ_KAFKA_MAX_NAMED 16384

struct rj_kafka_topic {
    const struct rj_object *object; /* This broker's. NULL unless `error` is RJ_KAFKA_OK. */
    /* What numbers its partitions: the object, or in a cluster its table. With a table and no
     * object, the error is NOT_LEADER_OR_FOLLOWER. A new topic has no table for a moment. */
    const struct rj_object *listing;
    enum rj_kafka_error error;
    uint16_t self; /* In a cluster, this broker's node. */
    int16_t aside; /* What its partitions get while the broker may not serve its queues, or 0. */
};

/* Finds a topic on which the request has one of `actions`, which are those of permission.h. For
 * RJ_MAY_PUB or RJ_MAY_SUB alone, the topic's own permission must agree. */
struct rj_kafka_topic rj_kafka_find_topic(const struct rj_station *at, const struct rj_request *req,
                                          struct rj_slice name, unsigned actions);

/* The same by its stored name, whatever the rights. */
struct rj_kafka_topic rj_kafka_look_up_topic(const struct rj_station *at, struct rj_slice name);

/* What the partitions of a Produce get when the store gives `err`. */
enum rj_kafka_error rj_kafka_produce_error(const struct rj_station *at, enum rj_err err);

/* The next listing of all, or NULL. Its stored name may be one that Kafka's clients do not see. */
const struct rj_object *rj_kafka_next_listing(const struct rj_station *at,
                                              struct rj_directory_walk *walk);

static inline struct rj_slice rj_kafka_listed_name(const struct rj_object *listing)
{
    return listing->is.kind == RJ_CHART ? rj_chart_topic_of(listing) : listing->is.name;
}

/* A broker besides this one that has queues of the topic. Its node is 0 if there is none. */
static inline struct rj_kafka_holding rj_kafka_held_elsewhere(struct rj_kafka_topic topic)
{
    return rj_kafka_table_other_holding(
        rj_chart_runs(topic.listing != topic.object ? topic.listing : NULL), topic.self);
}

/* It is 0 for NULL. */
uint32_t rj_kafka_partition_count(const struct rj_object *listing);

/* The half of rj_kafka_find_partition for a cluster. `table` may be NULL. */
enum rj_kafka_error rj_kafka_find_led_partition(const struct rj_object *object,
                                                const struct rj_object *table, uint16_t self,
                                                int32_t index, uint64_t *queue_key);

/* Gives the partition's queue on this broker, or the topic's error or its own. */
static inline enum rj_kafka_error rj_kafka_find_partition(struct rj_kafka_topic topic,
                                                          int32_t index, uint64_t *queue_key)
{
    if (RJ_UNLIKELY(topic.aside != RJ_KAFKA_OK)) {
        return topic.aside;
    }
    if (topic.object == NULL) {
        return topic.error;
    }
    if (RJ_UNLIKELY(topic.listing != topic.object)) {
        return rj_kafka_find_led_partition(topic.object, topic.listing, topic.self, index,
                                           queue_key);
    }
    *queue_key = rj_queue_key(topic.object->id, (uint32_t)index);
    return (uint32_t)index < rj_topic_queue_count(topic.object)
               ? RJ_KAFKA_OK
               : RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
}

/* On the broker that coordinates groups: the same for the queue that keeps their offsets in a
 * partition, which may be another broker's. */
enum rj_kafka_error rj_kafka_find_offsets(const struct rj_station *at, struct rj_kafka_topic topic,
                                          int32_t index, uint64_t *queue_key);

/* False when the request names too many. It has then been refused, and the verdict is RJ_DONE. */
RJ_MUST_USE bool rj_kafka_check_named(struct rj_request *req, int32_t topics, uint64_t partitions);
/* The same, and it gives the request a scratch with `bytes_each` for each partition, unless memory
 * is short. That is from the station's pool, so the request must not go on to wait for the pool. */
RJ_MUST_USE bool rj_kafka_take_scratch(struct rj_station *at, struct rj_request *req,
                                       int32_t topics, uint32_t partitions, size_t bytes_each);
