/* The URLs of the web listener, and SockJS's frames. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/error.h"

#define RJ_SOCKJS_MAX_SESSION_BYTES 64

#define RJ_SOCKJS_OPEN RJ_LITERAL("o")
#define RJ_SOCKJS_HEARTBEAT RJ_LITERAL("h")
#define RJ_SOCKJS_CLOSE RJ_LITERAL("c[3000,\"Go away!\"]")
#define RJ_SOCKJS_BUSY RJ_LITERAL("c[2010,\"Another connection still open\"]")

enum rj_web_endpoint {
    RJ_WEB_NOTHING,
    RJ_WEB_SOCKET, /* A WebSocket with no SockJS framing. */
    RJ_SOCKJS_INFO,
    RJ_SOCKJS_SOCKET,
    RJ_SOCKJS_POLL,
    RJ_SOCKJS_STREAM,
    RJ_SOCKJS_SEND,
};

/* `session` borrows from `path`, and is empty unless the endpoint has one. */
enum rj_web_endpoint rj_web_endpoint_of(struct rj_slice path, struct rj_slice *session);

/* Joins the strings of a JSON array, or takes a lone one, in the place of the JSON, and sets
 * `*bytes` to their size. RJ_ERR_MALFORMED for any other JSON. */
RJ_MUST_USE enum rj_err rj_sockjs_decode(uint8_t *json, size_t *bytes);

/* Adds a message, which is valid UTF-8, to the frame in `out`, or starts one if that is empty. */
void rj_sockjs_add_message(struct rj_builder *out, struct rj_slice text);
