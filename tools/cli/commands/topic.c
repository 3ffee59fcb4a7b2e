/* `ramjet topic`: list, describe, create, update and delete. */
#include "codec/rocketmq/names.h"
#include "store/os/clock.h"
#include "tools/cli/cluster/change.h"
#include "tools/cli/cluster/overview.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

#define DEFAULT_QUEUES 8
#define MAX_QUEUES 65536
#define ROUTE_PATIENCE_NS (3 * RJ_NS_PER_S)

enum rj_exit rj_run_topic_list(const struct rj_args *args)
{
    json_t *brokers;
    enum rj_exit status = rj_names_brokers(args, &brokers);
    struct rj_round round = {.doing = "cannot list the topics"};
    json_t *topics = rj_overview_topics(brokers, rj_args_has(args, RJ_OPT_ALL), true, &round);
    if (round.successes > 0) {
        rj_show_rows(rj_doc_sorted(topics, "topic"), "topic queues messages access type brokers",
                     "There are no topics. `ramjet topic create` or the first send makes one.");
    }
    return status != RJ_EXIT_OK ? status : rj_round_status(&round);
}

static struct rj_answer ask_config(const json_t *broker, const char *topic)
{
    return rj_session_ask(broker, RJ_REQUEST_GET_TOPIC_CONFIG,
                          RJ_FIELDS({"topic", .text = topic}, {"lo", .text = "false"}));
}

static json_t *groups_of(json_t *brokers, const char *topic, struct rj_round *round)
{
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        json_t *here = rj_doc_array();
        rj_doc_put(here, NULL, broker);
        struct rj_answer answer = rj_session_ask(broker, RJ_REQUEST_QUERY_TOPIC_CONSUME_BY_WHO,
                                                 RJ_FIELDS({"topic", .text = topic}));
        json_t *names = json_object_get(answer.body, "groupList");
        for (size_t n = 0; n < json_array_size(names); n++) {
            const char *group = rj_scratch_text(rj_doc_bytes(json_array_get(names, n)));
            rj_doc_add(rj_doc_row(index, "group", group), "lag",
                       rj_overview_sum(rj_overview_progress(here, group, topic, round), "lag"));
        }
    }
    return rj_doc_sorted(index, "group");
}

enum rj_exit rj_run_topic_describe(const struct rj_args *args)
{
    const char *topic = rj_args_operand(args, 0);
    json_t *brokers;
    enum rj_exit status = rj_names_route(args, topic, &brokers);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot read the topic"};
    json_t *queues = rj_overview_queues(brokers, topic, &round);
    if (round.successes == 0 && round.failure != RJ_EXIT_OK) {
        return round.failure;
    }
    json_t *config = ask_config(json_array_get(brokers, 0), topic).body;
    json_t *groups = groups_of(brokers, topic, &round);
    json_t *result = rj_doc_object();
    rj_doc_put_text(result, "topic", topic);
    rj_doc_put_text(result, "type", config != NULL ? rj_overview_topic_type(config) : NULL);
    rj_doc_put_number(result, "messages", rj_overview_sum(queues, "messages"));
    rj_doc_put(result, "brokers", brokers);
    rj_doc_put(result, "queues", queues);
    rj_doc_put(result, "groups", groups);
    rj_show_json(result);
    rj_show_record(result, "topic type messages");
    rj_show_gap();
    rj_show_table(brokers, "broker address read_queues write_queues access");
    rj_show_gap();
    rj_show_table(queues, "broker queue first_offset next_offset messages last_stored_at_ms");
    if (json_array_size(groups) > 0) {
        rj_show_gap();
        rj_show_table(groups, "group lag");
    }
    return rj_round_status(&round);
}

/* Writes the settings in `old`, which may be NULL, as the options change them. */
static struct rj_answer define(const struct rj_args *args, const json_t *broker, const json_t *old)
{
    static const int64_t perms[] = {RJ_PERM_READ | RJ_PERM_WRITE, RJ_PERM_READ, RJ_PERM_WRITE, 0};
    static const char *const types[] = {"+message.type=NORMAL", "+message.type=FIFO",
                                        "+message.type=DELAY", "+message.type=TRANSACTION"};
    int64_t perm = old != NULL && !rj_args_has(args, RJ_OPT_ACCESS)
                       ? rj_doc_number(old, "perm")
                       : perms[rj_args_number(args, RJ_OPT_ACCESS, 0)] |
                             (rj_doc_number(old, "perm") & RJ_PERM_INHERIT);
    int64_t read_queues = old != NULL ? rj_doc_number(old, "readQueueNums") : DEFAULT_QUEUES;
    int64_t write_queues = old != NULL ? rj_doc_number(old, "writeQueueNums") : DEFAULT_QUEUES;
    return rj_session_ask(
        broker, RJ_REQUEST_UPDATE_AND_CREATE_TOPIC,
        RJ_FIELDS({"topic", .text = rj_args_operand(args, 0)},
                  {"defaultTopic", .text = RJ_AUTO_CREATE_TOPIC},
                  {"readQueueNums", .number = rj_args_number(args, RJ_OPT_QUEUES, read_queues)},
                  {"writeQueueNums", .number = rj_args_number(args, RJ_OPT_QUEUES, write_queues)},
                  {"perm", .number = perm}, {"topicFilterType", .text = "SINGLE_TAG"},
                  {"topicSysFlag", .number = rj_doc_number(old, "topicSysFlag")},
                  {"order", .text = rj_doc_flag(old, "order") ? "true" : "false"},
                  {rj_args_has(args, RJ_OPT_TYPE) ? "attributes" : NULL,
                   .text = types[rj_args_number(args, RJ_OPT_TYPE, 0)]}));
}

static enum rj_exit check_queues(const struct rj_args *args)
{
    int64_t queues = rj_args_number(args, RJ_OPT_QUEUES, 1);
    return queues >= 1 && queues <= MAX_QUEUES
               ? RJ_EXIT_OK
               : rj_args_refuse(args, "--queues must be from 1 to %d", MAX_QUEUES);
}

/* Apache's broker registers a topic in the background, and the next command may need its route. */
static void await_route(const char *topic, size_t broker_count)
{
    uint64_t deadline_ns = rj_clock_mono_ns() + ROUTE_PATIENCE_NS;
    json_t *route;
    while (rj_names_try_route(topic, &route).code >= 0 && json_array_size(route) < broker_count &&
           rj_clock_nap_before(deadline_ns)) {
    }
}

enum rj_exit rj_run_topic_create(const struct rj_args *args)
{
    const char *topic = rj_args_operand(args, 0);
    const char *problem = rj_topic_name_problem(rj_slice_of_text(topic));
    if (problem != NULL) {
        return rj_args_refuse(args, "%s", problem);
    }
    json_t *brokers;
    enum rj_exit status = check_queues(args);
    if (status != RJ_EXIT_OK || (status = rj_names_brokers(args, &brokers)) != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot create the topic"};
    json_t *missing = rj_doc_array();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = ask_config(broker, topic);
        if (answer.code == RJ_REPLY_TOPIC_NOT_EXIST) {
            rj_doc_put(missing, NULL, broker);
        } else if (rj_round_take(&round, broker, &answer) &&
                   !rj_args_has(args, RJ_OPT_IF_MISSING)) {
            (void)rj_cli_fail(RJ_EXIT_FAILED, "topic \"%s\" exists already on %s", topic,
                              rj_doc_text(broker, "broker"));
            rj_cli_hint("Change it with `ramjet topic update`, or add --if-missing.");
            return RJ_EXIT_FAILED;
        }
    }
    json_t *result = rj_change_begin("topic", topic);
    json_array_foreach (missing, i, broker) {
        struct rj_answer answer = define(args, broker, NULL);
        rj_change_take(result, &round, broker, &answer);
    }
    await_route(topic, round.successes);
    return rj_change_end(
        result, &round,
        rj_scratch_format(
            "Created topic \"%s\" with %s", topic,
            rj_text_count(rj_args_number(args, RJ_OPT_QUEUES, DEFAULT_QUEUES), "queue")));
}

static enum rj_exit confirm_shrinking(const struct rj_args *args, json_t *brokers)
{
    int64_t queues = rj_args_number(args, RJ_OPT_QUEUES, INT64_MAX);
    int64_t lost = 0;
    for (size_t i = 0; i < json_array_size(brokers); i++) {
        int64_t had = rj_doc_number(json_array_get(brokers, i), "read_queues");
        lost += had > queues ? had - queues : 0;
    }
    return rj_cli_confirm(lost == 0 || rj_args_has(args, RJ_OPT_YES),
                          "Take %s from topic \"%s\", and leave what is in them unread",
                          rj_text_count(lost, "queue"), rj_args_operand(args, 0));
}

enum rj_exit rj_run_topic_update(const struct rj_args *args)
{
    if (!rj_args_has(args, RJ_OPT_QUEUES) && !rj_args_has(args, RJ_OPT_ACCESS) &&
        !rj_args_has(args, RJ_OPT_TYPE)) {
        return rj_args_refuse(args, "say what to change, with --queues, --access or --type");
    }
    const char *topic = rj_args_operand(args, 0);
    json_t *brokers;
    enum rj_exit status = check_queues(args);
    if (status != RJ_EXIT_OK || (status = rj_names_route(args, topic, &brokers)) != RJ_EXIT_OK ||
        (status = confirm_shrinking(args, brokers)) != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot change the topic"};
    json_t *result = rj_change_begin("topic", topic);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = ask_config(broker, topic);
        answer = answer.ok ? define(args, broker, answer.body) : answer;
        rj_change_take(result, &round, broker, &answer);
    }
    return rj_change_end(result, &round, rj_scratch_format("Changed topic \"%s\"", topic));
}

enum rj_exit rj_run_topic_delete(const struct rj_args *args)
{
    const char *topic = rj_args_operand(args, 0);
    json_t *brokers;
    enum rj_exit status = rj_names_route(args, topic, &brokers);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round counting = {.silent = true};
    int64_t messages = rj_overview_sum(rj_overview_queues(brokers, topic, &counting), "messages");
    status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES), "Delete topic \"%s\" and its %s", topic,
                            counting.failure == RJ_EXIT_OK ? rj_text_count(messages, "message")
                                                           : "messages");
    if (status != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot delete the topic"};
    json_t *result = rj_change_begin("topic", topic);
    rj_change_delete_topic(result, &round, brokers, topic);
    return rj_change_end(result, &round, rj_scratch_format("Deleted topic \"%s\"", topic));
}
