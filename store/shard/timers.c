/* Puts timers in their queues, and tells what is there. A timer queue is an ordinary queue in the
 * lane of its messages' targets, which the shard itself consumes (firing.c). */
#include "codec/base/assert.h"
#include "codec/base/cursor.h"
#include "store/shard/internal.h"

/* New timers lie in the log in no order, and small ones would cost a read each. So those that will
 * be out of the log buffer by then start on the lowest rung, and leave it sorted by rung. */
#define MAX_UNSORTED_WAIT_MS 256
#define MAX_SORTED_BYTES (8 * RJ_KIB)

/* The clocks are not read at one instant, so a smaller difference between them is no step. */
#define MIN_STEP_MS 20

void rj_shard_follow_clock(const struct rj_shard *shard, struct rj_draft *draft,
                           struct rj_time *since)
{
    int64_t step_ms = (int64_t)(shard->now.wall_ms - since->wall_ms) -
                      (int64_t)(shard->now.mono_ns - since->mono_ns) / (int64_t)RJ_NS_PER_MS;
    if (step_ms >= MIN_STEP_MS || step_ms <= -MIN_STEP_MS) {
        int64_t at_ms = (int64_t)draft->delay_ms + step_ms;
        draft->delay_ms = at_ms > 0 ? (uint64_t)at_ms + 1 : 1;
    }
    *since = shard->now;
}

static uint64_t wait_of(const struct rj_shard *shard, const struct rj_draft *draft)
{
    uint64_t passed_ms = draft->on_the_clock ? rj_min(shard->now.wall_ms, draft->delay_ms) : 0;
    /* One more, because times are rounded down to milliseconds. */
    return rj_min(draft->delay_ms - passed_ms + 1, RJ_MAX_DELAY_MS);
}

struct rj_queue *rj_timer_queue_for(struct rj_shard *shard, const struct rj_draft *draft)
{
    if (!draft->on_the_clock) {
        return rj_shard_queue(shard, rj_timer_key(draft->queue_key, draft->delay_ms));
    }
    uint64_t wait_ms = wait_of(shard, draft);
    unsigned lane = rj_key_lane(draft->queue_key);
    unsigned rung = rj_rung_for(wait_ms);
    if (rj_rung_level(rung) > 0) {
        uint64_t due_ms = rj_shard_running_ms(shard) + wait_ms;
        struct rj_queue *chute = rj_shard_queue(shard, rj_rung_key(lane, rung + RJ_CHUTE));
        if (chute != NULL && chute->last_time_ms <= due_ms + RJ_CHUTE_TOLERANCE_MS) {
            chute->last_time_ms = rj_max(chute->last_time_ms, due_ms);
            return chute;
        }
        if (chute != NULL) {
            chute->bypassed = true;
        }
        if (wait_ms > MAX_UNSORTED_WAIT_MS && draft->payload_bytes <= MAX_SORTED_BYTES) {
            rung = rj_rung_for(RJ_GROUND_MS);
        }
    }
    return rj_shard_queue(shard, rj_rung_key(lane, rung));
}

struct rj_receipt rj_timer_write(struct rj_shard *shard, struct rj_queue *queue,
                                 const struct rj_timer *timer, uint32_t entry_tag)
{
    uint8_t *prefix = rj_log_at(shard->log, shard->write_at) + RJ_ENTRY_HEADER_BYTES;
    rj_store_le64(prefix, timer->target);
    rj_store_le64(prefix + 8, timer->id);
    rj_store_le64(prefix + 16, timer->due_ms);
    rj_store_le64(prefix + 24, timer->due_wall_ms);
    rj_store_le32(prefix + 32, timer->tag);
    rj_store_le32(prefix + 36, timer->kind);
    struct rj_entry entry = {
        .kind = RJ_ENTRY_TIMER,
        .key = queue->node.key,
        .offset = queue->next_offset++,
        .time_ms = timer->due_ms,
        .count = 1,
        .tag = entry_tag,
        .payload = rj_slice_of(prefix, RJ_TIMER_PREFIX_BYTES + timer->payload.len),
    };
    unsigned rung = rj_key_rung(entry.key);
    if (rj_rung_level(rung) > 0) {
        /* The slack is less than it was if the append had to wait for room. */
        entry.time_ms = rj_min(rj_shard_running_ms(shard) + rj_rung_wait_ms(rung),
                               timer->due_ms - rj_min(timer->due_ms, 3 * RJ_MOVE_WINDOW_MS));
    }
    rj_shard_write(shard, &entry);
    rj_counter_add(&shard->timers_pending, 1);
    return (struct rj_receipt){entry.offset, entry.position};
}

struct rj_receipt rj_timer_set(struct rj_shard *shard, struct rj_queue *queue,
                               const struct rj_draft *draft)
{
    RJ_ASSERT(draft->payload_bytes <= RJ_MAX_DELAYED_PAYLOAD_BYTES);
    uint64_t wait_ms = wait_of(shard, draft);
    struct rj_timer timer = {
        .target = draft->queue_key,
        .id = rj_timer_id(queue->node.key, queue->next_offset),
        .due_ms = rj_shard_running_ms(shard) + wait_ms,
        .due_wall_ms = shard->now.wall_ms + wait_ms,
        .tag = draft->tag,
        .kind = draft->kind,
        .payload.len = draft->payload_bytes,
    };
    rj_counter_add(&shard->timers_set, 1);
    bool scattered = queue->bypassed;
    queue->bypassed = false;
    return rj_timer_write(shard, queue, &timer, scattered ? RJ_TIMER_SCATTERED : 0);
}

/* How much sooner than `due_ms` a timer from an earlier run is due. Only the wall clock knows for
 * how long the broker was down. */
static uint64_t outage_ms(const struct rj_log *log, uint64_t due_ms, uint64_t due_wall_ms)
{
    uint64_t left_ms = due_wall_ms - rj_min(due_wall_ms, log->started.wall_ms);
    return due_ms - rj_min(due_ms, log->earlier_running_ms + left_ms);
}

struct rj_timer rj_timer_read(const struct rj_log *log, const struct rj_entry *entry,
                              uint64_t *leave_ms)
{
    struct rj_cursor cur = rj_cursor_over(entry->payload);
    struct rj_timer timer;
    timer.target = rj_cursor_le64(&cur);
    timer.id = rj_cursor_le64(&cur);
    timer.due_ms = rj_cursor_le64(&cur);
    timer.due_wall_ms = rj_cursor_le64(&cur);
    timer.tag = rj_cursor_le32(&cur);
    timer.kind = (enum rj_entry_kind)rj_cursor_le32(&cur);
    timer.payload = cur.rest;
    uint64_t down_ms =
        entry->position < log->run_start ? outage_ms(log, timer.due_ms, timer.due_wall_ms) : 0;
    timer.due_ms -= down_ms;
    *leave_ms = entry->time_ms - rj_min(entry->time_ms, down_ms);
    return timer;
}

static uint64_t first_pending(const struct rj_queue *queue)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, RJ_TIMER_GROUP);
    return progress != NULL ? progress->offset : 0;
}

uint64_t rj_shard_timers_behind_ms(const struct rj_shard *shard)
{
    const struct rj_alarms *ground = &shard->clockwork.levels[0];
    uint64_t now_ms = rj_shard_running_ms(shard);
    return ground->count > 0 ? now_ms - rj_min(ground->items[0].at_ms, now_ms) : 0;
}

static enum rj_err describe(struct rj_shard *shard, const struct rj_item *item,
                            struct rj_pending_timer *out)
{
    struct rj_entry entry;
    *out = (struct rj_pending_timer){0};
    enum rj_err err = rj_shard_load(shard, item, shard->scratch, &entry);
    if (err != RJ_OK) {
        return err == RJ_ERR_DAMAGED ? RJ_OK : err;
    }
    uint64_t leave_ms = 0;
    struct rj_timer timer = rj_timer_read(shard->log, &entry, &leave_ms);
    if (!rj_shard_is_recalled(shard, timer.id)) {
        out->draft = (struct rj_draft){.queue_key = timer.target, .kind = timer.kind};
        out->payload = timer.payload;
        out->due_ms = timer.due_wall_ms - 1;
    }
    return RJ_OK;
}

enum rj_err rj_shard_next_timer(struct rj_shard *shard, struct rj_timer_walk *walk,
                                struct rj_pending_timer *out)
{
    for (; walk->queue < shard->timer_queues.count; walk->queue++, walk->offset = 0) {
        const struct rj_queue *queue =
            rj_shard_find_queue(shard, shard->timer_queues.items[walk->queue]);
        struct rj_index_query query = {.offset = rj_max(walk->offset, first_pending(queue))};
        struct rj_item item;
        enum rj_err err = rj_shard_seek(shard, queue, query, &item);
        if (err == RJ_OK && (err = describe(shard, &item, out)) == RJ_OK) {
            walk->offset = item.end;
        }
        if (err != RJ_ERR_NOT_FOUND) {
            return err;
        }
    }
    return RJ_ERR_NOT_FOUND;
}
