/* Keeps a shard's queues, offsets and leases within their share of memory. Clients are refused new
 * ones past it. What the log already holds is always taken in. Thread: the shard's. */
#pragma once
#include "store/shard/shard.h"

/* Counts the queue's arrays again. Call it after one has been resized. */
void rj_shard_weigh(struct rj_shard *shard, struct rj_queue *queue);
/* Whether there is room for more queues, or for their arrays to grow. It reports a lack. */
bool rj_shard_has_room(const struct rj_shard *shard);
/* Whether the group has a place in the queue, or can get one. */
bool rj_shard_has_room_for_group(const struct rj_shard *shard, const struct rj_queue *queue,
                                 uint64_t group_id);
/* The leases that the shard keeps open. */
uint64_t rj_shard_max_leases(const struct rj_shard *shard);

/* As rj_shard_queue and rj_queue_add_group, room or not: for what can no longer be refused. */
struct rj_queue *rj_shard_ensure_queue(struct rj_shard *shard, uint64_t key);
struct rj_group_progress *rj_shard_ensure_group(struct rj_shard *shard, struct rj_queue *queue,
                                                uint64_t group_id);
