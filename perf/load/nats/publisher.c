#include "perf/load/nats/publisher.h"

#include <stdlib.h>

#include "codec/base/number.h"
#include "perf/load/content.h"
#include "perf/load/nats/client.h"

struct publisher {
    struct rj_flow flow;
    struct rj_slice stream;
    struct rj_slice copied; /* The payload and its line end are this or else `shared`. */
    struct rj_slice shared;
    size_t subject;
    uint8_t payload[];
};

static struct publisher *publisher_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct publisher, flow);
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    const struct rj_load_options *options = flow->session->options;
    struct publisher *publisher = publisher_of(flow);
    struct rj_builder *out = &on->link.heads;
    rj_builder_put(out, RJ_LITERAL("PUB "));
    rj_builder_put(out, publisher->stream);
    rj_builder_u8(out, '.');
    rj_builder_decimal(out, (int64_t)publisher->subject);
    rj_builder_u8(out, ' ');
    rj_load_nats_put_inbox(on, rj_flow_call(flow, on, (union rj_call_context){.number = start_ns}));
    rj_builder_u8(out, ' ');
    rj_builder_decimal(out, (int64_t)options->body_bytes);
    rj_builder_put(out, RJ_LITERAL("\r\n"));
    rj_builder_put(out, publisher->copied);
    rj_link_end_request(&on->link, publisher->shared);
    publisher->subject = (publisher->subject + 1) % options->queues;
}

static void take(struct rj_flow *flow, struct rj_link *link)
{
    struct rj_load_nats_reply reply;
    struct rj_call call;
    while (rj_load_nats_next(flow, link, &reply) && rj_flow_end_call(flow, link, reply.id, &call)) {
        if (rj_slice_starts_with(reply.payload, RJ_LITERAL("{\"stream\":")) &&
            !rj_load_nats_is_error(&reply)) {
            rj_tally_success(&flow->tally, call.context.number, flow->now.mono_ns, 1,
                             flow->session->options->body_bytes);
        } else {
            rj_tally_error(&flow->tally, call.context.number, flow->now.mono_ns, 0, reply.payload);
        }
    }
}

static void destroy(struct rj_flow *flow)
{
    free(publisher_of(flow));
}

static const struct rj_workload publishing = {
    .wants = rj_flow_has_window, .request = request, .take = take, .destroy = destroy};

struct rj_flow *rj_load_nats_publisher_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    size_t bytes = options->body_bytes + 2;
    struct publisher *publisher = calloc(1, sizeof *publisher + bytes);
    if (publisher == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    rj_content_fill(publisher->payload, options->body_bytes, session->run_id);
    publisher->payload[bytes - 2] = '\r';
    publisher->payload[bytes - 1] = '\n';
    publisher->stream = rj_slice_of_text(options->topic);
    *(bytes <= RJ_CONTENT_INLINE_BYTES ? &publisher->copied : &publisher->shared) =
        rj_slice_of(publisher->payload, bytes);
    if (rj_flow_open(&publisher->flow, &publishing, session, options->connections, options->window,
                     RJ_LOAD_NATS_HEAD_BYTES + publisher->copied.len) &&
        rj_load_nats_connect(&publisher->flow)) {
        return &publisher->flow;
    }
    rj_flow_destroy(&publisher->flow);
    return NULL;
}
