/* `ramjet message`: looks messages up by key, by unique id or by offset id. */
#include "tools/cli/output/message.h"

#include "codec/rocketmq/offset_id.h"
#include "tools/cli/cluster/names.h"
#include "tools/cli/output/show.h"

#define MOST_FOUND 64

struct search {
    const struct rj_args *args;
    const char *topic;
    const char *id; /* One of these two is NULL. */
    const char *key;
    struct rj_round round;
    size_t found;
};

/* Brokers look up by hash, and by an offset that names no topic. */
static bool is_sought(const struct search *search, const struct ramjet_received *message)
{
    return strcmp(message->topic, search->topic) == 0 &&
           (search->key != NULL ? rj_slice_lists(rj_slice_of_text(message->keys), ' ',
                                                 rj_slice_of_text(search->key))
                                : strcasecmp(message->id, search->id) == 0 ||
                                      strcasecmp(message->offset_id, search->id) == 0);
}

static void show(struct search *search, const struct ramjet_received *message)
{
    if (rj_show_is_json()) {
        rj_message_show_json(message);
    } else if (rj_args_has(search->args, RJ_OPT_RAW)) {
        rj_message_show_body(message);
    } else {
        if (search->found > 0) {
            rj_show_gap();
        }
        rj_message_show_full(message);
    }
    search->found++;
}

static size_t show_records(struct search *search, const json_t *broker, struct rj_slice records)
{
    size_t count = 0;
    struct ramjet_received *message;
    for (; records.len > 0 &&
           (message = rj_received_take(&records, rj_doc_text(broker, "broker"))) != NULL;
         count++) {
        if (is_sought(search, message)) {
            show(search, message);
        }
        ramjet_received_free(message);
    }
    return count;
}

/* An offset id holds an address. It is asked only if the topic's route has it too. */
static void view(struct search *search, const json_t *broker)
{
    struct rj_address host;
    struct rj_address own;
    uint64_t offset = 0;
    if (rj_offset_id_decode(rj_slice_of_text(search->id), &host, &offset) == RJ_OK &&
        (rj_address_parse(rj_slice_of_text(rj_doc_text(broker, "address")), &own) != RJ_OK ||
         memcmp(&host, &own, sizeof host) == 0)) {
        struct rj_answer answer = rj_session_ask(
            broker, RJ_REQUEST_VIEW_MESSAGE_BY_ID,
            RJ_FIELDS({"offset", .number = (int64_t)offset}, {"topic", .text = search->topic}));
        if (answer.code != RJ_REPLY_SYSTEM_ERROR &&
            rj_round_take(&search->round, broker, &answer)) {
            (void)show_records(search, broker, answer.bytes);
        }
    }
}

static void query(struct search *search, const json_t *broker)
{
    bool unique = search->key == NULL;
    struct rj_answer answer = rj_session_ask(
        broker, RJ_REQUEST_QUERY_MESSAGE,
        RJ_FIELDS({"topic", .text = search->topic},
                  {"key", .text = unique ? search->id : search->key},
                  {"maxNum", .number = MOST_FOUND},
                  {"beginTimestamp", .number = rj_args_number(search->args, RJ_OPT_SINCE, 0)},
                  {"endTimestamp", .number = rj_args_number(search->args, RJ_OPT_UNTIL, INT64_MAX)},
                  {"_UNIQUE_KEY_QUERY", .text = unique ? "true" : "false"},
                  {"indexType", .text = unique ? "U" : "K"}));
    answer.ok |= answer.code == RJ_REPLY_QUERY_NOT_FOUND;
    if (rj_round_take(&search->round, broker, &answer) &&
        show_records(search, broker, answer.bytes) >= MOST_FOUND) {
        rj_cli_note("%s gives only its newest %d. --until finds older ones.",
                    rj_doc_text(broker, "broker"), MOST_FOUND);
    }
}

enum rj_exit rj_run_message(const struct rj_args *args)
{
    struct search search = {
        .args = args,
        .topic = rj_args_operand(args, 0),
        .id = rj_args_operand(args, 1),
        .key = rj_args_text(args, RJ_OPT_BY_KEY),
        .round.doing = "cannot search",
    };
    if ((search.id == NULL) == (search.key == NULL)) {
        return rj_args_refuse(args, "give either an ID or --key");
    }
    json_t *brokers;
    enum rj_exit status = RJ_ARGS_CLASH(args, RJ_OPT_JSON, RJ_OPT_RAW)
                              ? RJ_EXIT_USAGE
                              : rj_names_route(args, search.topic, &brokers);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    for (size_t i = 0; search.id != NULL && search.found == 0 && i < json_array_size(brokers);
         i++) {
        view(&search, json_array_get(brokers, i));
    }
    bool viewed = search.found > 0;
    for (size_t i = 0; !viewed && i < json_array_size(brokers); i++) {
        query(&search, json_array_get(brokers, i));
    }
    if (search.found == 0 && search.round.failure == RJ_EXIT_OK) {
        (void)rj_cli_fail(RJ_EXIT_NOT_FOUND, "topic \"%s\" has no message with the %s \"%s\"",
                          search.topic, search.id ? "id" : "key",
                          search.id ? search.id : search.key);
        rj_cli_hint("It may have expired, or still wait for its time or its transaction.");
        return RJ_EXIT_NOT_FOUND;
    }
    return rj_round_status(&search.round);
}
