#include "store/shard/producers.h"

#include <stdlib.h>

#include "codec/base/cursor.h"
#include "codec/base/random.h"
#include "store/base/array.h"
#include "store/shard/internal.h"

#define REMEMBERED 5
#define PAYLOAD_BYTES (8 + 16 * REMEMBERED)
#define EXPIRY_MS (UINT64_C(24) * 3600 * 1000)
/* A shard keeps one for this much of the memory for its indexes. */
#define INDEX_BYTES_EACH 512
#define MIN_KEPT 64
#define MAX_RESTATED_PER_TURN 2048
/* The tag of an entry that retention wrote. */
#define RESTATED 1

struct history {
    struct sent {
        uint64_t offset;
        uint32_t sequence;
        uint32_t count;    /* 0 for none. */
    } batches[REMEMBERED]; /* The newest first. */
    int16_t epoch;
};

struct rj_producer {
    struct rj_map_node node;
    TAILQ_ENTRY(rj_producer) age;
    uint64_t queue_key;
    uint64_t id;
    uint64_t seen_ms;      /* In running time. */
    uint64_t active_at;    /* Its last batch, or 0 if that is unknown. */
    uint64_t written_at;   /* Its last entry, committed or not. */
    uint64_t based_at;     /* The log from here on is enough to know it. */
    uint64_t restated_for; /* The last round of retention in which it was. */
    struct history written;
    struct history committed;
};

static void drop(struct rj_shard *shard, struct rj_producer *producer)
{
    rj_map_remove(&shard->producers.map, &producer->node);
    TAILQ_REMOVE(&shard->producers.oldest_first, producer, age);
    rj_counter_set(&shard->producer_count, rj_map_count(&shard->producers.map));
    free(producer);
}

void rj_producers_fini(struct rj_shard *shard)
{
    while (shard->producers.map.first != NULL) {
        drop(shard, (struct rj_producer *)shard->producers.map.first);
    }
}

static bool has_expired(const struct rj_shard *shard, const struct rj_producer *producer)
{
    return rj_shard_running_ms(shard) >= producer->seen_ms + EXPIRY_MS;
}

/* Clients choose the ids, so a secret seed keeps them from choosing the keys. */
static uint64_t key_of(const struct rj_shard *shard, uint64_t queue_key, uint64_t id)
{
    return rj_mix(rj_mix(id ^ shard->commons->catalog.by_id.seed) + queue_key);
}

static uint64_t limit_of(const struct rj_shard *shard)
{
    return rj_max(shard->commons->settings.index_bytes / INDEX_BYTES_EACH, MIN_KEPT);
}

/* Forgets the longest silent, down to `count`. `settled` is where the entries begin that may be
 * uncommitted. */
static void forget_beyond(struct rj_shard *shard, uint64_t count, uint64_t settled)
{
    struct rj_producer *oldest = TAILQ_FIRST(&shard->producers.oldest_first);
    while (rj_map_count(&shard->producers.map) > count && oldest != NULL &&
           oldest->written_at < settled) {
        struct rj_producer *next = TAILQ_NEXT(oldest, age);
        drop(shard, oldest);
        oldest = next;
    }
}

static void make_youngest(struct rj_shard *shard, struct rj_producer *producer)
{
    TAILQ_REMOVE(&shard->producers.oldest_first, producer, age);
    TAILQ_INSERT_TAIL(&shard->producers.oldest_first, producer, age);
}

/* Recovery meets producers out of order: a checkpoint has them shard by shard, and retention
 * restates silent ones. This sorts them, and keeps those that fit. */
static enum rj_err rank(struct rj_shard *shard)
{
    struct {
        struct ranked {
            uint64_t active_at;
            struct rj_producer *producer;
        } * items;
        size_t count, capacity;
    } all = {0};
    if (!RJ_ARRAY_RESIZE(&all, rj_map_count(&shard->producers.map) + 1)) {
        return RJ_ERR_NO_MEMORY;
    }
    struct rj_producer *producer = NULL;
    TAILQ_FOREACH (producer, &shard->producers.oldest_first, age) {
        all.items[all.count++] = (struct ranked){producer->active_at, producer};
    }
    RJ_ARRAY_SORT(&all);
    for (size_t i = 0; i < all.count; i++) {
        make_youngest(shard, all.items[i].producer);
    }
    free(all.items);
    forget_beyond(shard, limit_of(shard), RJ_NEVER);
    return RJ_OK;
}

/* Finds it, or adds it with what is known from `position` on. */
static struct rj_producer *find(struct rj_shard *shard, uint64_t queue_key, uint64_t id,
                                uint64_t position)
{
    struct rj_producers *producers = &shard->producers;
    uint64_t key = key_of(shard, queue_key, id);
    struct rj_producer *producer = (struct rj_producer *)rj_map_find(&producers->map, key);
    if (RJ_LIKELY(producer != NULL)) {
        if (RJ_LIKELY(producer->id == id && producer->queue_key == queue_key)) {
            return producer;
        }
        drop(shard, producer);
    }
    if ((producer = malloc(sizeof *producer)) == NULL) {
        return NULL;
    }
    *producer = (struct rj_producer){
        .node.key = key, .queue_key = queue_key, .id = id, .based_at = position};
    if (rj_map_add(&producers->map, &producer->node) != RJ_OK) {
        free(producer);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&producers->oldest_first, producer, age);
    rj_counter_set(&shard->producer_count, rj_map_count(&producers->map));
    return producer;
}

static bool follows(const struct history *history, const struct rj_kafka_batch *batch)
{
    const struct sent *last = history->batches;
    return batch->epoch == history->epoch &&
           (uint32_t)batch->sequence == ((last->sequence + last->count) & INT32_MAX);
}

static void remember(struct history *history, const struct rj_kafka_batch *batch, uint64_t offset)
{
    if (follows(history, batch)) {
        memmove(history->batches + 1, history->batches, (REMEMBERED - 1) * sizeof(struct sent));
    } else {
        *history = (struct history){.epoch = batch->epoch};
    }
    history->batches[0] = (struct sent){offset, (uint32_t)batch->sequence, (uint32_t)batch->count};
}

static enum rj_batch_outcome judge(const struct history *history,
                                   const struct rj_kafka_batch *batch, uint64_t *offset)
{
    if (RJ_LIKELY(follows(history, batch))) {
        return RJ_BATCH_STORED;
    }
    if (batch->epoch != history->epoch) {
        return batch->epoch < history->epoch ? RJ_BATCH_FENCED
               : batch->sequence == 0        ? RJ_BATCH_STORED
                                             : RJ_BATCH_OUT_OF_ORDER;
    }
    for (const struct sent *sent = history->batches; sent < history->batches + REMEMBERED; sent++) {
        if (sent->sequence == (uint32_t)batch->sequence && sent->count == (uint32_t)batch->count) {
            *offset = sent->offset;
            return RJ_BATCH_REPEATED;
        }
    }
    return RJ_BATCH_OUT_OF_ORDER;
}

enum rj_batch_outcome rj_producers_admit(struct rj_shard *shard, uint64_t queue_key,
                                         const struct rj_kafka_batch *batch, uint64_t *offset)
{
    struct rj_producer *producer =
        find(shard, queue_key, (uint64_t)batch->producer_id, shard->write_at);
    if (producer == NULL) {
        return RJ_BATCH_NO_MEMORY;
    }
    bool known = producer->written.batches[0].count > 0 && !has_expired(shard, producer);
    enum rj_batch_outcome outcome =
        known ? judge(&producer->written, batch, offset) : RJ_BATCH_STORED;
    if (outcome == RJ_BATCH_STORED) {
        remember(&producer->written, batch, *offset);
        producer->seen_ms = rj_shard_running_ms(shard);
        producer->active_at = producer->written_at = shard->write_at;
        make_youngest(shard, producer);
        forget_beyond(shard, limit_of(shard), shard->applied);
    }
    rj_counter_add(&shard->repeated_batches, outcome == RJ_BATCH_REPEATED);
    return outcome;
}

static struct rj_entry entry_of(const struct rj_producer *producer, const struct history *history,
                                uint8_t memory[PAYLOAD_BYTES])
{
    struct rj_builder out = rj_builder_over(memory, PAYLOAD_BYTES);
    rj_builder_le64(&out, (uint16_t)history->epoch);
    for (const struct sent *sent = history->batches; sent < history->batches + REMEMBERED; sent++) {
        rj_builder_le64(&out, sent->offset);
        rj_builder_le32(&out, sent->sequence);
        rj_builder_le32(&out, sent->count);
    }
    return (struct rj_entry){
        .kind = RJ_ENTRY_PRODUCER,
        .key = producer->queue_key,
        .offset = producer->id,
        .time_ms = producer->active_at,
        .payload = rj_builder_slice(&out),
    };
}

static enum rj_err read_history(struct rj_slice payload, struct history *out)
{
    struct rj_cursor cur = rj_cursor_over(payload);
    out->epoch = (int16_t)rj_cursor_le64(&cur);
    for (struct sent *sent = out->batches; sent < out->batches + REMEMBERED; sent++) {
        sent->offset = rj_cursor_le64(&cur);
        sent->sequence = rj_cursor_le32(&cur);
        sent->count = rj_cursor_le32(&cur);
    }
    return rj_cursor_finish(&cur);
}

enum rj_err rj_producers_apply(struct rj_shard *shard, const struct rj_entry *entry)
{
    struct rj_kafka_batch batch = {.producer_id = (int64_t)entry->offset};
    if (entry->kind == RJ_ENTRY_BATCH && !rj_kafka_batch_read(entry->payload, &batch)) {
        return RJ_ERR_MALFORMED;
    }
    if (batch.producer_id < 0) {
        return RJ_OK;
    }
    size_t count = rj_map_count(&shard->producers.map);
    struct rj_producer *producer =
        find(shard, entry->key, (uint64_t)batch.producer_id, entry->position);
    if (producer == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    producer->written_at = rj_max(producer->written_at, entry->position);
    enum rj_err err = RJ_OK;
    if (entry->kind == RJ_ENTRY_BATCH) {
        producer->active_at = rj_max(producer->active_at, entry->position);
        remember(&producer->committed, &batch, entry->offset);
    } else {
        producer->active_at = rj_max(producer->active_at, entry->time_ms);
        producer->based_at = rj_max(producer->based_at, entry->position);
        err = read_history(entry->payload, &producer->committed);
    }
    /* Only recovery adds one here. It may keep a quarter too many, so that it seldom sorts. */
    bool added = rj_map_count(&shard->producers.map) > count;
    return err == RJ_OK && added && count >= limit_of(shard) / 4 * 5 ? rank(shard) : err;
}

void rj_producers_save(struct rj_shard *shard)
{
    const struct rj_producer *producer = NULL;
    TAILQ_FOREACH (producer, &shard->producers.oldest_first, age) {
        if (producer->committed.batches[0].count > 0 && !has_expired(shard, producer)) {
            uint8_t payload[PAYLOAD_BYTES];
            struct rj_entry entry = entry_of(producer, &producer->committed, payload);
            entry.position = producer->based_at;
            rj_entry_put(&shard->checkpoint, &entry, shard->log->salt);
        }
    }
}

enum rj_err rj_producers_resume(struct rj_shard *shard)
{
    struct rj_producer *next = TAILQ_FIRST(&shard->producers.oldest_first);
    for (struct rj_producer *producer; (producer = next) != NULL;) {
        next = TAILQ_NEXT(producer, age);
        producer->written = producer->committed;
        producer->seen_ms = shard->log->earlier_running_ms;
        /* Retention has passed one that was forgotten after the checkpoint, and then came back. */
        producer->based_at = rj_max(producer->based_at, shard->commons->trimmed);
        /* An older one is a remnant in a thinned segment, whose later batches may have gone. */
        if (producer->written_at < shard->commons->trimmed) {
            drop(shard, producer);
        }
    }
    return rank(shard);
}

bool rj_producers_restate(struct rj_shard *shard)
{
    unsigned count = 0;
    struct rj_producer *next = TAILQ_FIRST(&shard->producers.oldest_first);
    for (struct rj_producer *producer; (producer = next) != NULL;) {
        next = TAILQ_NEXT(producer, age);
        if (producer->written_at < shard->applied &&
            (has_expired(shard, producer) || rj_shard_is_orphan(shard, producer->queue_key))) {
            drop(shard, producer);
        } else if (producer->based_at < shard->commons->order.cut &&
                   producer->restated_for != shard->sweep.number) {
            uint8_t payload[PAYLOAD_BYTES];
            struct rj_entry entry = entry_of(producer, &producer->written, payload);
            entry.tag = RESTATED;
            enum rj_err err = count++ < MAX_RESTATED_PER_TURN
                                  ? rj_shard_put(shard, RJ_TIER_UPKEEP, entry)
                                  : RJ_ERR_WAIT;
            if (err != RJ_OK) {
                rj_shard_retry_later(shard, err);
                return false;
            }
            producer->restated_for = shard->sweep.number;
            producer->written_at = rj_shard_written_end(shard) - rj_entry_span(PAYLOAD_BYTES);
        }
    }
    return true;
}
