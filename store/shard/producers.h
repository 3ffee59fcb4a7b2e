/* What a shard remembers of idempotent producers: for each one and queue, the last five batches.
 * Thread: the shard's.
 *
 * A batch is judged as it is written, against those written before it, so that many can be in
 * flight. Checkpoints hold only what has been committed. A producer is forgotten after a day of
 * silence, or sooner once there are too many, and then any sequence is accepted from it. */
#pragma once
#include "store/shard/batches.h"

/* Starts zeroed, but for the list. */
struct rj_producers {
    struct rj_map map;
    TAILQ_HEAD(, rj_producer) oldest_first;
};

void rj_producers_fini(struct rj_shard *shard);

/* Judges the batch that is about to be written at `*offset`. A repeat gets its first offset. */
enum rj_batch_outcome rj_producers_admit(struct rj_shard *shard, uint64_t queue_key,
                                         const struct rj_kafka_batch *batch, uint64_t *offset);
/* Applies a BATCH or PRODUCER entry. */
RJ_MUST_USE enum rj_err rj_producers_apply(struct rj_shard *shard, const struct rj_entry *entry);

void rj_producers_save(struct rj_shard *shard);
/* Ends recovery. */
RJ_MUST_USE enum rj_err rj_producers_resume(struct rj_shard *shard);
/* True once none depends on the log before the cut. */
bool rj_producers_restate(struct rj_shard *shard);
