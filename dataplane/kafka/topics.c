#include "dataplane/kafka/topics.h"

#include "dataplane/access/guard.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"

static struct rj_kafka_topic failure(enum rj_kafka_error error)
{
    return (struct rj_kafka_topic){.error = error};
}

struct rj_kafka_topic rj_kafka_look_up_topic(const struct rj_station *at, struct rj_slice name)
{
    const struct rj_object *object = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    struct rj_kafka_topic topic = {.object = object, .listing = object};
    if (RJ_UNLIKELY(rj_kafka_is_clustered(&at->plant->settings))) {
        topic.listing = rj_chart_table(at->catalog, name);
        topic.self = rj_kafka_of(at)->cluster.self;
    }
    if (RJ_UNLIKELY(object == NULL)) {
        topic.error = topic.listing != NULL ? RJ_KAFKA_NOT_LEADER_OR_FOLLOWER
                                            : RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    return topic;
}

enum rj_kafka_error rj_kafka_produce_error(const struct rj_station *at, enum rj_err err)
{
    switch (err) {
    case RJ_ERR_NOT_LEADER:
        return RJ_KAFKA_NOT_LEADER_OR_FOLLOWER;
    case RJ_ERR_TOO_FEW_REPLICAS:
        /* Producers retry on that error without asking who leads, which another may by now. */
        return rj_plant_is_lost(at->plant) ? RJ_KAFKA_NOT_LEADER_OR_FOLLOWER
                                           : RJ_KAFKA_NOT_ENOUGH_REPLICAS;
    case RJ_ERR_UNCONFIRMED:
        return RJ_KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND;
    default:
        return RJ_KAFKA_STORAGE_ERROR;
    }
}

struct rj_kafka_topic rj_kafka_find_topic(const struct rj_station *at, const struct rj_request *req,
                                          struct rj_slice name, unsigned actions)
{
    uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
    name = rj_kafka_topic_to_stored(name, memory);
    if (name.len == 0 || rj_topic_is_reserved(name)) {
        return failure(RJ_KAFKA_INVALID_TOPIC);
    }
    if (!rj_guard_check(at, req, RJ_ON_TOPIC, name, actions)) {
        return failure(RJ_KAFKA_TOPIC_AUTHORIZATION_FAILED);
    }
    struct rj_kafka_topic topic = rj_kafka_look_up_topic(at, name);
    enum rj_err standing = rj_plant_standing(at->plant);
    if (RJ_UNLIKELY(standing != RJ_OK)) {
        topic.aside = (int16_t)(actions == RJ_MAY_PUB ? rj_kafka_produce_error(at, standing)
                                                      : RJ_KAFKA_NOT_LEADER_OR_FOLLOWER);
    }
    if (topic.object == NULL) {
        return topic;
    }
    uint64_t perm = actions == RJ_MAY_PUB   ? RJ_PERM_WRITE
                    : actions == RJ_MAY_SUB ? RJ_PERM_READ
                                            : 0;
    return (topic.object->is.topic.perm & perm) == perm
               ? topic
               : failure(RJ_KAFKA_TOPIC_AUTHORIZATION_FAILED);
}

const struct rj_object *rj_kafka_next_listing(const struct rj_station *at,
                                              struct rj_directory_walk *walk)
{
    return rj_kafka_is_clustered(&at->plant->settings)
               ? rj_chart_next_table(at->catalog, walk)
               : rj_catalog_next(at->catalog, RJ_TOPIC, walk);
}

uint32_t rj_kafka_partition_count(const struct rj_object *listing)
{
    return listing == NULL                ? 0
           : listing->is.kind == RJ_CHART ? rj_kafka_table_count(listing->is.text)
                                          : (uint32_t)rj_topic_queue_count(listing);
}

enum rj_kafka_error rj_kafka_find_led_partition(const struct rj_object *object,
                                                const struct rj_object *table, uint16_t self,
                                                int32_t index, uint64_t *queue_key)
{
    struct rj_kafka_run place;
    if (!rj_kafka_table_find(rj_chart_runs(table), (uint32_t)index, &place)) {
        return table != NULL ? RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION
                             : RJ_KAFKA_NOT_LEADER_OR_FOLLOWER;
    }
    *queue_key = rj_queue_key(object->id, place.first_queue);
    /* A topic that has been created anew waits for the controller, which may number it anew. */
    return place.holding.node == self && place.holding.topic_id == object->id &&
                   place.first_queue < rj_topic_queue_count(object)
               ? RJ_KAFKA_OK
               : RJ_KAFKA_NOT_LEADER_OR_FOLLOWER;
}

enum rj_kafka_error rj_kafka_find_offsets(const struct rj_station *at, struct rj_kafka_topic topic,
                                          int32_t index, uint64_t *queue_key)
{
    if (topic.listing == topic.object) {
        return rj_kafka_find_partition(topic, index, queue_key);
    }
    struct rj_kafka_run place;
    if (!rj_kafka_table_find(rj_chart_runs(topic.listing), (uint32_t)index, &place)) {
        return RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    uint8_t memory[RJ_CHART_NAME_BYTES];
    struct rj_slice shelf =
        rj_chart_shelf_name(rj_chart_topic_of(topic.listing), place.holding, memory);
    const struct rj_object *keeper = place.holding.node == topic.self
                                         ? rj_catalog_get(at->catalog, place.holding.topic_id)
                                         : rj_catalog_find(at->catalog, RJ_CHART, shelf);
    if (keeper == NULL) {
        return RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    *queue_key = rj_queue_key(keeper->id, place.first_queue);
    return RJ_KAFKA_OK;
}

bool rj_kafka_check_named(struct rj_request *req, int32_t topics, uint64_t partitions)
{
    bool few = topics <= RJ_KAFKA_MAX_NAMED && partitions <= RJ_KAFKA_MAX_NAMED;
    if (!few) {
        (void)rj_kafka_close(req, "it names over %d topics or partitions", RJ_KAFKA_MAX_NAMED);
    }
    return few;
}

bool rj_kafka_take_scratch(struct rj_station *at, struct rj_request *req, int32_t topics,
                           uint32_t partitions, size_t bytes_each)
{
    if (!rj_kafka_check_named(req, topics, partitions)) {
        return false;
    }
    /* It can be hundreds of times the frame, so credit is no bound. */
    size_t bytes = partitions * bytes_each;
    if (!rj_station_can_reply(at, bytes) ||
        (req->scratch = rj_pool_overdraw(at->pool, bytes)) == NULL) {
        (void)rj_kafka_close(req, "the broker is out of memory");
    }
    return req->scratch != NULL;
}
