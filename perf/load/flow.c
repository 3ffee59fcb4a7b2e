#include "perf/load/flow.h"

#include <stdlib.h>

#include "codec/base/assert.h"

#define TIMER_BATCH_NS (UINT64_C(1) << 20)

bool rj_flow_open(struct rj_flow *flow, const struct rj_workload *workload,
                  struct rj_session *session, size_t link_count, size_t window, size_t head_bytes)
{
    flow->workload = workload;
    flow->session = session;
    flow->patience_ns = session->options->timeout_ns;
    STAILQ_INIT(&flow->offered);
    flow->links = calloc(link_count, sizeof *flow->links);
    uint32_t max_calls = (uint32_t)rj_min(link_count * window, RJ_CALLS_MAX);
    if (flow->links == NULL || rj_calls_create(max_calls, &flow->calls) != RJ_OK) {
        return rj_problem_set(&session->problem, "out of memory");
    }
    for (; flow->link_count < link_count; flow->link_count++) {
        struct rj_flow_link *each = &flow->links[flow->link_count];
        if (!rj_link_open(&each->link, session->net, session->broker_address, window, head_bytes,
                          session->options->timeout_ns, &session->problem)) {
            return false;
        }
        each->flow = flow;
        rj_flow_offer(each);
    }
    return true;
}

void rj_flow_destroy(struct rj_flow *flow)
{
    if (flow == NULL) {
        return;
    }
    for (size_t i = 0; i < flow->link_count; i++) {
        rj_link_close(&flow->links[i].link);
    }
    free(flow->links);
    rj_calls_destroy(flow->calls);
    flow->workload->destroy(flow);
}

void rj_flow_start(struct rj_flow *flow, struct rj_pacer pacer)
{
    flow->pacer = pacer;
    flow->tally.from_ns = pacer.from_ns;
}

bool rj_flow_has_window(struct rj_flow *flow, struct rj_flow_link *on)
{
    return on->link.callee.in_flight < flow->session->options->window;
}

int32_t rj_flow_call(struct rj_flow *flow, struct rj_flow_link *on, union rj_call_context context)
{
    int32_t opaque = 0;
    enum rj_err err = rj_calls_start(flow->calls, &on->link.callee,
                                     flow->now.mono_ns + flow->patience_ns, context, &opaque);
    RJ_ASSERT(err == RJ_OK);
    return opaque;
}

void rj_flow_offer(struct rj_flow_link *link)
{
    if (!link->offered) {
        link->offered = true;
        STAILQ_INSERT_TAIL(&link->flow->offered, link, next_offered);
    }
}

static bool can_carry(struct rj_flow *flow, struct rj_flow_link *on)
{
    return !on->link.socket.blocked && on->link.room > 0 && flow->workload->wants(flow, on);
}

/* Gives the first offered link a batch of what is due. False when nothing is. */
static bool send_batch(struct rj_flow *flow)
{
    struct rj_flow_link *on = STAILQ_FIRST(&flow->offered);
    uint64_t now_ns = flow->now.mono_ns;
    uint64_t start_ns = rj_pacer_next_ns(&flow->pacer, now_ns);
    if (on == NULL || start_ns > now_ns) {
        return false;
    }
    STAILQ_REMOVE_HEAD(&flow->offered, next_offered);
    on->offered = false;

    while (start_ns <= now_ns && can_carry(flow, on)) {
        flow->workload->request(flow, on, start_ns);
        rj_pacer_advance(&flow->pacer, start_ns);
        if (flow->pacer.interval_ns > 0 && start_ns >= flow->pacer.from_ns) {
            rj_histogram_add(&flow->lateness_ns, now_ns - start_ns);
        }
        start_ns = rj_pacer_next_ns(&flow->pacer, now_ns);
    }
    if (!on->link.socket.blocked && !rj_link_flush(&on->link, &flow->session->problem)) {
        return false;
    }
    if (can_carry(flow, on)) {
        rj_flow_offer(on);
    }
    return true;
}

static void send_due(struct rj_flow *flow)
{
    do {
        flow->now = rj_session_now(flow->session);
    } while (send_batch(flow));
}

uint64_t rj_flow_step(struct rj_flow *flow)
{
    send_due(flow);
    uint64_t now_ns = flow->now.mono_ns;
    uint64_t next_ns = rj_pacer_next_ns(&flow->pacer, now_ns);
    uint64_t deadline_ns = rj_calls_deadline_ns(flow->calls);
    double patience_s = (double)flow->patience_ns / RJ_NS_PER_S;
    if (deadline_ns <= now_ns) {
        rj_problem_set(&flow->session->problem, "a request got no reply in %g s", patience_s);
    } else if (next_ns < now_ns && now_ns - next_ns > flow->patience_ns) {
        rj_problem_set(&flow->session->problem, "the load fell %g s behind --rate", patience_s);
    }
    if (flow->session->options->delay_ns > 0 && next_ns != RJ_NEVER) {
        /* A timer's own send is not what is timed, so the core can sleep between batches. */
        next_ns = rj_align_up(next_ns, TIMER_BATCH_NS);
    }
    /* With no link to offer, only a reply or room to write lets the next request start. */
    return STAILQ_EMPTY(&flow->offered) ? deadline_ns : rj_min(deadline_ns, next_ns);
}

bool rj_flow_end_call(struct rj_flow *flow, struct rj_link *link, int32_t opaque,
                      struct rj_call *call)
{
    if (rj_calls_finish(flow->calls, &link->callee, opaque, call)) {
        return true;
    }
    rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
    return rj_problem_set(&flow->session->problem,
                          "a reply has opaque %d, which answers no request", opaque);
}

static void take_replies(struct rj_flow *flow, struct rj_link *link)
{
    struct rj_problem *problem = &flow->session->problem;
    struct rj_command reply;
    struct rj_call call;
    while (!rj_problem_found(problem) && rj_link_next_reply(link, &reply, problem) &&
           rj_flow_end_call(flow, link, reply.opaque, &call)) {
        flow->workload->reply(flow, &reply, call.context);
    }
}

static void take_responses(struct rj_flow *flow, struct rj_link *link)
{
    struct rj_problem *problem = &flow->session->problem;
    struct rj_slice frame;
    struct rj_call call;
    while (!rj_problem_found(problem) && rj_link_next_response(link, &frame, problem) &&
           rj_flow_end_call(flow, link, rj_link_correlation_id(frame), &call)) {
        flow->workload->response(flow, frame, call.context);
    }
}

void rj_flow_serve(struct rj_net_socket *socket)
{
    struct rj_flow_link *on = RJ_CONTAINER_OF(socket, struct rj_flow_link, link.socket);
    struct rj_flow *flow = on->flow;
    struct rj_problem *problem = &flow->session->problem;
    if (!rj_link_fill(&on->link, problem)) {
        return;
    }
    flow->now = rj_session_now(flow->session);
    flow->serving = on;
    if (flow->workload->take != NULL) {
        flow->workload->take(flow, &on->link);
    } else {
        (flow->workload->response != NULL ? take_responses : take_replies)(flow, &on->link);
    }
    if (!rj_problem_found(problem) && rj_link_flush(&on->link, problem)) {
        /* At once, so that the broker works on this link while we read the others. */
        rj_flow_offer(on);
        send_due(flow);
    }
}

bool rj_flow_finished(const struct rj_flow *flow)
{
    return rj_calls_in_flight(flow->calls) == 0 &&
           rj_pacer_next_ns(&flow->pacer, flow->now.mono_ns) == RJ_NEVER;
}

void rj_flow_break_off(struct rj_flow *flow)
{
    rj_tally_fault(&flow->tally, RJ_FAULT_UNANSWERED, rj_calls_in_flight(flow->calls));
    rj_tally_fault(&flow->tally, RJ_FAULT_UNSENT,
                   rj_pacer_overdue(&flow->pacer, flow->now.mono_ns));
}
