/* Finds and loads a shard's messages. */
#include <inttypes.h>
#include <stdio.h>

#include "store/os/report.h"
#include "store/shard/internal.h"

/* A filter that matches little gives up its turn after this many messages. */
enum {
    MAX_EXAMINED = 16384
};

/* One that inspects payloads does so after this much of them, and reads this far ahead. */
#define MAX_INSPECTED_BYTES (8 * RJ_MIB)
#define LOOK_AHEAD_BYTES (256 * RJ_KIB)
enum {
    LOOK_AHEAD_ITEMS = 64,
    WARM_AHEAD_ITEMS = 4
};

struct inspection {
    size_t count;
    uint64_t bytes;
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
    return RJ_OK;
}

/* Each message is claimed in the cache as it is taken, before any later page can fill that. */
static enum rj_err take(struct rj_shard *shard, struct rj_selection *selection,
                        const struct rj_item *item, bool *reading)
{
    enum rj_err err =
        rj_reader_want(shard->reader, item->position, RJ_ENTRY_HEADER_BYTES + item->payload_bytes);
    if (err != RJ_OK && err != RJ_ERR_WAIT && err != RJ_ERR_DAMAGED) {
        return err == RJ_ERR_FULL ? RJ_ERR_WAIT : err;
    }
    *reading |= err == RJ_ERR_WAIT;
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
                           const struct rj_item *item, size_t count, struct inspection *done,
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
    } else {
        look_ahead(shard, item, count);
        return err;
    }
    done->count++;
    done->bytes += item->payload_bytes;
    return RJ_OK;
}

/* A selection that has got this far is served, rather than begun again once more has been read. */
static bool is_worth_serving(const struct inspection *done)
{
    return done->count >= LOOK_AHEAD_ITEMS || done->bytes >= LOOK_AHEAD_BYTES;
}

static bool fits(const struct rj_selection *selection, const struct rj_item *item)
{
    return selection->count == 0 || selection->bytes + item->payload_bytes <= selection->max_bytes;
}

static enum rj_err choose(struct rj_shard *shard, const struct rj_queue *queue,
                          struct rj_selection *selection, bool *reading)
{
    struct inspection inspection = {0};
    for (size_t examined = 0; examined < MAX_EXAMINED;) {
        struct rj_item_run run;
        enum rj_err err =
            find(shard, queue, (struct rj_index_query){.offset = selection->offset}, &run);
        if (err != RJ_OK) {
            return err;
        }
        if (run.count == 0) {
            selection->offset = queue->max_offset; /* Past any that were lost to damage. */
            break;
        }
        for (size_t i = 0; i < run.count; i++, examined++) {
            const struct rj_item *item = &run.items[i];
            enum rj_pick pick = selection->pick != NULL
                                    ? selection->pick(selection->context, item->tag)
                                    : RJ_PICK_TAKE;
            if (RJ_UNLIKELY(pick == RJ_PICK_INSPECT)) {
                err = inspect(shard, selection, item, run.count - i, &inspection, &pick);
                *reading |= err == RJ_ERR_WAIT && !is_worth_serving(&inspection);
            }
            if (pick == RJ_PICK_STOP ||
                (pick == RJ_PICK_TAKE &&
                 (!fits(selection, item) ||
                  (err = take(shard, selection, item, reading)) != RJ_OK))) {
                return err;
            }
            selection->offset = item->end;
            if (selection->count >= rj_min(selection->max_count, RJ_MAX_SELECTED)) {
                return RJ_OK;
            }
        }
    }
    return RJ_OK;
}

enum rj_err rj_shard_select(struct rj_shard *shard, const struct rj_queue *queue,
                            struct rj_selection *selection)
{
    uint64_t start = selection->offset;
    bool reading = false;
    selection->count = selection->bytes = 0;
    enum rj_err err = choose(shard, queue, selection, &reading);
    if (selection->offset <= start) {
        return err;
    }
    /* What precedes an obstacle is served, and the next selection meets it first. */
    return reading ? RJ_ERR_WAIT : RJ_OK;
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

enum rj_err rj_shard_load(struct rj_shard *shard, const struct rj_item *item, uint8_t *memory,
                          struct rj_entry *out)
{
    enum rj_err err =
        rj_reader_load(shard->reader, item->position, item->payload_bytes, memory, out);
    if (err == RJ_ERR_DAMAGED) {
        rj_counter_add(&shard->damaged_reads, 1);
        char name[RJ_QUEUE_TEXT_BYTES];
        rj_report(RJ_WARNING,
                  "skipping the damaged message of %s at offset %" PRIu64 " (position %" PRIu64 ")",
                  rj_shard_name_queue(shard, shard->reading_key, name), item->end - 1,
                  item->position);
    }
    return err;
}

enum rj_err rj_shard_fetch(struct rj_shard *shard, uint64_t position, struct rj_entry *out)
{
    enum rj_err err = rj_reader_probe(shard->reader, position, out);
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
