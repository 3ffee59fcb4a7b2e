/* Finds and loads a shard's messages. */
#include <inttypes.h>
#include <stdio.h>

#include "store/os/report.h"
#include "store/shard/internal.h"
#include "store/shard/pace.h"
#include "store/shard/unpack.h"
#include "store/shard/view.h"

/* A filter that matches little gives up its turn after this many messages. */
enum {
    MAX_EXAMINED = 16384,
    MIN_STAGE_ITEMS = 4,
    SKIMMING_RATIO = 8 /* Of the messages examined to those read. */
};

/* One that inspects payloads does so after this much of them, and reads this far ahead. */
#define MAX_INSPECTED_BYTES (8 * RJ_MIB)
#define LOOK_AHEAD_BYTES (256 * RJ_KIB)
enum {
    LOOK_AHEAD_ITEMS = 64,
    WARM_AHEAD_ITEMS = 4
};

/* What passing over a message costs, in bytes that could be copied meanwhile. */
#define EXAMINING_EFFORT_BYTES 16
#define INSPECTING_EFFORT_BYTES 512

struct attempt {
    size_t examined; /* By tag alone, too. */
    size_t count;
    uint64_t bytes;
    bool met_damage;
    bool reading; /* The selection is better begun again when more has been read. */
    /* How far it had got when it first took a message that is not at hand. */
    size_t ready_count;
    uint64_t ready_bytes;
    uint64_t ready_offset;
};

enum rj_err rj_shard_find_items(struct rj_shard *shard, const struct rj_queue *queue,
                                struct rj_index_query query, struct rj_item_run *run)
{
    query.offset = rj_max(query.offset, queue->min_offset);
    shard->reading_key = queue->node.key;
    for (;;) {
        enum rj_err err = rj_index_find(&queue->index, shard->reader, &shard->page, query, run);
        if (err != RJ_ERR_DAMAGED ||
            (err = rj_shard_begin_mending(shard, queue->node.key, run->items)) != RJ_OK) {
            return err;
        }
    }
}

static enum rj_err find(struct rj_shard *shard, const struct rj_queue *queue,
                        struct rj_index_query query, struct rj_item_run *run)
{
    enum rj_err err = rj_shard_find_items(shard, queue, query, run);
    return err == RJ_ERR_DAMAGED ? RJ_ERR_WAIT : err;
}

enum rj_err rj_shard_seek(struct rj_shard *shard, const struct rj_queue *queue,
                          struct rj_index_query query, struct rj_item *out)
{
    struct rj_item_run run;
    enum rj_err err = find(shard, queue, query, &run);
    if (err != RJ_OK || run.count == 0) {
        return err != RJ_OK ? err : RJ_ERR_NOT_FOUND;
    }
    *out = run.items[0];
    return out->batch ? rj_shard_narrow_item(shard, out, query.offset) : RJ_OK;
}

/* Each message is claimed in the cache as it is taken, before any later page can fill that. */
static enum rj_err take(struct rj_shard *shard, struct rj_selection *selection,
                        const struct rj_item *item, struct attempt *done)
{
    enum rj_err err =
        rj_reader_want(shard->reader, item->position, RJ_ENTRY_HEADER_BYTES + item->payload_bytes);
    if (err != RJ_OK && err != RJ_ERR_WAIT && err != RJ_ERR_DAMAGED) {
        return err == RJ_ERR_FULL ? RJ_ERR_WAIT : err;
    }
    if (err == RJ_ERR_WAIT && !done->reading) {
        done->reading = true;
        done->ready_count = selection->count;
        done->ready_bytes = selection->bytes;
        done->ready_offset = selection->offset;
    }
    selection->items[selection->count++] = *item;
    selection->bytes += item->payload_bytes;
    return RJ_OK;
}

/* Starts reading the messages from `item` on, so that their waits overlap. */
static void look_ahead(struct rj_shard *shard, const struct rj_item *item, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < rj_min(count, LOOK_AHEAD_ITEMS) && bytes < LOOK_AHEAD_BYTES; i++) {
        uint64_t span = RJ_ENTRY_HEADER_BYTES + item[i].payload_bytes;
        enum rj_err err = rj_reader_want(shard->reader, item[i].position, span);
        bytes += err == RJ_OK || err == RJ_ERR_WAIT ? span : LOOK_AHEAD_BYTES;
    }
}

/* A record is decoded from its first two cache lines, and its properties are its last few. */
static void warm(struct rj_shard *shard, const struct rj_item *item)
{
    const uint8_t *payload = rj_reader_peek(shard->reader, item->position, item->payload_bytes);
    size_t bytes = payload != NULL ? item->payload_bytes : 0;
    for (size_t at = 0; at < rj_min(bytes, 3 * RJ_CACHE_LINE_BYTES); at += RJ_CACHE_LINE_BYTES) {
        __builtin_prefetch(payload + at);
        __builtin_prefetch(payload + bytes - 1 - at);
    }
}

/* Judges the first of `count` items by its payload. It seldom needs a copy or a checksum, since
 * whatever is taken is checked when it is loaded. */
static enum rj_err inspect(struct rj_shard *shard, const struct rj_selection *selection,
                           const struct rj_item *item, size_t count, struct attempt *done,
                           enum rj_pick *pick)
{
    *pick = RJ_PICK_STOP;
    if (done->bytes >= MAX_INSPECTED_BYTES) {
        return RJ_OK;
    }
    if (count > WARM_AHEAD_ITEMS) {
        warm(shard, item + WARM_AHEAD_ITEMS);
    }
    struct rj_entry entry = {0};
    entry.payload.data = rj_reader_peek(shard->reader, item->position, item->payload_bytes);
    enum rj_err err =
        entry.payload.data != NULL ? RJ_OK : rj_shard_load(shard, item, shard->scratch, &entry);
    if (err == RJ_OK) {
        *pick = selection->inspect(selection->context, item->tag,
                                   rj_slice_of(entry.payload.data, item->payload_bytes));
    } else if (err == RJ_ERR_DAMAGED) {
        *pick = RJ_PICK_SKIP;
        done->met_damage = true;
    } else {
        look_ahead(shard, item, count);
        return err;
    }
    done->count++;
    done->bytes += item->payload_bytes;
    return RJ_OK;
}

bool rj_shard_waiting_helps(const struct rj_shard *shard)
{
    return rj_reader_is_busy(shard->reader) && !rj_reader_is_full(shard->reader);
}

/* Whether a selection is begun again once more has been read, rather than served as far as it has
 * got. Each beginning would report its damage anew. */
static bool is_worth_waiting(const struct rj_shard *shard, const struct attempt *done)
{
    return done->count < LOOK_AHEAD_ITEMS && done->bytes < LOOK_AHEAD_BYTES && !done->met_damage &&
           rj_shard_waiting_helps(shard);
}

static bool fits(const struct rj_selection *selection, const struct rj_item *item)
{
    return selection->count == 0 || selection->bytes + item->payload_bytes <= selection->max_bytes;
}

static bool is_full(const struct rj_selection *selection)
{
    return selection->count >= rj_min(selection->max_count, RJ_MAX_SELECTED);
}

/* False when the selection stops before it. */
static bool choose_member(struct rj_shard *shard, const struct rj_open_batch *batch, uint32_t index,
                          struct rj_selection *selection)
{
    struct rj_record record = rj_shard_batch_message(shard, batch, index);
    struct rj_item member = rj_item_of_member(&batch->entry, index, rj_record_bytes(&record));
    enum rj_pick pick = RJ_PICK_TAKE;
    if (selection->pick != NULL) {
        uint32_t tag = rj_batch_message_tag(&record);
        if ((pick = selection->pick(selection->context, tag)) == RJ_PICK_INSPECT) {
            size_t bytes = rj_record_encode(shard->scratch, &record);
            pick = selection->inspect(selection->context, tag, rj_slice_of(shard->scratch, bytes));
        }
    }
    if (pick == RJ_PICK_STOP || (pick == RJ_PICK_TAKE && !fits(selection, &member))) {
        return false;
    }
    if (pick == RJ_PICK_TAKE) {
        selection->items[selection->count++] = member;
        selection->bytes += member.payload_bytes;
    }
    selection->offset = member.end;
    return true;
}

/* Goes through the batch that is the first of `count` items. It has stopped unless the selection's
 * offset ends up past it. */
static enum rj_err choose_members(struct rj_shard *shard, struct rj_selection *selection,
                                  const struct rj_item *item, size_t count, struct attempt *done)
{
    if (done->bytes >= MAX_INSPECTED_BYTES) {
        return RJ_OK;
    }
    const struct rj_open_batch *batch = NULL;
    enum rj_err err = rj_shard_open_batch(shard, item, &batch);
    if (err == RJ_ERR_DAMAGED) {
        selection->offset = item->end;
        done->met_damage = true;
        return RJ_OK;
    }
    if (err != RJ_OK) {
        look_ahead(shard, item, count);
        return err;
    }
    done->bytes += batch->entry.payload.len;
    for (uint64_t index = rj_max(selection->offset, batch->entry.offset) - batch->entry.offset;
         index < batch->entry.count && done->count < MAX_EXAMINED &&
         choose_member(shard, batch, (uint32_t)index, selection) && !is_full(selection);
         index++) {
        done->count++;
    }
    return RJ_OK;
}

/* Consumers of many interleaved queues share each read if they go through the log abreast. So in a
 * crowd each stops at the end of a stage of it, unless that would leave it very few messages. */
static bool is_next_stage(const struct rj_selection *selection, const struct rj_item *item,
                          struct rj_item_run run, uint64_t stage_bytes)
{
    return stage_bytes > 0 && selection->count > 0 &&
           item->position / stage_bytes != selection->items[0].position / stage_bytes &&
           (run.items[run.count - 1].position - run.items[0].position) * MIN_STAGE_ITEMS <=
               (run.count - 1) * stage_bytes;
}

static enum rj_err choose(struct rj_shard *shard, const struct rj_queue *queue,
                          struct rj_selection *selection, bool opens_batches, struct attempt *done)
{
    uint64_t stage_bytes = rj_reader_stage_bytes(shard->reader);
    while (done->examined < MAX_EXAMINED) {
        struct rj_item_run run;
        struct rj_index_query query = {
            .offset = selection->offset,
            .skims = done->examined > SKIMMING_RATIO * (1 + selection->count + done->count),
        };
        enum rj_err err = find(shard, queue, query, &run);
        if (err != RJ_OK) {
            /* One that stopped short of its stage for a page would fall behind the crowd. */
            done->reading |= err == RJ_ERR_WAIT && stage_bytes > 0 && selection->pick == NULL &&
                             rj_shard_waiting_helps(shard);
            return err;
        }
        if (run.count == 0) {
            selection->offset = queue->max_offset; /* Past any that were lost to damage. */
            break;
        }
        for (size_t i = 0; i < run.count; i++, done->examined++) {
            const struct rj_item *item = &run.items[i];
            if (RJ_UNLIKELY(is_next_stage(selection, item, run, stage_bytes))) {
                return RJ_OK;
            }
            if (RJ_UNLIKELY(item->batch) && opens_batches) {
                err = choose_members(shard, selection, item, run.count - i, done);
                done->reading |= err == RJ_ERR_WAIT && is_worth_waiting(shard, done);
                if (selection->offset < item->end || is_full(selection)) {
                    return err;
                }
                continue;
            }
            enum rj_pick pick = selection->pick != NULL
                                    ? selection->pick(selection->context, item->tag)
                                    : RJ_PICK_TAKE;
            if (RJ_UNLIKELY(pick == RJ_PICK_INSPECT)) {
                err = inspect(shard, selection, item, run.count - i, done, &pick);
                done->reading |= err == RJ_ERR_WAIT && is_worth_waiting(shard, done);
            }
            if (pick == RJ_PICK_STOP ||
                (pick == RJ_PICK_TAKE &&
                 (!fits(selection, item) || (err = take(shard, selection, item, done)) != RJ_OK))) {
                return err;
            }
            selection->offset = item->end;
            if (is_full(selection)) {
                return RJ_OK;
            }
        }
    }
    return RJ_OK;
}

static enum rj_err select_from(struct rj_shard *shard, const struct rj_queue *queue,
                               struct rj_selection *selection, bool opens_batches)
{
    uint64_t start = selection->offset;
    selection->count = selection->bytes = 0;
    struct attempt done = {0};
    enum rj_err err = choose(shard, queue, selection, opens_batches, &done);
    if (selection->pick != NULL && !done.reading) {
        rj_reader_charge(shard->reader, done.examined * EXAMINING_EFFORT_BYTES +
                                            done.count * INSPECTING_EFFORT_BYTES);
    }
    if (selection->offset <= start) {
        return err;
    }
    if (done.ready_offset > start && rj_reader_is_full(shard->reader)) {
        /* With the cache so full, a new beginning could evict what this one has. */
        selection->count = done.ready_count;
        selection->bytes = done.ready_bytes;
        selection->offset = done.ready_offset;
        return RJ_OK;
    }
    /* What precedes an obstacle is served, and the next selection meets it first. */
    return done.reading ? RJ_ERR_WAIT : RJ_OK;
}

enum rj_err rj_shard_select(struct rj_shard *shard, const struct rj_queue *queue,
                            struct rj_selection *selection)
{
    return select_from(shard, queue, selection, true);
}

enum rj_err rj_shard_select_entries(struct rj_shard *shard, const struct rj_queue *queue,
                                    struct rj_selection *selection)
{
    selection->pick = NULL;
    return select_from(shard, queue, selection, false);
}

const char *rj_shard_name_queue(const struct rj_shard *shard, uint64_t key,
                                char text[RJ_QUEUE_TEXT_BYTES])
{
    const struct rj_object *topic = rj_catalog_get(&shard->commons->catalog, rj_key_topic(key));
    if (topic == NULL) {
        return rj_key_is_timer(key) ? "a queue of delayed messages"
               : rj_key_is_own(key) ? "a queue of transactions"
                                    : "a deleted topic";
    }
    (void)snprintf(text, RJ_QUEUE_TEXT_BYTES, "topic \"%.*s\", queue %u",
                   RJ_SLICE_ARGS(topic->is.name), rj_key_number(key));
    return text;
}

static enum rj_err read_item(struct rj_shard *shard, const struct rj_item *item, uint8_t *memory,
                             bool copies, struct rj_entry *out)
{
    if (RJ_UNLIKELY(item->member)) {
        rj_reader_charge(shard->reader, item->payload_bytes + INSPECTING_EFFORT_BYTES);
        return rj_shard_load_member(shard, item, memory, out);
    }
    enum rj_err err = (copies ? rj_reader_load : rj_reader_view)(shard->reader, item->position,
                                                                 item->payload_bytes, memory, out);
    if (err == RJ_ERR_DAMAGED) {
        rj_counter_add(&shard->damaged_reads, 1);
        char name[RJ_QUEUE_TEXT_BYTES];
        rj_report(RJ_WARNING,
                  "skipping the damaged %s of %s %s offset %" PRIu64 " (position %" PRIu64 ")",
                  item->batch ? "batch" : "message",
                  rj_shard_name_queue(shard, shard->reading_key, name),
                  item->batch ? "that ends at" : "at", item->end - 1, item->position);
    }
    return err;
}

enum rj_err rj_shard_load(struct rj_shard *shard, const struct rj_item *item, uint8_t *memory,
                          struct rj_entry *out)
{
    return read_item(shard, item, memory, true, out);
}

enum rj_err rj_shard_view(struct rj_shard *shard, const struct rj_item *item, uint8_t *memory,
                          struct rj_entry *out)
{
    return read_item(shard, item, memory, false, out);
}

enum rj_err rj_shard_fetch(struct rj_shard *shard, uint64_t position, struct rj_entry *out)
{
    enum rj_err err = rj_reader_probe(shard->reader, position, out);
    if (err == RJ_ERR_NOT_FOUND || (err == RJ_OK && out->kind == RJ_ENTRY_BATCH)) {
        return rj_shard_fetch_member(shard, position, out);
    }
    if (err != RJ_OK) {
        return err;
    }
    if (out->kind != RJ_ENTRY_RECORD || rj_shard_is_orphan(shard, out->key)) {
        return RJ_ERR_NOT_FOUND;
    }
    struct rj_item item = rj_item_of_message(out);
    shard->reading_key = out->key;
    if (position >= shard->sweep.cut) {
        return rj_shard_load(shard, &item, shard->scratch, out);
    }
    /* A hole may begin in the middle of a message that has expired. */
    err = rj_reader_load(shard->reader, position, item.payload_bytes, shard->scratch, out);
    return err == RJ_ERR_DAMAGED ? RJ_ERR_NOT_FOUND : err;
}

void rj_shard_renew_allowance(struct rj_shard *shard)
{
    rj_reader_renew_allowance(shard->reader);
}

bool rj_shard_is_sated(struct rj_shard *shard)
{
    return rj_reader_is_sated(shard->reader);
}

uint64_t rj_shard_read_round(const struct rj_shard *shard)
{
    return rj_reader_round(shard->reader);
}

bool rj_shard_is_reading(const struct rj_shard *shard)
{
    return rj_reader_is_busy(shard->reader);
}

void rj_shard_hold_reads(struct rj_shard *shard)
{
    rj_reader_hold(shard->reader);
}
