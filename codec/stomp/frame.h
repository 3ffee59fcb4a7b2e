/* STOMP frames as clients send them, and the escapes of header text. */
#pragma once
#include "codec/base/builder.h"
#include "codec/base/error.h"

#define RJ_STOMP_MAX_HEAD_BYTES (32 * RJ_KIB)
#define RJ_STOMP_MAX_BODY_BYTES (6 * RJ_MIB)
#define RJ_STOMP_MAX_HEADERS 256

enum rj_stomp_version {
    RJ_STOMP_1_0,
    RJ_STOMP_1_1,
    RJ_STOMP_1_2
};

/* clang-format off */
#define RJ_STOMP_COMMANDS(X) \
    X(SEND) X(ACK) X(NACK) X(SUBSCRIBE) X(UNSUBSCRIBE) X(BEGIN) X(COMMIT) X(ABORT) X(CONNECT) \
    X(STOMP) X(DISCONNECT)
/* clang-format on */

enum rj_stomp_command {
#define X(name) RJ_STOMP_##name,
    RJ_STOMP_COMMANDS(X)
#undef X
    RJ_STOMP_UNKNOWN,
    RJ_STOMP_MALFORMED,
};

/* The headers that the broker acts on, commonest first. */
#define RJ_STOMP_HEADERS(X)                       \
    X(DESTINATION, "destination")                 \
    X(RECEIPT, "receipt")                         \
    X(ID, "id")                                   \
    X(TRANSACTION, "transaction")                 \
    X(REPLY_TO, "reply-to")                       \
    X(MESSAGE_ID, "message-id")                   \
    X(SUBSCRIPTION, "subscription")               \
    X(ACK_MODE, "ack")                            \
    X(REQUEUE_WISH, "requeue")                    \
    X(SELECTOR, "selector")                       \
    X(PREFETCH, "prefetch-count")                 \
    X(ACTIVEMQ_PREFETCH, "activemq.prefetchSize") \
    X(START, "x-stream-offset")                   \
    X(DURABLE, "durable")                         \
    X(DURABLE_NAME, "durable-subscription-name")  \
    X(ACTIVEMQ_NAME, "activemq.subscriptionName") \
    X(RABBITMQ_NAME, "x-queue-name")              \
    X(AUTO_DELETE, "auto-delete")                 \
    X(SPRING_DESTINATION, "simpOrigDestination")  \
    X(ACCEPT_VERSION, "accept-version")           \
    X(HEART_BEAT, "heart-beat")                   \
    X(LOGIN, "login")                             \
    X(PASSCODE, "passcode")                       \
    X(CLIENT_ID, "client-id")

enum rj_stomp_header {
#define X(constant, name) RJ_STOMP_##constant,
    RJ_STOMP_HEADERS(X)
#undef X
    RJ_STOMP_HEADER_COUNT
};

/* Slices borrow from `base`, and header text is as on the wire. */
struct rj_stomp_frame {
    const uint8_t *base;
    const char *problem; /* For RJ_STOMP_MALFORMED: a constant sentence. */
    enum rj_stomp_command command;
    enum rj_stomp_version version; /* Whose rules its headers follow. */
    uint32_t present;
    struct rj_slice lines;
    struct rj_slice body;
    struct rj_slice values[RJ_STOMP_HEADER_COUNT]; /* Set only where present. */
};

/* The size of the frame that `stream` starts with. RJ_ERR_TRUNCATED sets `*bytes` to that size if
 * it is known yet, and otherwise to 0. All of `stream` counts as one frame if it is malformed or
 * past a limit, so that rj_stomp_decode can say why. */
RJ_MUST_USE enum rj_err rj_stomp_frame_bytes(struct rj_slice stream, size_t *bytes);

/* `version` is the session's, and 1.0 before there is one. */
void rj_stomp_decode(struct rj_slice wire, enum rj_stomp_version version,
                     struct rj_stomp_frame *out);

/* The frame's bytes have moved to `base`. */
void rj_stomp_rebase(struct rj_stomp_frame *frame, const uint8_t *base);

static inline bool rj_stomp_has(const struct rj_stomp_frame *frame, enum rj_stomp_header header)
{
    return (frame->present >> header & 1) != 0;
}

/* The first of that name; empty when absent. */
static inline struct rj_slice rj_stomp_get(const struct rj_stomp_frame *frame,
                                           enum rj_stomp_header header)
{
    return rj_stomp_has(frame, header) ? frame->values[header] : rj_slice_of(NULL, 0);
}

static inline bool rj_stomp_says(const struct rj_stomp_frame *frame, enum rj_stomp_header header,
                                 const char *word)
{
    return rj_slice_equal_nocase(rj_stomp_get(frame, header), rj_slice_of_text(word));
}

/* Takes the next header off a frame's `lines`, or returns false. */
bool rj_stomp_next_header(struct rj_slice *lines, enum rj_stomp_version version,
                          struct rj_slice *name, struct rj_slice *value);

/* Adds what header text of a decoded frame means. */
void rj_stomp_unescape(struct rj_builder *out, struct rj_slice text, enum rj_stomp_version version);
/* The reverse. What a version cannot express becomes a space. */
void rj_stomp_escape(struct rj_builder *out, struct rj_slice text, enum rj_stomp_version version);

/* Adds the line `name:value`. The name needs no escapes. */
void rj_stomp_put_header(struct rj_builder *out, const char *name, struct rj_slice value,
                         enum rj_stomp_version version);
/* Adds header lines that are written for 1.2, as an earlier version has them. */
void rj_stomp_put_lines(struct rj_builder *out, struct rj_slice lines,
                        enum rj_stomp_version version);
