/* A shard's part in retention: it carries out housekeeping's orders a few queues at a time. */
#include <inttypes.h>

#include "store/base/array.h"
#include "store/os/report.h"
#include "store/shard/bookmarks.h"
#include "store/shard/internal.h"
#include "store/shard/unpack.h"

enum {
    MAX_QUEUES_PER_TURN = 512,
    MAX_WAITING_QUEUES = 64, /* Whose index pages are read at once. */
    MAX_OBJECTS_IN_FLIGHT = 256,
};

static bool is_gone(const struct rj_shard *shard, const struct rj_group_progress *progress)
{
    return progress->group_id != RJ_TIMER_GROUP &&
           rj_catalog_get(&shard->commons->catalog, progress->group_id) == NULL;
}

static bool is_waiting(const struct rj_shard *shard, const struct rj_group_progress *progress)
{
    uint64_t running_ms = rj_log_running_ms(shard->log, shard->now);
    return progress->group_id == RJ_TIMER_GROUP ||
           (!is_gone(shard, progress) &&
            running_ms < progress->seen_ms + shard->commons->settings.group_patience_ms);
}

/* The first offset that somebody still waits for, or RJ_NEVER. */
static uint64_t first_awaited(const struct rj_shard *shard, const struct rj_queue *queue)
{
    if (rj_key_is_timer(queue->node.key)) {
        const struct rj_group_progress *fired = rj_queue_progress(queue, RJ_TIMER_GROUP);
        return fired != NULL ? fired->offset : 0;
    }
    uint64_t awaited = RJ_NEVER;
    uint64_t furthest = 0;
    for (size_t i = 0; i < queue->groups.count; i++) {
        const struct rj_group_progress *progress = &queue->groups.items[i];
        furthest = rj_max(furthest, progress->offset);
        if (is_waiting(shard, progress)) {
            awaited = rj_min(awaited, progress->offset);
        }
    }
    const struct rj_object *topic =
        rj_catalog_get(&shard->commons->catalog, rj_key_topic(queue->node.key));
    return topic != NULL && topic->is.topic.keeps_unread ? rj_min(awaited, furthest) : awaited;
}

/* Where the queue would begin if it began with the first message that the query selects. */
static enum rj_err bounds_from(struct rj_shard *shard, const struct rj_queue *queue,
                               struct rj_index_query query, struct rj_queue_bounds *out)
{
    *out = (struct rj_queue_bounds){queue->min_offset, queue->next_offset, queue->first_position};
    if (query.offset <= queue->min_offset && query.position <= queue->first_position &&
        query.time_ms == 0) {
        return RJ_OK;
    }
    struct rj_item_run run;
    enum rj_err err = rj_shard_find_items(shard, queue, query, &run);
    struct rj_item first = err == RJ_OK && run.count > 0 ? run.items[0] : (struct rj_item){0};
    if (first.batch) {
        err = rj_shard_narrow_item(shard, &first, 0);
    }
    if (err == RJ_OK) {
        out->min_offset = run.count > 0 ? first.end - 1 : queue->max_offset;
        out->first_position = run.count > 0 ? first.position : shard->applied;
    }
    /* With an index that cannot be read, the queue keeps all that it has for this round. */
    return err == RJ_ERR_WAIT ? err : RJ_OK;
}

/* A half without a mark counts as committed, and an abandoned message as not resumed. So marks stay
 * while the messages before them do. */
static uint64_t expiry_of(const struct rj_shard *shard, const struct rj_queue *queue)
{
    uint64_t topic_id = rj_key_topic(queue->node.key);
    if (topic_id != RJ_ROLLBACK_TOPIC && topic_id < RJ_RESUMED_TOPICS) {
        return shard->commons->order.expiry;
    }
    uint64_t marked_id =
        topic_id == RJ_ROLLBACK_TOPIC ? RJ_HALF_TOPIC : topic_id - RJ_RESUMED_TOPICS;
    const struct rj_queue *marked =
        rj_shard_find_queue(shard, rj_key_in_lane(marked_id, rj_key_lane(queue->node.key)));
    return rj_min(shard->commons->order.expiry, marked != NULL ? marked->first_position : RJ_NEVER);
}

/* Where the queue would begin if nobody waited for its messages. A topic's own retention goes by
 * the wall clock; a longer one only ever adds to what the store's keeps. */
static enum rj_err unexpired_bounds(struct rj_shard *shard, const struct rj_queue *queue,
                                    struct rj_queue_bounds *out)
{
    const struct rj_object *topic =
        rj_catalog_get(&shard->commons->catalog, rj_key_topic(queue->node.key));
    uint64_t own_ms = topic != NULL ? topic->is.topic.retention_ms : 0;
    uint64_t since_ms = own_ms != 0 ? shard->now.wall_ms - rj_min(own_ms, shard->now.wall_ms) : 0;
    bool longer = own_ms > shard->commons->settings.retention_ms;
    struct rj_index_query query = {.position = expiry_of(shard, queue),
                                   .time_ms = longer ? 0 : since_ms};
    enum rj_err err = bounds_from(shard, queue, query, out);
    if (err != RJ_OK || !longer) {
        return err;
    }
    struct rj_queue_bounds kept;
    query =
        (struct rj_index_query){.position = shard->commons->order.drop_before, .time_ms = since_ms};
    err = bounds_from(shard, queue, query, &kept);
    *out = kept.min_offset < out->min_offset ? kept : *out;
    return err;
}

static enum rj_err new_bounds(struct rj_shard *shard, const struct rj_queue *queue,
                              struct rj_queue_bounds *out)
{
    const struct rj_order *order = &shard->commons->order;
    uint64_t awaited = first_awaited(shard, queue);
    enum rj_err err = unexpired_bounds(shard, queue, out);
    if (err != RJ_OK || out->min_offset <= awaited) {
        return err;
    }
    struct rj_index_query query = {
        .offset = awaited,
        .position = rj_key_is_own(queue->node.key) ? 0 : order->drop_before,
    };
    return bounds_from(shard, queue, query, out);
}

static void count_dropped(struct rj_shard *shard, const struct rj_queue *queue, uint64_t min_offset)
{
    const struct rj_catalog *catalog = &shard->commons->catalog;
    const struct rj_object *topic = rj_catalog_get(catalog, rj_key_topic(queue->node.key));
    for (size_t i = 0; topic != NULL && i < queue->groups.count; i++) {
        const struct rj_group_progress *progress = &queue->groups.items[i];
        const struct rj_object *group = rj_catalog_get(catalog, progress->group_id);
        uint64_t unread = rj_max(progress->offset, queue->min_offset);
        if (group != NULL && unread < min_offset && is_waiting(shard, progress)) {
            rj_counter_add(&shard->dropped, min_offset - unread);
            rj_report(RJ_WARNING,
                      "store.when_full = drop_oldest: group \"%.*s\" loses %" PRIu64
                      " unread messages of topic \"%.*s\", queue %u",
                      RJ_SLICE_ARGS(group->is.name), min_offset - unread,
                      RJ_SLICE_ARGS(topic->is.name), rj_key_number(queue->node.key));
        }
    }
}

static enum rj_err restate_groups(struct rj_shard *shard, struct rj_queue *queue)
{
    for (size_t i = queue->groups.count; i-- > 0;) {
        struct rj_group_progress *progress = &queue->groups.items[i];
        if (is_gone(shard, progress)) {
            if (STAILQ_EMPTY(&shard->staged)) {
                rj_shard_end_progress(shard, progress);
                RJ_ARRAY_CLOSE(&queue->groups, i, 1);
            }
        } else if (progress->leases != NULL) {
            enum rj_err err = progress->leases->based_at < shard->commons->order.cut
                                  ? rj_shard_restate_leases(shard, progress)
                                  : RJ_OK;
            if (err != RJ_OK) {
                return err;
            }
        } else if (progress->committed != RJ_NEVER &&
                   progress->logged_at < shard->commons->order.cut) {
            if (progress->leases_end > shard->applied) {
                return RJ_ERR_WAIT; /* A newer entry may have another note, or forget the offset. */
            }
            uint8_t payload[RJ_PROGRESS_PAYLOAD_BYTES + RJ_MAX_NOTE_BYTES];
            enum rj_err err =
                rj_shard_put(shard, RJ_TIER_UPKEEP,
                             rj_noted_progress_entry(queue, progress, progress->offset,
                                                     rj_group_progress_note(progress), payload));
            if (err != RJ_OK) {
                return err;
            }
        }
    }
    return RJ_OK;
}

static enum rj_err sweep_queue(struct rj_shard *shard, struct rj_queue *queue)
{
    uint64_t cut = shard->commons->order.cut;
    struct rj_holds *holds = &shard->sweep.holds;
    struct rj_queue_bounds bounds;
    enum rj_err err = new_bounds(shard, queue, &bounds);
    if (err != RJ_OK || (err = restate_groups(shard, queue)) != RJ_OK) {
        return err;
    }
    if (!RJ_ARRAY_MAKE_ROOM(holds)) {
        return RJ_ERR_NO_MEMORY;
    }
    if (bounds.min_offset != queue->min_offset || queue->logged_at < cut) {
        uint8_t payload[RJ_QUEUE_PAYLOAD_BYTES];
        err = rj_shard_put(shard, RJ_TIER_UPKEEP, rj_queue_entry(queue, bounds, payload));
        if (err != RJ_OK) {
            return err;
        }
        count_dropped(shard, queue, bounds.min_offset);
    }
    if (bounds.first_position < cut) {
        holds->items[holds->count++] =
            (struct rj_hold){queue->node.key, bounds.min_offset, bounds.first_position};
    }
    return RJ_OK;
}

/* Moves `sweep.next` over the queues that are done. Those that wait for a read hold it back, while
 * some behind them go ahead. */
static unsigned sweep_queues(struct rj_shard *shard)
{
    unsigned work = 0;
    unsigned waiting = 0;
    struct rj_queue *next = shard->sweep.next;
    for (unsigned i = 0; next != NULL && i < MAX_QUEUES_PER_TURN && waiting < MAX_WAITING_QUEUES;
         i++) {
        struct rj_queue *queue = next;
        next = (struct rj_queue *)rj_map_next(&queue->node);
        if (rj_shard_is_orphan(shard, queue->node.key)) {
            if (queue->watchers == NULL && STAILQ_EMPTY(&shard->staged)) {
                rj_shard_drop_queue(shard, queue);
            }
        } else if (queue->swept != shard->sweep.number) {
            enum rj_err err = sweep_queue(shard, queue);
            if (err != RJ_OK) {
                rj_shard_retry_later(shard, err);
                waiting++;
                continue;
            }
            queue->swept = shard->sweep.number;
        }
        if (waiting == 0) {
            shard->sweep.next = next;
            work++;
        }
    }
    return work;
}

/* True once no object depends on the log before the cut. */
static bool restate_catalog(struct rj_shard *shard)
{
    struct rj_catalog *catalog = &shard->commons->catalog;
    unsigned count = 0;
    struct rj_object *object = NULL;
    TAILQ_FOREACH (object, &catalog->oldest_first, age) {
        if (object->logged_at >= shard->commons->order.cut || count++ == MAX_OBJECTS_IN_FLIGHT) {
            break;
        }
        if (!object->restated && !rj_catalog_is_changing(catalog, &object->is)) {
            enum rj_err err = rj_shard_put(
                shard, RJ_TIER_UPKEEP,
                rj_catalog_entry(object->id, &object->is, false, shard->object_payload));
            if (err != RJ_OK) {
                rj_shard_retry_later(shard, err);
                break;
            }
            object->restated = true;
        }
    }
    return count == 0;
}

static bool record_trim(struct rj_shard *shard)
{
    enum rj_err err =
        rj_shard_put(shard, RJ_TIER_UPKEEP, rj_shard_trim_entry(shard, shard->commons->order.cut));
    if (err != RJ_OK) {
        rj_shard_retry_later(shard, err);
    }
    return err == RJ_OK;
}

unsigned rj_shard_sweep(struct rj_shard *shard, uint64_t order_number)
{
    if (order_number == atomic_load_explicit(&shard->sweep.answered, memory_order_relaxed)) {
        return 0;
    }
    bool sweeps = shard->commons->order.kind == RJ_ORDER_SWEEP;
    if (order_number != shard->sweep.number) {
        shard->sweep.number = order_number;
        shard->sweep.cut = shard->commons->order.cut;
        shard->sweep.written = false;
        shard->sweep.holds.count = 0;
        shard->sweep.next = sweeps ? (struct rj_queue *)shard->queues.first : NULL;
    }
    unsigned work = 0;
    if (!shard->sweep.written) {
        work = sweep_queues(shard);
        shard->sweep.written =
            shard->sweep.next == NULL && (!sweeps || rj_producers_restate(shard)) &&
            (!sweeps || rj_shard_restate_recalls(shard)) &&
            (shard->number != 0 || (sweeps ? restate_catalog(shard) : record_trim(shard)));
        shard->sweep.end = rj_shard_written_end(shard);
    }
    /* Only once the new bounds are applied does no reader here look before them. */
    if (shard->sweep.written && shard->applied >= shard->sweep.end) {
        shard->sweep.end = rj_max(shard->sweep.end, atomic_load(&shard->commons->deletions_end));
        atomic_store(&shard->sweep.answered, order_number);
        rj_doorbell_ring(shard->log->janitor_bell);
        work++;
    }
    return work;
}
