/* Reports a change that is made on several brokers, as {KIND: name, "brokers": [where it took]}. */
#pragma once
#include "tools/cli/cluster/session.h"

json_t *rj_change_begin(const char *kind, const char *name);
void rj_change_take(json_t *result, struct rj_round *round, const json_t *broker,
                    const struct rj_answer *answer);
/* Prints the result, which for people is `done` and the brokers. */
enum rj_exit rj_change_end(json_t *result, const struct rj_round *round, const char *done);

/* Deletes a topic on its brokers, and if they all agree, in every name server. */
void rj_change_delete_topic(json_t *result, struct rj_round *round, json_t *brokers,
                            const char *topic);
