/* The rules for the names of topics and groups. */
#pragma once
#include "codec/base/builder.h"

#define RJ_TOPIC_NAME_MAX_BYTES 127
/* Retry and dead-letter topics have longer names, since they hold a group's. */
#define RJ_GROUP_TOPIC_NAME_MAX_BYTES 255
#define RJ_GROUP_NAME_MAX_BYTES 120

#define RJ_RETRY_PREFIX "%RETRY%"
#define RJ_DLQ_PREFIX "%DLQ%"
/* The topic whose route a producer borrows for one that does not exist yet. */
#define RJ_AUTO_CREATE_TOPIC "TBW102"
/* The group in whose name tools read. Every broker has it. */
#define RJ_TOOLS_GROUP "TOOLS_CONSUMER"
#define RJ_TRACE_TOPIC "RMQ_SYS_TRACE_TOPIC"

/* Stands for the dot, which Kafka and STOMP allow in a topic's name and RocketMQ does not. */
#define RJ_STORED_DOT '|'

/* The bits of a topic's permission. */
#define RJ_PERM_INHERIT 0x1
#define RJ_PERM_WRITE 0x2
#define RJ_PERM_READ 0x4

/* A letter, a digit, `_` or `-`, which every protocol allows in a name. */
static inline bool rj_name_byte_is_plain(uint8_t byte)
{
    uint8_t lower = byte | 0x20;
    return (lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') || byte == '_' ||
           byte == '-';
}

/* Adds `name`, with `dot` for each dot and %XX for each other byte that is not plain. */
static inline void rj_name_put_escaped(struct rj_builder *out, struct rj_slice name, uint8_t dot)
{
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < name.len && !out->failed; i++) {
        uint8_t byte = name.data[i];
        if (rj_name_byte_is_plain(byte) || byte == '.') {
            rj_builder_u8(out, byte == '.' ? dot : byte);
        } else {
            uint8_t escape[] = {'%', digits[byte >> 4], digits[byte & 15]};
            rj_builder_put(out, rj_slice_of(escape, sizeof escape));
        }
    }
}

/* NULL for a valid name, or else a constant sentence for a remark. */
const char *rj_topic_name_problem(struct rj_slice topic);
const char *rj_group_name_problem(struct rj_slice group);

static inline bool rj_topic_is_retry(struct rj_slice topic)
{
    return rj_slice_starts_with(topic, RJ_LITERAL(RJ_RETRY_PREFIX));
}

static inline bool rj_topic_is_dlq(struct rj_slice topic)
{
    return rj_slice_starts_with(topic, RJ_LITERAL(RJ_DLQ_PREFIX));
}

/* What follows the prefix of a retry or dead-letter topic; empty for any other topic. */
struct rj_slice rj_topic_group(struct rj_slice topic);

/* Both write the name into `to` and return it. `group` is a valid name. */
struct rj_slice rj_topic_retry_of(struct rj_slice group, uint8_t to[RJ_GROUP_TOPIC_NAME_MAX_BYTES]);
struct rj_slice rj_topic_dlq_of(struct rj_slice group, uint8_t to[RJ_GROUP_TOPIC_NAME_MAX_BYTES]);

/* Whether RocketMQ keeps the name for itself, so that a client may not create or change it. */
bool rj_topic_is_reserved(struct rj_slice topic);
/* Whether it is one of the reserved topics to which a client may not send either. */
bool rj_topic_refuses_sends(struct rj_slice topic);
