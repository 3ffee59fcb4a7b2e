/* The name under which the store, access rules and tools know a Kafka group: "kafka." and its id.
 * No RocketMQ group has a dot. Bytes other than letters, digits and ._- are percent-encoded. An id
 * that is then too long is cut, and ends in "~" and a digest of the whole. */
#pragma once
#include "codec/base/slice.h"

#define RJ_KAFKA_GROUP_NAME_BYTES 240

/* The name goes to `memory`. It is empty if the digest cannot be made. */
struct rj_slice rj_kafka_group_to_stored(struct rj_slice id,
                                         uint8_t memory[RJ_KAFKA_GROUP_NAME_BYTES]);

static inline bool rj_group_is_kafkas(struct rj_slice stored)
{
    return rj_slice_starts_with(stored, RJ_LITERAL("kafka."));
}
