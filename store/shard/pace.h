/* How much reading a shard's turn has room for, so that consumers with a backlog do not hold up
 * sends. The dispatcher asks; selections themselves are never refused for it. Thread: the shard's.
 */
#pragma once
#include "store/shard/shard.h"

#define RJ_KEEPING_UP_MESSAGES 32

/* What the shard has read before this, for its timers, does not count. */
void rj_shard_renew_allowance(struct rj_shard *shard);
/* True once selections and loads have used it up. */
bool rj_shard_is_sated(struct rj_shard *shard);

/* Whether a consumer at `offset` should leave this turn to others. One that keeps up never does. */
static inline bool rj_shard_defers(struct rj_shard *shard, const struct rj_queue *queue,
                                   uint64_t offset)
{
    return offset + RJ_KEEPING_UP_MESSAGES < queue->max_offset && rj_shard_is_sated(shard);
}

/* Changes with each turn in which selections that gave RJ_ERR_WAIT may get further. The oldest of
 * them must try again in that turn, or it may lose what has been read for it. */
uint64_t rj_shard_read_round(const struct rj_shard *shard);
bool rj_shard_is_reading(const struct rj_shard *shard);
/* After RJ_ERR_WAIT: false if the cache is full, so that a new beginning would get no further. */
bool rj_shard_waiting_helps(const struct rj_shard *shard);
/* For the rest of the turn, what is not at hand gives RJ_ERR_WAIT and starts no read. */
void rj_shard_hold_reads(struct rj_shard *shard);
