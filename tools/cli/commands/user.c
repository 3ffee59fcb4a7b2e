/* `ramjet user`: lists and changes accounts, through the requests of RocketMQ's ACL 2.0. */
#include "codec/base/utf8.h"
#include "tools/cli/cluster/account.h"
#include "tools/cli/cluster/change.h"
#include "tools/cli/cluster/overview.h"
#include "tools/cli/cluster/secret.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

enum rj_exit rj_run_user_list(const struct rj_args *args)
{
    json_t *brokers;
    enum rj_exit status = rj_names_brokers(args, &brokers);
    struct rj_round round = {.doing = "cannot list the accounts"};
    json_t *index = rj_doc_object();
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_account_ask(broker, RJ_REQUEST_AUTH_LIST_USER, NULL, NULL);
        (void)rj_round_take(&round, broker, &answer);
        for (size_t n = 0; n < json_array_size(answer.body); n++) {
            const json_t *account = json_array_get(answer.body, n);
            rj_account_read(rj_doc_row(index, "account", rj_doc_text(account, "username")), account,
                            broker);
        }
    }
    if (round.successes > 0) {
        rj_show_rows(rj_doc_sorted(index, "account"), RJ_ACCOUNT_COLUMNS,
                     "There are no accounts. `ramjet user create` makes one.");
    }
    return status != RJ_EXIT_OK ? status : rj_round_status(&round);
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
    for (size_t i = 0; i < RJ_ACCOUNT_LIMITS; i++) {
        if (rj_args_has(args, rj_account_limits[i].option)) {
            rj_doc_put_number(body, rj_account_limits[i].wire,
                              rj_args_number(args, rj_account_limits[i].option, 0));
        }
    }
    json_t *result = rj_change_begin("account", name);
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = rj_account_ask(
            broker, is_new ? RJ_REQUEST_AUTH_CREATE_USER : RJ_REQUEST_AUTH_UPDATE_USER,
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
    enum rj_exit status = rj_account_find(args, &brokers, rj_doc_object(), &round);
    return status != RJ_EXIT_OK ? status : write_account(args, brokers, &round, false);
}

enum rj_exit rj_run_user_delete(const struct rj_args *args)
{
    const char *name = rj_args_operand(args, 0);
    json_t *brokers;
    struct rj_round round = {.doing = "cannot delete the account"};
    enum rj_exit status = rj_account_find(args, &brokers, rj_doc_object(), &round);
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
