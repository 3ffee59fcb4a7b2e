/* The broker's configuration as Kafka's tools see it: Ramjet's own keys, and Kafka's names for
 * those that have one. Thread: the slow lane. */
#pragma once
#include "dataplane/kafka/admin/topic_config.h"

/* Whether the request has `action` on the cluster, and `name` is this broker's or the empty one
 * that stands for all. On false it has failed the item. */
RJ_MUST_USE bool rj_kafka_require_broker(const struct rj_station *at, const struct rj_request *req,
                                         struct rj_slice name, unsigned action,
                                         struct rj_kafka_outcome *outcome);

/* Adds a `key=value` line for each. */
void rj_kafka_list_broker_configs(const struct rj_station *at, struct rj_builder *out);

/* Adds the change to `lines`. On false it has failed the item. */
RJ_MUST_USE bool rj_kafka_draft_broker_change(struct rj_kafka_amendment change,
                                              struct rj_builder *lines,
                                              struct rj_kafka_outcome *outcome);
/* Makes all of those changes or none, and ends the item. */
void rj_kafka_change_broker(const struct rj_station *at, const struct rj_builder *lines,
                            bool only_validates, struct rj_kafka_outcome *outcome);
