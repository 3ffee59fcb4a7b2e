#include "dataplane/rocketmq/resolve.h"

#include <inttypes.h>

#include "dataplane/rocketmq/nameserver/bulletin.h"
#include "dataplane/rocketmq/reply.h"

enum {
    DEFAULT_MAX_RETRIES = 16,
    DEFAULT_TIMEOUT_MINUTES = 15,
    CLUSTER_TOPIC_QUEUES = 16
};

/* The topics that exist without being created. They are stored when they are first used. */
enum built_in {
    AUTO_CREATE_TOPIC,
    CLUSTER_TOPIC, /* By its route tools and the proxy find a cluster's brokers. */
    TRACE_TOPIC,
    BROKER_TOPIC,
    REPLY_TOPIC,
    BUILT_IN_COUNT
};

/* False if the broker's settings leave it out. The name may go to `memory`. */
static bool define_built_in(const struct rj_broker_settings *broker, enum built_in which,
                            uint8_t memory[RJ_GROUP_TOPIC_NAME_MAX_BYTES],
                            struct rj_definition *out)
{
    struct rj_builder name = rj_builder_over(memory, RJ_GROUP_TOPIC_NAME_MAX_BYTES);
    *out = (struct rj_definition){.kind = RJ_TOPIC};
    out->topic.perm = RJ_PERM_READ | RJ_PERM_WRITE;
    out->topic.read_queues = 1;
    bool exists = true;
    switch (which) {
    case AUTO_CREATE_TOPIC:
        out->name = RJ_LITERAL(RJ_AUTO_CREATE_TOPIC);
        out->topic.perm |= RJ_PERM_INHERIT;
        out->topic.read_queues = broker->default_queues;
        exists = broker->auto_create_topics;
        break;
    case CLUSTER_TOPIC:
        out->name = rj_slice_of_text(broker->cluster);
        out->topic.read_queues = CLUSTER_TOPIC_QUEUES;
        break;
    case TRACE_TOPIC:
        out->name = RJ_LITERAL(RJ_TRACE_TOPIC);
        break;
    case BROKER_TOPIC:
        out->name = rj_slice_of_text(broker->name);
        exists = strcmp(broker->name, broker->cluster) != 0;
        break;
    default:
        rj_builder_put(&name, rj_slice_of_text(broker->cluster));
        rj_builder_put(&name, RJ_LITERAL(RJ_REPLY_TOPIC_SUFFIX));
        out->name = rj_builder_slice(&name);
    }
    out->topic.write_queues = out->topic.read_queues;
    return exists;
}

static bool describe_built_in(const struct rj_broker_settings *broker, struct rj_slice name,
                              struct rj_topic_settings *out)
{
    uint8_t memory[RJ_GROUP_TOPIC_NAME_MAX_BYTES];
    for (unsigned which = 0; which < BUILT_IN_COUNT; which++) {
        struct rj_definition topic;
        if (define_built_in(broker, which, memory, &topic) && rj_slice_equal(topic.name, name)) {
            *out = topic.topic;
            return true;
        }
    }
    *out = (struct rj_topic_settings){0};
    return false;
}

bool rj_topic_is_built_in(const struct rj_broker_settings *broker, struct rj_slice name)
{
    return describe_built_in(broker, name, &(struct rj_topic_settings){0});
}

bool rj_topic_next(const struct rj_catalog *catalog, const struct rj_broker_settings *broker,
                   struct rj_topic_walk *walk, struct rj_definition *out)
{
    while (walk->built_in < BUILT_IN_COUNT) {
        if (define_built_in(broker, walk->built_in++, walk->name, out)) {
            const struct rj_object *stored = rj_catalog_find(catalog, RJ_TOPIC, out->name);
            *out = stored != NULL ? stored->is : *out;
            return true;
        }
    }
    for (const struct rj_object *topic;
         (topic = rj_catalog_next(catalog, RJ_TOPIC, &walk->stored)) != NULL;) {
        if (!describe_built_in(broker, topic->is.name, &out->topic)) {
            *out = topic->is;
            return true;
        }
    }
    return false;
}

bool rj_topic_describe(const struct rj_station *at, struct rj_slice name,
                       struct rj_topic_settings *out)
{
    const struct rj_object *topic = rj_catalog_find(at->catalog, RJ_TOPIC, name);
    if (topic == NULL) {
        return describe_built_in(at->broker, name, out);
    }
    *out = topic->is.topic;
    return true;
}

struct rj_definition rj_group_default(struct rj_slice name)
{
    struct rj_definition group = {.kind = RJ_GROUP, .name = name};
    group.group = (struct rj_group_settings){
        .retry_queues = 1,
        .max_retries = DEFAULT_MAX_RETRIES,
        .broker_id_when_slow = 1,
        .timeout_minutes = DEFAULT_TIMEOUT_MINUTES,
    };
    return group;
}

static struct rj_definition group_topic(struct rj_slice name, uint64_t queues)
{
    struct rj_definition topic = {.kind = RJ_TOPIC, .name = name};
    topic.topic = (struct rj_topic_settings){
        .read_queues = queues,
        .write_queues = queues,
        .perm = RJ_PERM_READ | RJ_PERM_WRITE,
        .keeps_unread = rj_topic_is_dlq(name),
    };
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
    enum rj_err err = rj_shard_define(at->shard, definition);
    if (err == RJ_ERR_WAIT && definition->kind == RJ_TOPIC) {
        rj_bulletin_detain(at, req, definition->name);
    }
    if (err == RJ_ERR_FULL) {
        *verdict =
            rj_refuse(at, req, RJ_REPLY_SYSTEM_ERROR,
                      "cannot create \"%.*s\": %s or memory.budget is reached",
                      RJ_SLICE_ARGS(definition->name),
                      definition->kind == RJ_TOPIC ? "broker.max_topics" : "broker.max_groups");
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
    if (describe_built_in(at->broker, name, &built_in.topic)) {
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

struct rj_slice rj_subscription_name(const struct rj_object *group, struct rj_slice topic,
                                     uint8_t memory[RJ_SUBSCRIPTION_NAME_BYTES])
{
    struct rj_builder name = rj_builder_over(memory, RJ_SUBSCRIPTION_NAME_BYTES);
    rj_builder_le64(&name, group->id);
    rj_builder_put(&name, topic);
    return rj_builder_slice(&name);
}
