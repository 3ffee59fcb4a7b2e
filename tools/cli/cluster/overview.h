/* Asks brokers about their queues, groups and traffic, and gives the answers as rows to show.
 * Results are scratch memory. Failures are counted in `round`. */
#pragma once
#include "tools/cli/cluster/names.h"

/* {broker, queue, first_offset, next_offset, messages, last_stored_at_ms} for each queue. */
json_t *rj_overview_queues(json_t *brokers, const char *topic, struct rj_round *round);
/* {topic, broker, queue, committed_offset, pulled_offset, next_offset, lag, in_flight,
 * reached_at_ms} for each queue of `topic`, or with NULL of every topic in which it has offsets. */
json_t *rj_overview_progress(json_t *brokers, const char *group, const char *topic,
                             struct rj_round *round);
/* A broker's reply to 203, or NULL if the group has no member there. */
json_t *rj_overview_roster(const json_t *broker, const char *group, struct rj_round *round);

/* Each is an object of rows by name. Unless it wants `all`, the system's own are left out. */
/* {topic, queues, access, type, brokers}; if `counted`, also {messages, stored}. */
json_t *rj_overview_topics(json_t *brokers, bool all, bool counted, struct rj_round *round);
/* {group, state, members, topics, lag, read} */
json_t *rj_overview_groups(json_t *brokers, bool all, struct rj_round *round);

/* Adds `state` to each broker, and to one that is up its version, rates, totals and disk. */
void rj_overview_brokers(json_t *brokers, int64_t now_ms, struct rj_round *round);
/* Whether the broker says that it is not Ramjet. */
bool rj_overview_is_apache(const json_t *broker);

/* The sum of one member over the rows. */
int64_t rj_overview_sum(const json_t *rows, const char *name);
/* A topic's kind of message, in lower case, from its settings. */
const char *rj_overview_topic_type(const json_t *config);
