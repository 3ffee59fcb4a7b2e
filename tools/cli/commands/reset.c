/* `ramjet group reset`: plans each queue's new offset, shows the plan, and carries it out. */
#include <inttypes.h>

#include "codec/rocketmq/names.h"
#include "tools/cli/cluster/overview.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

struct reset {
    const struct rj_args *args;
    const char *group;
    struct rj_place place;
    json_t *brokers; /* By name. */
    json_t *plan;
    struct rj_round round;
};

/* `bounds` is the queue's row of rj_overview_queues. */
static enum rj_exit plan_queue(struct reset *reset, const char *topic, const json_t *bounds)
{
    json_t *broker = json_object_get(reset->brokers, rj_doc_text(bounds, "broker"));
    int64_t queue = rj_doc_number(bounds, "queue");
    int64_t first = rj_doc_number(bounds, "first_offset");
    int64_t next = rj_doc_number(bounds, "next_offset");
    struct rj_place place = reset->place;
    int64_t target = place.kind == RJ_PLACE_START ? first
                     : place.kind == RJ_PLACE_NOW ? next
                                                  : place.position;
    if (place.kind == RJ_PLACE_OFFSET && (target < first || target > next)) {
        return rj_cli_fail(RJ_EXIT_USAGE,
                           "offset %" PRId64 " is outside %s:%" PRId64 ", which runs from %" PRId64
                           " to %" PRId64,
                           target, rj_doc_text(broker, "broker"), queue, first, next);
    }
    if (place.kind == RJ_PLACE_TIME) {
        struct rj_answer found =
            rj_session_ask(broker, RJ_REQUEST_SEARCH_OFFSET_BY_TIMESTAMP,
                           RJ_FIELDS({"topic", .text = topic}, {"queueId", .number = queue},
                                     {"timestamp", .number = place.position}));
        (void)rj_round_take(&reset->round, broker, &found);
        target = rj_doc_number(found.fields, "offset");
    }
    struct rj_answer stored = rj_session_ask(
        broker, RJ_REQUEST_QUERY_CONSUMER_OFFSET,
        RJ_FIELDS({"consumerGroup", .text = reset->group}, {"topic", .text = topic},
                  {"queueId", .number = queue}, {"setZeroIfNotFound", .text = "false"}));
    json_t *row = rj_doc_put_object(reset->plan, NULL);
    rj_doc_put_text(row, "topic", topic);
    rj_doc_put_text(row, "broker", rj_doc_text(broker, "broker"));
    rj_doc_put_number(row, "queue", queue);
    rj_doc_put(row, "old_offset", NULL);
    rj_doc_put_number(row, "new_offset", target);
    int64_t old = target;
    if (stored.code != RJ_REPLY_QUERY_NOT_FOUND && rj_round_take(&reset->round, broker, &stored)) {
        rj_doc_put_number(row, "old_offset", old = rj_doc_number(stored.fields, "offset"));
        old = old < first ? first : old > next ? next : old;
    }
    rj_doc_put_number(row, "replayed", old > target ? old - target : 0);
    rj_doc_put_number(row, "skipped", old < target ? target - old : 0);
    return reset->round.failure;
}

static bool has_version_4(json_t *brokers)
{
    rj_overview_brokers(brokers, 0, &(struct rj_round){.silent = true});
    bool found = false;
    for (size_t i = 0; i < json_array_size(brokers); i++) {
        found |= strstr(rj_doc_text(json_array_get(brokers, i), "version"), "RocketMQ 4.") != NULL;
    }
    return found;
}

static enum rj_exit plan_topic(struct reset *reset, const char *topic)
{
    json_t *route;
    enum rj_exit status = rj_names_route(reset->args, topic, &route);
    size_t i;
    json_t *item;
    json_array_foreach (route, i, item) {
        rj_doc_put(reset->brokers, rj_doc_text(item, "broker"), item);
    }
    const char *broker = rj_args_queue_broker(reset->args, RJ_OPT_QUEUE);
    int64_t queue = rj_args_number(reset->args, RJ_OPT_QUEUE, -1);
    if (queue >= 0 && broker == NULL && json_array_size(route) > 1) {
        return rj_args_refuse(
            reset->args, "the topic is on several brokers, so name one, as in --queue %s:%" PRId64,
            rj_doc_text(json_array_get(route, 0), "broker"), queue);
    }
    if (queue >= 0 && has_version_4(route)) {
        return rj_cli_fail(RJ_EXIT_UNSUPPORTED,
                           "RocketMQ 4 cannot move one queue alone, so leave out --queue");
    }
    json_t *queues = rj_overview_queues(route, topic, &reset->round);
    status = status != RJ_EXIT_OK ? status : reset->round.failure;
    json_array_foreach (queues, i, item) {
        if (status == RJ_EXIT_OK && (queue < 0 || queue == rj_doc_number(item, "queue")) &&
            (broker == NULL || strcmp(broker, rj_doc_text(item, "broker")) == 0)) {
            status = plan_queue(reset, topic, item);
        }
    }
    return status;
}

static enum rj_exit plan(struct reset *reset)
{
    json_t *brokers;
    enum rj_exit status = rj_names_group_brokers(reset->args, reset->group, &brokers);
    if (status != RJ_EXIT_OK) {
        return status == RJ_EXIT_PARTIAL ? RJ_EXIT_UNREACHABLE : status;
    }
    const char *only = rj_args_text(reset->args, RJ_OPT_TOPIC);
    if (only != NULL) {
        status = plan_topic(reset, only);
        return status == RJ_EXIT_OK && json_array_size(reset->plan) == 0
                   ? rj_cli_fail(RJ_EXIT_NOT_FOUND, "topic \"%s\" has no such queue", only)
                   : status;
    }
    json_t *queues = rj_overview_progress(brokers, reset->group, NULL, &reset->round);
    status = reset->round.failure;
    for (size_t i = 0; status == RJ_EXIT_OK && i < json_array_size(queues); i++) {
        const char *topic = rj_doc_text(json_array_get(queues, i), "topic");
        bool first =
            i == 0 || strcmp(topic, rj_doc_text(json_array_get(queues, i - 1), "topic")) != 0;
        status = first && !rj_topic_is_retry(rj_slice_of_text(topic)) ? plan_topic(reset, topic)
                                                                      : status;
    }
    return status == RJ_EXIT_OK && json_array_size(reset->plan) == 0
               ? rj_args_refuse(reset->args, "the group has no offsets yet, so name a --topic")
               : status;
}

static enum rj_exit carry_out(struct reset *reset)
{
    struct rj_round round = {.doing = "cannot move an offset"};
    size_t i;
    json_t *row;
    json_array_foreach (reset->plan, i, row) {
        json_t *broker = json_object_get(reset->brokers, rj_doc_text(row, "broker"));
        /* RocketMQ 4 knows only the time, and would move every queue to it. */
        int64_t time_ms = reset->place.kind == RJ_PLACE_TIME  ? reset->place.position
                          : reset->place.kind == RJ_PLACE_NOW ? -1
                                                              : 0;
        struct rj_answer answer = rj_session_ask(
            broker, RJ_REQUEST_INVOKE_BROKER_TO_RESET_OFFSET,
            RJ_FIELDS({"topic", .text = rj_doc_text(row, "topic")}, {"group", .text = reset->group},
                      {"timestamp", .number = time_ms}, {"isForce", .text = "true"},
                      {"queueId", .number = rj_doc_number(row, "queue")},
                      {"offset", .number = rj_doc_number(row, "new_offset")}));
        rj_doc_put_flag(row, "done", rj_round_take(&round, broker, &answer));
    }
    rj_show_line("Moved group \"%s\" in %s.", reset->group,
                 rj_text_count((int64_t)round.successes, "queue"));
    return rj_round_status(&round);
}

enum rj_exit rj_run_group_reset(const struct rj_args *args)
{
    struct reset reset = {
        .args = args,
        .group = rj_args_operand(args, 0),
        .place = rj_args_place(args, RJ_OPT_TO),
        .brokers = rj_doc_object(),
        .plan = rj_doc_array(),
        .round.doing = "cannot read the offsets",
    };
    if (!rj_args_has(args, RJ_OPT_TO)) {
        return rj_args_refuse(args, "say where to, as in --to start, --to now or --to -2h");
    }
    if (reset.place.kind == RJ_PLACE_OFFSET && !rj_args_has(args, RJ_OPT_QUEUE)) {
        return rj_args_refuse(args, "an offset belongs to one queue, so add --topic and --queue");
    }
    if (rj_args_has(args, RJ_OPT_QUEUE) && !rj_args_has(args, RJ_OPT_TOPIC)) {
        return rj_args_refuse(args, "--queue needs --topic");
    }
    enum rj_exit status = plan(&reset);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    rj_show_table(reset.plan, "topic broker queue old_offset new_offset replayed skipped");
    rj_show_gap();
    const char *effect = rj_scratch_format(
        "%s again and skip %s", rj_text_count(rj_overview_sum(reset.plan, "replayed"), "message"),
        rj_text_digits(rj_overview_sum(reset.plan, "skipped")));
    if (rj_args_has(args, RJ_OPT_DRY_RUN)) {
        rj_show_line("The group would get %s. Nothing was changed.", effect);
    } else {
        status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES), "Have group \"%s\" get %s",
                                reset.group, effect);
        if (status != RJ_EXIT_OK) {
            return status;
        }
        status = carry_out(&reset);
    }
    rj_show_json(reset.plan);
    return status;
}
