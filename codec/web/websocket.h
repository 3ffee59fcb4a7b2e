/* The frames of a WebSocket (RFC 6455), as a server without extensions reads and writes them. */
#pragma once
#include "codec/base/error.h"
#include "codec/base/slice.h"

#define RJ_WEBSOCKET_MAX_HEAD_BYTES 14
#define RJ_WEBSOCKET_MAX_CONTROL_BYTES 125

enum rj_websocket_opcode {
    RJ_WEBSOCKET_CONTINUATION = 0,
    RJ_WEBSOCKET_TEXT = 1,
    RJ_WEBSOCKET_BINARY = 2,
    RJ_WEBSOCKET_CLOSE = 8,
    RJ_WEBSOCKET_PING = 9,
    RJ_WEBSOCKET_PONG = 10,
};

/* What a close frame gives as its reason. */
enum rj_websocket_status {
    RJ_WEBSOCKET_NORMAL = 1000,
    RJ_WEBSOCKET_PROTOCOL_ERROR = 1002,
    RJ_WEBSOCKET_INVALID_PAYLOAD = 1007,
    RJ_WEBSOCKET_TOO_BIG = 1009,
    RJ_WEBSOCKET_INTERNAL_ERROR = 1011,
};

/* The others are reserved, or only for an endpoint's own use. */
static inline bool rj_websocket_status_may_be_sent(uint16_t status)
{
    return (status >= 1000 && status <= 1003) || (status >= 1007 && status <= 1014) ||
           (status >= 3000 && status <= 4999);
}

/* Starts zeroed. The first three tell of the frame of the last piece, and the rest are private. */
struct rj_websocket_reader {
    uint64_t left_bytes; /* Of its payload. */
    enum rj_websocket_opcode opcode;
    bool is_final;

    bool in_message;
    uint32_t mask; /* Its lowest byte is for the payload's next. */
    uint8_t head_bytes;
    uint8_t head[RJ_WEBSOCKET_MAX_HEAD_BYTES];
};

static inline bool rj_websocket_is_control(enum rj_websocket_opcode opcode)
{
    return opcode >= RJ_WEBSOCKET_CLOSE;
}

/* Takes the next piece of a payload off `rest`, and unmasks it at `to`, which may overlap `rest` if
 * it starts no later. Each frame gives at least one piece, which can be empty. RJ_ERR_WAIT once
 * `rest` is used up. RJ_ERR_MALFORMED for a frame against the rules, after which it is no use. */
RJ_MUST_USE enum rj_err rj_websocket_read(struct rj_websocket_reader *reader, struct rj_slice *rest,
                                          uint8_t *to, struct rj_slice *piece);

/* The head of a frame that is a whole message, in `memory`. */
struct rj_slice rj_websocket_head(enum rj_websocket_opcode opcode, uint64_t payload_bytes,
                                  uint8_t memory[RJ_WEBSOCKET_MAX_HEAD_BYTES]);
