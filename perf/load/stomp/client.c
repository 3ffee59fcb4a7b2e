#include "perf/load/stomp/client.h"

#include "codec/stomp/extent.h"

/* RabbitMQ's default account and virtual host. Without accounts, Ramjet takes any. */
#define CONNECT RJ_LITERAL("CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\0")

void rj_load_stomp_put_destination(struct rj_builder *out, const struct rj_load_options *options,
                                   size_t index)
{
    rj_builder_printf(out, "destination:/%s/%s-%zu\n",
                      options->mode == RJ_LOAD_E2E ? "topic" : "queue", options->topic, index);
}

bool rj_load_stomp_next(struct rj_flow *flow, struct rj_link *link, struct rj_load_stomp_frame *out)
{
    struct rj_frames *input = &link->input;
    struct rj_slice unread = rj_link_unread(link);
    size_t gap_bytes = rj_stomp_gap_bytes(unread);
    input->start += gap_bytes;
    unread = rj_slice_after(unread, gap_bytes);
    struct rj_stomp_extent extent;
    enum rj_err err = rj_stomp_measure(unread, &extent);
    if (err != RJ_OK) {
        return err != RJ_ERR_TRUNCATED &&
               rj_problem_set(&flow->session->problem, "the server sent what is not a STOMP frame");
    }
    out->head = rj_slice_of(unread.data, extent.head_bytes);
    out->body = rj_slice_of(unread.data + extent.head_bytes, extent.bytes - extent.head_bytes - 1);
    input->start += extent.bytes;
    return true;
}

struct rj_slice rj_load_stomp_header(const struct rj_load_stomp_frame *frame,
                                     struct rj_slice line_start)
{
    const uint8_t *line =
        memmem(frame->head.data, frame->head.len, line_start.data, line_start.len);
    if (line == NULL) {
        return RJ_LITERAL("");
    }
    struct rj_slice rest =
        rj_slice_after(frame->head, (size_t)(line - frame->head.data) + line_start.len);
    return rj_slice_cut(&rest, '\n');
}

bool rj_load_stomp_reject(struct rj_flow *flow, const struct rj_load_stomp_frame *frame)
{
    struct rj_slice head = frame->head;
    struct rj_slice command = rj_slice_cut(&head, '\n');
    bool is_error = rj_slice_equal(command, RJ_LITERAL("ERROR"));
    struct rj_slice why = !is_error ? RJ_LITERAL("it is not what was expected")
                          : frame->body.len > 0
                              ? frame->body
                              : rj_load_stomp_header(frame, RJ_LITERAL("\nmessage:"));
    rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
    return rj_problem_set(&flow->session->problem, "the server sent %.*s: %.*s",
                          RJ_SLICE_ARGS(command), RJ_SLICE_ARGS(why));
}

/* Writes `frame_end` after what the link has, and waits for a frame of `command`. */
static bool call(struct rj_flow *flow, struct rj_link *link, struct rj_slice frame_end,
                 struct rj_slice command)
{
    struct rj_session *session = flow->session;
    rj_builder_put(&link->heads, frame_end);
    rj_link_end_request(link, rj_slice_of(NULL, 0));
    uint64_t deadline_ns = rj_session_now(session).mono_ns + session->options->timeout_ns;
    struct rj_load_stomp_frame frame = {0};
    while (!rj_load_stomp_next(flow, link, &frame)) {
        if (!rj_link_await(link, deadline_ns, &session->problem)) {
            return rj_problem_set(&session->problem, "no %.*s came in time",
                                  RJ_SLICE_ARGS(command));
        }
    }
    return (link->room > 0 && rj_slice_starts_with(frame.head, command)) ||
           rj_load_stomp_reject(flow, &frame);
}

bool rj_load_stomp_connect(struct rj_flow *flow, bool subscribes)
{
    const struct rj_load_options *options = flow->session->options;
    for (size_t i = 0; i < flow->link_count; i++) {
        if (!call(flow, &flow->links[i].link, CONNECT, RJ_LITERAL("CONNECTED"))) {
            return false;
        }
    }
    for (size_t i = 0; subscribes && i < flow->link_count; i++) {
        struct rj_link *link = &flow->links[i].link;
        rj_builder_put(&link->heads, RJ_LITERAL("SUBSCRIBE\nid:0\nreceipt:0\n"));
        rj_load_stomp_put_destination(&link->heads, options, i % options->queues);
        if (!call(flow, link, RJ_LITERAL("\n\0"), RJ_LITERAL("RECEIPT"))) {
            return false;
        }
    }
    return true;
}
