#include "dataplane/rocketmq/resolve.h"

#include <inttypes.h>

#include "dataplane/rocketmq/reply.h"

static struct rj_definition group_topic(struct rj_slice name, uint64_t queues)
{
    struct rj_definition topic = rj_topic_default(name, queues);
    topic.topic.keeps_unread = rj_topic_is_dlq(name);
    return topic;
}

struct rj_definition rj_retry_topic_of(const struct rj_object *group,
                                       uint8_t memory[RJ_GROUP_TOPIC_NAME_MAX_BYTES])
{
    return group_topic(rj_topic_retry_of(group->is.name, memory), group->is.group.retry_queues);
}

struct rj_definition rj_dead_letter_topic_of(const struct rj_object *group,
                                             uint8_t memory[RJ_GROUP_TOPIC_NAME_MAX_BYTES])
{
    return group_topic(rj_topic_dlq_of(group->is.name, memory), 1);
}

bool rj_resolve_definition(struct rj_station *at, struct rj_request *req,
                           const struct rj_definition *definition, enum rj_verdict *verdict)
{
    if (at->number != RJ_COORDINATOR) {
        *verdict = rj_move(req, RJ_COORDINATOR);
        return false;
    }
    enum rj_err err = rj_object_define(at, req, definition);
    if (err == RJ_ERR_FULL) {
        *verdict =
            rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR, "cannot create \"%.*s\": %s",
                      RJ_SLICE_ARGS(definition->name), rj_object_limit_text(definition->kind));
    } else if (err != RJ_OK) {
        *verdict = rj_wait_or_refuse(at, req, err);
    }
    return err == RJ_OK;
}

const struct rj_object *rj_resolve_or_create(struct rj_station *at, struct rj_request *req,
                                             const struct rj_definition *definition,
                                             enum rj_verdict *verdict)
{
    const struct rj_object *object =
        rj_catalog_find(at->catalog, definition->kind, definition->name);
    if (object == NULL) {
        /* A change is never committed at once, so the request always comes back for the result. */
        (void)rj_resolve_definition(at, req, definition, verdict);
    }
    return object;
}

const struct rj_object *rj_resolve_topic(struct rj_station *at, struct rj_request *req,
                                         struct rj_slice name, enum rj_verdict *verdict)
{
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    if (RJ_LIKELY(topic != NULL)) {
        return topic;
    }
    struct rj_definition built_in = {.kind = RJ_TOPIC, .name = name};
    if (rj_topic_describe(at, name, &built_in.topic)) {
        return rj_resolve_or_create(at, req, &built_in, verdict);
    }
    *verdict = rj_refuse_topic(at, req, name);
    return NULL;
}

enum rj_verdict rj_refuse_topic(struct rj_station *at, struct rj_request *req, struct rj_slice name)
{
    return rj_refuse(at, req, RJ_REPLY_TOPIC_NOT_EXIST, "topic \"%.*s\" does not exist",
                     RJ_SLICE_ARGS(name));
}

const struct rj_object *rj_resolve_group(struct rj_station *at, struct rj_request *req,
                                         struct rj_slice name, bool creates,
                                         enum rj_verdict *verdict)
{
    const struct rj_object *group = rj_catalog_find(at->catalog, RJ_GROUP, name);
    if (group != NULL) {
        return group;
    }
    const char *problem = rj_group_name_problem(name);
    if (problem != NULL || !creates ||
        !(at->broker->auto_create_groups || rj_slice_equal(name, RJ_LITERAL(RJ_TOOLS_GROUP)))) {
        *verdict = rj_refuse(at, req, RJ_REPLY_SUBSCRIPTION_GROUP_NOT_EXIST,
                             "consumer group \"%.*s\" does not exist%s%s",
                             RJ_SLICE_ARGS(rj_slice_of(name.data, rj_min(name.len, 128))),
                             problem != NULL ? ": " : "", problem != NULL ? problem : "");
        return NULL;
    }
    struct rj_definition definition = rj_group_default(name);
    return rj_resolve_or_create(at, req, &definition, verdict);
}

bool rj_resolve_queue_id(struct rj_station *at, struct rj_request *req,
                         const struct rj_object *topic, int32_t queue_id, uint64_t count,
                         enum rj_verdict *verdict)
{
    if (RJ_LIKELY(queue_id >= 0 && (uint64_t)queue_id < count)) {
        return true;
    }
    *verdict = rj_refuse(at, req, RJ_REPLY_INVALID_PARAMETER,
                         "queueId %d is not one of the %" PRIu64 " queues of topic \"%.*s\"",
                         queue_id, count, RJ_SLICE_ARGS(topic->is.name));
    return false;
}

struct rj_queue *rj_resolve_queue(struct rj_station *at, struct rj_request *req,
                                  const struct rj_object *topic, int32_t queue_id, uint64_t count,
                                  enum rj_verdict *verdict)
{
    uint64_t key = rj_queue_key(topic->id, (uint32_t)queue_id);
    if (!rj_resolve_queue_id(at, req, topic, queue_id, count, verdict) ||
        !rj_resolve_owner(at, req, key, verdict)) {
        return NULL;
    }
    struct rj_queue *queue = rj_shard_queue(at->shard, key);
    if (queue == NULL) {
        *verdict = rj_wait_or_refuse(at, req, RJ_ERR_BUDGET);
    }
    return queue;
}
