/* HTTP requests on a line, and their responses. */
#include <inttypes.h>

#include "codec/base/siphash.h"
#include "codec/web/origin.h"
#include "dataplane/web/internal.h"
#include "store/os/report.h"

/* Old browsers show a response to the page only once this much of it has come. */
#define PRELUDE_BYTES 2048
#define MAX_UNREAD_RESPONSES 8
#define PLAIN "text/plain;charset=UTF-8"
#define SCRIPT "application/javascript;charset=UTF-8"

/* clang-format off */
#define STATUSES(X) \
    X(200, "OK") X(204, "No Content") X(400, "Bad Request") X(403, "Forbidden") \
    X(404, "Not Found") X(405, "Method Not Allowed") X(413, "Content Too Large") \
    X(426, "Upgrade Required") X(431, "Request Header Fields Too Large") \
    X(500, "Internal Server Error") X(503, "Service Unavailable")
/* clang-format on */

static const char *reason_for(unsigned status)
{
    switch (status) {
#define X(number, reason) \
    case number:          \
        return reason;
        STATUSES(X)
#undef X
    default:
        return "";
    }
}

/* All but the header that ends the body, and the empty line. */
static struct rj_builder *begin_response(struct rj_web_line *line, unsigned status,
                                         const char *type)
{
    struct rj_builder *out = rj_builder_reset(&line->web->text);
    rj_builder_printf(out,
                      "HTTP/1.1 %u %s\r\nContent-Type: %s\r\nCache-Control: no-store\r\n"
                      "X-Content-Type-Options: nosniff\r\n%s%s",
                      status, reason_for(status), type,
                      line->is_last ? "Connection: close\r\n" : "",
                      status == 426 ? "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n" : "");
    if (line->origin != NULL) {
        rj_builder_printf(out,
                          "Access-Control-Allow-Origin: %.*s\r\n"
                          "Access-Control-Allow-Credentials: true\r\nVary: Origin\r\n",
                          RJ_SLICE_ARGS(rj_block_bytes(line->origin)));
    }
    if (line->is_preflight) {
        rj_builder_printf(out, "Access-Control-Allow-Methods: OPTIONS, GET, POST\r\n"
                               "Access-Control-Allow-Headers: Content-Type\r\n"
                               "Access-Control-Max-Age: 86400\r\n");
    }
    return out;
}

static void write_text(struct rj_web_line *line)
{
    if (line->web->text.failed) {
        rj_web_line_close(line);
    } else {
        rj_web_line_write(line, rj_builder_slice(&line->web->text));
    }
}

static void drop_gathered(struct rj_web_line *line)
{
    rj_block_release(line->gathered);
    line->gathered = NULL;
}

static void end_exchange(struct rj_web_line *line)
{
    rj_block_release(line->origin);
    line->origin = NULL;
    line->streams = line->is_preflight = false;
    if (line->is_last) {
        rj_web_line_part(line);
    } else if (line->stage < RJ_LINE_SOCKET) {
        line->stage = RJ_LINE_HEAD;
        line->deadline_ns = 0;
    }
}

/* The body ends with a line end, as SockJS wants of each frame. */
static void respond(struct rj_web_line *line, unsigned status, const char *type,
                    struct rj_slice body)
{
    struct rj_builder *out = begin_response(line, status, type);
    if (status != 204) {
        rj_builder_printf(out, "Content-Length: %zu\r\n\r\n", body.len + 1);
        rj_builder_put(out, body);
        rj_builder_u8(out, '\n');
    } else {
        rj_builder_put(out, RJ_LITERAL("\r\n"));
    }
    write_text(line);
    end_exchange(line);
}

/* The rest of the request is not read, so the connection ends. */
static void refuse(struct rj_web_line *line, unsigned status, const char *why)
{
    line->is_last = true;
    respond(line, status, PLAIN, rj_slice_of_text(why));
}

static void put_chunk(struct rj_builder *out, struct rj_slice frame)
{
    rj_builder_printf(out, "%zx\r\n", frame.len + 1);
    rj_builder_put(out, frame);
    rj_builder_put(out, RJ_LITERAL("\n\r\n"));
}

static void stream(struct rj_web_line *line, const struct rj_web_note *answer)
{
    struct rj_builder *out = rj_builder_reset(&line->web->text);
    if (!line->streams) {
        uint8_t prelude[PRELUDE_BYTES];
        rj_builder_put(begin_response(line, 200, SCRIPT),
                       RJ_LITERAL("Transfer-Encoding: chunked\r\n\r\n"));
        put_chunk(out, rj_slice_of(memset(prelude, 'h', sizeof prelude), sizeof prelude));
    }
    put_chunk(out, rj_block_bytes(answer->text));
    rj_builder_put(out, answer->is_last ? RJ_LITERAL("0\r\n\r\n") : RJ_LITERAL(""));
    line->streams = true;
    line->wants_more = !answer->is_last;
    line->deadline_ns = 0;
    write_text(line);
    if (answer->is_last) {
        end_exchange(line);
    }
}

void rj_web_exchange_answer(struct rj_web_line *line, const struct rj_web_note *answer)
{
    struct rj_slice text = rj_block_bytes(answer->text);
    if (answer->status != 200 && line->streams) {
        rj_web_line_close(line);
    } else if (answer->status != 200) {
        respond(line, answer->status, PLAIN, text);
    } else if (line->endpoint == RJ_SOCKJS_STREAM) {
        stream(line, answer);
    } else {
        respond(line, 200, SCRIPT, text);
    }
}

/* Takes `text`. */
static bool tell_session(struct rj_web_line *line, enum rj_web_note_kind kind,
                         struct rj_block *text)
{
    struct rj_web_note note = {
        .kind = kind,
        .line_id = line->node.key,
        .session_key = line->session_key,
        .incoming = line->incoming,
        .text = text,
        .resumes = line->streams,
    };
    return rj_web_post(line->web, (unsigned)(line->session_key % line->web->host.count), note);
}

static void ask_session(struct rj_web_line *line, enum rj_web_note_kind kind, struct rj_block *text)
{
    line->stage = RJ_LINE_WAITING;
    line->deadline_ns = RJ_NEVER; /* The session answers within a heartbeat, or when it ends. */
    if (!tell_session(line, kind, text)) {
        rj_web_line_close(line);
    }
}

/* Frames stay with their session until the line has sent all before them. */
static void receive(struct rj_web_line *line)
{
    line->stage = RJ_LINE_WAITING;
    if (!(line->wants_more = line->wire.output.bytes > 0)) {
        ask_session(line, line->endpoint == RJ_SOCKJS_POLL ? RJ_WEB_NOTE_POLL : RJ_WEB_NOTE_STREAM,
                    NULL);
    }
}

void rj_web_exchange_on_drained(struct rj_web_line *line)
{
    line->unread_responses = 0;
    if (line->wants_more) {
        receive(line);
    } else if (line->stage == RJ_LINE_WAITING) {
        line->deadline_ns = RJ_NEVER;
    }
}

void rj_web_exchange_abandon(struct rj_web_line *line)
{
    (void)tell_session(line, RJ_WEB_NOTE_GONE, NULL);
}

static void describe(struct rj_web_line *line)
{
    uint8_t memory[128];
    struct rj_builder json = rj_builder_over(memory, sizeof memory);
    uint64_t serial = ++line->web->serial;
    rj_builder_printf(&json,
                      "{\"websocket\":true,\"cookie_needed\":false,\"origins\":[\"*:*\"],"
                      "\"entropy\":%" PRIu32 "}",
                      (uint32_t)rj_siphash(line->web->host.seed, 1, &serial, 1));
    respond(line, 200, "application/json;charset=UTF-8", rj_builder_slice(&json));
}

static void perform(struct rj_web_line *line)
{
    if (line->is_preflight) {
        respond(line, 204, PLAIN, RJ_LITERAL(""));
    } else if (line->endpoint == RJ_SOCKJS_INFO) {
        describe(line);
    } else if (line->endpoint == RJ_SOCKJS_SEND) {
        struct rj_block *body = line->gathered;
        line->gathered = NULL;
        ask_session(line, RJ_WEB_NOTE_SEND, body);
    } else {
        receive(line);
    }
    drop_gathered(line);
}

/* A hash that clients cannot foresee stands for the id, which is a secret of theirs. */
static uint64_t key_of(const struct rj_web_line *line, struct rj_slice session)
{
    uint64_t words[1 + RJ_SOCKJS_MAX_SESSION_BYTES / 8] = {line->incoming.listener};
    (void)rj_slice_copy((uint8_t *)(words + 1), session);
    return rj_siphash(line->web->host.seed, 0, words, RJ_COUNT_OF(words));
}

static bool admit(struct rj_web_line *line, const struct rj_http_request *request)
{
    const struct rj_web_settings *settings = line->web->host.settings;
    bool known_host = rj_web_host_is_ours(request->host, rj_slice_of_text(settings->hosts));
    if (known_host && (request->origin.data == NULL ||
                       rj_web_origin_is_allowed(request->origin, request->host,
                                                rj_slice_of_text(settings->origins)))) {
        return true;
    }
    const char *why = known_host ? "the page's origin is not in websocket.origins"
                                 : "the name in Host is not in websocket.hosts";
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_WARNING, "refused a web request from %s: %s: \"%.*s\"",
              rj_address_format(&line->incoming.remote, text), why,
              RJ_SLICE_ARGS(known_host ? request->origin : request->host));
    refuse(line, 403, why);
    return false;
}

static void start(struct rj_web_line *line, const struct rj_http_request *request)
{
    struct rj_slice session;
    line->endpoint = rj_web_endpoint_of(request->path, &session);
    line->session_key = key_of(line, session);
    line->is_preflight = rj_slice_equal(request->method, RJ_LITERAL("OPTIONS"));
    line->is_last = request->is_last || ++line->unread_responses > MAX_UNREAD_RESPONSES;
    line->body = request->body;
    bool posts = line->endpoint >= RJ_SOCKJS_POLL;
    const char *why = "the broker is short of memory";
    unsigned status = 0;
    if (request->origin.data != NULL && !rj_web_gather(line->web, &line->origin, request->origin)) {
        status = 503;
    } else if (line->endpoint == RJ_WEB_NOTHING) {
        status = 404;
        why = "WebSocket is at /ws, and so are SockJS's websocket, xhr-streaming and xhr-polling";
    } else if (!line->is_preflight &&
               !rj_slice_equal(request->method, posts ? RJ_LITERAL("POST") : RJ_LITERAL("GET"))) {
        status = 405;
        why = posts ? "this takes a POST" : "this takes a GET";
    } else if (!line->is_preflight && !posts && line->endpoint != RJ_SOCKJS_INFO) {
        status = rj_socket_open(line, request, &why);
    } else {
        line->stage = RJ_LINE_BODY;
    }
    if (status != 0) {
        refuse(line, status, why);
    }
}

static void read_head(struct rj_web_line *line, struct rj_slice *input)
{
    size_t held = rj_block_bytes(line->gathered).len;
    struct rj_slice piece =
        rj_slice_of(input->data, rj_min(input->len, RJ_HTTP_MAX_HEAD_BYTES - held));
    if (!rj_web_gather(line->web, &line->gathered, piece)) {
        rj_web_line_close(line);
        return;
    }
    size_t bytes = rj_http_head_bytes(rj_block_bytes(line->gathered), held);
    *input = rj_slice_after(*input, bytes > 0 ? bytes - held : piece.len);
    if (bytes == 0) {
        if (line->gathered->end == RJ_HTTP_MAX_HEAD_BYTES) {
            refuse(line, 431, "the request's head is over 32 KiB");
        }
        return;
    }
    struct rj_http_request request;
    const char *problem =
        rj_http_request_decode(rj_slice_of(line->gathered->data, bytes), &request);
    if (problem != NULL) {
        refuse(line, 400, problem);
    } else if (admit(line, &request)) {
        start(line, &request);
    }
    drop_gathered(line);
}

static void read_body(struct rj_web_line *line, struct rj_slice *input)
{
    struct rj_slice piece;
    if (rj_http_body_take(&line->body, input, &piece) != RJ_OK) {
        refuse(line, 400, "the body's chunks are malformed");
    } else if (rj_block_bytes(line->gathered).len + piece.len + line->body.left_bytes >
               RJ_WEB_MAX_MESSAGE_BYTES) {
        refuse(line, 413, "the body is over 8 MiB");
    } else if (!rj_web_gather(line->web, &line->gathered, piece)) {
        refuse(line, 503, "the broker is short of memory");
    } else if (line->body.stage == RJ_HTTP_BODY_OVER) {
        perform(line);
    }
}

/* No browser pipelines. So a request that comes while another waits is not served: the connection
 * ends after that one's response, and by HTTP's rules the client asks again. */
void rj_web_exchange_read(struct rj_web_line *line, struct rj_slice *input)
{
    while (input->len > 0 && line->stage <= RJ_LINE_BODY) {
        if (line->stage == RJ_LINE_HEAD) {
            read_head(line, input);
        }
        if (line->stage == RJ_LINE_BODY) {
            read_body(line, input);
        }
    }
    line->is_last |= input->len > 0;
}
