/* The program's one client, and the requests that commands make through it. Thread: main.
 * A broker is a JSON object with the texts `broker`, `cluster` and `address`. */
#pragma once
#include "codec/rocketmq/codes.h"
#include "tools/cli/usage/args.h"
#include "tools/libramjet/invoke.h"

/* Connects to nothing yet. Unless it is `patient`, it neither prompts nor waits long. */
enum rj_exit rj_session_open(const struct rj_args *args, bool patient);
void rj_session_close(void);
struct ramjet_client *rj_session_client(void);
/* From now on, trouble that the client works around is printed, every few seconds at most. */
void rj_session_mention_trouble(void);

/* Prints the error after the words `doing`, as in "cannot send", and then the next step. */
enum rj_exit rj_session_report(const struct ramjet_error *error, const char *doing);

/* All that it points to is scratch memory. */
struct rj_answer {
    bool ok;  /* The reply's code is 0. */
    int code; /* The reply's, or -1 if none came. */
    struct ramjet_error error;
    json_t *fields;
    json_t *body; /* NULL unless it is JSON. */
    struct rj_slice bytes;
};

#define RJ_FIELDS(...) ((const struct rj_request_field[]){__VA_ARGS__, {0}})

/* These print nothing. A NULL `broker` is the first name server that answers. */
struct rj_answer rj_session_invoke(const json_t *broker, struct rj_invocation invocation);
struct rj_answer rj_session_ask(const json_t *broker, int32_t code,
                                const struct rj_request_field *fields);
struct rj_answer rj_session_post(const json_t *broker, int32_t code,
                                 const struct rj_request_field *fields, json_t *body);

/* Sums up one job on several brokers. It starts zeroed but for `doing`. */
struct rj_round {
    const char *doing;
    bool silent;
    size_t successes;
    enum rj_exit failure; /* The first. */
};

/* Counts the answer, prints it if it is a failure, and returns whether it is not. */
bool rj_round_take(struct rj_round *round, const json_t *broker, const struct rj_answer *answer);
/* RJ_EXIT_PARTIAL if some succeeded and some failed. */
enum rj_exit rj_round_status(const struct rj_round *round);
