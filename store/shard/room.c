#include "store/shard/room.h"

#include "store/os/report.h"
#include "store/shard/internal.h"

enum {
    QUEUE_OVERHEAD_BYTES = 96, /* In the allocator and in the table of queues. */
    BORROWER_BYTES = 512,      /* One group's leases in one queue, while they are few. */
    LEASE_BYTES = 3 * sizeof(struct rj_lease), /* Arrays are at least a third full. */
};

/* The rest of the share is for leases. */
static uint64_t tables_limit_bytes(const struct rj_shard *shard)
{
    return shard->commons->settings.queue_bytes / 4 * 3;
}

uint64_t rj_shard_max_leases(const struct rj_shard *shard)
{
    return rj_min(shard->commons->settings.queue_bytes / 4 / LEASE_BYTES, RJ_MAX_SHARD_LEASES);
}

void rj_shard_weigh(struct rj_shard *shard, struct rj_queue *queue)
{
    uint64_t bytes = sizeof *queue + QUEUE_OVERHEAD_BYTES +
                     queue->groups.capacity * sizeof *queue->groups.items +
                     queue->readings.capacity * sizeof *queue->readings.items;
    rj_counter_add(&shard->queue_bytes, bytes - queue->weight_bytes);
    queue->weight_bytes = bytes;
}

bool rj_shard_has_room(const struct rj_shard *shard)
{
    uint64_t bytes = rj_counter_read(&shard->queue_bytes) + shard->note_bytes +
                     shard->lending.count * BORROWER_BYTES;
    if (bytes >= tables_limit_bytes(shard)) {
        rj_report(RJ_WARNING, "the memory for queues and offsets is full, so new ones are refused; "
                              "raise memory.budget, or delete topics or groups");
    }
    return bytes < tables_limit_bytes(shard);
}

bool rj_shard_has_room_for_group(const struct rj_shard *shard, const struct rj_queue *queue,
                                 uint64_t group_id)
{
    return rj_queue_progress(queue, group_id) != NULL || rj_key_is_own(queue->node.key) ||
           rj_shard_has_room(shard);
}

struct rj_group_progress *rj_shard_ensure_group(struct rj_shard *shard, struct rj_queue *queue,
                                                uint64_t group_id)
{
    size_t capacity = queue->groups.capacity;
    struct rj_group_progress *progress = rj_queue_add_group(queue, group_id);
    if (RJ_UNLIKELY(queue->groups.capacity != capacity)) {
        rj_shard_weigh(shard, queue);
    }
    return progress;
}
