#include "perf/load/popper.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codec/base/number.h"
#include "codec/rocketmq/names.h"
#include "codec/rocketmq/pop.h"
#include "codec/rocketmq/record.h"
#include "perf/load/admin.h"

/* So that what a run leaves unacknowledged does not come back during the next. */
#define INVISIBLE_MS (INT64_C(6) * 3600 * 1000)

/* One consumer thread: it pops, acknowledges all that it got, and pops again. */
struct taker {
    STAILQ_ENTRY(taker) next_ready;
    size_t link;
    uint64_t start_ns;
    uint64_t body_bytes;
    int64_t pop_ms;
    int64_t revive_queue;
    size_t count; /* 0 while it pops. */
    size_t sent;
    size_t answered;
    bool failed;
    struct held {
        int32_t queue_id;
        uint64_t first_offset; /* Of those from its queue. */
        uint64_t offset;
    } messages[RJ_POP_MAX_MESSAGES];
};

STAILQ_HEAD(taker_list, taker);

struct popper {
    struct rj_flow flow;
    char group[RJ_GROUP_NAME_MAX_BYTES + 1];
    struct taker *takers;
    struct taker_list *ready; /* For each link. */
    uint64_t unpopped;
    uint64_t unanswered;
    uint64_t found_ns; /* When a pop last brought messages, or 0. */
};

static struct popper *popper_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct popper, flow);
}

static void make_ready(struct popper *popper, struct taker *taker)
{
    STAILQ_INSERT_TAIL(&popper->ready[taker->link], taker, next_ready);
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    return !STAILQ_EMPTY(&popper_of(flow)->ready[on - flow->links]);
}

static void add_pop(struct popper *popper, struct rj_builder *out, int32_t opaque)
{
    const struct rj_session *session = popper->flow.session;
    const struct rj_request_field fields[] = {
        {"queueId", .number = -1},
        {"pollTime", .number = 0},
        {"bornTime", .number = 0},
        {"invisibleTime", .number = INVISIBLE_MS},
        {"initMode", .number = 0},
        {"bname", .text = session->broker_name},
        {"topic", .text = session->options->topic},
        {"consumerGroup", .text = popper->group},
        {"maxMsgNums", .number = (int64_t)session->options->batch},
        {"expType", .text = "TAG"},
        {"exp", .text = "*"},
        {"order", .text = "false"},
        {0},
    };
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_POP_MESSAGE, fields);
    struct rj_request_target target = rj_session_target(session);
    rj_request_encode(out, &target, &ask, opaque);
}

static void add_ack(struct popper *popper, const struct taker *taker, struct rj_builder *out,
                    int32_t opaque)
{
    const struct rj_session *session = popper->flow.session;
    const struct held *held = &taker->messages[taker->sent];
    char handle[RJ_SESSION_NAME_BYTES + 8 * (RJ_NUMBER_MAX_BYTES + 1)];
    struct rj_builder text = rj_builder_over(handle, sizeof handle);
    const int64_t numbers[] = {(int64_t)held->first_offset, taker->pop_ms, INVISIBLE_MS,
                               taker->revive_queue, 0};
    for (size_t i = 0; i < RJ_COUNT_OF(numbers); i++) {
        rj_builder_decimal(&text, numbers[i]);
        rj_builder_u8(&text, ' ');
    }
    rj_builder_put(&text, rj_slice_of_text(session->broker_name));
    rj_builder_u8(&text, ' ');
    rj_builder_decimal(&text, held->queue_id);
    rj_builder_u8(&text, ' ');
    rj_builder_decimal(&text, (int64_t)held->offset);
    rj_builder_u8(&text, '\0');
    const struct rj_request_field fields[] = {
        {"queueId", .number = held->queue_id},
        {"offset", .number = (int64_t)held->offset},
        {"bname", .text = session->broker_name},
        {"topic", .text = session->options->topic},
        {"consumerGroup", .text = popper->group},
        {"extraInfo", .text = handle},
        {0},
    };
    struct rj_ask ask;
    rj_ask_init(&ask, RJ_REQUEST_ACK_MESSAGE, fields);
    struct rj_request_target target = rj_session_target(session);
    rj_request_encode(out, &target, &ask, opaque);
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct popper *popper = popper_of(flow);
    struct taker_list *ready = &popper->ready[on - flow->links];
    struct taker *taker = STAILQ_FIRST(ready);
    int32_t opaque = rj_flow_call(flow, on, (union rj_call_context){.pointer = taker});
    if (taker->count == 0) {
        taker->start_ns = start_ns;
        add_pop(popper, &on->link.heads, opaque);
    } else {
        add_ack(popper, taker, &on->link.heads, opaque);
        taker->sent++;
    }
    if (taker->sent == taker->count) {
        STAILQ_REMOVE_HEAD(ready, next_ready);
    }
    rj_link_end_request(&on->link, rj_slice_of(NULL, 0));
}

/* False if the reply is not one that a pop may get. */
static bool take_records(struct taker *taker, const struct rj_command *reply, uint64_t most)
{
    struct rj_field_reader in = rj_field_reader_over(reply);
    taker->pop_ms = rj_field_i64(&in, "popTime");
    taker->revive_queue = rj_field_i64(&in, "reviveQid");
    for (struct rj_slice records = rj_command_body(reply); records.len != 0; taker->count++) {
        struct rj_record record;
        struct rj_placement placement;
        if (taker->count == most || rj_record_decode(&records, &record, &placement) != RJ_OK ||
            record.reconsume_times != 0) {
            return false;
        }
        struct held *held = &taker->messages[taker->count];
        bool follows = taker->count > 0 && held[-1].queue_id == record.queue_id;
        *held =
            (struct held){record.queue_id, follows ? held[-1].first_offset : placement.queue_offset,
                          placement.queue_offset};
        taker->body_bytes += record.body.len;
    }
    return in.err == RJ_OK && taker->count > 0;
}

static void take_pop(struct popper *popper, struct taker *taker, const struct rj_command *reply)
{
    struct rj_flow *flow = &popper->flow;
    struct rj_problem *problem = &flow->session->problem;
    uint64_t now_ns = flow->now.mono_ns;
    if (reply->code == RJ_REPLY_SUCCESS || popper->found_ns == 0) {
        popper->found_ns = now_ns;
    }
    if (reply->code == RJ_REPLY_POLLING_TIMEOUT) {
        if (now_ns > popper->found_ns + flow->patience_ns) {
            rj_problem_set(problem, "%" PRIu64 " messages never came", popper->unpopped);
        }
    } else if (reply->code != RJ_REPLY_SUCCESS) {
        rj_tally_refusal(&flow->tally, taker->start_ns, now_ns, reply);
        rj_problem_set(problem, "a pop failed with code %d: %.*s", reply->code,
                       RJ_SLICE_ARGS(rj_command_remark(reply)));
    } else if (!take_records(taker, reply, flow->session->options->batch)) {
        rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
        rj_problem_set(problem, "a pop got a malformed reply, or a message for the second time");
    }
    popper->unpopped -= rj_min(taker->count, popper->unpopped);
    popper->unanswered += taker->count;
}

/* True once the taker has all its answers. */
static bool take_ack(struct popper *popper, struct taker *taker, const struct rj_command *reply)
{
    struct rj_flow *flow = &popper->flow;
    popper->unanswered--;
    if (reply->code != RJ_REPLY_SUCCESS) {
        rj_tally_refusal(&flow->tally, taker->start_ns, flow->now.mono_ns, reply);
        taker->failed = true;
    }
    if (++taker->answered < taker->count) {
        return false;
    }
    if (!taker->failed) {
        rj_tally_success(&flow->tally, taker->start_ns, flow->now.mono_ns, taker->count,
                         taker->body_bytes);
    }
    taker->body_bytes = taker->count = taker->sent = taker->answered = 0;
    taker->failed = false;
    return true;
}

static void reply(struct rj_flow *flow, const struct rj_command *reply,
                  union rj_call_context context)
{
    struct popper *popper = popper_of(flow);
    struct taker *taker = context.pointer;
    if (taker->count == 0) {
        take_pop(popper, taker, reply);
    } else if (!take_ack(popper, taker, reply)) {
        return;
    }
    if (taker->count > 0 || popper->unpopped > 0) {
        make_ready(popper, taker);
    } else if (popper->unanswered == 0) {
        rj_pacer_stop(&flow->pacer);
    }
}

static void destroy(struct rj_flow *flow)
{
    struct popper *popper = popper_of(flow);
    free(popper->takers);
    free(popper->ready);
    free(popper);
}

static const struct rj_workload popping = {
    .wants = wants, .request = request, .reply = reply, .destroy = destroy};

static bool plan(struct popper *popper, struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    uint64_t backlog = 0;
    struct rj_queue_range *ranges = calloc(options->queues, sizeof *ranges);
    if (ranges == NULL) {
        return rj_problem_set(&session->problem, "out of memory");
    }
    bool known = rj_admin_read_ranges(session, ranges);
    for (size_t queue = 0; known && queue < options->queues; queue++) {
        backlog += ranges[queue].max - rj_min(ranges[queue].min, ranges[queue].max);
    }
    free(ranges);
    popper->unpopped = options->count != 0 ? rj_min(options->count, backlog) : backlog;
    (void)snprintf(popper->group, sizeof popper->group, "%.100s-%016" PRIx64, options->group,
                   session->run_id);
    return backlog > 0 ||
           rj_problem_set(&session->problem, "topic %s has no messages; `send` fills it",
                          options->topic);
}

struct rj_flow *rj_popper_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct popper *popper = calloc(1, sizeof *popper);
    if (popper == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    popper->flow.workload = &popping;
    size_t links = options->connections;
    popper->takers = calloc(links * options->window, sizeof *popper->takers);
    popper->ready = calloc(links, sizeof *popper->ready);
    if (popper->takers == NULL || popper->ready == NULL) {
        rj_problem_set(&session->problem, "out of memory");
    } else if (plan(popper, session) &&
               rj_flow_open(&popper->flow, &popping, session, links,
                            options->window * options->batch, 2 * RJ_SESSION_HEADER_BYTES)) {
        for (size_t link = 0; link < links; link++) {
            STAILQ_INIT(&popper->ready[link]);
            for (size_t i = link * options->window; i < (link + 1) * options->window; i++) {
                popper->takers[i].link = link;
                make_ready(popper, &popper->takers[i]);
            }
        }
        return &popper->flow;
    }
    rj_flow_destroy(&popper->flow);
    return NULL;
}
