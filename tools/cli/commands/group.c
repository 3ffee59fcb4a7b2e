/* `ramjet group`: list, lag, members and delete. */
#include "codec/rocketmq/names.h"
#include "tools/cli/cluster/change.h"
#include "tools/cli/cluster/overview.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

enum rj_exit rj_run_group_list(const struct rj_args *args)
{
    json_t *brokers;
    enum rj_exit status = rj_names_brokers(args, &brokers);
    struct rj_round round = {.doing = "cannot list the groups"};
    json_t *groups = rj_overview_groups(brokers, rj_args_has(args, RJ_OPT_ALL), &round);
    if (round.successes > 0) {
        rj_show_rows(rj_doc_sorted(groups, "group"), "group state members lag topics",
                     "There are no groups. The first consumer makes its own.");
    }
    return status != RJ_EXIT_OK ? status : rj_round_status(&round);
}

enum rj_exit rj_run_group_lag(const struct rj_args *args)
{
    const char *group = rj_args_operand(args, 0);
    const char *topic = rj_args_text(args, RJ_OPT_TOPIC);
    json_t *brokers;
    enum rj_exit status = topic != NULL ? rj_names_route(args, topic, &brokers) : RJ_EXIT_OK;
    if (status != RJ_EXIT_OK) {
        return status;
    }
    status = rj_names_group_brokers(args, group, &brokers);
    struct rj_round round = {.doing = "cannot read the offsets", .failure = status};
    json_t *queues = rj_overview_progress(brokers, group, topic, &round);
    if (round.successes > 0) {
        json_t *result = rj_doc_object();
        rj_doc_put_text(result, "group", group);
        rj_doc_put_number(result, "lag", rj_overview_sum(queues, "lag"));
        rj_doc_put(result, "queues", queues);
        rj_show_json(result);
        if (json_array_size(queues) == 0) {
            rj_show_line("Group \"%s\" has committed no offsets.", group);
        } else {
            rj_show_table(
                queues,
                "topic broker queue committed_offset next_offset lag in_flight reached_at_ms");
            rj_show_gap();
            rj_show_line("%s behind in all.",
                         rj_text_count(rj_doc_number(result, "lag"), "message"));
        }
    }
    return rj_round_status(&round);
}

static void add_roster(json_t *members, json_t *subscriptions, const json_t *broker, json_t *roster)
{
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(roster, "connectionSet"), i, item) {
        json_t *member = rj_doc_put_object(members, NULL);
        rj_doc_put_text(member, "client", rj_doc_text(item, "clientId"));
        rj_doc_put_text(member, "broker", rj_doc_text(broker, "broker"));
        rj_doc_put_text(member, "address", rj_doc_text(item, "clientAddr"));
        rj_doc_put_text(member, "language", rj_doc_text(item, "language"));
    }
    const char *topic;
    json_object_foreach (json_object_get(roster, "subscriptionTable"), topic, item) {
        json_t *row = rj_doc_row(subscriptions, "topic", topic);
        rj_doc_put_text(row, "type",
                        strcmp(rj_doc_text(item, "expressionType"), "SQL92") == 0 ? "sql" : "tags");
        rj_doc_put_text(row, "filter", rj_doc_text(item, "subString"));
    }
}

enum rj_exit rj_run_group_members(const struct rj_args *args)
{
    const char *group = rj_args_operand(args, 0);
    json_t *brokers;
    struct rj_round round = {.doing = "cannot list the members",
                             .failure = rj_names_group_brokers(args, group, &brokers)};
    json_t *members = rj_doc_array();
    json_t *subscriptions = rj_doc_object();
    json_t *result = rj_doc_object();
    rj_doc_put_text(result, "group", group);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        json_t *roster = rj_overview_roster(broker, group, &round);
        add_roster(members, subscriptions, broker, roster);
        if (roster != NULL) {
            rj_doc_put_flag(result, "broadcast",
                            strcmp(rj_doc_text(roster, "messageModel"), "BROADCASTING") == 0);
        }
    }
    if (round.successes > 0) {
        rj_doc_put(result, "members", members = rj_doc_sorted(members, "client broker address"));
        rj_doc_put(result, "subscriptions", subscriptions = rj_doc_sorted(subscriptions, "topic"));
        rj_show_json(result);
        if (json_array_size(members) == 0) {
            rj_show_line("Group \"%s\" has no members.", group);
        } else {
            rj_show_table(members, "client broker address language");
            rj_show_gap();
            rj_show_table(subscriptions, "topic type filter");
        }
    }
    return rj_round_status(&round);
}

enum rj_exit rj_run_group_delete(const struct rj_args *args)
{
    const char *group = rj_args_operand(args, 0);
    json_t *brokers;
    struct rj_round checking = {.doing = "cannot list the members",
                                .failure = rj_names_group_brokers(args, group, &brokers)};
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        if (rj_overview_roster(broker, group, &checking) != NULL) {
            (void)rj_cli_fail(RJ_EXIT_FAILED,
                              "group \"%s\" has members, which would create it again", group);
            rj_cli_hint("Stop them first. `ramjet group members` shows who they are.");
            return RJ_EXIT_FAILED;
        }
    }
    if (checking.failure != RJ_EXIT_OK) {
        return checking.failure == RJ_EXIT_PARTIAL
                   ? rj_cli_fail(RJ_EXIT_UNREACHABLE, "nothing was deleted")
                   : checking.failure;
    }
    const char *topics[] = {rj_scratch_format("%s%s", RJ_RETRY_PREFIX, group),
                            rj_scratch_format("%s%s", RJ_DLQ_PREFIX, group)};
    int64_t dead = rj_overview_sum(rj_overview_queues(brokers, topics[1], &checking), "messages");
    enum rj_exit status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES),
                                         "Delete group \"%s\" with its offsets, its retries and %s",
                                         group, rj_text_count(dead, "dead letter"));
    if (status != RJ_EXIT_OK) {
        return status;
    }
    struct rj_round round = {.doing = "cannot delete the group"};
    json_t *result = rj_change_begin("group", group);
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_session_ask(
            broker, RJ_REQUEST_DELETE_SUBSCRIPTIONGROUP,
            RJ_FIELDS({"groupName", .text = group}, {"cleanOffset", .text = "true"}));
        rj_change_take(result, &round, broker, &answer);
    }
    for (i = 0; i < RJ_COUNT_OF(topics) && round.failure == RJ_EXIT_OK; i++) {
        if (rj_names_try_route(topics[i], &brokers).ok) {
            rj_change_delete_topic(result, &round, brokers, topics[i]);
        }
    }
    return rj_change_end(result, &round, rj_scratch_format("Deleted group \"%s\"", group));
}
