#include "perf/load/stomp/publisher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codec/base/number.h"
#include "perf/load/content.h"
#include "perf/load/stamp.h"
#include "perf/load/stomp/audience.h"
#include "perf/load/stomp/client.h"

struct publisher {
    struct rj_flow flow;
    struct rj_flow *audience;
    struct rj_slice copied; /* The body and its NUL are this and then `shared`. */
    struct rj_slice shared;
    size_t destination;
    struct rj_builder heads[]; /* For each destination, up to the receipt's id. */
};

static struct publisher *publisher_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct publisher, flow);
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    struct rj_flow *audience = publisher_of(flow)->audience;
    uint64_t accepted = flow->pacer.started - flow->tally.errors - flow->tally.warmup_errors;
    return rj_flow_has_window(flow, on) &&
           (audience == NULL || rj_load_audience_has_room(audience, flow, accepted));
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct publisher *publisher = publisher_of(flow);
    struct rj_builder *out = &on->link.heads;
    rj_builder_put(out, rj_builder_slice(&publisher->heads[publisher->destination]));
    rj_builder_decimal(out, rj_flow_call(flow, on, (union rj_call_context){.number = start_ns}));
    rj_builder_put(out, RJ_LITERAL("\n\n"));
    uint8_t *body = out->data + out->len;
    rj_builder_put(out, publisher->copied);
    if (publisher->audience != NULL) {
        rj_stamp_write(body, flow->session->run_id, start_ns);
    }
    rj_link_end_request(&on->link, publisher->shared);
    publisher->destination = (publisher->destination + 1) % flow->session->options->queues;
}

static bool take_answer(struct rj_flow *flow, struct rj_link *link,
                        const struct rj_load_stomp_frame *frame)
{
    bool confirms = rj_slice_starts_with(frame->head, RJ_LITERAL("RECEIPT\n"));
    int32_t id = 0;
    struct rj_call call;
    if (!(confirms || rj_slice_starts_with(frame->head, RJ_LITERAL("ERROR\n"))) ||
        !rj_number_parse_i32(rj_load_stomp_header(frame, RJ_LITERAL("\nreceipt-id:")), &id)) {
        return rj_load_stomp_reject(flow, frame);
    }
    if (!rj_flow_end_call(flow, link, id, &call)) {
        return false;
    }
    if (confirms) {
        rj_tally_success(&flow->tally, call.context.number, flow->now.mono_ns, 1,
                         flow->session->options->body_bytes);
    } else {
        rj_tally_error(&flow->tally, call.context.number, flow->now.mono_ns, 0, frame->body);
    }
    return true;
}

static void take(struct rj_flow *flow, struct rj_link *link)
{
    struct rj_load_stomp_frame frame;
    while (rj_load_stomp_next(flow, link, &frame) && take_answer(flow, link, &frame)) {
    }
}

static void destroy(struct rj_flow *flow)
{
    struct publisher *publisher = publisher_of(flow);
    for (size_t i = 0; i < flow->session->options->queues; i++) {
        rj_builder_fini(&publisher->heads[i]);
    }
    free((void *)publisher->copied.data);
    free(publisher);
}

static const struct rj_workload publishing = {
    .wants = wants, .request = request, .take = take, .destroy = destroy};

static void put_properties(struct rj_builder *out, const struct rj_load_options *options)
{
    for (size_t i = 0; i < options->properties; i++) {
        struct rj_content_property each = rj_content_property(options, i);
        rj_builder_printf(out, "%s:", each.name);
        for (const char *at = each.value; *at != '\0'; at++) {
            if (*at == ':' || *at == '\\') {
                rj_builder_u8(out, '\\');
            }
            rj_builder_u8(out, *at == ':' ? 'c' : (uint8_t)*at);
        }
        rj_builder_u8(out, '\n');
    }
}

static bool prepare(struct publisher *publisher, const struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    uint8_t *body = calloc(1, options->body_bytes + 1);
    if (body == NULL) {
        return false;
    }
    rj_content_fill(body, options->body_bytes, session->run_id);
    struct rj_slice whole = rj_slice_of(body, options->body_bytes + 1);
    publisher->copied =
        rj_slice_of(body, whole.len <= RJ_CONTENT_INLINE_BYTES ? whole.len : RJ_STAMP_BYTES);
    publisher->shared = rj_slice_after(whole, publisher->copied.len);

    for (size_t i = 0; i < options->queues; i++) {
        struct rj_builder *head = &publisher->heads[i];
        *head = rj_builder_growing();
        rj_builder_put(head, RJ_LITERAL("SEND\n"));
        rj_load_stomp_put_destination(head, options, i);
        put_properties(head, options);
        rj_builder_printf(head, "%scontent-length:%" PRIu64 "\nreceipt:",
                          publisher->audience == NULL ? "persistent:true\n" : "",
                          options->body_bytes);
        if (head->failed) {
            return false;
        }
    }
    return true;
}

struct rj_flow *rj_load_publisher_create(struct rj_session *session, struct rj_flow *audience)
{
    const struct rj_load_options *options = session->options;
    struct publisher *publisher =
        calloc(1, sizeof *publisher + options->queues * sizeof *publisher->heads);
    if (publisher == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    publisher->flow.workload = &publishing;
    publisher->flow.session = session;
    publisher->audience = audience;
    if (!prepare(publisher, session)) {
        rj_problem_set(&session->problem, "out of memory");
    } else if (rj_flow_open(
                   &publisher->flow, &publishing, session, options->connections, options->window,
                   RJ_LOAD_STOMP_HEAD_BYTES + publisher->heads[0].len + publisher->copied.len) &&
               rj_load_stomp_connect(&publisher->flow, false)) {
        return &publisher->flow;
    }
    rj_flow_destroy(&publisher->flow);
    return NULL;
}
