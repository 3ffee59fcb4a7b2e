/* Turns the names in a request into topics, groups and queues, creating them where RocketMQ does.
 *
 * Each returns NULL or false when the step cannot go on here and now, and then sets `*verdict` for
 * it to return: a refusal, a retry, or a move to the dispatcher that can. So a processor starts
 * from the top on whichever dispatcher it finds itself.
 * Thread: the station's. */
#pragma once
#include "codec/rocketmq/registration.h"
#include "dataplane/core/objects.h"

/* What a route says of the topic. */
static inline struct rj_topic_shape rj_topic_shape_of(const struct rj_topic_settings *topic)
{
    return (struct rj_topic_shape){(int32_t)topic->read_queues, (int32_t)topic->write_queues,
                                   (int32_t)topic->perm, (int32_t)topic->sys_flag};
}

/* The topics that come with a group. Names go to `memory`. */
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
