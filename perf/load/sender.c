#include "perf/load/sender.h"

#include <stdlib.h>

#include "codec/base/random.h"
#include "codec/rocketmq/codes.h"
#include "perf/load/deferred.h"
#include "perf/load/stamp.h"

/* A body up to this size is part of the template: the kernel takes longer over two more pieces of
 * a write than we do over the copy. All of a longer body but its stamp is shared, never copied. */
#define INLINE_BODY_BYTES 2048

/* Added to the start time in a call's context, for the commit of a transaction. */
#define COMMITTING (UINT64_C(1) << 63)

struct sender {
    struct rj_flow flow;
    uint8_t *body;
    size_t inline_bytes;
    size_t queue;
    size_t queue_count;
    struct rj_send_template templates[];
};

static struct sender *sender_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct sender, flow);
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    const struct rj_load_options *options = flow->session->options;
    /* Every half message in flight must find room for its commit. */
    return on->link.callee.in_flight < options->window &&
           (!options->transactional || on->link.room > options->window);
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct sender *sender = sender_of(flow);
    const struct rj_send_template *template = &sender->templates[sender->queue];
    sender->queue = sender->queue + 1 < sender->queue_count ? sender->queue + 1 : 0;

    uint8_t *head = on->link.heads.data + on->link.heads.len;
    rj_builder_put(&on->link.heads, rj_builder_slice(&template->frame));
    int32_t opaque = rj_flow_call(flow, on, (union rj_call_context){.number = start_ns});
    rj_send_template_patch(template, head, flow->now.wall_ms, flow->pacer.started, opaque);
    if (template->due_at != 0) {
        struct rj_time due = rj_deferred_due(flow, start_ns);
        rj_send_template_set_due(template, head, due.wall_ms);
        start_ns = due.mono_ns;
    }
    if (sender->inline_bytes >= RJ_STAMP_BYTES) {
        rj_stamp_write(head + template->frame.len - sender->inline_bytes, flow->session->run_id,
                       start_ns);
    }
    struct rj_slice body = rj_slice_of(sender->body, flow->session->options->body_bytes);
    struct rj_slice shared = rj_slice_after(body, sender->inline_bytes);
    if (template->signature_mark != 0 &&
        rj_signature_fill(&flow->session->credentials, head, template->frame.len,
                          template->signature_mark, shared) != RJ_OK) {
        rj_problem_set(&flow->session->problem, "cannot sign a send");
    }
    rj_link_end_request(&on->link, shared);
}

static void reply(struct rj_flow *flow, const struct rj_command *reply,
                  union rj_call_context context)
{
    const struct rj_load_options *options = flow->session->options;
    uint64_t start_ns = context.number & ~COMMITTING;
    if (reply->code != RJ_REPLY_SUCCESS) {
        rj_tally_refusal(&flow->tally, start_ns, flow->now.mono_ns, reply);
    } else if (!options->transactional || context.number != start_ns) {
        rj_tally_success(&flow->tally, start_ns, flow->now.mono_ns, 1, options->body_bytes);
    } else if (!rj_deferred_commit(flow, flow->serving, reply,
                                   (union rj_call_context){.number = start_ns | COMMITTING})) {
        rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
    }
}

static void destroy(struct rj_flow *flow)
{
    struct sender *sender = sender_of(flow);
    for (size_t i = 0; i < sender->queue_count; i++) {
        rj_builder_fini(&sender->templates[i].frame);
    }
    free(sender->body);
    free(sender);
}

static const struct rj_workload sending = {
    .wants = wants, .request = request, .reply = reply, .destroy = destroy};

/* Returns the size of the longest template, or 0 without memory. */
static size_t prepare(struct sender *sender, const struct rj_session *session)
{
    size_t body_bytes = session->options->body_bytes;
    sender->body = malloc(body_bytes);
    if (sender->body == NULL) {
        return 0;
    }
    struct rj_random random = {session->run_id};
    for (size_t i = 0; i < body_bytes; i++) {
        sender->body[i] = (uint8_t)rj_random_next(&random);
    }
    sender->inline_bytes = body_bytes <= INLINE_BODY_BYTES ? body_bytes : RJ_STAMP_BYTES;
    sender->queue_count = session->options->queues;

    struct rj_request_target target = rj_session_target(session);
    rj_deferred_aim(session->options, &target);
    target.scored = session->options->sql;
    size_t head_bytes = target.transactional ? RJ_SESSION_HEADER_BYTES : 0;
    for (size_t i = 0; i < sender->queue_count; i++) {
        struct rj_send_template *template = &sender->templates[i];
        rj_send_template_init(template, &target, (int32_t)i, body_bytes, session->run_id);
        rj_builder_put(&template->frame, rj_slice_of(sender->body, sender->inline_bytes));
        if (template->frame.failed) {
            return 0;
        }
        head_bytes = rj_max(head_bytes, template->frame.len);
    }
    return head_bytes;
}

struct rj_flow *rj_sender_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct sender *sender = calloc(1, sizeof *sender + options->queues * sizeof *sender->templates);
    if (sender == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    size_t head_bytes = prepare(sender, session);
    if (head_bytes == 0) {
        rj_problem_set(&session->problem, "out of memory");
        destroy(&sender->flow);
        return NULL;
    }
    if (!rj_flow_open(&sender->flow, &sending, session, options->connections,
                      options->window * (options->transactional ? 2 : 1), head_bytes)) {
        rj_flow_destroy(&sender->flow);
        return NULL;
    }
    return &sender->flow;
}
