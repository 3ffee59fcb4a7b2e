#include "dataplane/rocketmq/pop/offer.h"

#include "codec/base/number.h"
#include "codec/rocketmq/names.h"
#include "dataplane/core/traffic.h"
#include "dataplane/rocketmq/admin/attributes.h"
#include "dataplane/rocketmq/consume/offsets.h"
#include "dataplane/rocketmq/consume/records.h"
#include "store/os/report.h"
#include "store/shard/pace.h"

#define MAX_REPLY_BYTES RJ_MIB
/* The properties that a redelivered message gains. */
#define MAX_MARK_BYTES (64 + RJ_GROUP_NAME_MAX_BYTES)

void rj_offer_begin(struct rj_station *at, struct rj_offer *offer)
{
    struct rj_slice id = offer->pop->attempt_id;
    offer->attempt = offer->pop->orderly && id.len > 0
                         ? RJ_POP_ATTEMPT | (uint64_t)rj_checksum(0, id) << 31 | rj_record_crc(id)
                         : 0;
    offer->now_ms = rj_shard_running_ms(at->shard);
    offer->rest = offer->bytes = offer->count = offer->share_count = 0;
    offer->unfinished = offer->stalled = false;
}

static void warn_if_fifo(const struct rj_offer *offer)
{
    if (rj_slice_equal(rj_attributes_message_type(offer->topic->is.text), RJ_LITERAL("FIFO"))) {
        rj_report(RJ_WARNING,
                  "group \"%.*s\" pops the FIFO topic \"%.*s\" without order, so messages may "
                  "overtake each other; set the group's consumeMessageOrderly",
                  RJ_SLICE_ARGS(offer->group->is.name), RJ_SLICE_ARGS(offer->topic->is.name));
    }
}

/* Where a group with no leases in the queue goes on. */
static enum rj_err find_start(struct rj_station *at, const struct rj_offer *offer,
                              const struct rj_queue *queue, uint64_t *offset)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, offer->group->id);
    if (progress != NULL) {
        *offset = rj_min(progress->offset, queue->max_offset);
        return RJ_OK;
    }
    if (offer->lends && !offer->pop->orderly && rj_key_number(queue->node.key) == 0) {
        warn_if_fifo(offer);
    }
    *offset = queue->min_offset;
    if (!offer->pop->from_last || rj_topic_is_retry(offer->topic->is.name)) {
        return RJ_OK;
    }
    enum rj_err err = rj_starting_offset(at, queue, offer->subscription, offset);
    if (err == RJ_ERR_NOT_FOUND) {
        *offset = queue->max_offset;
        return RJ_OK;
    }
    return err;
}

static size_t room_left(const struct rj_offer *offer, const struct rj_share *share)
{
    return offer->bytes < MAX_REPLY_BYTES
               ? (size_t)offer->pop->max_count - share->first - share->count
               : 0;
}

/* Gives how many leases it has put in `out`, and whether new messages may follow them. */
static size_t list_again(const struct rj_offer *offer, struct rj_leases *leases, size_t most,
                         struct rj_lease *out, bool *goes_on)
{
    *goes_on = true;
    if (leases == NULL || !offer->pop->orderly) {
        return leases != NULL ? rj_leases_lapsed(leases, offer->now_ms, out, most) : 0;
    }
    size_t count = 0;
    const struct rj_lease *lease = rj_leases_from(leases, 0);
    for (; lease != NULL && count < most; lease = rj_leases_from(leases, lease->offset + 1)) {
        out[count++] = *lease;
    }
    *goes_on = lease == NULL;
    return count;
}

static void take(struct rj_offer *offer, struct rj_share *share, const struct rj_item *item)
{
    offer->items[share->first + share->count++] = *item;
    offer->bytes += item->payload_bytes;
}

static enum rj_err change(struct rj_station *at, const struct rj_offer *offer,
                          const struct rj_share *share, const struct rj_lease_run *runs,
                          size_t run_count)
{
    struct rj_lease_change change = {offer->group->id, share->cursor, runs, run_count};
    return offer->lends ? rj_shard_change_leases(at->shard, share->queue, &change, NULL) : RJ_OK;
}

static bool is_in_vain(const struct rj_station *at, const struct rj_share *share, enum rj_err err)
{
    return err == RJ_ERR_WAIT && share->count > 0 && !rj_shard_waiting_helps(at->shard);
}

/* After a message that is not at hand it goes on, so that all are read from the disk at once. */
static enum rj_err choose_again(struct rj_station *at, struct rj_offer *offer,
                                struct rj_share *share, const struct rj_lease *leases, size_t count)
{
    enum rj_err result = RJ_OK;
    for (size_t i = 0; i < count && room_left(offer, share) > 0 && !is_in_vain(at, share, result);
         i++) {
        struct rj_item item;
        enum rj_err err = rj_shard_select_lent(at->shard, share->queue, leases[i].offset, &item);
        if (err == RJ_OK) {
            offer->earlier[share->first + share->again++] = leases[i].terms;
            take(offer, share, &item);
        } else if (err == RJ_ERR_NOT_FOUND) {
            offer->unfinished = true;
            err = change(at, offer, share,
                         &(struct rj_lease_run){leases[i].offset, 1, RJ_LEASE_CLOSED}, 1);
        }
        result = result == RJ_OK ? err : result;
    }
    return result;
}

static enum rj_err choose_new(struct rj_station *at, struct rj_offer *offer, struct rj_share *share)
{
    const struct rj_queue *queue = share->queue;
    if (share->cursor >= queue->max_offset || room_left(offer, share) == 0) {
        return RJ_OK;
    }
    struct rj_selection selection; /* Too large to clear. */
    selection.offset = share->cursor;
    selection.max_count =
        rj_min(room_left(offer, share),
               rj_shard_lease_room(at->shard, rj_queue_leases(queue, offer->group->id)));
    if (selection.max_count == 0) {
        offer->stalled = true;
        return RJ_OK;
    }
    selection.max_bytes = MAX_REPLY_BYTES - offer->bytes;
    rj_filter_attach(offer->filter, &selection);
    enum rj_err err = rj_shard_select(at->shard, queue, &selection);
    if (err != RJ_OK) {
        return err;
    }
    for (size_t i = 0; i < selection.count; i++) {
        take(offer, share, &selection.items[i]);
    }
    if (selection.count == 0 && selection.offset < queue->max_offset) {
        offer->unfinished |= selection.offset > share->cursor || rj_filter_is_spent(offer->filter);
        offer->stalled = true;
    }
    share->cursor = selection.offset;
    return RJ_OK;
}

static enum rj_err choose(struct rj_station *at, struct rj_offer *offer, struct rj_share *share)
{
    if (RJ_UNLIKELY(share->queue->has_resets) && offer->lends) {
        (void)rj_queue_take_reset(share->queue, offer->group->id); /* The broker keeps its place. */
    }
    struct rj_leases *leases = rj_queue_leases(share->queue, offer->group->id);
    if (offer->pop->orderly && rj_pop_is_blocked(leases, offer->now_ms, offer->attempt)) {
        return RJ_OK;
    }
    share->cursor = leases != NULL ? leases->cursor : 0;
    enum rj_err err = leases != NULL ? RJ_OK : find_start(at, offer, share->queue, &share->cursor);
    if (err != RJ_OK) {
        return err;
    }
    struct rj_lease again[RJ_POP_MAX_MESSAGES];
    bool goes_on = true;
    size_t count = list_again(offer, leases, room_left(offer, share), again, &goes_on);
    if ((err = choose_again(at, offer, share, again, count)) == RJ_OK && goes_on) {
        err = choose_new(at, offer, share);
    }
    err = is_in_vain(at, share, err) ? RJ_OK : err;
    if (err == RJ_OK) {
        offer->rest += share->queue->max_offset - rj_min(share->cursor, share->queue->max_offset);
    }
    /* With nothing to lend, this records where the group starts or what it has passed over. */
    return err == RJ_OK && share->count == 0 ? change(at, offer, share, NULL, 0) : err;
}

enum rj_err rj_offer_add(struct rj_station *at, struct rj_offer *offer, struct rj_queue *queue)
{
    struct rj_share share = {.queue = queue, .first = offer->count};
    uint64_t bytes = offer->bytes;
    enum rj_err err = choose(at, offer, &share);
    if (err != RJ_OK) {
        offer->bytes = bytes;
    } else if (share.count > 0) {
        offer->count += share.count;
        offer->shares[offer->share_count++] = share;
    }
    return err;
}

size_t rj_offer_max_bytes(const struct rj_offer *offer)
{
    size_t bytes = offer->bytes + offer->count * RJ_RECORD_IPV6_EXTRA_BYTES;
    for (size_t i = 0; i < offer->share_count; i++) {
        bytes += offer->shares[i].again * MAX_MARK_BYTES;
    }
    return bytes;
}

/* Gives the record that ends `block` what Apache's copy in a retry topic has. */
static void mark_redelivery(const struct rj_offer *offer, const struct rj_lease_terms *terms,
                            struct rj_block *block, uint32_t record_at)
{
    uint8_t memory[MAX_MARK_BYTES];
    uint8_t time[RJ_NUMBER_MAX_BYTES];
    struct rj_builder marks = rj_builder_over(memory, sizeof memory - 1);
    rj_properties_append(&marks, RJ_LITERAL("1ST_POP_TIME"),
                         rj_slice_of(time, rj_number_format_u64(time, terms->note)));
    rj_properties_append(&marks, RJ_LITERAL("ORIGIN_GROUP"), offer->group->is.name);
    block->end =
        record_at + (uint32_t)rj_record_amend(block->data + record_at, terms->deliveries - 1,
                                              rj_builder_slice(&marks));
}

/* `earlier` is NULL for a message that is new to the group. */
static struct rj_lease_terms terms_after(const struct rj_offer *offer,
                                         const struct rj_pop_terms *pop,
                                         const struct rj_lease_terms *earlier)
{
    struct rj_lease_terms terms = {
        /* One more, because times are rounded down to milliseconds. */
        .due_ms = offer->now_ms + (uint64_t)pop->invisible_ms + 1,
        .stamp = (uint64_t)pop->pop_ms,
        .note = offer->attempt != 0 ? offer->attempt : (uint64_t)pop->pop_ms,
        .deliveries = 1,
    };
    if (earlier != NULL) {
        bool counts = (earlier->deliveries & RJ_POP_SUSPENDED) == 0 &&
                      (offer->attempt == 0 || earlier->note != offer->attempt);
        terms.deliveries =
            (uint32_t)rj_min((earlier->deliveries & ~RJ_POP_SUSPENDED) + counts, INT32_MAX);
        if (!pop->orderly && (earlier->note & RJ_POP_ATTEMPT) == 0) {
            terms.note = earlier->note;
        }
    }
    return terms;
}

static enum rj_err deliver_share(struct rj_station *at, const struct rj_offer *offer,
                                 const struct rj_share *share, const struct rj_address *broker,
                                 struct rj_block *block, struct rj_pop_reply *reply)
{
    struct rj_lease_run runs[RJ_POP_MAX_MESSAGES];
    size_t run_count = 0;
    struct rj_selection one; /* Too large to clear. */
    one.count = 1;
    for (size_t i = share->first; i < share->first + share->count; i++) {
        bool again = i < share->first + share->again;
        uint32_t record_at = block->end;
        one.items[0] = offer->items[i];
        enum rj_err err = rj_records_load(at, &one, broker, block);
        if (err != RJ_OK) {
            return err;
        }
        uint64_t offset = offer->items[i].end - 1;
        if (block->end == record_at) {
            if (again) {
                rj_lease_runs_add(runs, &run_count, offset, RJ_LEASE_CLOSED);
            }
            continue;
        }
        struct rj_lease_terms terms =
            terms_after(offer, &reply->terms, again ? &offer->earlier[i] : NULL);
        if (again && !offer->pop->orderly) {
            mark_redelivery(offer, &terms, block, record_at);
        }
        rj_lease_runs_add(runs, &run_count, offset, terms);
        reply->messages[reply->count++] =
            (struct rj_popped){offset, rj_key_number(share->queue->node.key), terms.deliveries - 1};
    }
    return change(at, offer, share, runs, run_count);
}

enum rj_err rj_offer_deliver(struct rj_station *at, const struct rj_offer *offer,
                             const struct rj_address *broker, struct rj_block *block,
                             struct rj_pop_reply *reply)
{
    for (size_t i = 0; i < offer->share_count; i++) {
        uint32_t end = block->end;
        size_t count = reply->count;
        enum rj_err err = deliver_share(at, offer, &offer->shares[i], broker, block, reply);
        if (err != RJ_OK) {
            block->end = end;
            reply->count = count;
            return err;
        }
        if (offer->lends && reply->count > count) {
            const struct rj_share *share = &offer->shares[i];
            rj_traffic_note_delivery(at, share->queue, offer->group->id, reply->count - count,
                                     block->end - end,
                                     offer->items[share->first + share->count - 1].end);
        }
    }
    return RJ_OK;
}
