/* `ramjet tail`: prints a topic's messages, as a reader or as a member of a group. */
#include "store/os/clock.h"
#include "tools/cli/cluster/names.h"
#include "tools/cli/output/message.h"
#include "tools/cli/output/show.h"

#define POLL_MS 100
#define MAX_HELD 1024
#define WRITE_BYTES (64 * RJ_KIB)

struct tail {
    const struct rj_args *args;
    struct ramjet_consumer *consumer;
    bool commits;
    bool verbose;
    bool skims; /* It needs nothing of a message but the bytes of its body. */
    int64_t left;
    struct rj_slice terminator;
    /* A message counts as consumed only once it has been written. */
    struct ramjet_received *held[MAX_HELD];
    size_t held_count;
};

/* False if the output has gone. */
static bool write_out(struct tail *tail)
{
    rj_show_flush();
    bool written = rj_show_pace();
    for (size_t i = 0; i < tail->held_count; i++) {
        (written ? ramjet_ack : ramjet_received_free)(tail->held[i]);
    }
    tail->held_count = 0;
    rj_scratch_release();
    return written;
}

static bool print(struct tail *tail, struct ramjet_received *message)
{
    if (rj_show_is_json()) {
        rj_message_show_json(message);
    } else {
        if (tail->verbose) {
            rj_message_show_heading(message);
        }
        rj_message_show_body(message);
        rj_builder_put(rj_show_buffer(), tail->terminator);
    }
    /* A large body does not pass through the buffer. */
    bool due = rj_max(rj_show_buffer()->len, message->body_bytes) >= WRITE_BYTES;
    if (tail->commits) {
        tail->held[tail->held_count++] = message;
    } else {
        ramjet_received_free(message);
    }
    return (tail->held_count < MAX_HELD && !due) || write_out(tail);
}

/* Takes what fits the buffer, so that it never writes. */
static bool print_body(void *context, struct rj_slice body)
{
    struct tail *tail = context;
    struct rj_builder *out = rj_show_buffer();
    if (tail->left == 0 || out->len + body.len >= WRITE_BYTES) {
        return false;
    }
    rj_builder_put(out, body);
    rj_builder_put(out, tail->terminator);
    tail->left--;
    return true;
}

static enum rj_exit follow(struct tail *tail)
{
    int64_t idle_ms = rj_args_number(tail->args, RJ_OPT_IDLE, INT64_MAX);
    uint64_t quiet_since_ns = 0; /* 0 while messages are coming. */
    while (tail->left > 0 && !rj_cli_interrupted()) {
        struct ramjet_received *message = NULL;
        struct ramjet_error error;
        enum ramjet_status status =
            ramjet_poll(tail->consumer, quiet_since_ns ? POLL_MS : 0, &message, &error);
        if (status == RAMJET_OK) {
            quiet_since_ns = 0;
            tail->left = print(tail, message) ? tail->left - 1 : 0;
            if (tail->skims) {
                rj_reader_skim(tail->consumer, print_body, tail);
            }
        } else if (status == RAMJET_ERR_TIMEOUT) {
            bool open = write_out(tail) && !rj_show_is_gone();
            uint64_t now_ns = rj_clock_mono_ns();
            quiet_since_ns = quiet_since_ns ? quiet_since_ns : now_ns;
            bool patient = (int64_t)((now_ns - quiet_since_ns) / RJ_NS_PER_MS) < idle_ms;
            tail->left = open && patient ? tail->left : 0;
        } else {
            return status == RAMJET_END ? RJ_EXIT_OK : rj_session_report(&error, "cannot read");
        }
    }
    return RJ_EXIT_OK;
}

static struct ramjet_consumer *open_consumer(const struct rj_args *args, struct ramjet_error *error)
{
    static const enum ramjet_from froms[] = {
        [RJ_PLACE_NOW] = RAMJET_FROM_END,
        [RJ_PLACE_START] = RAMJET_FROM_FIRST,
        [RJ_PLACE_OFFSET] = RAMJET_FROM_OFFSET,
        [RJ_PLACE_TIME] = RAMJET_FROM_TIME,
    };
    struct rj_place place = rj_args_place(args, RJ_OPT_FROM);
    if (rj_args_has(args, RJ_OPT_LAST)) {
        place.position = rj_args_number(args, RJ_OPT_LAST, 0);
    } else if (rj_args_has(args, RJ_OPT_EXIT) && !rj_args_has(args, RJ_OPT_FROM)) {
        place.kind = RJ_PLACE_START;
    }
    struct ramjet_subscription subscription = {
        .topic = rj_args_operand(args, 0),
        .tags = rj_args_joined(args, RJ_OPT_TAGS, " || "),
        .sql = rj_args_text(args, RJ_OPT_SQL),
    };
    if (rj_args_has(args, RJ_OPT_GROUP)) {
        return ramjet_consumer_open(
            rj_session_client(),
            &(struct ramjet_consumer_options){.group = rj_args_text(args, RJ_OPT_GROUP),
                                              .subscriptions = &subscription,
                                              .subscription_count = 1,
                                              .from = froms[place.kind],
                                              .position = place.position},
            error);
    }
    struct ramjet_queue queue = {rj_args_queue_broker(args, RJ_OPT_QUEUE),
                                 (int32_t)rj_args_number(args, RJ_OPT_QUEUE, 0)};
    return ramjet_reader_open(
        rj_session_client(),
        &(struct ramjet_reader_options){.subscription = subscription,
                                        .queue = rj_args_has(args, RJ_OPT_QUEUE) ? &queue : NULL,
                                        .from = froms[place.kind],
                                        .position = place.position,
                                        .stop_at_end = rj_args_has(args, RJ_OPT_EXIT)},
        error);
}

static enum rj_exit check(const struct rj_args *args)
{
    if (RJ_ARGS_CLASH(args, RJ_OPT_FROM, RJ_OPT_LAST) ||
        RJ_ARGS_CLASH(args, RJ_OPT_TAGS, RJ_OPT_SQL) ||
        RJ_ARGS_CLASH(args, RJ_OPT_GROUP, RJ_OPT_QUEUE) ||
        RJ_ARGS_CLASH(args, RJ_OPT_GROUP, RJ_OPT_LAST) ||
        RJ_ARGS_CLASH(args, RJ_OPT_JSON, RJ_OPT_RAW, RJ_OPT_NULL_OUT, RJ_OPT_VERBOSE)) {
        return RJ_EXIT_USAGE;
    }
    if (rj_args_has(args, RJ_OPT_GROUP) && rj_args_has(args, RJ_OPT_EXIT)) {
        return rj_args_refuse(args,
                              "a group's share has no fixed end, so use --idle in place of --exit");
    }
    if (rj_args_has(args, RJ_OPT_GROUP) &&
        rj_args_place(args, RJ_OPT_FROM).kind == RJ_PLACE_OFFSET) {
        return rj_args_refuse(args,
                              "a group cannot start from an offset; `ramjet group reset` moves it");
    }
    const char *topic = rj_args_operand(args, 0);
    json_t *brokers;
    struct rj_answer answer = rj_names_try_route(topic, &brokers);
    if (answer.code != RJ_REPLY_TOPIC_NOT_EXIST) {
        return answer.ok ? RJ_EXIT_OK
                         : rj_session_report(&answer.error, "cannot ask the name server");
    }
    if (rj_args_has(args, RJ_OPT_EXIT) || rj_args_has(args, RJ_OPT_QUEUE)) {
        return rj_names_route(args, topic, &brokers);
    }
    const char *similar = rj_names_similar_topic(topic);
    rj_cli_note("Waiting for topic \"%s\", which does not exist yet.%s", topic,
                similar != NULL ? rj_scratch_format(" Did you mean \"%s\"?", similar) : "");
    return RJ_EXIT_OK;
}

enum rj_exit rj_run_tail(const struct rj_args *args)
{
    enum rj_exit status = check(args);
    if (status != RJ_EXIT_OK) {
        return status;
    }
    rj_session_mention_trouble();
    struct ramjet_error error;
    struct tail tail = {
        .args = args,
        .consumer = open_consumer(args, &error),
        .commits = rj_args_has(args, RJ_OPT_GROUP),
        .verbose = rj_args_has(args, RJ_OPT_VERBOSE),
        .left = rj_args_number(args, RJ_OPT_COUNT, INT64_MAX),
        .terminator = rj_slice_of(rj_args_has(args, RJ_OPT_NULL_OUT) ? "" : "\n",
                                  !rj_args_has(args, RJ_OPT_RAW)),
    };
    if (tail.consumer == NULL) {
        return error.status == RAMJET_ERR_INVALID ? rj_args_refuse(args, "%s", error.text)
                                                  : rj_session_report(&error, "cannot read");
    }
    tail.skims = !tail.commits && !tail.verbose && !rj_show_is_json() && !rj_show_is_terminal();
    rj_cli_catch_signals();
    status = follow(&tail);
    (void)write_out(&tail);
    if (rj_cli_interrupted() &&
        (rj_args_has(args, RJ_OPT_COUNT) || rj_args_has(args, RJ_OPT_EXIT))) {
        status = RJ_EXIT_INTERRUPTED;
    }
    if (ramjet_consumer_close(tail.consumer, &error) != RAMJET_OK && status == RJ_EXIT_OK) {
        status = rj_cli_fail(
            RJ_EXIT_PARTIAL,
            "some messages will come again, since their offsets are not committed: %s", error.text);
    }
    return status;
}
