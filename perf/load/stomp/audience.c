#include "perf/load/stomp/audience.h"

#include <stdlib.h>

#include "perf/load/stamp.h"
#include "perf/load/stomp/client.h"

struct audience {
    struct rj_flow flow;
    uint64_t deliveries;     /* Warm-up included. */
    struct rj_flow *waiting; /* The publisher, while its windows are full. */
    uint64_t awaited;        /* The deliveries at which it goes on. */
};

static struct audience *audience_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct audience, flow);
}

bool rj_load_audience_has_room(struct rj_flow *flow, struct rj_flow *publisher, uint64_t sent)
{
    const struct rj_load_options *options = flow->session->options;
    struct audience *audience = audience_of(flow);
    uint64_t windows = options->connections * options->window;
    if (sent < audience->deliveries / options->subscribers + windows) {
        return true;
    }
    audience->waiting = publisher;
    audience->awaited = (sent - windows / 2) * options->subscribers;
    return false;
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    (void)flow;
    (void)on;
    return false;
}

static void take(struct rj_flow *flow, struct rj_link *link)
{
    struct audience *audience = audience_of(flow);
    const struct rj_session *session = flow->session;
    for (struct rj_load_stomp_frame frame; rj_load_stomp_next(flow, link, &frame);) {
        uint64_t start_ns = 0;
        bool is_ours = rj_stamp_read(frame.body, session->run_id, &start_ns);
        if (!rj_slice_starts_with(frame.head, RJ_LITERAL("MESSAGE\n")) ||
            (is_ours &&
             (frame.body.len != session->options->body_bytes || start_ns > flow->now.mono_ns))) {
            (void)rj_load_stomp_reject(flow, &frame);
            return;
        }
        if (is_ours) {
            audience->deliveries++;
            rj_tally_success(&flow->tally, start_ns, flow->now.mono_ns, 1, frame.body.len);
        }
    }
    if (audience->waiting != NULL && audience->deliveries >= audience->awaited) {
        for (size_t i = 0; i < audience->waiting->link_count; i++) {
            rj_flow_offer(&audience->waiting->links[i]);
        }
        audience->waiting = NULL;
    }
}

static void destroy(struct rj_flow *flow)
{
    free(audience_of(flow));
}

static const struct rj_workload listening = {.wants = wants, .take = take, .destroy = destroy};

struct rj_flow *rj_load_audience_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct audience *audience = calloc(1, sizeof *audience);
    if (audience == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    if (rj_flow_open(&audience->flow, &listening, session, options->queues * options->subscribers,
                     1, RJ_LOAD_STOMP_HEAD_BYTES) &&
        rj_load_stomp_connect(&audience->flow, true)) {
        return &audience->flow;
    }
    rj_flow_destroy(&audience->flow);
    return NULL;
}
