#include "dataplane/kafka/topics.h"

#include "dataplane/access/guard.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/rocketmq/nameserver/bulletin.h"
#include "dataplane/rocketmq/resolve.h"

static struct rj_kafka_topic failure(enum rj_kafka_error error)
{
    return (struct rj_kafka_topic){.error = error};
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
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    if (topic == NULL) {
        return failure(RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION);
    }
    uint64_t perm = actions == RJ_MAY_PUB   ? RJ_PERM_WRITE
                    : actions == RJ_MAY_SUB ? RJ_PERM_READ
                                            : 0;
    return (topic->is.topic.perm & perm) == perm ? (struct rj_kafka_topic){.object = topic}
                                                 : failure(RJ_KAFKA_TOPIC_AUTHORIZATION_FAILED);
}

uint32_t rj_kafka_partition_count(const struct rj_object *topic)
{
    return (uint32_t)rj_topic_queue_count(topic);
}

bool rj_kafka_take_scratch(struct rj_station *at, struct rj_request *req, int32_t topics,
                           uint32_t partitions, size_t bytes_each)
{
    if (topics > RJ_KAFKA_MAX_NAMED || partitions > RJ_KAFKA_MAX_NAMED) {
        (void)rj_kafka_close(req, "it names over %d topics or partitions", RJ_KAFKA_MAX_NAMED);
    } else if ((req->scratch = rj_pool_overdraw(at->pool, partitions * bytes_each)) == NULL) {
        (void)rj_kafka_close(req, "the broker is out of memory");
    }
    return req->scratch != NULL;
}

enum rj_err rj_kafka_create_topic(struct rj_station *at, struct rj_request *req,
                                  struct rj_slice stored_name, uint32_t partitions)
{
    struct rj_definition topic = {.kind = RJ_TOPIC, .name = stored_name};
    topic.topic = (struct rj_topic_settings){
        .read_queues = partitions,
        .write_queues = partitions,
        .perm = RJ_PERM_READ | RJ_PERM_WRITE,
    };
    enum rj_err err = rj_shard_define(at->shard, &topic);
    if (err == RJ_ERR_WAIT) {
        rj_bulletin_detain(at, req, stored_name);
    }
    return err;
}
