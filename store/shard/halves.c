#include "store/shard/halves.h"

#include "codec/base/cursor.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"

/* Before its message, a HALF entry holds the target and the running time at which it was sent.
 * Its lease has its position as the stamp, its size as the note, and its checks as deliveries. */
#define PREFIX_BYTES 16

enum {
    /* A search gives up after this many marks. */
    MAX_MARKS_SEARCHED = 65536
};

static struct rj_queue *own_queue(struct rj_shard *shard, uint64_t topic_id, uint64_t key)
{
    return rj_shard_queue(shard, rj_key_in_lane(topic_id, rj_key_lane(key)));
}

/* A mark is an empty entry that names another by its position. It lasts as long as any message. */
static void write_mark(struct rj_shard *shard, struct rj_queue *marks, uint64_t position)
{
    struct rj_entry entry = {
        .kind = RJ_ENTRY_HALF,
        .key = marks->node.key,
        .offset = marks->next_offset++,
        .time_ms = position,
        .count = 1,
    };
    rj_shard_write(shard, &entry);
}

/* It starts one mark early, to see a gap just before the first that could be the one. */
static enum rj_err begin_search(struct rj_shard *shard, const struct rj_queue *marks,
                                uint64_t position, struct rj_mark_search *search)
{
    struct rj_item_run run;
    enum rj_err err =
        rj_shard_find_items(shard, marks, (struct rj_index_query){.position = position}, &run);
    if (err == RJ_OK) {
        uint64_t first = run.count > 0 ? run.items[0].end - 1 : marks->max_offset;
        *search = (struct rj_mark_search){.next = first - (first > 0), .begun = true};
    }
    return err;
}

/* RJ_ERR_NOT_FOUND, or RJ_ERR_TOO_LARGE if it cannot tell: there are too many, or damage has left
 * a gap among them. */
static enum rj_err find_mark(struct rj_shard *shard, const struct rj_queue *marks,
                             uint64_t position, struct rj_mark_search *search)
{
    enum rj_err err = search->begun ? RJ_OK : begin_search(shard, marks, position, search);
    search->next = rj_max(search->next, marks->min_offset);
    while (err == RJ_OK && search->searched < MAX_MARKS_SEARCHED) {
        struct rj_item_run run;
        struct rj_index_query query = {.offset = search->next};
        if ((err = rj_shard_find_items(shard, marks, query, &run)) != RJ_OK) {
            break;
        }
        if (run.count == 0) {
            bool whole = !search->met_gap && search->next == marks->max_offset;
            return whole ? RJ_ERR_NOT_FOUND : RJ_ERR_TOO_LARGE;
        }
        for (size_t i = 0; i < run.count; i++, search->searched++) {
            if (run.items[i].time_ms == position) {
                return RJ_OK;
            }
            search->met_gap |= run.items[i].end != search->next + 1;
            search->next = run.items[i].end;
        }
    }
    if (err != RJ_OK) {
        return err == RJ_ERR_DAMAGED ? RJ_ERR_WAIT : err;
    }
    return RJ_ERR_TOO_LARGE;
}

static enum rj_err reserve(struct rj_shard *shard, enum rj_tier tier, uint64_t bytes)
{
    return rj_shard_reserve(shard, tier, bytes + rj_lease_change_span(1));
}

static enum rj_err reserve_as_delivery(struct rj_shard *shard, uint64_t bytes)
{
    enum rj_err err = reserve(shard, RJ_TIER_MESSAGES, bytes);
    /* Halves may be what fills the store, and each that is decided lets its own entry go. */
    return err == RJ_ERR_STORE_FULL ? reserve(shard, RJ_TIER_STATE, bytes) : err;
}

/* Ends the append. */
static void write_lease(struct rj_shard *shard, struct rj_queue *queue, uint64_t offset,
                        struct rj_lease_terms terms)
{
    struct rj_lease_run run = {offset, 1, terms};
    rj_shard_write_leases(shard, queue, &(struct rj_lease_change){RJ_TIMER_GROUP, 0, &run, 1});
    rj_shard_finish(shard);
}

static enum rj_err check_unresumed(struct rj_shard *shard, const struct rj_queue *marks,
                                   const struct rj_resumption *resumption)
{
    const struct rj_entry *message = &resumption->message;
    /* Its mark lasts only while it is in its queue, though the log may hold it for longer. */
    const struct rj_queue *queue = rj_shard_find_queue(shard, message->key);
    if (rj_key_lane(message->key) != rj_key_lane(marks->node.key) || queue == NULL ||
        message->offset < queue->min_offset) {
        return RJ_ERR_NOT_FOUND;
    }
    enum rj_err err = marks->next_offset == marks->max_offset
                          ? find_mark(shard, marks, message->position, resumption->search)
                          : RJ_ERR_WAIT;
    if (err == RJ_OK) {
        return RJ_ERR_EXISTS;
    }
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}

enum rj_err rj_shard_put_half(struct rj_shard *shard, struct rj_new_half *half)
{
    uint64_t target = half->draft.queue_key;
    struct rj_queue *queue = own_queue(shard, RJ_HALF_TOPIC, target);
    struct rj_queue *marks =
        half->resumes != NULL
            ? own_queue(shard, RJ_RESUMED_TOPICS + rj_key_topic(half->resumes->message.key), target)
            : NULL;
    if (queue == NULL || (marks == NULL && half->resumes != NULL)) {
        return RJ_ERR_NO_MEMORY;
    }
    if (rj_shard_lease_room(shard, rj_queue_leases(queue, RJ_TIMER_GROUP)) == 0) {
        return RJ_ERR_FULL;
    }
    uint32_t bytes = PREFIX_BYTES + half->draft.payload_bytes;
    enum rj_err err = marks != NULL ? check_unresumed(shard, marks, half->resumes) : RJ_OK;
    if (err != RJ_OK ||
        (err = reserve(shard, RJ_TIER_MESSAGES,
                       rj_entry_span(bytes) + (marks != NULL ? rj_entry_span(0) : 0))) != RJ_OK) {
        return err;
    }
    uint64_t now_ms = rj_shard_running_ms(shard);
    uint8_t *payload = rj_shard_payload_at(shard, &half->draft);
    rj_store_le64(payload, target);
    rj_store_le64(payload + 8, now_ms);
    half->position = shard->write_at;
    half->fill(half, payload + PREFIX_BYTES);
    struct rj_draft draft = {.kind = RJ_ENTRY_HALF, .tag = half->draft.tag, .payload_bytes = bytes};
    uint64_t offset = rj_shard_write_message(shard, queue, &draft).offset;
    half->id = offset * RJ_LANES + rj_key_lane(target);
    if (marks != NULL) {
        write_mark(shard, marks, half->resumes->message.position);
    }
    write_lease(shard, queue, offset,
                (struct rj_lease_terms){now_ms + half->check_in_ms + 1, half->position, bytes, 0});
    rj_counter_add(&shard->undecided, 1);
    return RJ_OK;
}

static enum rj_err decide(struct rj_shard *shard, const struct rj_half *half, bool stores,
                          bool marks, struct rj_counter *outcomes)
{
    struct rj_draft draft = {
        .queue_key = half->target,
        .kind = RJ_ENTRY_RECORD,
        .tag = half->tag,
        .payload_bytes = (uint32_t)half->payload.len,
    };
    uint64_t key = rj_half_key(half->id);
    struct rj_queue *target = NULL;
    struct rj_queue *rollbacks = NULL;
    if ((stores && (target = rj_shard_ensure_queue(shard, half->target)) == NULL) ||
        (marks && (rollbacks = own_queue(shard, RJ_ROLLBACK_TOPIC, key)) == NULL)) {
        return RJ_ERR_NO_MEMORY;
    }
    uint64_t bytes = (stores ? rj_draft_span(&draft) : 0) + (marks ? rj_entry_span(0) : 0);
    enum rj_err err =
        stores ? reserve_as_delivery(shard, bytes) : reserve(shard, RJ_TIER_STATE, bytes);
    if (err != RJ_OK) {
        return err;
    }
    if (stores) {
        memcpy(rj_shard_payload_at(shard, &draft), half->payload.data, half->payload.len);
        (void)rj_shard_write_message(shard, target, &draft);
    }
    if (marks) {
        write_mark(shard, rollbacks, half->position);
    }
    write_lease(shard, rj_shard_find_queue(shard, key), half->id / RJ_LANES, RJ_LEASE_CLOSED);
    rj_counter_add(&shard->undecided, -UINT64_C(1));
    rj_counter_add(outcomes, 1);
    return RJ_OK;
}

enum rj_err rj_shard_commit_half(struct rj_shard *shard, const struct rj_half *half)
{
    return decide(shard, half, !rj_shard_is_orphan(shard, half->target), false, &shard->commits);
}

enum rj_err rj_shard_roll_back_half(struct rj_shard *shard, const struct rj_half *half)
{
    return decide(shard, half, false, true, &shard->rollbacks);
}

enum rj_err rj_shard_abandon_half(struct rj_shard *shard, const struct rj_half *half)
{
    return decide(shard, half, true, true, &shard->abandoned);
}

enum rj_err rj_shard_postpone_half(struct rj_shard *shard, const struct rj_half *half,
                                   uint64_t wait_ms, bool checked)
{
    /* Checks whose answers could not be stored would run out, and abandon a committed half. */
    enum rj_err err = reserve_as_delivery(shard, 0);
    if (err == RJ_OK) {
        write_lease(shard, rj_shard_find_queue(shard, rj_half_key(half->id)), half->id / RJ_LANES,
                    (struct rj_lease_terms){rj_shard_running_ms(shard) + wait_ms, half->position,
                                            PREFIX_BYTES + half->payload.len,
                                            half->checks + checked});
        rj_counter_add(&shard->checks, checked);
    }
    return err;
}

/* Gives RJ_ERR_DAMAGED for a lease or a half that this store cannot have written. */
static enum rj_err load_entry(struct rj_shard *shard, uint64_t key, const struct rj_lease *lease,
                              struct rj_entry *out)
{
    struct rj_item item = {
        .end = lease->offset + 1,
        .position = lease->terms.stamp,
        .payload_bytes = lease->terms.note & 0xffffff,
    };
    uint64_t run_start = shard->log->run_start;
    uint64_t end =
        item.position < run_start
            ? run_start
            : rj_min(shard->write_at, rj_align_up(item.position + 1, shard->log->lap_bytes));
    shard->reading_key = key;
    enum rj_err err = rj_item_ends_by(&item, end) ? rj_shard_load(shard, &item, shard->scratch, out)
                                                  : RJ_ERR_DAMAGED;
    bool sound = err != RJ_OK || (out->payload.len >= PREFIX_BYTES &&
                                  rj_key_can_deliver(key, rj_load_le64(out->payload.data)));
    return sound ? err : RJ_ERR_DAMAGED;
}

enum rj_err rj_shard_load_half(struct rj_shard *shard, uint64_t id, struct rj_half *out)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard, rj_half_key(id));
    const struct rj_lease *lease = rj_leases_find(
        queue != NULL ? rj_queue_leases(queue, RJ_TIMER_GROUP) : NULL, id / RJ_LANES);
    if (lease == NULL) {
        return RJ_ERR_NOT_FOUND;
    }
    *out = (struct rj_half){
        .id = id,
        .position = lease->terms.stamp,
        .checks = lease->terms.deliveries,
    };
    struct rj_entry entry;
    enum rj_err err = load_entry(shard, rj_half_key(id), lease, &entry);
    if (err == RJ_ERR_DAMAGED && (err = rj_shard_roll_back_half(shard, out)) == RJ_OK) {
        return RJ_ERR_NOT_FOUND;
    }
    if (err != RJ_OK) {
        return err;
    }
    struct rj_cursor cur = rj_cursor_over(entry.payload);
    out->target = rj_cursor_le64(&cur);
    uint64_t sent_ms = rj_cursor_le64(&cur);
    out->age_ms = rj_max(rj_shard_running_ms(shard), sent_ms) - sent_ms;
    out->tag = entry.tag;
    out->payload = cur.rest;
    return RJ_OK;
}

enum rj_err rj_shard_load_lapsed_half(struct rj_shard *shard, struct rj_half *out)
{
    enum rj_err err = RJ_ERR_NOT_FOUND;
    struct rj_lease lease;
    for (struct rj_leases *leases = NULL;
         err == RJ_ERR_NOT_FOUND && (leases = rj_shard_next_lapsed(shard)) != NULL &&
         rj_leases_lapsed(leases, rj_shard_running_ms(shard), &lease, 1) > 0;) {
        /* After a crash, the id and position of one that is not committed would be another's. */
        uint64_t id = lease.offset * RJ_LANES + rj_key_lane(leases->queue_key);
        uint64_t written_end = rj_shard_written_end(shard);
        err = lease.terms.stamp < shard->applied ? rj_shard_load_half(shard, id, out) : RJ_ERR_WAIT;
        if (rj_shard_written_end(shard) == written_end) {
            break; /* It goes on only after closing a damaged one. */
        }
    }
    return err;
}

bool rj_shard_half_is_stale(const struct rj_shard *shard, const struct rj_half *half)
{
    return half->age_ms > shard->commons->settings.retention_ms;
}

enum rj_err rj_shard_confirm_outcome(struct rj_shard *shard, uint64_t id, uint64_t position,
                                     bool commits, struct rj_mark_search *search)
{
    const struct rj_queue *queue = rj_shard_find_queue(shard, rj_half_key(id));
    struct rj_item item;
    enum rj_err err =
        queue != NULL
            ? rj_shard_seek(shard, queue, (struct rj_index_query){.offset = id / RJ_LANES}, &item)
            : RJ_ERR_NOT_FOUND;
    if (err != RJ_OK || item.position != position || item.end != id / RJ_LANES + 1) {
        return err != RJ_OK ? err : RJ_ERR_NOT_FOUND;
    }
    const struct rj_queue *marks = own_queue(shard, RJ_ROLLBACK_TOPIC, queue->node.key);
    err = marks != NULL ? find_mark(shard, marks, position, search) : RJ_ERR_NO_MEMORY;
    if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
        return err == RJ_ERR_TOO_LARGE ? RJ_ERR_NOT_FOUND : err;
    }
    bool conflicts = commits == (err == RJ_OK);
    rj_counter_add(&shard->conflicts, conflicts);
    return conflicts ? RJ_ERR_INVALID : RJ_OK;
}

uint64_t rj_shard_undecided_count(const struct rj_shard *shard)
{
    uint64_t count = 0;
    for (unsigned lane = 0; lane < RJ_LANES; lane++) {
        const struct rj_queue *queue = rj_shard_find_queue(shard, rj_half_key(lane));
        const struct rj_leases *leases =
            queue != NULL ? rj_queue_leases(queue, RJ_TIMER_GROUP) : NULL;
        count += leases != NULL ? leases->open : 0;
    }
    return count;
}
