/* Remembers how far the wall clock was ahead of the running time at earlier starts. A run that
 * began with its clock wrongly ahead delivers timers early, and a later one must not recall those.
 *
 * Each lane keeps a few starts, each as the offset of an empty queue: the lead in milliseconds, and
 * below it 16 bits of the run's number. */
#include "store/shard/internal.h"

#define RUN_BITS 16

static uint64_t lead_ms(const struct rj_log *log)
{
    uint64_t wall_ms = rj_min(log->started.wall_ms, (UINT64_MAX >> RUN_BITS) - 1);
    return wall_ms - rj_min(wall_ms, log->earlier_running_ms);
}

static uint64_t key_of(unsigned lane, unsigned slot)
{
    return rj_key_in_lane(RJ_START_TOPICS + slot, lane);
}

/* 0 for an empty slot. */
static uint64_t start_in(const struct rj_shard *shard, unsigned lane, unsigned slot)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard, key_of(lane, slot));
    const struct rj_group_progress *progress =
        queue != NULL ? rj_queue_progress(queue, RJ_TIMER_GROUP) : NULL;
    return progress != NULL ? progress->offset : 0;
}

enum rj_err rj_shard_note_start(struct rj_shard *shard, unsigned lane)
{
    uint16_t run = (uint16_t)shard->log->run;
    uint64_t lead = lead_ms(shard->log);
    /* It replaces a start with less of a lead, which says nothing more. Failing that it takes the
     * place and the lead of the nearest, so that a recall is refused rather than wrong. */
    unsigned chosen = 0;
    uint64_t least = RJ_NEVER;
    for (unsigned slot = 0; slot < RJ_START_SLOTS; slot++) {
        uint64_t start = start_in(shard, lane, slot);
        if ((uint16_t)start == run && start >> RUN_BITS >= lead) {
            return RJ_OK;
        }
        if (least > lead && start >> RUN_BITS < least) {
            least = start >> RUN_BITS;
            chosen = slot;
        }
    }
    struct rj_queue *queue = rj_shard_queue(shard, key_of(lane, chosen));
    if (queue == NULL || rj_queue_add_group(queue, RJ_TIMER_GROUP) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    return rj_shard_put_progress(shard, queue, RJ_TIMER_GROUP,
                                 rj_max(lead, least) << RUN_BITS | run);
}

uint64_t rj_shard_earliest_due_ms(const struct rj_shard *shard, unsigned lane, uint16_t run,
                                  uint64_t due_ms, uint64_t due_wall_ms)
{
    uint16_t this_run = (uint16_t)shard->log->run;
    uint16_t runs_ago = (uint16_t)(this_run - run);
    uint64_t lead = runs_ago > 0 ? lead_ms(shard->log) : 0;
    for (unsigned slot = 0; slot < RJ_START_SLOTS; slot++) {
        uint64_t start = start_in(shard, lane, slot);
        if ((uint16_t)(this_run - start) < runs_ago) {
            lead = rj_max(lead, start >> RUN_BITS);
        }
    }
    return rj_min(due_ms, due_wall_ms - rj_min(due_wall_ms, lead));
}
