/* Topics and groups as every protocol knows them: which exist, and how one is made.
 * Thread: any RCU reader, but for the changes, which are the coordinator's. */
#pragma once
#include "codec/rocketmq/names.h"
#include "dataplane/core/request.h"

#define RJ_REPLY_TOPIC_SUFFIX "_REPLY_TOPIC"

/* Describes a stored topic, or a built-in one, which is stored when it is first used. */
bool rj_topic_describe(const struct rj_station *at, struct rj_slice name,
                       struct rj_topic_settings *out);

/* A walk over all those topics, which starts zeroed and ends as a directory's does. */
struct rj_topic_walk {
    unsigned built_in;
    struct rj_directory_walk stored;
    uint8_t name[RJ_GROUP_TOPIC_NAME_MAX_BYTES];
};
/* False at the end. The name in `out` is valid until the next call. */
bool rj_topic_next(const struct rj_catalog *catalog, const struct rj_broker_settings *broker,
                   struct rj_topic_walk *walk, struct rj_definition *out);

bool rj_topic_is_built_in(const struct rj_broker_settings *broker, struct rj_slice name);

/* The queues that hold or may get messages. */
static inline uint64_t rj_topic_queue_count(const struct rj_object *topic)
{
    return rj_max(topic->is.topic.read_queues, topic->is.topic.write_queues);
}

#define RJ_SUBSCRIPTION_NAME_BYTES (8 + RJ_GROUP_TOPIC_NAME_MAX_BYTES)

/* The catalog's name for a group's subscription to a valid topic name. It goes to `memory`. */
struct rj_slice rj_subscription_name(const struct rj_object *group, struct rj_slice topic,
                                     uint8_t memory[RJ_SUBSCRIPTION_NAME_BYTES]);

/* The two parts of that name. */
static inline uint64_t rj_subscription_group_id(const struct rj_object *subscription)
{
    return rj_load_le64(subscription->is.name.data);
}

static inline struct rj_slice rj_subscription_topic(const struct rj_object *subscription)
{
    return rj_slice_after(subscription->is.name, sizeof(uint64_t));
}

/* --- Changes --- */

/* Of one request. It leaves room in the catalog for what clients create meanwhile. */
#define RJ_MAX_CHANGES_AT_ONCE (RJ_MAX_PENDING_OBJECTS / 2)

/* One that may be read and written. Both borrow `name`. */
static inline struct rj_definition rj_topic_default(struct rj_slice name, uint64_t queues)
{
    struct rj_definition topic = {.kind = RJ_TOPIC, .name = name};
    topic.topic.read_queues = topic.topic.write_queues = queues;
    topic.topic.perm = RJ_PERM_READ | RJ_PERM_WRITE;
    return topic;
}
struct rj_definition rj_group_default(struct rj_slice name);

/* As rj_shard_define. After RJ_ERR_WAIT give RJ_RETRY: for a topic that is not transient, the step
 * is repeated only once the name servers have it. */
RJ_MUST_USE enum rj_err rj_object_define(struct rj_station *at, struct rj_request *req,
                                         const struct rj_definition *definition);
/* For a request whose changes are all committed: steps `then` once the name servers have them. */
enum rj_verdict rj_objects_announce(struct rj_station *at, struct rj_request *req,
                                    rj_step_fn *then);
/* What RJ_ERR_FULL means for a topic or a group, valid for ever. */
const char *rj_object_limit_text(enum rj_object_kind kind);
