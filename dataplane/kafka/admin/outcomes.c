#include "dataplane/kafka/admin/outcomes.h"

#include <stdarg.h>
#include <stdio.h>

#include "codec/base/utf8.h"

bool rj_kafka_begin_outcomes(struct rj_station *at, struct rj_request *req, int32_t count)
{
    if (!rj_kafka_take_scratch(at, req, 0, (uint32_t)count, sizeof(struct rj_kafka_outcome))) {
        return false;
    }
    memset(req->scratch->data, 0, (size_t)count * sizeof(struct rj_kafka_outcome));
    return true;
}

bool rj_kafka_fail(struct rj_kafka_outcome *outcome, enum rj_kafka_error error, const char *format,
                   ...)
{
    va_list args;
    va_start(args, format);
    (void)vsnprintf(outcome->message, sizeof outcome->message, format, args);
    va_end(args);
    outcome->message[rj_utf8_valid_bytes(rj_slice_of_text(outcome->message))] = '\0';
    outcome->error = (int16_t)error;
    outcome->over = true;
    return false;
}

struct rj_kafka_topic rj_kafka_require_topic(const struct rj_station *at,
                                             const struct rj_request *req, struct rj_slice name,
                                             unsigned actions, struct rj_kafka_outcome *outcome)
{
    struct rj_kafka_topic topic = rj_kafka_find_topic(at, req, name, actions);
    if (topic.error == RJ_KAFKA_NOT_LEADER_OR_FOLLOWER) {
        /* The table of a topic that has been deleted here stays for a moment. */
        topic.error = rj_kafka_held_elsewhere(topic).node != 0
                          ? RJ_KAFKA_OK
                          : RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION;
    }
    if (topic.error == RJ_KAFKA_INVALID_TOPIC) {
        (void)rj_kafka_fail(outcome, topic.error,
                            "a topic's name has 1 to %d letters, digits and ._-, and is not one "
                            "that the broker reserves",
                            RJ_TOPIC_NAME_MAX_BYTES);
    } else if (topic.error != RJ_KAFKA_OK) {
        (void)rj_kafka_fail(outcome, topic.error, "%s",
                            topic.error == RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION
                                ? "the topic does not exist"
                                : "the account lacks the right to do this to the topic");
    }
    return topic;
}

const struct rj_object *rj_kafka_require_whole_topic(const struct rj_station *at,
                                                     const struct rj_request *req,
                                                     struct rj_slice name, unsigned actions,
                                                     struct rj_kafka_outcome *outcome)
{
    struct rj_kafka_topic topic = rj_kafka_require_topic(at, req, name, actions, outcome);
    uint16_t other = rj_kafka_held_elsewhere(topic).node;
    if (other != 0) {
        (void)rj_kafka_fail(
            outcome, RJ_KAFKA_POLICY_VIOLATION,
            "broker %u has queues of the topic, and only a broker that has them all can do this",
            other);
        return NULL;
    }
    return topic.object;
}

enum rj_kafka_error rj_kafka_change_error(enum rj_err err)
{
    switch (err) {
    case RJ_ERR_NOT_LEADER:
        return RJ_KAFKA_NOT_CONTROLLER;
    case RJ_ERR_TOO_FEW_REPLICAS:
        return RJ_KAFKA_NOT_ENOUGH_REPLICAS;
    case RJ_ERR_UNCONFIRMED:
        return RJ_KAFKA_REQUEST_TIMED_OUT;
    default:
        return RJ_KAFKA_STORAGE_ERROR;
    }
}

/* Whether a pending change is worth waiting for. Otherwise the outcome has failed. */
static bool may_await(const struct rj_station *at, struct rj_kafka_outcome *outcome)
{
    enum rj_err err = rj_shard_prospect(at->shard);
    return err == RJ_ERR_WAIT ||
           rj_kafka_fail(outcome, rj_kafka_change_error(err), "%s", rj_err_text(err));
}

bool rj_kafka_is_due(struct rj_station *at, struct rj_kafka_pass *pass,
                     struct rj_kafka_outcome *outcome)
{
    if (outcome->started && !outcome->over) {
        outcome->over =
            !rj_catalog_is_pending(at->catalog, outcome->change) || !may_await(at, outcome);
    }
    bool due = !outcome->over && !outcome->started && pass->waiting < RJ_MAX_CHANGES_AT_ONCE;
    pass->waiting += !outcome->over && !due;
    return due;
}

void rj_kafka_define(struct rj_station *at, struct rj_kafka_pass *pass,
                     struct rj_kafka_outcome *outcome, const struct rj_definition *topic,
                     bool only_validates)
{
    outcome->change = rj_directory_hash(&at->catalog->by_name[RJ_TOPIC], topic->name);
    if (rj_catalog_is_pending(at->catalog, outcome->change)) {
        /* It was checked against what another change is replacing. */
        pass->waiting += may_await(at, outcome);
        return;
    }
    enum rj_err err = only_validates ? RJ_OK : rj_shard_define(at->shard, topic);
    outcome->started = rj_catalog_is_pending(at->catalog, outcome->change);
    outcome->over = err == RJ_OK;
    if (err == RJ_ERR_WAIT) {
        pass->waiting++;
    } else if (err == RJ_ERR_FULL) {
        (void)rj_kafka_fail(outcome, RJ_KAFKA_POLICY_VIOLATION, "%s",
                            rj_object_limit_text(RJ_TOPIC));
    } else if (err != RJ_OK) {
        (void)rj_kafka_fail(outcome, rj_kafka_change_error(err), "%s", rj_err_text(err));
    }
}

enum rj_verdict rj_kafka_end_pass(struct rj_station *at, struct rj_request *req,
                                  const struct rj_kafka_pass *pass, rj_step_fn *answer)
{
    if (pass->waiting > 0) {
        return RJ_RETRY;
    }
    return rj_objects_announce(at, req, answer);
}
