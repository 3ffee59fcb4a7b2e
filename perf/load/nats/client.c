#include "perf/load/nats/client.h"

#include "codec/base/number.h"

#define CRLF "\r\n"
/* Replies go to _INBOX.RUN.LINK.ID. The run's part is short, since the server hashes subjects. */
#define RUN_MASK UINT32_C(0xffffff)

static void put_inbox_prefix(struct rj_flow_link *link)
{
    struct rj_builder *out = &link->link.heads;
    rj_builder_put(out, RJ_LITERAL("_INBOX."));
    rj_builder_decimal(out, (int64_t)(link->flow->session->run_id & RUN_MASK));
    rj_builder_u8(out, '.');
    rj_builder_decimal(out, link - link->flow->links);
    rj_builder_u8(out, '.');
}

void rj_load_nats_put_inbox(struct rj_flow_link *link, int32_t id)
{
    put_inbox_prefix(link);
    rj_builder_decimal(&link->link.heads, id);
}

static bool parse_last(struct rj_slice text, char separator, int32_t *out)
{
    const uint8_t *at = memrchr(text.data, separator, text.len);
    return at != NULL &&
           rj_number_parse_i32(rj_slice_after(text, (size_t)(at + 1 - text.data)), out) &&
           *out >= 0;
}

/* `line` is "MSG SUBJECT SID BYTES". */
static bool parse_message_line(struct rj_slice line, int32_t *id, int32_t *payload_bytes)
{
    return rj_slice_equal(rj_slice_cut(&line, ' '), RJ_LITERAL("MSG")) &&
           parse_last(line, ' ', payload_bytes) && parse_last(rj_slice_cut(&line, ' '), '.', id);
}

bool rj_load_nats_next(struct rj_flow *flow, struct rj_link *link, struct rj_load_nats_reply *out)
{
    for (;;) {
        struct rj_slice unread = rj_link_unread(link);
        const uint8_t *end = unread.len > 0 ? memmem(unread.data, unread.len, CRLF, 2) : NULL;
        if (end == NULL) {
            return false;
        }
        struct rj_slice line = rj_slice_of(unread.data, (size_t)(end - unread.data));
        size_t bytes = line.len + strlen(CRLF);
        int32_t payload_bytes = 0;
        if (parse_message_line(line, &out->id, &payload_bytes)) {
            out->payload = rj_slice_of(unread.data + bytes, (size_t)payload_bytes);
            bytes += out->payload.len + strlen(CRLF);
            link->input.start += bytes <= unread.len ? bytes : 0;
            return bytes <= unread.len;
        }
        link->input.start += bytes;
        if (rj_slice_equal(line, RJ_LITERAL("PING"))) {
            /* With a full batch it goes unanswered, and the server asks again. */
            if (link->room > 0) {
                rj_link_end_request(link, RJ_LITERAL("PONG" CRLF));
            }
        } else if (!rj_slice_starts_with(line, RJ_LITERAL("INFO "))) {
            rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
            return rj_problem_set(&flow->session->problem, "the server sent %.*s",
                                  RJ_SLICE_ARGS(line));
        }
    }
}

bool rj_load_nats_is_error(const struct rj_load_nats_reply *reply)
{
    struct rj_slice mark = RJ_LITERAL("\"error\":");
    return memmem(reply->payload.data, reply->payload.len, mark.data, mark.len) != NULL;
}

/* Asking again for the same stream succeeds. */
static void put_stream_request(struct rj_flow_link *link, bool creates)
{
    const char *name = link->flow->session->options->topic;
    char config[2 * RJ_SESSION_NAME_BYTES + 64] = "";
    if (creates) {
        (void)snprintf(config, sizeof config,
                       "{\"name\":\"%s\",\"subjects\":[\"%s.*\"],\"storage\":\"file\"}", name,
                       name);
    }
    struct rj_builder *out = &link->link.heads;
    rj_builder_printf(out, "PUB $JS.API.STREAM.%s.%s ", creates ? "CREATE" : "INFO", name);
    rj_load_nats_put_inbox(link, 0);
    rj_builder_printf(out, " %zu" CRLF "%s" CRLF, strlen(config), config);
}

static bool open_session(struct rj_flow_link *on, bool creates)
{
    struct rj_session *session = on->flow->session;
    struct rj_link *link = &on->link;
    rj_builder_put(&link->heads, RJ_LITERAL("CONNECT {\"verbose\":false}" CRLF "SUB "));
    put_inbox_prefix(on);
    rj_builder_put(&link->heads, RJ_LITERAL("* 1" CRLF));
    put_stream_request(on, creates);
    rj_link_end_request(link, rj_slice_of(NULL, 0));

    uint64_t deadline_ns = rj_session_now(session).mono_ns + session->options->timeout_ns;
    struct rj_load_nats_reply reply = {.payload = RJ_LITERAL("")};
    while (!rj_load_nats_next(on->flow, link, &reply)) {
        if (!rj_link_await(link, deadline_ns, &session->problem)) {
            return rj_problem_set(&session->problem, "JetStream does not answer; is it enabled?");
        }
    }
    return !rj_load_nats_is_error(&reply) ||
           rj_problem_set(&session->problem, "cannot use stream %s: %.*s", session->options->topic,
                          RJ_SLICE_ARGS(reply.payload));
}

bool rj_load_nats_connect(struct rj_flow *flow)
{
    for (size_t i = 0; i < flow->link_count; i++) {
        if (!open_session(&flow->links[i], i == 0 && !flow->session->options->no_create)) {
            return false;
        }
    }
    return true;
}
