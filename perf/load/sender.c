#include "perf/load/sender.h"

#include <inttypes.h>
#include <stdlib.h>

#include "codec/rocketmq/codes.h"
#include "perf/load/content.h"
#include "perf/load/deferred.h"
#include "perf/load/filter.h"
#include "perf/load/stamp.h"

/* Added to the start time in a call's context, for the commit of a transaction. */
#define COMMITTING (UINT64_C(1) << 63)

/* A short body is copied into each request. All of a longer one but its stamp is shared. */
struct sender {
    struct rj_flow flow;
    struct rj_builder body;
    size_t inline_bytes;
    size_t topic; /* These three are for the next send. */
    size_t queue;
    size_t width;
    size_t wider_at; /* The first queue whose id has more digits. */
    size_t topic_count;
    size_t width_count;
    struct rj_send_template templates[]; /* For each topic, and each width of a queue's id. */
};

static struct sender *sender_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct sender, flow);
}

static bool wants(struct rj_flow *flow, struct rj_flow_link *on)
{
    const struct rj_load_options *options = flow->session->options;
    /* Every half message in flight must find room for its commit. */
    return rj_flow_has_window(flow, on) &&
           (!options->transactional || on->link.room > options->window);
}

static void rewind_queues(struct sender *sender)
{
    sender->queue = sender->width = 0;
    sender->wider_at = 10;
}

static void next_queue(struct sender *sender)
{
    if (++sender->queue == sender->flow.session->options->queues) {
        sender->topic = sender->topic + 1 < sender->topic_count ? sender->topic + 1 : 0;
        rewind_queues(sender);
    } else if (sender->queue == sender->wider_at) {
        sender->width++;
        sender->wider_at *= 10;
    }
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct sender *sender = sender_of(flow);
    const struct rj_send_template *template =
        &sender->templates[sender->topic * sender->width_count + sender->width];
    uint8_t *head = on->link.heads.data + on->link.heads.len;
    rj_builder_put(&on->link.heads, rj_builder_slice(&template->frame));
    rj_send_template_set_queue(template, head, sender->queue);
    next_queue(sender);
    int32_t opaque = rj_flow_call(flow, on, (union rj_call_context){.number = start_ns});
    rj_send_template_patch(template, head, flow->now.wall_ms, flow->pacer.started, opaque);
    if (template->due_at != 0) {
        struct rj_time due = rj_deferred_due(flow, start_ns);
        rj_send_template_set_due(template, head, due.wall_ms);
        start_ns = due.mono_ns;
    }
    if (sender->inline_bytes >= RJ_STAMP_BYTES && rj_load_send_batch(flow->session->options) == 1) {
        rj_stamp_write(head + template->frame.len - sender->inline_bytes, flow->session->run_id,
                       start_ns);
    }
    struct rj_slice shared = rj_slice_after(rj_builder_slice(&sender->body), sender->inline_bytes);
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
        uint64_t count = rj_load_send_batch(options);
        rj_tally_success(&flow->tally, start_ns, flow->now.mono_ns, count,
                         count * options->body_bytes);
    } else if (!rj_deferred_commit(flow, flow->serving, reply,
                                   (union rj_call_context){.number = start_ns | COMMITTING})) {
        rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
    }
}

static void destroy(struct rj_flow *flow)
{
    struct sender *sender = sender_of(flow);
    for (size_t i = 0; i < sender->topic_count * sender->width_count; i++) {
        rj_builder_fini(&sender->templates[i].frame);
    }
    rj_builder_fini(&sender->body);
    free(sender);
}

static const struct rj_workload sending = {
    .wants = wants, .request = request, .reply = reply, .destroy = destroy};

static void put_content(struct rj_builder *out, size_t bytes, uint64_t seed)
{
    uint8_t *to = rj_builder_extend(out, bytes);
    if (to != NULL) {
        rj_content_fill(to, bytes, seed);
    }
}

/* A message has its size, two unused words and its flag, and then its body and its properties. */
static void put_batch(struct rj_builder *out, const struct rj_session *session,
                      struct rj_slice properties)
{
    size_t body_bytes = session->options->body_bytes;
    for (uint64_t i = 0; i < session->options->batch; i++) {
        char own[80];
        size_t own_bytes = (size_t)snprintf(own, sizeof own,
                                            "UNIQ_KEY\1%016" PRIX64 "%016" PRIX64
                                            "\2WAIT\1true\2TAGS\1" RJ_FILTER_USUAL_TAG "\2",
                                            session->run_id, i);
        size_t property_bytes = properties.len + own_bytes;
        rj_builder_be32(
            out, (uint32_t)(5 * sizeof(uint32_t) + body_bytes + sizeof(uint16_t) + property_bytes));
        rj_builder_be64(out, 0);
        rj_builder_be32(out, 0);
        rj_builder_be32(out, (uint32_t)body_bytes);
        put_content(out, body_bytes, session->run_id + i);
        rj_builder_be16(out, (uint16_t)property_bytes);
        rj_builder_put(out, properties);
        rj_builder_put(out, rj_slice_of(own, own_bytes));
    }
}

/* Returns the size of the longest, or 0 without memory. */
static size_t make_templates(struct sender *sender, const struct rj_session *session,
                             struct rj_request_target target)
{
    const struct rj_load_options *options = session->options;
    size_t head_bytes = target.transactional ? RJ_SESSION_HEADER_BYTES : 0;
    struct rj_send_template *template = sender->templates;
    for (size_t topic = 0; topic < sender->topic_count; topic++) {
        struct rj_session_name name = rj_session_name(options->topic, options->topics, topic);
        target.topic = name.text;
        for (size_t width = 0, id = 1; width < sender->width_count;
             width++, id *= 10, template ++) {
            rj_send_template_init(template, &target, (int32_t)id, sender->body.len,
                                  session->run_id);
            rj_builder_put(&template->frame, rj_slice_of(sender->body.data, sender->inline_bytes));
            if (template->frame.failed) {
                return 0;
            }
            head_bytes = rj_max(head_bytes, template->frame.len);
        }
    }
    return head_bytes;
}

/* As make_templates. */
static size_t prepare(struct sender *sender, const struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    struct rj_builder properties = rj_builder_growing();
    for (size_t i = 0; i < options->properties; i++) {
        struct rj_content_property each = rj_content_property(options, i);
        rj_builder_printf(&properties, "%s\1%s\2", each.name, each.value);
    }
    struct rj_request_target target = rj_session_target(session);
    rj_deferred_aim(options, &target);
    target.scored = options->sql;
    target.tag_below = options->tag ? rj_filter_bound(options) : 0;
    target.batch = rj_load_send_batch(options) > 1;

    sender->body = rj_builder_growing();
    if (target.batch) {
        put_batch(&sender->body, session, rj_builder_slice(&properties));
    } else {
        target.properties = rj_builder_slice(&properties);
        put_content(&sender->body, options->body_bytes, session->run_id);
    }
    sender->inline_bytes =
        sender->body.len <= RJ_CONTENT_INLINE_BYTES ? sender->body.len : RJ_STAMP_BYTES;
    size_t head_bytes =
        properties.failed || sender->body.failed ? 0 : make_templates(sender, session, target);
    rj_builder_fini(&properties);
    return head_bytes;
}

struct rj_flow *rj_sender_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    size_t topics = rj_max(options->topics, 1);
    size_t widths = (size_t)snprintf(NULL, 0, "%" PRIu64, options->queues - 1);
    struct sender *sender = calloc(1, sizeof *sender + topics * widths * sizeof *sender->templates);
    if (sender == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    sender->topic_count = topics;
    sender->width_count = widths;
    rewind_queues(sender);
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
