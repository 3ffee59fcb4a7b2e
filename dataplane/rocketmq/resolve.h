/* Turns the names in a request into topics, groups and queues, creating them where RocketMQ does.
 *
 * Each returns NULL or false when the step cannot go on here and now, and then sets `*verdict` for
 * it to return: a refusal, a retry, or a move to the dispatcher that can. So a processor starts
 * from the top on whichever dispatcher it finds itself. */
#pragma once
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/registration.h"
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

/* What a route says of the topic. */
static inline struct rj_topic_shape rj_topic_shape_of(const struct rj_topic_settings *topic)
{
    return (struct rj_topic_shape){(int32_t)topic->read_queues, (int32_t)topic->write_queues,
                                   (int32_t)topic->perm, (int32_t)topic->sys_flag};
}

bool rj_topic_is_built_in(const struct rj_broker_settings *broker, struct rj_slice name);

/* What a group gets on first use, and the topics that come with it. Names go to `memory`. */
struct rj_definition rj_group_default(struct rj_slice name);
struct rj_definition rj_retry_topic_of(const struct rj_object *group,
                                       uint8_t memory[RJ_GROUP_TOPIC_NAME_MAX_BYTES]);
struct rj_definition rj_dead_letter_topic_of(const struct rj_object *group,
                                             uint8_t memory[RJ_GROUP_TOPIC_NAME_MAX_BYTES]);

/* Makes the catalog say exactly this. */
bool rj_resolve_definition(struct rj_station *at, struct rj_request *req,
                           const struct rj_definition *definition, enum rj_verdict *verdict);
/* The object of that name, which is created as described if there is none. */
const struct rj_object *rj_resolve_or_create(struct rj_station *at, struct rj_request *req,
                                             const struct rj_definition *definition,
                                             enum rj_verdict *verdict);

/* Refuses with 17 when there is none. */
const struct rj_object *rj_resolve_topic(struct rj_station *at, struct rj_request *req,
                                         struct rj_slice name, enum rj_verdict *verdict);
enum rj_verdict rj_refuse_topic(struct rj_station *at, struct rj_request *req,
                                struct rj_slice name);
/* Refuses with 26 when there is none and it may not be created. */
const struct rj_object *rj_resolve_group(struct rj_station *at, struct rj_request *req,
                                         struct rj_slice name, bool creates,
                                         enum rj_verdict *verdict);

/* Refuses with 29 unless `queue_id` is one of the first `count` of the topic. */
bool rj_resolve_queue_id(struct rj_station *at, struct rj_request *req,
                         const struct rj_object *topic, int32_t queue_id, uint64_t count,
                         enum rj_verdict *verdict);

/* True on the dispatcher that owns the queue. */
static inline bool rj_resolve_owner(const struct rj_station *at, struct rj_request *req,
                                    uint64_t key, enum rj_verdict *verdict)
{
    unsigned owner = rj_owner_of(at, key);
    *verdict = owner == at->number ? RJ_DONE : rj_move(req, owner);
    return owner == at->number;
}

/* Checks the id, gets to the owner, and finds the queue. */
struct rj_queue *rj_resolve_queue(struct rj_station *at, struct rj_request *req,
                                  const struct rj_object *topic, int32_t queue_id, uint64_t count,
                                  enum rj_verdict *verdict);

/* The queues that hold or may get messages. */
static inline uint64_t rj_topic_queue_count(const struct rj_object *topic)
{
    return rj_max(topic->is.topic.read_queues, topic->is.topic.write_queues);
}

#define RJ_SUBSCRIPTION_NAME_BYTES (8 + RJ_GROUP_TOPIC_NAME_MAX_BYTES)

/* The catalog's name for a group's subscription to a valid topic name. It goes to `memory`. */
struct rj_slice rj_subscription_name(const struct rj_object *group, struct rj_slice topic,
                                     uint8_t memory[RJ_SUBSCRIPTION_NAME_BYTES]);
