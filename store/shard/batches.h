/* Kafka's record batches, each of which is one entry that spans its offsets. Thread: the shard's.
 *
 * Only a reader that serves batches as stored needs this file. To every other, shard.h shows
 * message N of a batch as a RECORD entry of its own, whose position is the batch's plus N. */
#pragma once
#include "codec/kafka/batch.h"
#include "store/shard/shard.h"

/* A batch with more records than bytes is padded, so that each of their positions lies in it. */
static inline uint64_t rj_batch_payload_bytes(size_t batch_bytes, int32_t count)
{
    return rj_max(batch_bytes, (uint64_t)count);
}

enum rj_batch_outcome {
    RJ_BATCH_STORED,
    RJ_BATCH_REPEATED, /* It is one of its producer's last five. */
    RJ_BATCH_OUT_OF_ORDER,
    RJ_BATCH_FENCED, /* Its producer has a later epoch. */
    RJ_BATCH_NO_MEMORY,
};

/* For an append's `fill`: writes a checked batch, whose records' latest time is `max_time_ms`. One
 * that is not stored still uses up its room. For the first two outcomes it sets `*offset`. */
enum rj_batch_outcome rj_shard_write_batch(struct rj_shard *shard, struct rj_queue *queue,
                                           struct rj_slice batch, int64_t max_time_ms,
                                           uint64_t *offset);

/* As rj_shard_select with no `pick`, but it takes batches whole, as items with `batch` set. */
RJ_MUST_USE enum rj_err rj_shard_select_entries(struct rj_shard *shard,
                                                const struct rj_queue *queue,
                                                struct rj_selection *selection);

/* Moves `*offset` to the first message from there on whose stamp (see index.h) is at least
 * `*stamp_ms`, and sets that. Or RJ_ERR_NOT_FOUND. After RJ_ERR_WAIT, `*offset` keeps the progress.
 */
RJ_MUST_USE enum rj_err rj_shard_seek_stamp(struct rj_shard *shard, const struct rj_queue *queue,
                                            uint64_t *offset, int64_t *stamp_ms);
