/* A message record, as consumers receive it. A record is stored before its place is known: with
 * zeros for its queue offset, commit log offset, store time and IPv4 store host. rj_record_place
 * fills those in, in a copy on its way out. */
#pragma once
#include "codec/base/address.h"
#include "codec/base/cursor.h"
#include "codec/rocketmq/properties.h"

/* The bits of a record's `sys_flag`. */
#define RJ_SYS_FLAG_COMPRESSED 0x1
#define RJ_SYS_FLAG_TRANSACTION_MASK 0xc
#define RJ_SYS_FLAG_PREPARED 0x4
#define RJ_SYS_FLAG_COMMITTED 0x8
#define RJ_SYS_FLAG_ROLLED_BACK 0xc
#define RJ_SYS_FLAG_BORN_HOST_V6 0x10
#define RJ_SYS_FLAG_STORE_HOST_V6 0x20

/* A record with IPv4 hosts and nothing in it. */
#define RJ_RECORD_MIN_BYTES 91
/* What an IPv6 host adds. */
#define RJ_RECORD_IPV6_EXTRA_BYTES 12
/* A longer topic takes the V2 layout, which only Java 5.x reads. */
#define RJ_RECORD_V1_TOPIC_MAX_BYTES 127

/* Slices are borrowed. */
struct rj_record {
    struct rj_slice body;
    struct rj_slice topic;
    struct rj_slice properties;
    struct rj_slice added_properties; /* Follow `properties` when encoded; empty when decoded. */
    int64_t born_ms;
    uint64_t prepared_offset;
    int32_t queue_id;
    int32_t flag;
    int32_t sys_flag; /* The encoder sets the two host bits itself. */
    int32_t reconsume_times;
    struct rj_address born_host;
};

struct rj_placement {
    uint64_t queue_offset;
    uint64_t log_offset;
    uint64_t store_ms;
    struct rj_address store_host;
};

/* Both lists, and the separator between them if the first lacks it. */
static inline size_t rj_record_properties_bytes(const struct rj_record *record)
{
    struct rj_slice first = record->properties;
    bool separate = first.len != 0 && record->added_properties.len != 0 &&
                    first.data[first.len - 1] != RJ_PROPERTY_VALUE_END;
    return first.len + separate + record->added_properties.len;
}

/* The size as stored. */
static inline size_t rj_record_bytes(const struct rj_record *record)
{
    return RJ_RECORD_MIN_BYTES + record->body.len + record->topic.len +
           (record->topic.len > RJ_RECORD_V1_TOPIC_MAX_BYTES) + rj_record_properties_bytes(record) +
           (record->born_host.ip_bytes == 16 ? RJ_RECORD_IPV6_EXTRA_BYTES : 0);
}

/* Writes exactly rj_record_bytes, and returns that. The caller has checked the topic's name, and
 * that rj_record_properties_bytes is at most RJ_PROPERTIES_MAX_BYTES. */
size_t rj_record_encode(uint8_t *to, const struct rj_record *record);

/* Takes one record, stored or placed, off the front of `rest`. `placement` may be NULL. It does not
 * check the body's CRC. On failure `rest` is unchanged. */
RJ_MUST_USE enum rj_err rj_record_decode(struct rj_slice *rest, struct rj_record *out,
                                         struct rj_placement *placement);

/* Finds the properties of a stored record, and checks only that they end it. */
RJ_MUST_USE bool rj_record_peek_properties(struct rj_slice record, struct rj_slice *out);

/* Completes a copy of a stored record, and returns its size. For an IPv6 store host the record
 * grows by RJ_RECORD_IPV6_EXTRA_BYTES, for which the caller has left room after it. */
size_t rj_record_place(uint8_t *record, const struct rj_placement *placement);

/* Gives an encoded record another queue. */
void rj_record_set_queue(uint8_t *record, int32_t queue_id);

/* Adds to the reconsume times and the properties of a placed record, and returns its size. The
 * caller has left room after it for `properties` and one byte. They are left out if the record has
 * too many already. */
size_t rj_record_amend(uint8_t *record, uint32_t reconsumed, struct rj_slice properties);

/* The size that an encoded record states in its first four bytes. */
static inline size_t rj_record_stated_bytes(const uint8_t *record)
{
    return rj_load_be32(record);
}

/* RocketMQ's checksum: zlib's CRC-32 without its top bit. */
uint32_t rj_record_crc(struct rj_slice body);
