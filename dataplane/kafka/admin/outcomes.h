/* Carries the items of an administrative request, each of which changes one topic, to their
 * separate ends. They lie in the request's scratch. Thread: the station's. */
#pragma once
#include "dataplane/kafka/topics.h"

struct rj_kafka_outcome {
    uint64_t change; /* The hash of the name, while the change awaits its commit. */
    int16_t error;
    bool started;
    bool over;
    char message[372];
};

static inline struct rj_kafka_outcome *rj_kafka_outcomes(const struct rj_request *req)
{
    return (struct rj_kafka_outcome *)(void *)req->scratch->data;
}

/* Null if it has not failed. */
static inline struct rj_slice rj_kafka_outcome_message(const struct rj_kafka_outcome *outcome)
{
    return outcome->error != RJ_KAFKA_OK ? rj_slice_of_text(outcome->message)
                                         : rj_slice_of(NULL, 0);
}

/* False when the request has been refused, and then the verdict is RJ_DONE. */
RJ_MUST_USE bool rj_kafka_begin_outcomes(struct rj_station *at, struct rj_request *req,
                                         int32_t count);

/* Ends the item. It returns false, for a check to return in turn. */
RJ_PRINTF(3, 4)
bool rj_kafka_fail(struct rj_kafka_outcome *outcome, enum rj_kafka_error error, const char *format,
                   ...);

/* As rj_kafka_find_topic, but it fails the item. A topic that only other brokers have is found,
 * with no error and no object. */
struct rj_kafka_topic rj_kafka_require_topic(const struct rj_station *at,
                                             const struct rj_request *req, struct rj_slice name,
                                             unsigned actions, struct rj_kafka_outcome *outcome);
/* The same for a change that no broker can make for another. It gives NULL and fails the item
 * unless all the topic's queues are here. */
const struct rj_object *rj_kafka_require_whole_topic(const struct rj_station *at,
                                                     const struct rj_request *req,
                                                     struct rj_slice name, unsigned actions,
                                                     struct rj_kafka_outcome *outcome);

/* One pass over the items, on the coordinator. It starts zeroed. */
struct rj_kafka_pass {
    unsigned waiting;
};

/* Whether the item is to be checked and started now. Ask for each, in order. */
bool rj_kafka_is_due(struct rj_station *at, struct rj_kafka_pass *pass,
                     struct rj_kafka_outcome *outcome);
/* Starts the change. If it has to wait for its turn, the item is due again in the next pass. */
void rj_kafka_define(struct rj_station *at, struct rj_kafka_pass *pass,
                     struct rj_kafka_outcome *outcome, const struct rj_definition *topic,
                     bool only_validates);
/* Has the step repeated, or goes on to `answer` once the name servers know of the changes. */
enum rj_verdict rj_kafka_end_pass(struct rj_station *at, struct rj_request *req,
                                  const struct rj_kafka_pass *pass, rj_step_fn *answer);

/* What a change of a topic gets when the store gives `err`. */
enum rj_kafka_error rj_kafka_change_error(enum rj_err err);
