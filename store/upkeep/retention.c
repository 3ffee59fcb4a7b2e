#include "store/upkeep/retention.h"

#include "store/base/array.h"
#include "store/os/report.h"
#include "store/upkeep/thin.h"

#define REVIEW_AFTER_NS (30 * RJ_NS_PER_S)
#define REVIEW_WHEN_SHORT_NS RJ_NS_PER_S

void rj_retention_init(struct rj_retention *retention, struct rj_commons *commons,
                       struct rj_space *space)
{
    *retention = (struct rj_retention){
        .commons = commons,
        .space = space,
        .trimmed = commons->trimmed,
    };
}

void rj_retention_fini(struct rj_retention *retention)
{
    free(retention->holds.items);
}

/* The running time in the first flush of the segment at `base`, or `otherwise_ms`. */
static uint64_t reached_ms(struct rj_retention *retention, uint64_t base, uint64_t otherwise_ms)
{
    if (retention->reached.position != base) {
        const struct rj_log *log = &retention->commons->log;
        _Alignas(RJ_BLOCK_BYTES) uint8_t block[RJ_BLOCK_BYTES];
        struct rj_flush flush;
        enum rj_err err = rj_segment_read(log->disk, log->segment_bytes, base, block, sizeof block);
        bool known = err == RJ_OK && rj_flush_read(block, base, &flush) == RJ_OK;
        retention->reached.position = base;
        retention->reached.running_ms = known ? flush.running_ms : otherwise_ms;
    }
    return retention->reached.running_ms;
}

/* The end of the first segment that ends after `position`, if all of it is durable; otherwise 0. */
static uint64_t next_cut(const struct rj_retention *retention, uint64_t position)
{
    const struct rj_log *log = &retention->commons->log;
    const struct rj_segment *segment = rj_segments_from(&retention->space->segments, position);
    bool closed =
        segment != NULL && segment->base + log->segment_bytes < atomic_load(&log->durable);
    return closed ? segment->base + log->segment_bytes : 0;
}

static uint64_t expired_end(struct rj_retention *retention, struct rj_time now)
{
    const struct rj_commons *commons = retention->commons;
    uint64_t running_ms = rj_log_running_ms(&commons->log, now);
    uint64_t cut = retention->expired;
    for (uint64_t next = 0; (next = next_cut(retention, cut)) != 0; cut = next) {
        const struct rj_segment *after = rj_segments_from(&retention->space->segments, next);
        if (reached_ms(retention, after != NULL ? after->base : next, running_ms) +
                commons->settings.retention_ms >
            running_ms) {
            break;
        }
    }
    return cut;
}

static void give_order(struct rj_retention *retention)
{
    atomic_fetch_add(&retention->commons->order.number, 1);
    rj_log_ring_users(&retention->commons->log);
    retention->phase = RJ_RETENTION_ORDERED;
}

static unsigned begin_round(struct rj_retention *retention, struct rj_time now)
{
    struct rj_commons *commons = retention->commons;
    enum rj_err shortage = retention->space->shortage;
    uint64_t expiry = expired_end(retention, now);
    uint64_t cut = retention->trimmed;
    uint64_t drop_before = 0;

    bool full = shortage == RJ_ERR_STORE_FULL || shortage == RJ_ERR_DISK_FULL;
    if (full && commons->settings.when_full == RJ_FULL_DROP_OLDEST) {
        drop_before = next_cut(retention, retention->dropped_before);
        expiry = rj_max(expiry, drop_before);
    } else if (shortage == RJ_ERR_STORE_FULL) {
        /* store.max_size ends retention early, as age does. A full disk does not. */
        expiry = rj_max(expiry, next_cut(retention, retention->expired));
    } else if (full && retention->space->overdrawn) {
        /* No message goes, but the segments that hold nothing but offsets do. */
        cut = rj_max(cut,
                     rj_align_down(atomic_load(&commons->log.durable), commons->log.segment_bytes));
    }
    cut = rj_max(cut, expiry);
    if (full) {
        retention->next_review_ns =
            rj_min(retention->next_review_ns, now.mono_ns + REVIEW_WHEN_SHORT_NS);
    }
    uint64_t deletions_end = atomic_load(&commons->deletions_end);
    bool reviews = now.mono_ns >= retention->next_review_ns &&
                   (retention->space->segments.items[0].base < retention->trimmed ||
                    retention->deletions_swept < deletions_end ||
                    rj_counter_read(&commons->catalog.own_retentions) > 0);
    if (cut == retention->trimmed && expiry == retention->expired && drop_before == 0) {
        retention->fruitless = shortage != RJ_OK;
        if (!reviews) {
            return 0;
        }
    }
    /* Dropping always frees space in the end, so appenders wait for it. */
    retention->fruitless &= drop_before == 0;
    retention->deletions_swept = deletions_end;
    retention->freed_before = retention->space->freed_bytes;
    retention->dropped_before = rj_max(retention->dropped_before, drop_before);
    commons->order.kind = RJ_ORDER_SWEEP;
    commons->order.cut = cut;
    commons->order.expiry = retention->expired = expiry;
    commons->order.drop_before = drop_before;
    give_order(retention);
    return 1;
}

/* True once every shard has answered and what they wrote is durable. */
static bool is_carried_out(struct rj_commons *commons)
{
    uint64_t end = 0;
    for (unsigned i = 0; i < commons->settings.shard_count; i++) {
        /* Acquires the shard's holds and `end`. */
        if (atomic_load(&commons->shards[i]->sweep.answered) !=
            atomic_load(&commons->order.number)) {
            return false;
        }
        end = rj_max(end, commons->shards[i]->sweep.end);
    }
    atomic_store(&commons->log.notify_at, end);
    if (atomic_load(&commons->log.durable) < end) {
        return false;
    }
    atomic_store(&commons->log.notify_at, RJ_NEVER);
    return true;
}

static enum rj_err gather_holds(struct rj_retention *retention)
{
    struct rj_holds *holds = &retention->holds;
    holds->count = 0;
    for (unsigned i = 0; i < retention->commons->settings.shard_count; i++) {
        const struct rj_holds *part = &retention->commons->shards[i]->sweep.holds;
        for (size_t j = 0; j < part->count; j++) {
            if (!RJ_ARRAY_MAKE_ROOM(holds)) {
                return RJ_ERR_NO_MEMORY;
            }
            holds->items[holds->count++] = part->items[j];
        }
    }
    RJ_ARRAY_SORT(holds);
    return RJ_OK;
}

static unsigned await_order(struct rj_retention *retention)
{
    struct rj_order *order = &retention->commons->order;
    if (!is_carried_out(retention->commons) ||
        (order->kind == RJ_ORDER_SWEEP && gather_holds(retention) != RJ_OK)) {
        return 0;
    }
    if (order->kind == RJ_ORDER_SWEEP && order->cut > retention->trimmed) {
        order->kind = RJ_ORDER_TRIM;
        give_order(retention);
        return 1;
    }
    retention->trimmed = order->cut;
    retention->reclaim_at = 0;
    retention->phase = RJ_RETENTION_RECLAIMING;
    return 1;
}

/* One segment a step, so that the space ahead of the log is looked after in between. */
static void reclaim(struct rj_retention *retention, struct rj_time now)
{
    struct rj_segment *segment =
        rj_segments_from(&retention->space->segments, retention->reclaim_at);
    if (segment == NULL || segment->base >= retention->trimmed) {
        retention->phase = RJ_RETENTION_IDLE;
        retention->next_review_ns = now.mono_ns + REVIEW_AFTER_NS;
        uint64_t freed_bytes = retention->space->freed_bytes - retention->freed_before;
        retention->fruitless = freed_bytes < retention->commons->log.segment_bytes / 8 &&
                               retention->commons->order.drop_before == 0;
        return;
    }
    char name[RJ_FILE_NAME_BYTES];
    (void)rj_segment_name(segment->base, name);
    retention->reclaim_at = segment->base + 1;
    /* Of those that have not expired, only the newest can be worth reading. */
    if (segment->base >= retention->expired &&
        segment->base + 2 * retention->commons->log.segment_bytes < retention->trimmed) {
        return;
    }
    enum rj_err err = rj_thin(retention->space, segment, &retention->holds);
    if (err != RJ_OK) {
        rj_report(RJ_WARNING, "cannot reclaim the segment \"%s\" (%s); will try again", name,
                  rj_err_text(err));
    }
}

unsigned rj_retention_step(struct rj_retention *retention, struct rj_time now)
{
    retention->fruitless &= retention->space->shortage != RJ_OK;
    switch (retention->phase) {
    case RJ_RETENTION_IDLE:
        return begin_round(retention, now);
    case RJ_RETENTION_ORDERED:
        return await_order(retention);
    case RJ_RETENTION_RECLAIMING:
        reclaim(retention, now);
        return 1;
    }
    return 0;
}

void rj_retention_put_verdict(const struct rj_retention *retention, struct rj_builder *out)
{
    rj_builder_le64(out, retention->trimmed);
    rj_builder_le64(out, retention->expired);
    for (size_t i = 0; i < retention->holds.count; i++) {
        const struct rj_hold *hold = &retention->holds.items[i];
        rj_builder_le64(out, hold->queue_key);
        rj_builder_le64(out, hold->offset);
        rj_builder_le64(out, hold->position);
    }
}

void rj_retention_take_verdict(struct rj_retention *retention, struct rj_slice verdict)
{
    struct rj_cursor cur = rj_cursor_over(verdict);
    struct rj_holds *holds = &retention->holds;
    uint64_t trimmed = rj_cursor_le64(&cur);
    uint64_t expired = rj_cursor_le64(&cur);
    for (holds->count = 0; cur.rest.len > 0 && RJ_ARRAY_MAKE_ROOM(holds); holds->count++) {
        struct rj_hold *hold = &holds->items[holds->count];
        hold->queue_key = rj_cursor_le64(&cur);
        hold->offset = rj_cursor_le64(&cur);
        hold->position = rj_cursor_le64(&cur);
    }
    if (rj_cursor_finish(&cur) == RJ_OK &&
        trimmed <= atomic_load(&retention->commons->log.durable)) {
        retention->trimmed = trimmed;
        retention->expired = expired;
        retention->reclaim_at = 0;
        retention->phase = RJ_RETENTION_RECLAIMING;
    }
}

bool rj_retention_is_hopeful(const struct rj_retention *retention)
{
    return !retention->fruitless;
}
