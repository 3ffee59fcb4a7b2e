/* Opens batches, so that their messages can be read one by one. Thread: the shard's. */
#pragma once
#include "codec/kafka/mapping.h"
#include "store/shard/shard.h"

struct rj_unpacker;

/* A batch whose records lie inflated in the unpacker. It is valid until the next is opened. */
struct rj_open_batch {
    struct rj_entry entry; /* Its payload is the records. */
    struct rj_kafka_batch header;
    const uint32_t *starts;
};

/* `item` is a batch's in the index. It gives what rj_shard_load does. */
RJ_MUST_USE enum rj_err rj_shard_open_batch(struct rj_shard *shard, const struct rj_item *item,
                                            const struct rj_open_batch **out);
struct rj_kafka_record rj_open_batch_record(const struct rj_open_batch *batch, uint32_t index);
/* The same as RocketMQ's clients see it. It is valid until the next call. */
struct rj_record rj_shard_batch_message(struct rj_shard *shard, const struct rj_open_batch *batch,
                                        uint32_t index);
uint32_t rj_batch_message_tag(const struct rj_record *message);

/* rj_shard_load, for an item with `member` set. */
RJ_MUST_USE enum rj_err rj_shard_load_member(struct rj_shard *shard, const struct rj_item *item,
                                             uint8_t *memory, struct rj_entry *out);
/* rj_shard_fetch, for a position that may lie in a batch. */
RJ_MUST_USE enum rj_err rj_shard_fetch_member(struct rj_shard *shard, uint64_t position,
                                              struct rj_entry *out);
/* Narrows a batch's item to its first message from `offset` on, without opening it. */
RJ_MUST_USE enum rj_err rj_shard_narrow_item(struct rj_shard *shard, struct rj_item *item,
                                             uint64_t offset);

/* Accepts NULL. */
void rj_unpacker_destroy(struct rj_unpacker *unpacker);
