/* `ramjet user`: accounts and their rules, through the requests of RocketMQ's ACL 2.0. */
#include "codec/base/utf8.h"
#include "tools/cli/cluster/change.h"
#include "tools/cli/cluster/overview.h"
#include "tools/cli/cluster/secret.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

static const struct {
    enum rj_option option;
    const char *wire;
    const char *member;
} limits[] = {
    {RJ_OPT_MESSAGE_RATE, "messagesPerSecond", "max_messages_per_s"},
    {RJ_OPT_BYTE_RATE, "bytesPerSecond", "max_bytes_per_s"},
};

static const struct {
    enum rj_option option;
    const char *prefix;
} resource_kinds[] = {
    {RJ_OPT_ON_TOPIC, "Topic"}, {RJ_OPT_ON_GROUP, "Group"}, {RJ_OPT_ON_CLUSTER, "Cluster"}};

/* With accounts switched off, Apache's broker fails even to list them, and does not say why. */
static struct rj_answer ask(const json_t *broker, int32_t code,
                            const struct rj_request_field *fields, json_t *body)
{
    struct rj_answer answer = body != NULL ? rj_session_post(broker, code, fields, body)
                                           : rj_session_ask(broker, code, fields);
    if (answer.code == RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED ||
        (answer.code == RJ_REPLY_SYSTEM_ERROR &&
         rj_session_ask(broker, RJ_REQUEST_AUTH_LIST_USER, NULL).code == RJ_REPLY_SYSTEM_ERROR)) {
        answer.error = (struct ramjet_error){
            RAMJET_ERR_REFUSED, RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED,
            "it keeps no accounts; Apache's broker needs version 5.3 and authenticationEnabled"};
    }
    return answer;
}

static const char *subject_of(const struct rj_args *args)
{
    return rj_scratch_format("User:%s", rj_args_operand(args, 0));
}

/* Apache's broker also gives the password, which goes no further. */
static void read_account(json_t *row, const json_t *account, const json_t *broker)
{
    rj_doc_put_text(row, "role",
                    strcasecmp(rj_doc_text(account, "userType"), "super") == 0 ? "super"
                                                                               : "normal");
    rj_doc_put_text(row, "state",
                    strcasecmp(rj_doc_text(account, "userStatus"), "disable") == 0 ? "disabled"
                                                                                   : "enabled");
    for (size_t i = 0; i < RJ_COUNT_OF(limits); i++) {
        rj_doc_put(row, limits[i].member,
                   rj_doc_number(account, limits[i].wire) > 0
                       ? json_object_get(account, limits[i].wire)
                       : NULL);
    }
    rj_doc_include(row, "brokers", rj_doc_text(broker, "broker"));
}

enum rj_exit rj_run_user_list(const struct rj_args *args)
{
    json_t *brokers;
    enum rj_exit status = rj_names_brokers(args, &brokers);
    struct rj_round round = {.doing = "cannot list the accounts"};
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = ask(broker, RJ_REQUEST_AUTH_LIST_USER, NULL, NULL);
        (void)rj_round_take(&round, broker, &answer);
        for (size_t n = 0; n < json_array_size(answer.body); n++) {
            const json_t *account = json_array_get(answer.body, n);
            read_account(rj_doc_row(index, "account", rj_doc_text(account, "username")), account,
                         broker);
        }
    }
    if (round.successes > 0) {
        rj_show_rows(rj_doc_sorted(index, "account"),
                     "account role state max_messages_per_s max_bytes_per_s brokers",
                     "There are no accounts. `ramjet user create` makes one.");
    }
    return status != RJ_EXIT_OK ? status : rj_round_status(&round);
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

static enum rj_exit fail_unknown(const char *name)
{
    (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "there is no account \"%s\"", name);
    rj_cli_hint("`ramjet user list` shows what there is.");
    return RJ_EXIT_NOT_FOUND;
}

/* Narrows `*brokers` to those that have the account, which it reads into `row`. */
static enum rj_exit find_account(const struct rj_args *args, json_t **brokers, json_t *row,
                                 struct rj_round *round)
{
    const char *name = rj_args_operand(args, 0);
    json_t *all;
    enum rj_exit status = rj_names_brokers(args, &all);
    *brokers = rj_doc_array();
    rj_doc_put_text(row, "account", name);
    size_t i;
    json_t *broker;
    json_array_foreach (all, i, broker) {
        struct rj_answer answer =
            ask(broker, RJ_REQUEST_AUTH_GET_USER, RJ_FIELDS({"username", .text = name}), NULL);
        if (rj_round_take(round, broker, &answer) && answer.body != NULL) {
            read_account(row, answer.body, broker);
            rj_doc_put(*brokers, NULL, broker);
        }
    }
    round->successes = 0;
    if (status != RJ_EXIT_OK || json_array_size(*brokers) > 0) {
        return status;
    }
    return round->failure != RJ_EXIT_OK ? round->failure : fail_unknown(name);
}

enum rj_exit rj_run_user_describe(const struct rj_args *args)
{
    json_t *brokers;
    json_t *result = rj_doc_object();
    struct rj_round round = {.doing = "cannot read the account"};
    enum rj_exit status = find_account(args, &brokers, result, &round);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = ask(broker, RJ_REQUEST_AUTH_GET_ACL,
                                      RJ_FIELDS({"subject", .text = subject_of(args)}), NULL);
        (void)rj_round_take(&round, broker, &answer);
        read_rules(index, answer.body, broker);
    }
    json_t *rules = rj_doc_sorted(index, "resource");
    rj_doc_put(result, "rules", rules);
    rj_show_json(result);
    rj_show_record(result, "account role state max_messages_per_s max_bytes_per_s brokers");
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

/* Apache's broker would ignore a limit without a word. */
static enum rj_exit check_limits(const struct rj_args *args, json_t *brokers)
{
    bool limited = rj_args_has(args, RJ_OPT_MESSAGE_RATE) || rj_args_has(args, RJ_OPT_BYTE_RATE);
    for (size_t i = 0; limited && i < json_array_size(brokers); i++) {
        const json_t *broker = json_array_get(brokers, i);
        if (rj_overview_is_apache(broker)) {
            return rj_cli_fail(
                RJ_EXIT_UNSUPPORTED,
                "only Ramjet has rate limits, and %s is not Ramjet; nothing was done",
                rj_doc_text(broker, "broker"));
        }
    }
    return RJ_EXIT_OK;
}

static enum rj_exit write_account(const struct rj_args *args, json_t *brokers,
                                  struct rj_round *round, bool is_new)
{
    const char *name = rj_args_operand(args, 0);
    json_t *body = rj_doc_object();
    rj_doc_put_text(body, "username", name);
    enum rj_exit status = check_limits(args, brokers);
    if (status == RJ_EXIT_OK && (is_new || rj_args_has(args, RJ_OPT_NEW_SECRET) ||
                                 rj_args_has(args, RJ_OPT_NEW_SECRET_FILE))) {
        const char *secret = NULL;
        status = rj_secret_get(
            &(struct rj_secret_source){.file = rj_args_text(args, RJ_OPT_NEW_SECRET_FILE),
                                       .option = rj_options[RJ_OPT_NEW_SECRET_FILE].name,
                                       .variable = "RAMJET_NEW_SECRET",
                                       .account = name,
                                       .prompts = true,
                                       .is_new = true},
            &secret);
        if (status == RJ_EXIT_OK && !rj_utf8_is_valid(rj_slice_of_text(secret))) {
            status = rj_cli_fail(RJ_EXIT_USAGE, "a secret must be UTF-8 text");
        }
        rj_doc_put_text(body, "password", secret);
    }
    if (status != RJ_EXIT_OK) {
        return status;
    }
    if (is_new || rj_args_has(args, RJ_OPT_ROLE)) {
        rj_doc_put_text(body, "userType",
                        rj_args_number(args, RJ_OPT_ROLE, 0) ? "Super" : "Normal");
    }
    if (rj_args_has(args, RJ_OPT_STATE)) {
        rj_doc_put_text(body, "userStatus",
                        rj_args_number(args, RJ_OPT_STATE, 0) ? "disable" : "enable");
    }
    for (size_t i = 0; i < RJ_COUNT_OF(limits); i++) {
        if (rj_args_has(args, limits[i].option)) {
            rj_doc_put_number(body, limits[i].wire, rj_args_number(args, limits[i].option, 0));
        }
    }
    json_t *result = rj_change_begin("account", name);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer =
            ask(broker, is_new ? RJ_REQUEST_AUTH_CREATE_USER : RJ_REQUEST_AUTH_UPDATE_USER,
                RJ_FIELDS({"username", .text = name}), body);
        rj_change_take(result, round, broker, &answer);
    }
    return rj_change_end(
        result, round,
        rj_scratch_format("%s account \"%s\"", is_new ? "Created" : "Changed", name));
}

enum rj_exit rj_run_user_create(const struct rj_args *args)
{
    json_t *brokers;
    struct rj_round round = {.doing = "cannot create the account"};
    enum rj_exit status = rj_names_brokers(args, &brokers);
    return status != RJ_EXIT_OK ? status : write_account(args, brokers, &round, true);
}

enum rj_exit rj_run_user_update(const struct rj_args *args)
{
    bool changes = false;
    for (const enum rj_option *own = args->verb->options; *own != RJ_OPT_NONE; own++) {
        changes |= *own != RJ_OPT_BROKER && *own != RJ_OPT_CLUSTER && rj_args_has(args, *own);
    }
    if (!changes) {
        return rj_args_refuse(args, "say what to change, such as --new-secret or --state disabled");
    }
    json_t *brokers;
    struct rj_round round = {.doing = "cannot change the account"};
    enum rj_exit status = find_account(args, &brokers, rj_doc_object(), &round);
    return status != RJ_EXIT_OK ? status : write_account(args, brokers, &round, false);
}

enum rj_exit rj_run_user_delete(const struct rj_args *args)
{
    const char *name = rj_args_operand(args, 0);
    json_t *brokers;
    struct rj_round round = {.doing = "cannot delete the account"};
    enum rj_exit status = find_account(args, &brokers, rj_doc_object(), &round);
    if (status != RJ_EXIT_OK ||
        (status = rj_cli_confirm(rj_args_has(args, RJ_OPT_YES),
                                 "Delete account \"%s\" and its rights", name)) != RJ_EXIT_OK) {
        return status;
    }
    json_t *result = rj_change_begin("account", name);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_session_ask(broker, RJ_REQUEST_AUTH_DELETE_USER,
                                                 RJ_FIELDS({"username", .text = name}));
        rj_change_take(result, &round, broker, &answer);
    }
    return rj_change_end(result, &round, rj_scratch_format("Deleted account \"%s\"", name));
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
               : find_account(args, brokers, rj_doc_object(), round);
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
        struct rj_answer answer = ask(item, RJ_REQUEST_AUTH_UPDATE_ACL,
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
                ask(json_array_get(brokers, n), RJ_REQUEST_AUTH_DELETE_ACL,
                    RJ_FIELDS({"subject", .text = subject_of(args)},
                              {"resource", .text = json_string_value(resource)}),
                    NULL);
            rj_change_take(result, &round, json_array_get(brokers, n), &answer);
        }
    }
    return rj_change_end(result, &round, rj_scratch_format("Removed %s", what));
}
