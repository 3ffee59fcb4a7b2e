/* The header of a pull (codes 11 and 361), and of its reply. */
#pragma once
#include "codec/rocketmq/encoder.h"
#include "codec/rocketmq/fields.h"

/* The bits of a pull's `sys_flag`. */
#define RJ_PULL_COMMIT 0x1
#define RJ_PULL_MAY_PARK 0x2
#define RJ_PULL_HAS_SUBSCRIPTION 0x4

/* Slices borrow from the frame. What the consumer left out is zero or empty. */
struct rj_pull {
    struct rj_slice group;
    struct rj_slice topic;
    struct rj_slice subscription;
    struct rj_slice expression_type; /* "TAG", "SQL92", or empty for "TAG". */
    int64_t queue_offset;
    int64_t commit_offset;
    int64_t suspend_ms;
    int64_t sub_version;
    int32_t queue_id;
    int32_t max_count;
    int32_t max_bytes;
    int32_t sys_flag;
};

/* Requires the group, topic, queue id, queue offset and count, and the commit offset of a pull that
 * commits. It checks no ranges. Returns `in->err`. */
RJ_MUST_USE enum rj_err rj_pull_decode(struct rj_field_reader *in, struct rj_pull *out);

struct rj_pull_reply {
    uint64_t next_offset;
    uint64_t min_offset;
    uint64_t max_offset;
    int32_t code; /* 0, 19, 20 or 21. */
    int32_t opaque;
    uint8_t encoding; /* enum rj_encoding */
};

/* The most that a reply takes in front of its records. */
#define RJ_PULL_REPLY_MAX_BYTES 272

/* Writes all of the frame that precedes `body_bytes` of records, and returns its size. The records
 * must leave RJ_PULL_REPLY_MAX_BYTES of the frame limit free. */
size_t rj_pull_reply_encode(uint8_t to[RJ_PULL_REPLY_MAX_BYTES], const struct rj_pull_reply *reply,
                            size_t body_bytes);

/* The same, written to end at `body`, which has RJ_PULL_REPLY_MAX_BYTES of room before it. Returns
 * the whole frame. */
struct rj_slice rj_pull_reply_prepend(const struct rj_pull_reply *reply, uint8_t *body,
                                      size_t body_bytes);
