/* Asks brokers about accounts, through the requests of RocketMQ's ACL 2.0. */
#pragma once
#include "tools/cli/cluster/names.h"

/* The members of an account's row. */
#define RJ_ACCOUNT_COLUMNS "account role state max_messages_per_s max_bytes_per_s brokers"
#define RJ_ACCOUNT_LIMITS 2

/* What a rate limit is called on the command line, on the wire and in a row. */
struct rj_account_limit {
    enum rj_option option;
    const char *wire;
    const char *member;
};
extern const struct rj_account_limit rj_account_limits[RJ_ACCOUNT_LIMITS];

/* `fields` and `body` may be NULL. The answer says so if the broker keeps no accounts. */
struct rj_answer rj_account_ask(const json_t *broker, int32_t code,
                                const struct rj_request_field *fields, json_t *body);
/* Adds to `row` what `broker` has said of an account. */
void rj_account_read(json_t *row, const json_t *account, const json_t *broker);
/* Gives the brokers that have the account that the first operand names, and reads it into `row`. */
enum rj_exit rj_account_find(const struct rj_args *args, json_t **brokers, json_t *row,
                             struct rj_round *round);
