/* The header of a send (codes 10, 310, 320, 324 and 325), and its reply. */
#pragma once
#include "codec/rocketmq/encoder.h"
#include "codec/rocketmq/fields.h"
#include "codec/rocketmq/offset_id.h"

/* The region that replies and stored messages name. */
#define RJ_DEFAULT_REGION "DefaultRegion"

/* Slices borrow from the frame. What the sender left out is zero or empty. */
struct rj_send {
    struct rj_slice topic;
    struct rj_slice properties;
    struct rj_slice producer_group;
    struct rj_slice default_topic;
    int64_t born_ms;
    int32_t queue_id; /* Negative for any queue. */
    int32_t sys_flag;
    int32_t flag;
    int32_t reconsume_times;
    int32_t max_reconsume_times;
    int32_t default_queue_count;
    bool has_max_reconsume_times;
    bool batch; /* This decides whether the body is a batch; the request code does not. */
};

/* Takes long names and letters alike, and requires only the topic and the queue id. Returns
 * `in->err`, and names a bad field by its long name. */
RJ_MUST_USE enum rj_err rj_send_decode(struct rj_field_reader *in, struct rj_send *out);

/* Reads only what picks the owner of a send. Whenever rj_send_decode succeeds, this returns true
 * and the same two values. */
RJ_MUST_USE bool rj_send_peek(const struct rj_command *command, struct rj_slice *topic,
                              int32_t *queue_id);

struct rj_send_reply {
    const struct rj_address *store_host;
    uint64_t log_offset;
    uint64_t queue_offset;
    struct rj_slice transaction_id; /* The message's UNIQ_KEY, or empty. */
    int32_t queue_id;
    int32_t opaque;
    uint8_t encoding; /* enum rj_encoding */
};

#define RJ_SEND_REPLY_MAX_BYTES 384
#define RJ_TRANSACTION_ID_MAX_BYTES 64

/* Writes the success reply for one message and returns its size. It may write to all of `to`.
 * It leaves out a transaction id that is over the limit or is not plain ASCII text: no client makes
 * such a key, and clients that get no id use the key itself. */
size_t rj_send_reply_encode(uint8_t to[RJ_SEND_REPLY_MAX_BYTES], const struct rj_send_reply *reply);

/* Adds the success reply for `count` messages, at least one. They are at `log_offsets`, or if that
 * is NULL at `reply->log_offset` and the numbers that follow it. Fails as rj_encoder_end does. */
RJ_MUST_USE enum rj_err rj_send_reply_build(struct rj_builder *out,
                                            const struct rj_send_reply *reply,
                                            const uint64_t *log_offsets, size_t count);
/* The same, left open for more fields. */
struct rj_encoder rj_send_reply_begin(struct rj_builder *out, const struct rj_send_reply *reply,
                                      const uint64_t *log_offsets, size_t count);
