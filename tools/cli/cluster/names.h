/* Finds brokers, topics and groups by name. Results are scratch memory, and failures are printed.
 */
#pragma once
#include "tools/cli/cluster/session.h"

/* Every broker that --broker and --cluster allow, in the order of their names. At least one. */
enum rj_exit rj_names_brokers(const struct rj_args *args, json_t **brokers);
/* Whether --broker and --cluster allow it. */
bool rj_names_is_chosen(const struct rj_args *args, const json_t *broker);
/* Puts those that are registered now into `known`, an object by name. Prints nothing. */
void rj_names_update_brokers(const struct rj_args *args, json_t *known);
/* Like rj_names_brokers, of those that have `topic`. Each also has `read_queues`, `write_queues`
 * and `access`.
 */
enum rj_exit rj_names_route(const struct rj_args *args, const char *topic, json_t **brokers);
/* Prints nothing, and gives an empty array unless the answer is ok. */
struct rj_answer rj_names_try_route(const char *topic, json_t **brokers);
/* Those of rj_names_brokers that have `group`. Each also has the group's `config` and its
 * `forbidden` topics. RJ_EXIT_PARTIAL if it was found although a broker failed. */
enum rj_exit rj_names_group_brokers(const struct rj_args *args, const char *group,
                                    json_t **brokers);

/* A broker's whole table of topics (21) or groups (201), read in pages. Prints nothing. */
struct rj_answer rj_names_topic_table(const json_t *broker);
struct rj_answer rj_names_group_table(const json_t *broker);

bool rj_names_is_system_topic(const char *topic, const json_t *brokers);
bool rj_names_is_system_group(const char *group);
/* "read-write" and so on, for a topic's permission. */
const char *rj_names_access(int64_t perm);

/* The existing topic that is most like `topic`, or NULL. */
const char *rj_names_similar_topic(const char *topic);
/* Opens the session, and lists the names of a `type` such as TOPIC. NULL if it cannot, quickly. */
json_t *rj_names_for_completion(const struct rj_args *args, struct rj_slice type);
