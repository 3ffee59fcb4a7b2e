#include "tools/cli/cluster/account.h"

const struct rj_account_limit rj_account_limits[RJ_ACCOUNT_LIMITS] = {
    {RJ_OPT_MESSAGE_RATE, "messagesPerSecond", "max_messages_per_s"},
    {RJ_OPT_BYTE_RATE, "bytesPerSecond", "max_bytes_per_s"},
};

/* With accounts switched off, Apache's broker fails even to list them, and does not say why. */
struct rj_answer rj_account_ask(const json_t *broker, int32_t code,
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

/* Apache's broker also gives the password, which goes no further. */
void rj_account_read(json_t *row, const json_t *account, const json_t *broker)
{
    rj_doc_put_text(row, "role",
                    strcasecmp(rj_doc_text(account, "userType"), "super") == 0 ? "super"
                                                                               : "normal");
    rj_doc_put_text(row, "state",
                    strcasecmp(rj_doc_text(account, "userStatus"), "disable") == 0 ? "disabled"
                                                                                   : "enabled");
    for (size_t i = 0; i < RJ_ACCOUNT_LIMITS; i++) {
        rj_doc_put(row, rj_account_limits[i].member,
                   rj_doc_number(account, rj_account_limits[i].wire) > 0
                       ? json_object_get(account, rj_account_limits[i].wire)
                       : NULL);
    }
    rj_doc_include(row, "brokers", rj_doc_text(broker, "broker"));
}

static enum rj_exit fail_unknown(const char *name)
{
    (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "there is no account \"%s\"", name);
    rj_cli_hint("`ramjet user list` shows what there is.");
    return RJ_EXIT_NOT_FOUND;
}

enum rj_exit rj_account_find(const struct rj_args *args, json_t **brokers, json_t *row,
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
        struct rj_answer answer = rj_account_ask(broker, RJ_REQUEST_AUTH_GET_USER,
                                                 RJ_FIELDS({"username", .text = name}), NULL);
        if (rj_round_take(round, broker, &answer) && answer.body != NULL) {
            rj_account_read(row, answer.body, broker);
            rj_doc_put(*brokers, NULL, broker);
        }
    }
    round->successes = 0;
    if (status != RJ_EXIT_OK || json_array_size(*brokers) > 0) {
        return status;
    }
    return round->failure != RJ_EXIT_OK ? round->failure : fail_unknown(name);
}
