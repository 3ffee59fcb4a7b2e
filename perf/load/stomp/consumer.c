#include "perf/load/stomp/consumer.h"

#include <stdlib.h>

#include "perf/load/stomp/client.h"

/* The wait for more messages is a call, so that it times out like any other. */
struct consumer {
    struct rj_flow flow;
    int32_t wait;
};

static struct consumer *consumer_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct consumer, flow);
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    (void)on;
    return flow->pacer.started == 0;
}

static void await_more(struct rj_flow *flow, uint64_t start_ns)
{
    consumer_of(flow)->wait =
        rj_flow_call(flow, flow->links, (union rj_call_context){.number = start_ns});
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    rj_builder_put(&on->link.heads, RJ_LITERAL("SUBSCRIBE\nid:0\n"));
    rj_load_stomp_put_destination(&on->link.heads, flow->session->options, 0);
    rj_link_end_request(&on->link, RJ_LITERAL("\n\0"));
    await_more(flow, start_ns);
}

static void take(struct rj_flow *flow, struct rj_link *link)
{
    uint64_t missing = flow->session->options->count - flow->tally.messages;
    uint64_t count = 0;
    uint64_t body_bytes = 0;
    for (struct rj_load_stomp_frame frame;
         count < missing && rj_load_stomp_next(flow, link, &frame); count++) {
        if (!rj_slice_starts_with(frame.head, RJ_LITERAL("MESSAGE\n"))) {
            (void)rj_load_stomp_reject(flow, &frame);
            return;
        }
        body_bytes += frame.body.len;
    }
    struct rj_call call;
    if (count == 0 || !rj_flow_end_call(flow, link, consumer_of(flow)->wait, &call)) {
        return;
    }
    rj_tally_success(&flow->tally, call.context.number, flow->now.mono_ns, count, body_bytes);
    if (count == missing || rj_pacer_next_ns(&flow->pacer, flow->now.mono_ns) == RJ_NEVER) {
        rj_pacer_stop(&flow->pacer);
    } else {
        await_more(flow, flow->now.mono_ns);
    }
}

static void destroy(struct rj_flow *flow)
{
    free(consumer_of(flow));
}

static const struct rj_workload consuming = {
    .wants = wants, .request = request, .take = take, .destroy = destroy};

struct rj_flow *rj_load_consumer_create(struct rj_session *session)
{
    struct consumer *consumer = calloc(1, sizeof *consumer);
    if (consumer == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    if (rj_flow_open(&consumer->flow, &consuming, session, 1, 1, RJ_LOAD_STOMP_HEAD_BYTES) &&
        rj_load_stomp_connect(&consumer->flow, false)) {
        return &consumer->flow;
    }
    rj_flow_destroy(&consumer->flow);
    return NULL;
}
