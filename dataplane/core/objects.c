#include "dataplane/core/objects.h"

#include "dataplane/rocketmq/nameserver/bulletin.h"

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
    *out = rj_topic_default(RJ_LITERAL(""), 1);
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

struct rj_slice rj_subscription_name(const struct rj_object *group, struct rj_slice topic,
                                     uint8_t memory[RJ_SUBSCRIPTION_NAME_BYTES])
{
    struct rj_builder name = rj_builder_over(memory, RJ_SUBSCRIPTION_NAME_BYTES);
    rj_builder_le64(&name, group->id);
    rj_builder_put(&name, topic);
    return rj_builder_slice(&name);
}

enum rj_err rj_object_define(struct rj_station *at, struct rj_request *req,
                             const struct rj_definition *definition)
{
    enum rj_err err = rj_shard_define(at->shard, definition);
    if (err == RJ_ERR_WAIT && definition->kind == RJ_TOPIC && !definition->topic.transient) {
        rj_bulletin_detain(at, req, definition->name);
    }
    return err;
}

enum rj_verdict rj_objects_announce(struct rj_station *at, struct rj_request *req, rj_step_fn *then)
{
    req->step = then;
    rj_bulletin_detain(at, req, RJ_LITERAL("")); /* All are committed, so it need name none. */
    return rj_move(req, RJ_COORDINATOR);
}

const char *rj_object_limit_text(enum rj_object_kind kind)
{
    return kind == RJ_TOPIC ? "broker.max_topics or memory.budget is reached"
                            : "broker.max_groups or memory.budget is reached";
}
