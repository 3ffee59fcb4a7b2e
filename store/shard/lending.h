/* Lends a shard's messages to groups. Thread: the shard's.
 *
 * Unlike the rest of a shard's state, leases change as soon as their entry is written, so that no
 * two requests are lent the same message. Before telling a client of them, wait for an append of
 * 0 bytes.
 *
 * The group's offset in the queue follows its first open lease, and holds retention back. Setting
 * that offset (rj_shard_set_progress) ends all its leases there, and lending resumes from it. */
#pragma once
#include "store/lease/leases.h"
#include "store/shard/shard.h"

/* A shard keeps at most this many leases open (see rj_shard_max_leases), and beyond that a few for
 * each group in each queue. */
#define RJ_MAX_SHARD_LEASES 524288
#define RJ_ASSURED_LEASES 64

/* The clock of due times. It runs only while the broker does, and never steps. */
uint64_t rj_shard_running_ms(const struct rj_shard *shard);

/* NULL if nothing was lent since the group's offset was last set. Valid until the next change. */
struct rj_leases *rj_queue_leases(const struct rj_queue *queue, uint64_t group_id);
/* How many more leases the caller may open. `leases` may be NULL. */
size_t rj_shard_lease_room(const struct rj_shard *shard, const struct rj_leases *leases);

/* Has the message of a lease at hand, as rj_shard_select does. RJ_ERR_NOT_FOUND if it was dropped
 * or lost, and then the caller closes the lease. */
RJ_MUST_USE enum rj_err rj_shard_select_lent(struct rj_shard *shard, const struct rj_queue *queue,
                                             uint64_t offset, struct rj_item *out);

static inline uint32_t rj_lease_change_span(size_t run_count)
{
    return (uint32_t)rj_entry_span(rj_lease_payload_bytes(run_count));
}

/* For an append's `fill`, which has counted the change's span. */
void rj_shard_write_leases(struct rj_shard *shard, struct rj_queue *queue,
                           const struct rj_lease_change *change);

/* Writes the change now, unless it changes nothing. `with` is NULL, or an append that is not staged
 * and whose entries are written with it, all or nothing. With the log's refusals, and with
 * RJ_ERR_WAIT, nothing is written. */
RJ_MUST_USE enum rj_err rj_shard_change_leases(struct rj_shard *shard, struct rj_queue *queue,
                                               const struct rj_lease_change *change,
                                               struct rj_append *with);

/* Leases of the store's own group, RJ_TIMER_GROUP, of which some have lapsed, or NULL. Each comes
 * up in turn until none of it is lapsed. The shard's deadline covers the moment of lapsing.
 * When any other group's lease lapses, its queue counts as grown. */
struct rj_leases *rj_shard_next_lapsed(struct rj_shard *shard);
/* Makes the queue count as grown, if it has watchers. */
void rj_shard_stir(struct rj_shard *shard, struct rj_queue *queue);
