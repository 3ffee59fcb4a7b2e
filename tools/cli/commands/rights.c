/* `ramjet user describe`, `grant` and `revoke`: the rules that say what an account may do. */
#include "tools/cli/cluster/account.h"
#include "tools/cli/cluster/change.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

static const struct {
    enum rj_option option;
    const char *prefix;
} resource_kinds[] = {
    {RJ_OPT_ON_TOPIC, "Topic"}, {RJ_OPT_ON_GROUP, "Group"}, {RJ_OPT_ON_CLUSTER, "Cluster"}};

static const char *subject_of(const struct rj_args *args)
{
    return rj_scratch_format("User:%s", rj_args_operand(args, 0));
}

static void read_rules(json_t *index, const json_t *acl, const json_t *broker)
{
    size_t i;
    json_t *policy;
    json_array_foreach (json_object_get(acl, "policies"), i, policy) {
        size_t n;
        json_t *entry;
        json_array_foreach (json_object_get(policy, "entries"), n, entry) {
            /* Brokers that disagree get a row each. */
            struct rj_builder identity = rj_builder_growing();
            rj_show_put_json_line(&identity, entry);
            const char *key = rj_scratch_finish(&identity);
            json_t *row = json_object_get(index, key);
            row = row != NULL ? row : rj_doc_put_object(index, key);
            rj_doc_put(row, "resource", json_object_get(entry, "resource"));
            rj_doc_put(row, "decision", json_object_get(entry, "decision"));
            rj_doc_put(row, "actions", json_object_get(entry, "actions"));
            rj_doc_put(row, "sources", json_object_get(entry, "sourceIps"));
            rj_doc_include(row, "brokers", rj_doc_text(broker, "broker"));
        }
    }
}

enum rj_exit rj_run_user_describe(const struct rj_args *args)
{
    json_t *brokers;
    json_t *result = rj_doc_object();
    struct rj_round round = {.doing = "cannot read the account"};
    enum rj_exit status = rj_account_find(args, &brokers, result, &round);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer =
            rj_account_ask(broker, RJ_REQUEST_AUTH_GET_ACL,
                           RJ_FIELDS({"subject", .text = subject_of(args)}), NULL);
        (void)rj_round_take(&round, broker, &answer);
        read_rules(index, answer.body, broker);
    }
    json_t *rules = rj_doc_sorted(index, "resource");
    rj_doc_put(result, "rules", rules);
    rj_show_json(result);
    rj_show_record(result, RJ_ACCOUNT_COLUMNS);
    rj_show_gap();
    if (json_array_size(rules) > 0) {
        rj_show_table(rules, "resource decision actions sources brokers");
    } else {
        rj_show_line("%s", strcmp(rj_doc_text(result, "role"), "super") == 0
                               ? "It may do anything."
                               : "It has no rights. `ramjet user grant` gives some.");
    }
    return rj_round_status(&round);
}

/* Gives `plan` the `resources` that the options name, and finds the account's brokers. */
static enum rj_exit plan_rules(const struct rj_args *args, json_t *plan, json_t **brokers,
                               struct rj_round *round)
{
    for (size_t kind = 0; kind < RJ_COUNT_OF(resource_kinds); kind++) {
        const char *name;
        for (size_t i = 0; (name = rj_args_nth(args, resource_kinds[kind].option, i)) != NULL;
             i++) {
            rj_doc_include(plan, "resources",
                           rj_scratch_format("%s:%s", resource_kinds[kind].prefix, name));
        }
    }
    *brokers = NULL;
    return json_object_get(plan, "resources") == NULL
               ? rj_args_refuse(args, "say on what, with --topic, --group or --on-cluster")
               : rj_account_find(args, brokers, rj_doc_object(), round);
}

static json_t *actions_of(const struct rj_args *args)
{
    static const char *const names[] = {"Pub",    "Sub", "Create", "Update",
                                        "Delete", "Get", "List",   "All"};
    json_t *holder = rj_doc_object();
    for (size_t i = 1; rj_args_operand(args, i) != NULL; i++) {
        struct rj_typed action = {0};
        (void)rj_typed_read(rj_operand_type(args->verb, i), rj_args_operand(args, i), 0, &action);
        rj_doc_include(holder, "actions", names[action.number]);
    }
    return json_object_get(holder, "actions");
}

enum rj_exit rj_run_user_grant(const struct rj_args *args)
{
    json_t *brokers;
    json_t *result = rj_change_begin("account", rj_args_operand(args, 0));
    struct rj_round round = {.doing = "cannot set the rule"};
    enum rj_exit status = plan_rules(args, result, &brokers, &round);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    json_t *body = rj_doc_object();
    rj_doc_put_text(body, "subject", subject_of(args));
    json_t *entries =
        rj_doc_put_array(rj_doc_put_object(rj_doc_put_array(body, "policies"), NULL), "entries");
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(result, "resources"), i, item) {
        json_t *entry = rj_doc_put_object(entries, NULL);
        rj_doc_put(entry, "resource", item);
        rj_doc_put(entry, "actions", actions_of(args));
        rj_doc_put(entry, "sourceIps",
                   rj_args_has(args, RJ_OPT_SOURCE) ? args->values[RJ_OPT_SOURCE] : rj_doc_array());
        rj_doc_put_text(entry, "decision", rj_args_has(args, RJ_OPT_DENY) ? "Deny" : "Allow");
    }
    json_array_foreach (brokers, i, item) {
        struct rj_answer answer =
            rj_account_ask(item, RJ_REQUEST_AUTH_UPDATE_ACL,
                           RJ_FIELDS({"subject", .text = subject_of(args)}), body);
        rj_change_take(result, &round, item, &answer);
    }
    return rj_change_end(
        result, &round,
        rj_scratch_format("%s \"%s\" %s for %s",
                          rj_args_has(args, RJ_OPT_DENY) ? "Denied" : "Allowed",
                          rj_args_operand(args, 0),
                          rj_show_cell(json_array_get(entries, 0), RJ_LITERAL("actions")),
                          rj_show_cell(result, RJ_LITERAL("resources"))));
}

enum rj_exit rj_run_user_revoke(const struct rj_args *args)
{
    json_t *brokers;
    json_t *result = rj_change_begin("account", rj_args_operand(args, 0));
    struct rj_round round = {.doing = "cannot remove the rule"};
    enum rj_exit status = plan_rules(args, result, &brokers, &round);
    const char *what = rj_scratch_format("the rules of \"%s\" for %s", rj_args_operand(args, 0),
                                         rj_show_cell(result, RJ_LITERAL("resources")));
    if (status != RJ_EXIT_OK ||
        (status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES), "Remove %s", what)) != RJ_EXIT_OK) {
        return status;
    }
    size_t i;
    json_t *resource;
    json_array_foreach (json_object_get(result, "resources"), i, resource) {
        for (size_t n = 0; n < json_array_size(brokers); n++) {
            struct rj_answer answer =
                rj_account_ask(json_array_get(brokers, n), RJ_REQUEST_AUTH_DELETE_ACL,
                               RJ_FIELDS({"subject", .text = subject_of(args)},
                                         {"resource", .text = json_string_value(resource)}),
                               NULL);
            rj_change_take(result, &round, json_array_get(brokers, n), &answer);
        }
    }
    return rj_change_end(result, &round, rj_scratch_format("Removed %s", what));
}
