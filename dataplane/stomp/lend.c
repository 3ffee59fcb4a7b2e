/* Lends a queue's messages to a feed: first those that have come back, then those that a selector
 * has passed over or an earlier run has left lent, and then new ones. */
#include "dataplane/core/traffic.h"
#include "dataplane/stomp/feed.h"
#include "store/shard/lending.h"

enum {
    MAX_EXAMINED = 1024
};

struct lending {
    struct rj_station *at;
    struct rj_stomp_feed *feed;
    struct rj_queue *queue;
    uint64_t cursor;
    struct rj_stomp_sifting sifting;
    size_t examined;
    size_t run_count;
    struct rj_lease_run runs[MAX_EXAMINED];
};

static bool goes_on(const struct lending *lending)
{
    const struct rj_stomp_feed *feed = lending->feed;
    return feed->count < feed->max_count && !feed->needs_room && lending->examined < MAX_EXAMINED;
}

static void set_terms(struct lending *lending, uint64_t offset, enum rj_stomp_lease note,
                      uint32_t deliveries)
{
    struct rj_lease_terms terms = {RJ_STOMP_HELD_UNTIL_MS, lending->at->plant->stomp->stamp, note,
                                   deliveries};
    rj_lease_runs_add(lending->runs, &lending->run_count, offset, terms);
}

static enum rj_err pack(struct lending *lending, const struct rj_item *item,
                        struct rj_lease_terms earlier, enum rj_stomp_packing *packing)
{
    struct rj_stomp_parcel parcel = {
        .delivery = {.queue_key = lending->queue->node.key,
                     .count = (uint32_t)rj_min(earlier.deliveries + UINT64_C(1), INT32_MAX)},
        .is_dead = earlier.note == RJ_STOMP_DEAD,
    };
    enum rj_err err = rj_stomp_pack(lending->at, lending->feed, item, parcel, packing);
    if (err == RJ_OK && *packing == RJ_STOMP_PACKED) {
        set_terms(lending, item->end - 1, parcel.is_dead ? RJ_STOMP_DEAD : RJ_STOMP_LENT,
                  parcel.delivery.count);
    }
    return err;
}

/* RJ_ERR_FULL if the batch has no room for it. */
static enum rj_err lend_again(struct lending *lending, const struct rj_lease *lease)
{
    struct rj_item item;
    enum rj_stomp_packing packing = RJ_STOMP_NOT_FOR_IT; /* As when it was dropped or lost. */
    enum rj_err err =
        rj_shard_select_lent(lending->at->shard, lending->queue, lease->offset, &item);
    if (err == RJ_OK) {
        err = pack(lending, &item, lease->terms, &packing);
    } else if (err == RJ_ERR_NOT_FOUND) {
        err = RJ_OK;
    }
    if (err == RJ_OK && packing == RJ_STOMP_NOT_FOR_IT) {
        rj_lease_runs_add(lending->runs, &lending->run_count, lease->offset, RJ_LEASE_CLOSED);
    }
    lending->examined++;
    return err == RJ_OK && packing == RJ_STOMP_NO_ROOM ? RJ_ERR_FULL : err;
}

/* What the selector does not take stays lapsed for others, and is read only once. */
static enum rj_err sift_returned(struct lending *lending, const struct rj_leases *leases,
                                 uint64_t now_ms)
{
    struct rj_stomp_sifting *sifting = &lending->sifting;
    bool resumes = sifting->offset > 0;
    sifting->began_ms = resumes ? sifting->began_ms : now_ms;
    const struct rj_lease *lease = rj_leases_from(leases, sifting->offset);
    for (; lease != NULL && lease < leases->items + leases->count; lease++) {
        if (lease->terms.due_ms >= sifting->done_ms && lease->terms.due_ms <= now_ms) {
            sifting->offset = lease->offset;
            enum rj_err err = goes_on(lending) ? lend_again(lending, lease) : RJ_ERR_FULL;
            if (err != RJ_OK) {
                return err;
            }
        }
    }
    lending->feed->stalled |= resumes; /* Some may have come back behind it meanwhile. */
    *sifting = (struct rj_stomp_sifting){.done_ms = sifting->began_ms};
    return RJ_OK;
}

static enum rj_err lend_returned(struct lending *lending, struct rj_leases *leases)
{
    struct rj_lease lapsed[RJ_STOMP_MAX_BATCH];
    uint64_t now_ms = rj_shard_running_ms(lending->at->shard);
    bool sifts = lending->feed->selector != NULL;
    size_t count = rj_leases_lapsed(leases, now_ms, lapsed, sifts ? 1 : lending->feed->max_count);
    if (sifts && count > 0) {
        return sift_returned(lending, leases, now_ms);
    }
    enum rj_err err = RJ_OK;
    for (size_t i = 0; i < count && err == RJ_OK && goes_on(lending); i++) {
        err = lend_again(lending, &lapsed[i]);
    }
    return err;
}

/* Such leases are only ever opened at the group's cursor, so each feed looks at each once. */
static enum rj_err lend_unheld(struct lending *lending, const struct rj_leases *leases,
                               uint64_t *from)
{
    const struct rj_lease *lease = NULL;
    while (goes_on(lending) && (lease = rj_leases_from(leases, *from)) != NULL) {
        bool unheld = lease->terms.due_ms == RJ_STOMP_HELD_UNTIL_MS &&
                      (lease->terms.note == RJ_STOMP_PASSED_OVER ||
                       lease->terms.stamp != lending->at->plant->stomp->stamp);
        enum rj_err err = unheld ? lend_again(lending, lease) : RJ_OK;
        if (err != RJ_OK) {
            return err;
        }
        *from = lease->offset + 1;
    }
    return goes_on(lending) ? RJ_OK : RJ_ERR_FULL;
}

static enum rj_err lend_new(struct lending *lending, const struct rj_leases *leases)
{
    struct rj_stomp_feed *feed = lending->feed;
    if (lending->cursor >= lending->queue->max_offset) {
        return RJ_OK;
    }
    struct rj_selection selection; /* Too large to clear. */
    selection.offset = lending->cursor;
    selection.max_count = rj_min(
        feed->selector != NULL ? MAX_EXAMINED : feed->max_count - feed->count,
        rj_min(MAX_EXAMINED - lending->examined, rj_shard_lease_room(lending->at->shard, leases)));
    selection.max_bytes = feed->max_bytes;
    selection.pick = NULL;
    if (selection.max_count == 0) {
        feed->stalled = true;
        return RJ_OK;
    }
    enum rj_err err = rj_shard_select(lending->at->shard, lending->queue, &selection);
    for (size_t i = 0; err == RJ_OK && i < selection.count; i++) {
        enum rj_stomp_packing packing = RJ_STOMP_NO_ROOM;
        if (goes_on(lending)) {
            err = pack(lending, &selection.items[i], (struct rj_lease_terms){0}, &packing);
        }
        if (err != RJ_OK || packing == RJ_STOMP_NO_ROOM) {
            return err;
        }
        /* A durable subscription's selector is the only one that its group has. */
        if (packing == RJ_STOMP_NOT_SELECTED && feed->kind == RJ_STOMP_QUEUE) {
            set_terms(lending, selection.items[i].end - 1, RJ_STOMP_PASSED_OVER, 0);
        }
        lending->cursor = selection.items[i].end;
    }
    lending->cursor = err == RJ_OK ? selection.offset : lending->cursor;
    return err;
}

static enum rj_err choose(struct lending *lending, uint64_t *from)
{
    const struct rj_group_progress *progress =
        rj_queue_progress(lending->queue, lending->feed->group_id);
    struct rj_leases *leases = progress != NULL ? progress->leases : NULL;
    enum rj_err err = RJ_OK;
    if (leases != NULL) {
        lending->cursor = leases->cursor;
        *from = *from <= leases->cursor ? *from : 0;
        if ((err = lend_returned(lending, leases)) == RJ_OK) {
            err = lend_unheld(lending, leases, from);
        }
    } else if (progress != NULL) {
        lending->cursor = rj_min(progress->offset, lending->queue->max_offset);
    }
    if (err == RJ_OK) {
        err = lend_new(lending, leases);
        *from = lending->cursor;
    }
    return err == RJ_ERR_FULL ? RJ_OK : err;
}

enum rj_err rj_stomp_lend(struct rj_station *at, struct rj_stomp_feed *feed, struct rj_queue *queue,
                          struct rj_stomp_cursor *cursor)
{
    struct lending lending; /* Too large to clear. */
    lending.at = at;
    lending.feed = feed;
    lending.queue = queue;
    lending.sifting = cursor->sifting;
    lending.cursor = lending.examined = lending.run_count = 0;
    enum rj_err err = RJ_OK;
    if (rj_queue_progress(queue, feed->group_id) == NULL &&
        (err = rj_stomp_first_offset(at, queue, feed->start, &lending.cursor)) != RJ_OK) {
        return err;
    }
    if (RJ_UNLIKELY(queue->has_resets)) {
        (void)rj_queue_take_reset(queue, feed->group_id); /* The broker keeps its place. */
    }
    struct rj_block *const *batch = &feed->job.req.reply;
    uint32_t end = *batch != NULL ? (*batch)->end : 0;
    uint32_t count = feed->count;
    uint64_t from = cursor->offset;
    err = choose(&lending, &from);

    struct rj_lease_change change = {feed->group_id, lending.cursor, lending.runs,
                                     lending.run_count};
    enum rj_err refusal = rj_shard_change_leases(at->shard, queue, &change, NULL);
    if (refusal != RJ_OK) {
        if (*batch != NULL) {
            (*batch)->end = end;
        }
        feed->count = count;
        return refusal;
    }
    cursor->offset = from;
    cursor->sifting = lending.sifting;
    feed->at_end &= lending.cursor >= queue->max_offset && lending.examined < MAX_EXAMINED;
    if (feed->count > count) {
        rj_traffic_note_delivery(at, queue, feed->group_id, feed->count - count,
                                 (*batch)->end - end, lending.cursor);
    }
    return err;
}
