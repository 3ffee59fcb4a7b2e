/* A WebSocket (RFC 6455). Its payloads are one byte stream, or SockJS messages. Each STOMP frame
 * leaves as one message, which is text if it can be. */
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "codec/base/cursor.h"
#include "codec/base/trim.h"
#include "codec/base/utf8.h"
#include "codec/web/websocket.h"
#include "dataplane/web/internal.h"
#include "store/os/report.h"

#define KEY_BYTES 24
#define PROOF_BYTES 29 /* A SHA-1 digest in base64, and a NUL. */
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

struct rj_socket {
    struct rj_web_channel channel;
    struct rj_web_line *line;
    struct rj_websocket_reader frames;
    uint16_t close_code;
    bool is_sockjs;
    bool in_text;
    struct rj_utf8_check text;
    bool wire_paused;
    bool wire_broken;
    bool broken; /* Nothing more is read. */
    uint8_t control_bytes;
    uint8_t control[RJ_WEBSOCKET_MAX_CONTROL_BYTES];
};

static void send_frame(struct rj_socket *socket, enum rj_websocket_opcode opcode,
                       struct rj_slice payload)
{
    uint8_t memory[RJ_WEBSOCKET_MAX_HEAD_BYTES];
    rj_web_line_write(socket->line, rj_websocket_head(opcode, payload.len, memory));
    if (payload.len > 0) {
        rj_web_line_write(socket->line, payload);
    }
}

static void send_output(struct rj_socket *socket)
{
    struct rj_web_channel *channel = &socket->channel;
    size_t window_bytes = rj_web_window_bytes(channel->web);
    while (socket->line->wire.output.bytes < window_bytes && !socket->wire_broken) {
        struct rj_slice frame =
            socket->is_sockjs ? rj_web_channel_take_sockjs(channel) : rj_web_channel_peek(channel);
        if (frame.len == 0) {
            return;
        }
        bool is_text = socket->is_sockjs || rj_utf8_is_valid(frame);
        send_frame(socket, is_text ? RJ_WEBSOCKET_TEXT : RJ_WEBSOCKET_BINARY, frame);
        if (!socket->is_sockjs) {
            rj_web_channel_consume(channel, frame.len);
        }
    }
}

static void serve(struct rj_web_channel *channel)
{
    struct rj_socket *socket = RJ_CONTAINER_OF(channel, struct rj_socket, channel);
    struct rj_web_line *line = socket->line;
    if (line->stage != RJ_LINE_SOCKET) {
        return;
    }
    if (channel->closed) {
        uint8_t code[2];
        rj_store_be16(code, socket->close_code);
        if (socket->is_sockjs) {
            send_frame(socket, RJ_WEBSOCKET_TEXT, RJ_SOCKJS_CLOSE);
        }
        send_frame(socket, RJ_WEBSOCKET_CLOSE, rj_slice_of(code, sizeof code));
        rj_web_line_part(line);
        if (socket->wire_broken) {
            rj_web_line_close(line);
        }
        return;
    }
    if (socket->wire_paused != channel->paused) {
        socket->wire_paused = channel->paused;
        (channel->paused ? line->below->pause : line->below->resume)(line->below, &line->wire);
    }
    send_output(socket);
}

static void fail(struct rj_socket *socket, uint16_t code, const char *why)
{
    char text[RJ_ADDRESS_TEXT_BYTES];
    rj_report(RJ_WARNING, "closing the WebSocket from %s: %s",
              rj_address_format(&socket->line->incoming.remote, text), why);
    socket->broken = true;
    socket->close_code = code;
}

/* Our own Close repeats the peer's code. */
static void take_close(struct rj_socket *socket, struct rj_slice payload)
{
    struct rj_cursor cur = rj_cursor_over(payload);
    uint16_t code = payload.len > 0 ? rj_cursor_be16(&cur) : RJ_WEBSOCKET_NORMAL;
    if (!rj_websocket_status_may_be_sent(code)) {
        fail(socket, RJ_WEBSOCKET_PROTOCOL_ERROR, "a Close frame has no valid code");
    } else if (!rj_utf8_is_valid(cur.rest)) {
        fail(socket, RJ_WEBSOCKET_INVALID_PAYLOAD, "a Close frame's reason is not UTF-8");
    } else {
        socket->broken = true;
        socket->close_code = code;
    }
}

static void take_control(struct rj_socket *socket, struct rj_slice piece)
{
    enum rj_websocket_opcode opcode = socket->frames.opcode;
    (void)rj_slice_copy(socket->control + socket->control_bytes, piece);
    socket->control_bytes += (uint8_t)piece.len;
    if (socket->frames.left_bytes > 0) {
        return;
    }
    struct rj_slice payload = rj_slice_of(socket->control, socket->control_bytes);
    socket->control_bytes = 0;
    /* A peer that does not read is owed only its last pong. */
    if (opcode == RJ_WEBSOCKET_PING && socket->line->wire.output.bytes < 2 * RJ_WEB_WINDOW_BYTES) {
        send_frame(socket, RJ_WEBSOCKET_PONG, payload);
    } else if (opcode == RJ_WEBSOCKET_CLOSE) {
        take_close(socket, payload);
    }
}

static bool ends_message(const struct rj_websocket_reader *frames)
{
    return frames->is_final && frames->left_bytes == 0;
}

/* Any piece of a binary message is. */
static bool is_valid(struct rj_socket *socket, struct rj_slice piece)
{
    if (socket->frames.opcode != RJ_WEBSOCKET_CONTINUATION) {
        socket->in_text = socket->frames.opcode == RJ_WEBSOCKET_TEXT;
    }
    return !socket->in_text ||
           rj_utf8_check_piece(&socket->text, piece, ends_message(&socket->frames));
}

static void take_sockjs(struct rj_socket *socket, struct rj_slice piece, struct rj_input *input)
{
    struct rj_web_line *line = socket->line;
    if (rj_block_bytes(line->gathered).len + piece.len + socket->frames.left_bytes >
        RJ_WEB_MAX_MESSAGE_BYTES) {
        fail(socket, RJ_WEBSOCKET_TOO_BIG, "a SockJS message is over 8 MiB");
    } else if (!rj_web_gather(line->web, &line->gathered, piece)) {
        fail(socket, RJ_WEBSOCKET_INTERNAL_ERROR, "the broker is short of memory");
    } else if (ends_message(&socket->frames)) {
        struct rj_slice json = rj_block_bytes(line->gathered);
        if (json.len > 0 && rj_web_channel_deliver_json(&socket->channel, json, input) != RJ_OK) {
            fail(socket, RJ_WEBSOCKET_INVALID_PAYLOAD,
                 "a SockJS message is not a JSON array of strings");
        }
        rj_block_release(line->gathered);
        line->gathered = NULL;
    }
}

void rj_socket_read(struct rj_web_line *line, struct rj_input *input, struct rj_slice bytes)
{
    struct rj_socket *socket = line->socket;
    /* Payloads close up where their frames were. */
    uint8_t *payloads_end = input->data;
    struct rj_slice piece;
    for (enum rj_err err;
         !socket->broken &&
         (err = rj_websocket_read(&socket->frames, &bytes, payloads_end, &piece)) != RJ_ERR_WAIT;) {
        if (err != RJ_OK) {
            fail(socket, RJ_WEBSOCKET_PROTOCOL_ERROR, "a frame breaks the rules of RFC 6455");
        } else if (rj_websocket_is_control(socket->frames.opcode)) {
            take_control(socket, piece);
        } else if (!is_valid(socket, piece)) {
            fail(socket, RJ_WEBSOCKET_INVALID_PAYLOAD, "a text message is not UTF-8");
        } else if (socket->is_sockjs) {
            take_sockjs(socket, piece, input);
        } else {
            payloads_end += piece.len;
        }
    }
    input->bytes = (uint32_t)(payloads_end - input->data);
    rj_web_channel_deliver(&socket->channel, input);
    if (socket->broken) {
        rj_web_channel_end(&socket->channel, RJ_OK);
    }
}

void rj_socket_on_sent(struct rj_web_line *line)
{
    if (line->socket->channel.stream->output.bytes > 0) {
        rj_web_channel_stir(&line->socket->channel);
    }
}

void rj_socket_on_ended(struct rj_web_line *line, enum rj_err err)
{
    line->socket->wire_broken |= err != RJ_OK;
    rj_web_channel_end(&line->socket->channel, err);
}

void rj_socket_send_heartbeat(struct rj_web_line *line)
{
    line->deadline_ns = line->web->now_ns + RJ_SOCKJS_HEARTBEAT_NS;
    if (line->socket->is_sockjs && line->wire.output.bytes == 0) {
        send_frame(line->socket, RJ_WEBSOCKET_TEXT, RJ_SOCKJS_HEARTBEAT);
    }
}

void rj_socket_destroy(struct rj_web_line *line)
{
    rj_web_channel_release(&line->socket->channel);
    free(line->socket);
}

/* The newest that is offered, or NULL. */
static const char *subprotocol_for(struct rj_slice offered)
{
    static const char *const names[] = {"v12.stomp", "v11.stomp", "v10.stomp"};
    for (size_t i = 0; i < RJ_COUNT_OF(names); i++) {
        if (rj_text_lists(offered, rj_slice_of_text(names[i]))) {
            return names[i];
        }
    }
    return NULL;
}

/* False for lack of memory. */
static bool prove(struct rj_slice key, uint8_t proof[PROOF_BYTES])
{
    uint8_t text[KEY_BYTES + sizeof KEY_SUFFIX - 1];
    uint8_t digest[SHA_DIGEST_LENGTH];
    (void)rj_slice_copy(rj_slice_copy(text, key), RJ_LITERAL(KEY_SUFFIX));
    return SHA1(text, sizeof text, digest) != NULL &&
           EVP_EncodeBlock(proof, digest, sizeof digest) > 0;
}

static void accept_opening(struct rj_web_line *line, const uint8_t *proof, const char *subprotocol)
{
    uint8_t memory[256];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    rj_builder_printf(&out,
                      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                      "Connection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n",
                      proof);
    if (subprotocol != NULL) {
        rj_builder_printf(&out, "Sec-WebSocket-Protocol: %s\r\n", subprotocol);
    }
    rj_builder_put(&out, RJ_LITERAL("\r\n"));
    rj_web_line_write(line, rj_builder_slice(&out));
}

static struct rj_socket *create_socket(struct rj_web_line *line)
{
    struct rj_socket *socket = malloc(sizeof *socket);
    if (socket == NULL) {
        return NULL;
    }
    *socket = (struct rj_socket){
        .channel = {.web = line->web, .serve = serve},
        .line = line,
        .close_code = RJ_WEBSOCKET_NORMAL,
        .is_sockjs = line->endpoint == RJ_SOCKJS_SOCKET,
    };
    if (line->web->stopping || !rj_web_channel_open(&socket->channel, &line->incoming)) {
        free(socket);
        return NULL;
    }
    return socket;
}

unsigned rj_socket_open(struct rj_web_line *line, const struct rj_http_request *request,
                        const char **problem)
{
    const char *subprotocol = subprotocol_for(request->websocket_protocol);
    if (!rj_text_lists(request->upgrade, RJ_LITERAL("websocket")) ||
        !rj_slice_equal(request->websocket_version, RJ_LITERAL("13"))) {
        *problem = "this is a WebSocket, of version 13";
        return 426;
    }
    if (request->websocket_key.len != KEY_BYTES || request->body.stage != RJ_HTTP_BODY_OVER) {
        *problem = "a WebSocket's opening has a Sec-WebSocket-Key of 24 characters, and no body";
        return 400;
    }
    if (subprotocol == NULL && request->websocket_protocol.len > 0) {
        *problem = "the subprotocols here are v12.stomp, v11.stomp and v10.stomp";
        return 400;
    }
    uint8_t proof[PROOF_BYTES];
    if (!prove(request->websocket_key, proof) || (line->socket = create_socket(line)) == NULL) {
        *problem = "the broker is stopping, or short of memory";
        return 503;
    }
    line->stage = RJ_LINE_SOCKET;
    line->deadline_ns = line->web->now_ns + RJ_SOCKJS_HEARTBEAT_NS;
    accept_opening(line, proof, subprotocol);
    if (line->socket->is_sockjs) {
        send_frame(line->socket, RJ_WEBSOCKET_TEXT, RJ_SOCKJS_OPEN);
    }
    return 0;
}
