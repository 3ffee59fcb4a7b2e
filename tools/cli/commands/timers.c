/* `ramjet timers`: the soonest of the messages that wait for their time. */
#include "tools/cli/cluster/names.h"
#include "tools/cli/output/show.h"
#include "tools/cli/output/text.h"

#define DEFAULT_LIMIT 50

struct listing {
    json_t *soonest; /* Holds its own reference, so that each page's scratch memory can go. */
    size_t limit;
    int64_t count;
};

static void keep_soonest(struct listing *listing)
{
    json_t *sorted = json_incref(rj_doc_sorted(listing->soonest, "due_at_ms id"));
    while (json_array_size(sorted) > listing->limit) {
        (void)json_array_remove(sorted, json_array_size(sorted) - 1);
    }
    json_decref(listing->soonest);
    listing->soonest = sorted;
}

static void add_page(struct listing *listing, const json_t *broker, json_t *timers, int64_t now_ms)
{
    size_t i;
    json_t *timer;
    json_array_foreach (timers, i, timer) {
        json_t *row = rj_doc_put_object(listing->soonest, NULL);
        int64_t due_ms = rj_doc_number(timer, "deliverTime");
        rj_doc_put_number(row, "due_at_ms", due_ms);
        rj_doc_put_number(row, "in_ms", due_ms > now_ms ? due_ms - now_ms : 0);
        rj_doc_put_text(row, "topic", rj_doc_text(timer, "topic"));
        rj_doc_put_text(row, "broker", rj_doc_text(broker, "broker"));
        rj_doc_put_number(row, "queue", rj_doc_number(timer, "queueId"));
        rj_doc_put_text(row, "id", rj_doc_text(timer, "msgId"));
        rj_doc_put_text(row, "keys", rj_doc_text(timer, "keys"));
        listing->count++;
    }
    if (json_array_size(listing->soonest) / 2 > listing->limit) {
        keep_soonest(listing);
    }
}

static struct rj_answer list_broker(struct listing *listing, const struct rj_args *args,
                                    const json_t *broker)
{
    const char *topic = rj_args_operand(args, 0);
    for (int64_t place = 0, offset = 0;; rj_scratch_release()) {
        struct rj_answer answer =
            rj_session_ask(broker, RJ_REQUEST_LIST_TIMERS,
                           RJ_FIELDS({"place", .number = place}, {"offset", .number = offset},
                                     {topic != NULL ? "topic" : NULL, .text = topic}));
        add_page(listing, broker, json_object_get(answer.body, "timers"), args->now_ms);
        json_t *next = json_object_get(answer.body, "next");
        if (next == NULL) {
            return answer;
        }
        place = rj_doc_number(next, "place");
        offset = rj_doc_number(next, "offset");
    }
}

enum rj_exit rj_run_timers(const struct rj_args *args)
{
    const char *topic = rj_args_operand(args, 0);
    json_t *brokers;
    enum rj_exit status =
        topic != NULL ? rj_names_route(args, topic, &brokers) : rj_names_brokers(args, &brokers);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    json_incref(brokers);
    struct listing listing = {.soonest = json_incref(rj_doc_array()),
                              .limit = (size_t)rj_args_number(args, RJ_OPT_LIMIT, DEFAULT_LIMIT)};
    struct rj_round round = {.doing = "cannot list the timers"};
    size_t i;
    json_t *broker;
    json_array_foreach (brokers, i, broker) {
        struct rj_answer answer = list_broker(&listing, args, broker);
        if (answer.code == RJ_REPLY_REQUEST_CODE_NOT_SUPPORTED) {
            answer.error =
                (struct ramjet_error){RAMJET_ERR_REFUSED, answer.code,
                                      "only Ramjet can list them, and this broker is not Ramjet"};
        }
        (void)rj_round_take(&round, broker, &answer);
    }
    keep_soonest(&listing);
    if (round.successes > 0) {
        json_t *result = rj_doc_object();
        rj_doc_put_number(result, "count", listing.count);
        rj_doc_put(result, "timers", listing.soonest);
        rj_show_json(result);
        if (json_array_size(listing.soonest) > 0) {
            rj_show_table(listing.soonest, "due_at_ms in_ms topic broker queue id keys");
            rj_show_gap();
        }
        rj_show_line("%s waiting.", rj_text_count(listing.count, "message"));
    }
    json_decref(listing.soonest);
    json_decref(brokers);
    return rj_round_status(&round);
}
