/* The part of HTTP/1.1 that a WebSocket's opening and SockJS need: requests, read in pieces. */
#pragma once
#include "codec/base/error.h"
#include "codec/base/slice.h"

#define RJ_HTTP_MAX_HEAD_BYTES (32 * RJ_KIB)

/* The headers that matter: member, name. */
#define RJ_HTTP_HEADERS(X)                        \
    X(host, "host")                               \
    X(origin, "origin")                           \
    X(connection, "connection")                   \
    X(upgrade, "upgrade")                         \
    X(content_length, "content-length")           \
    X(transfer_encoding, "transfer-encoding")     \
    X(websocket_key, "sec-websocket-key")         \
    X(websocket_version, "sec-websocket-version") \
    X(websocket_protocol, "sec-websocket-protocol")

/* Where a body stands. */
struct rj_http_body {
    enum rj_http_body_stage {
        RJ_HTTP_BODY_OVER,
        RJ_HTTP_BODY_PLAIN,
        RJ_HTTP_CHUNK_FIRST_DIGIT,
        RJ_HTTP_CHUNK_SIZE,
        RJ_HTTP_CHUNK_EXTENSION,
        RJ_HTTP_CHUNK_DATA,
        RJ_HTTP_CHUNK_END,
        RJ_HTTP_TRAILER_START,
        RJ_HTTP_TRAILER,
    } stage;
    uint64_t left_bytes;
};

/* Slices are borrowed, and hold no control characters but tabs. An absent header's data is NULL. */
struct rj_http_request {
    struct rj_slice method;
    struct rj_slice path; /* Without the query. */
#define X(member, name) struct rj_slice member;
    RJ_HTTP_HEADERS(X)
#undef X
    bool is_last; /* The connection ends with its response. */
    struct rj_http_body body;
};

/* The size of the head that `stream` starts with, or 0 if its end has not come. The first
 * `searched_bytes` are known not to hold that end. */
size_t rj_http_head_bytes(struct rj_slice stream, size_t searched_bytes);

/* NULL, or a constant sentence that says what is wrong with the head. */
const char *rj_http_request_decode(struct rj_slice head, struct rj_http_request *out);

/* Takes bytes off `rest` up to the end of the next piece of content, which it gives in `piece` and
 * which may be empty. Call it until the body is over. Fails with RJ_ERR_MALFORMED. */
RJ_MUST_USE enum rj_err rj_http_body_take(struct rj_http_body *body, struct rj_slice *rest,
                                          struct rj_slice *piece);
