/* Finds who signed a Remoting request, and checks the names in its header. Each check reads a name
 * as the request's processor does, so the two cannot be shown different ones.
 * Thread: the station's. */
#pragma once
#include "dataplane/access/guard.h"

/* The protocol's `identify`. */
rj_login rj_remoting_identify(struct rj_station *at, struct rj_request *req);

typedef bool rj_check_fn(struct rj_station *at, struct rj_request *req, unsigned actions);

/* Each is named after the fields that it reads. */
rj_check_fn rj_check_topic;
rj_check_fn rj_check_group;
rj_check_fn rj_check_group_name;
rj_check_fn rj_check_consumer_group;
rj_check_fn rj_check_group_topic;
rj_check_fn rj_check_consumer_group_topic;

/* These also charge the account's rate limits. */
rj_check_fn rj_check_send;
rj_check_fn rj_check_reply;

rj_check_fn rj_check_all_topics;
rj_check_fn rj_check_all_groups;
/* The topic, or the cluster if the request names none. */
rj_check_fn rj_check_topic_or_cluster;
/* The consumer group, if the request names one. */
rj_check_fn rj_check_leaver;
/* See rj_check_setup. */
rj_check_fn rj_check_topic_setup;
/* The groups between which offsets are copied, and the topic if there is one. */
rj_check_fn rj_check_clone;

/* The rest are for processors. On false the request has been refused. */

/* Create on a topic or group, or Update if it exists. */
RJ_MUST_USE bool rj_check_setup(struct rj_station *at, struct rj_request *req,
                                enum rj_object_kind kind, struct rj_slice name);

/* For a message that a request names by its position: the right on the topic of its own queue. */
RJ_MUST_USE bool rj_check_stored(struct rj_station *at, struct rj_request *req, uint64_t queue_key,
                                 unsigned actions);

/* Whether a list of all topics or all groups shows this one to the caller. */
static inline bool rj_may_list(const struct rj_station *at, const struct rj_request *req,
                               enum rj_resource resource, struct rj_slice name)
{
    return rj_guard_allows(at, req, resource, name, RJ_MAY_LIST | RJ_MAY_GET);
}
