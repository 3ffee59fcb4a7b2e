/* CreateTopics, CreatePartitions and DeleteTopics. */
#include "dataplane/core/objects.h"
#include "dataplane/core/plant.h"
#include "dataplane/core/removal.h"
#include "dataplane/core/standing.h"
#include "dataplane/kafka/admin/topic_config.h"
#include "dataplane/kafka/cluster/view.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"

/* In place of a count: the broker's default. */
#define USUAL (-1)

static void put_result(struct rj_request *req, struct rj_kafka_writer *writer, struct rj_slice name,
                       const struct rj_kafka_outcome *outcome)
{
    req->failed |= outcome->error != RJ_KAFKA_OK;
    RJ_KAFKA_PUT(writer, topic_result, .name = name, .error = outcome->error,
                 .message = rj_kafka_outcome_message(outcome));
}

static bool check_standing(const struct rj_station *at, const struct rj_request *req,
                           struct rj_kafka_outcome *outcome)
{
    char text[RJ_EXCUSE_BYTES];
    enum rj_err standing = rj_plant_standing(at->plant);
    return standing == RJ_OK || rj_kafka_fail(outcome, rj_kafka_change_error(standing), "%s",
                                              rj_excuse(at->plant, req->peer, standing, text));
}

static bool check_controller(const struct rj_station *at, const struct rj_request *req,
                             struct rj_kafka_outcome *outcome)
{
    return rj_kafka_is_controller(&at->plant->settings)
               ? check_standing(at, req, outcome)
               : rj_kafka_fail(outcome, RJ_KAFKA_NOT_CONTROLLER, "the controller is broker %d",
                               RJ_KAFKA_CONTROLLER);
}

/* In a replica group any of the members will do, since all get every partition. */
static bool is_here(const struct rj_station *at, struct rj_slice brokers)
{
    if (!rj_plant_is_replicated(at->plant)) {
        return brokers.len == sizeof(int32_t) && rj_load_be32(brokers.data) == RJ_KAFKA_CONTROLLER;
    }
    bool here = brokers.len > 0;
    for (size_t i = 0; i < brokers.len; i += sizeof(int32_t)) {
        here &=
            rj_load_be32(brokers.data + i) - (uint32_t)rj_kafka_member_id(RJ_KAFKA_CONTROLLER, 0) <
            RJ_MAX_REPLICAS;
    }
    return here;
}

static bool check_replicas(const struct rj_station *at, int32_t wanted,
                           struct rj_kafka_outcome *outcome)
{
    struct rj_replica_roster roster;
    if (!rj_plant_read_roster(at->plant, &roster)) {
        return wanted == USUAL || wanted == 1 ||
               rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REPLICATION_FACTOR,
                             "the replication factor must be 1, since this broker does not "
                             "replicate");
    }
    int32_t count = (int32_t)rj_replicas_count(&roster);
    return wanted == USUAL || (wanted >= 1 && wanted <= count) ||
           rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REPLICATION_FACTOR,
                         "the replication factor must be from 1 to %d; each member of the replica "
                         "group gets every topic",
                         count);
}

static bool check_placed(bool placed, struct rj_kafka_outcome *outcome)
{
    return placed || rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REPLICA_ASSIGNMENT,
                                   "each new partition, in order, must be assigned to broker %d "
                                   "alone",
                                   RJ_KAFKA_CONTROLLER);
}

static bool set_partitions(struct rj_topic_settings *topic, int64_t count, uint64_t old_count,
                           struct rj_kafka_outcome *outcome)
{
    topic->read_queues = topic->write_queues = (uint64_t)count;
    return (count > (int64_t)old_count && count <= RJ_MAX_QUEUES) ||
           rj_kafka_fail(outcome, RJ_KAFKA_INVALID_PARTITIONS,
                         "the count of partitions must be above %u and at most %d",
                         (unsigned)old_count, RJ_MAX_QUEUES);
}

/* --- CreateTopics --- */

static bool check_name(struct rj_station *at, struct rj_request *req, struct rj_slice name,
                       struct rj_slice stored, struct rj_kafka_outcome *outcome)
{
    if (rj_kafka_require_topic(at, req, name, RJ_MAY_CREATE, outcome).error != RJ_KAFKA_OK &&
        outcome->error != RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION) {
        return false;
    }
    bool exists = outcome->error == RJ_KAFKA_OK || rj_topic_is_built_in(at->broker, stored);
    *outcome = (struct rj_kafka_outcome){0};
    return !exists || rj_kafka_fail(outcome, RJ_KAFKA_TOPIC_ALREADY_EXISTS,
                                    "Topic '%.*s' already exists.", RJ_SLICE_ARGS(name));
}

static bool plan_topic(struct rj_station *at, struct rj_kafka_new_topic wish,
                       struct rj_topic_settings *topic, struct rj_kafka_outcome *outcome)
{
    if (!check_replicas(at, wish.replicas, outcome)) {
        return false;
    }
    if (wish.placements.count > 0 && wish.partitions != USUAL) {
        return rj_kafka_fail(outcome, RJ_KAFKA_INVALID_REQUEST,
                             "give either a count of partitions or their assignments");
    }
    int64_t count = wish.partitions;
    if (count == USUAL) {
        count = wish.placements.count > 0 ? wish.placements.count
                                          : (int64_t)at->plant->settings.kafka.default_partitions;
    }
    bool placed = true;
    struct rj_kafka_placement one;
    for (int32_t index = 0; RJ_KAFKA_NEXT(&wish.placements, placement, &one); index++) {
        placed &= one.index == index && is_here(at, one.brokers);
    }
    topic->perm = RJ_PERM_READ | RJ_PERM_WRITE;
    return check_placed(placed, outcome) && set_partitions(topic, count, 0, outcome) &&
           rj_kafka_configure_topic(at, topic, wish.settings, outcome);
}

static enum rj_verdict answer_creation(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_create_topics_request request;
    if (!RJ_KAFKA_REQUEST(req, create_topics_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, topic_results, .topics.count = request.topics.count);
    const struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_new_topic wish; RJ_KAFKA_NEXT(&request.topics, new_topic, &wish);) {
        put_result(req, &writer, wish.name, outcome++);
    }
    return rj_kafka_reply_end(at, req, &writer);
}

enum rj_verdict rj_kafka_process_create_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_create_topics_request request;
    if (!RJ_KAFKA_REQUEST(req, create_topics_request, &request) ||
        (req->scratch == NULL && !rj_kafka_begin_outcomes(at, req, request.topics.count))) {
        return RJ_DONE;
    }
    struct rj_kafka_pass pass = {0};
    struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_new_topic wish; RJ_KAFKA_NEXT(&request.topics, new_topic, &wish);
         outcome++) {
        uint8_t memory[RJ_TOPIC_NAME_MAX_BYTES];
        struct rj_definition topic = {RJ_TOPIC,
                                      .name = rj_kafka_topic_to_stored(wish.name, memory)};
        if (rj_kafka_is_due(at, &pass, outcome) && check_controller(at, req, outcome) &&
            check_name(at, req, wish.name, topic.name, outcome) &&
            plan_topic(at, wish, &topic.topic, outcome)) {
            rj_kafka_define(at, &pass, outcome, &topic, request.only_validates);
        }
    }
    return rj_kafka_end_pass(at, req, &pass, answer_creation);
}

/* --- CreatePartitions --- */

/* The count of the topic's partitions once its table has caught up, and how many are not here. */
static int64_t count_partitions(struct rj_kafka_topic topic, uint64_t *elsewhere)
{
    struct rj_slice table = rj_chart_runs(topic.listing != topic.object ? topic.listing : NULL);
    bool lasts = rj_kafka_held_elsewhere(topic).node != 0 ||
                 rj_kafka_table_holding(table, topic.self).topic_id == topic.object->id;
    uint64_t here = 0;
    *elsewhere = 0;
    struct rj_cursor cur = rj_cursor_over(table);
    for (struct rj_kafka_run run; lasts && rj_kafka_table_next(&cur, &run);) {
        *(run.holding.node == topic.self ? &here : elsewhere) += run.count;
    }
    return (int64_t)(*elsewhere + rj_max(here, rj_topic_queue_count(topic.object)));
}

static bool plan_growth(struct rj_station *at, struct rj_request *req,
                        struct rj_kafka_grown_topic wish, struct rj_definition *topic,
                        struct rj_kafka_outcome *outcome)
{
    struct rj_kafka_topic old = rj_kafka_require_topic(at, req, wish.name, RJ_MAY_UPDATE, outcome);
    if (old.object == NULL) {
        return old.error == RJ_KAFKA_OK &&
               rj_kafka_fail(
                   outcome, RJ_KAFKA_POLICY_VIOLATION,
                   "the controller has no queues of the topic to add to; use ramjet topic update");
    }
    *topic = old.object->is;
    uint64_t elsewhere = 0;
    int64_t old_count = count_partitions(old, &elsewhere);
    bool placed =
        wish.placements.count <= 0 || wish.placements.count == wish.partitions - old_count;
    for (struct rj_kafka_new_placement one; RJ_KAFKA_NEXT(&wish.placements, new_placement, &one);) {
        placed &= is_here(at, one.brokers);
    }
    bool sound = set_partitions(&topic->topic, wish.partitions, (uint64_t)old_count, outcome);
    topic->topic.read_queues = topic->topic.write_queues -= elsewhere;
    return sound && check_placed(placed, outcome);
}

static enum rj_verdict answer_growth(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_create_partitions_request request;
    if (!RJ_KAFKA_REQUEST(req, create_partitions_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, topic_results, .topics.count = request.topics.count);
    const struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_grown_topic wish; RJ_KAFKA_NEXT(&request.topics, grown_topic, &wish);) {
        put_result(req, &writer, wish.name, outcome++);
    }
    return rj_kafka_reply_end(at, req, &writer);
}

enum rj_verdict rj_kafka_process_create_partitions(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_create_partitions_request request;
    if (!RJ_KAFKA_REQUEST(req, create_partitions_request, &request) ||
        (req->scratch == NULL && !rj_kafka_begin_outcomes(at, req, request.topics.count))) {
        return RJ_DONE;
    }
    struct rj_kafka_pass pass = {0};
    struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_grown_topic wish; RJ_KAFKA_NEXT(&request.topics, grown_topic, &wish);
         outcome++) {
        struct rj_definition topic;
        if (rj_kafka_is_due(at, &pass, outcome) && check_controller(at, req, outcome) &&
            plan_growth(at, req, wish, &topic, outcome)) {
            rj_kafka_define(at, &pass, outcome, &topic, request.only_validates);
        }
    }
    return rj_kafka_end_pass(at, req, &pass, answer_growth);
}

/* --- DeleteTopics --- */

static enum rj_verdict answer_deletion(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_delete_topics_request request;
    if (!RJ_KAFKA_REQUEST(req, delete_topics_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, delete_topics_response, .topics.count = request.topics.count);
    struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_string name; RJ_KAFKA_NEXT(&request.topics, string, &name); outcome++) {
        if (outcome->error == RJ_KAFKA_OK && rj_removal_of(req)->result != RJ_OK) {
            outcome->error = (int16_t)rj_kafka_change_error(rj_removal_of(req)->result);
        }
        req->failed |= outcome->error != RJ_KAFKA_OK;
        RJ_KAFKA_PUT(&writer, deleted_topic, .name = name.value, .error = outcome->error);
    }
    return rj_kafka_reply_end(at, req, &writer);
}

enum rj_verdict rj_kafka_process_delete_topics(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_delete_topics_request request;
    if (!RJ_KAFKA_REQUEST(req, delete_topics_request, &request) ||
        !rj_kafka_begin_outcomes(at, req, request.topics.count)) {
        return RJ_DONE;
    }
    struct rj_removal *removal = rj_removal_begin(req);
    struct rj_kafka_outcome *outcome = rj_kafka_outcomes(req);
    for (struct rj_kafka_string name; RJ_KAFKA_NEXT(&request.topics, string, &name); outcome++) {
        const struct rj_object *topic =
            check_standing(at, req, outcome)
                ? rj_kafka_require_whole_topic(at, req, name.value, RJ_MAY_DELETE, outcome)
                : NULL;
        if (topic != NULL) {
            rj_removal_add(removal, topic);
        }
    }
    return rj_removal_run(at, req, answer_deletion);
}
