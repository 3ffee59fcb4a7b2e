/* Turns committed entries into a shard's state, and that state back into entries. */
#include <inttypes.h>

#include "codec/base/assert.h"
#include "store/os/report.h"
#include "store/shard/bookmarks.h"
#include "store/shard/halves.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"

enum {
    /* A run of index items becomes a page at this length, or the shorter when memory is short. */
    USUAL_PAGE_ITEMS = 128,
    SHORT_PAGE_ITEMS = 16,
    MAX_SPILLS_PER_TURN = 256,
    PREFETCH_ENTRIES = 6,
    /* More queues than this do not stay in the cache between two of their messages. */
    CACHED_QUEUES = 128,
    SCOUTED_ENTRIES = 32,
};

static bool is_short_of_memory(const struct rj_shard *shard)
{
    return rj_counter_read(&shard->index_bytes) > shard->commons->settings.index_bytes;
}

static size_t page_items(const struct rj_shard *shard)
{
    return is_short_of_memory(shard) ? SHORT_PAGE_ITEMS : USUAL_PAGE_ITEMS;
}

static enum rj_err note_message(struct rj_shard *shard, struct rj_queue *queue,
                                const struct rj_entry *entry)
{
    if (RJ_UNLIKELY(rj_key_is_own(entry->key))) {
        if (entry->kind == RJ_ENTRY_TIMER && rj_shard_note_timer(shard, queue, entry) != RJ_OK) {
            return RJ_ERR_NO_MEMORY;
        }
    } else {
        rj_counter_add(&shard->messages, entry->count);
        rj_counter_add(&shard->message_bytes, entry->payload.len);
        rj_gains_add(&queue->gains, entry->count, entry->payload.len);
    }
    if (rj_queue_is_watched(queue) && !queue->grown) {
        queue->grown = true;
        if (rj_keys_add(&shard->grown, entry->key) != RJ_OK) {
            return RJ_ERR_NO_MEMORY;
        }
    }
    if (queue->unspilled >= page_items(shard)) {
        queue->unspilled = 0;
        return rj_keys_add(&shard->to_spill, entry->key);
    }
    return RJ_OK;
}

static enum rj_err apply_to_queue(struct rj_shard *shard, const struct rj_entry *entry)
{
    struct rj_queue *queue = rj_shard_ensure_queue(shard, entry->key);
    if (queue == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    size_t capacity = queue->index.capacity;
    enum rj_err err = rj_queue_apply(queue, entry);
    bool is_message = rj_entry_is_message(entry);
    if (!is_message && (entry->kind == RJ_ENTRY_QUEUE || is_short_of_memory(shard))) {
        rj_index_shrink(&queue->index);
    }
    rj_shard_count_index(shard, queue, capacity);
    return err == RJ_OK && is_message ? note_message(shard, queue, entry) : err;
}

struct rj_entry rj_shard_trim_entry(const struct rj_shard *shard, uint64_t cut)
{
    /* It carries the next id, since the object that had the last one may go with the segments. */
    return (struct rj_entry){
        .kind = RJ_ENTRY_TRIM,
        .key = shard->commons->catalog.next_id,
        .offset = cut,
    };
}

enum rj_err rj_shard_apply(struct rj_shard *shard, const struct rj_entry *entry)
{
    struct rj_commons *commons = shard->commons;
    switch (entry->kind) {
    case RJ_ENTRY_OBJECT:
        if (entry->tag == RJ_OBJECT_DELETED) {
            atomic_store(&commons->deletions_end, rj_entry_end(entry));
        }
        return rj_catalog_apply(&commons->catalog, entry);
    case RJ_ENTRY_TRIM:
        commons->trimmed = rj_max(commons->trimmed, entry->offset);
        commons->catalog.next_id = rj_max(commons->catalog.next_id, entry->key);
        return RJ_OK;
    case RJ_ENTRY_REPAIR:
        commons->catalog.next_id = rj_max(commons->catalog.next_id, entry->key);
        return RJ_OK;
    case RJ_ENTRY_ECHO:
    case RJ_ENTRY_PADDING:
        return RJ_OK;
    case RJ_ENTRY_PRODUCER:
        return rj_producers_apply(shard, entry);
    case RJ_ENTRY_BATCH: {
        enum rj_err err = rj_producers_apply(shard, entry);
        return err == RJ_OK ? apply_to_queue(shard, entry) : err;
    }
    case RJ_ENTRY_PROGRESS:
    case RJ_ENTRY_LEASES:
        return rj_shard_apply_to_group(shard, entry);
    case RJ_ENTRY_RECALLS:
        return rj_shard_apply_recalls(shard, entry);
    default:
        return apply_to_queue(shard, entry);
    }
}

unsigned rj_entry_shard(const struct rj_entry *entry, unsigned shard_count)
{
    bool of_catalog = entry->kind == RJ_ENTRY_OBJECT || entry->kind == RJ_ENTRY_TRIM ||
                      entry->kind == RJ_ENTRY_REPAIR;
    return of_catalog ? 0 : rj_key_shard(entry->key, shard_count);
}

/* Entries tend to be alike in size, and each header is a cache miss otherwise. */
static void prefetch_header(const struct rj_log *log, const struct rj_entry *entry, unsigned ahead)
{
    uint64_t position = entry->position + ahead * rj_entry_span(entry->payload.len);
    __builtin_prefetch(rj_log_at(log, position));
    __builtin_prefetch(rj_log_at(log, position + RJ_ENTRY_HEADER_BYTES - 1));
}

/* Starts to fetch what the next entries will change, so that their cache misses overlap. Returns
 * how far it has looked. */
static uint64_t scout(const struct rj_shard *shard, uint64_t position, uint64_t end)
{
    const struct rj_queue *queues[SCOUTED_ENTRIES];
    size_t count = 0;
    for (unsigned i = 0; i < SCOUTED_ENTRIES && position < end; i++) {
        struct rj_entry entry = rj_entry_read(rj_log_at(shard->log, position), shard->log->salt);
        prefetch_header(shard->log, &entry, SCOUTED_ENTRIES);
        if ((queues[count] = rj_shortcut_follow(shard->shortcuts, entry.key)) != NULL) {
            rj_queue_prefetch(queues[count++]);
        }
        position += rj_entry_span(entry.payload.len);
    }
    for (size_t i = 0; i < count; i++) {
        if (queues[i]->index.items != NULL) {
            __builtin_prefetch(queues[i]->index.items + queues[i]->index.count, 1);
        }
    }
    return position;
}

static unsigned apply_through(struct rj_shard *shard, uint64_t end)
{
    struct rj_log *log = shard->log;
    unsigned work = 0;
    uint64_t unapplied = RJ_NEVER;
    uint64_t scouted = rj_counter_read(&shard->queue_count) > CACHED_QUEUES ? 0 : RJ_NEVER;
    for (; shard->reservation_count > 0; shard->first_reservation++, shard->reservation_count--) {
        struct rj_reservation *reservation =
            &shard->reservations[shard->first_reservation % RJ_MAX_RESERVATIONS];
        for (; reservation->start < rj_min(reservation->end, end); work++) {
            if (reservation->start >= scouted) {
                scouted = scout(shard, reservation->start, rj_min(reservation->end, end));
            }
            struct rj_entry entry = rj_entry_read(rj_log_at(log, reservation->start), log->salt);
            prefetch_header(log, &entry, PREFETCH_ENTRIES);
            enum rj_err err = rj_shard_apply(shard, &entry);
            if (err != RJ_OK) {
                rj_report(RJ_ERROR, "cannot apply the entry at position %" PRIu64 " (%s)",
                          entry.position, rj_err_text(err));
                rj_log_fail(log);
                end = reservation->start;
                break;
            }
            if (RJ_UNLIKELY(entry.kind != RJ_ENTRY_RECORD)) {
                rj_shard_note_echo(shard, &entry);
            }
            reservation->start += rj_entry_span(entry.payload.len);
        }
        if (reservation->start < reservation->end) {
            unapplied = reservation->start;
            break;
        }
    }
    /* Releases the buffer to the writer's `move_limit`. */
    atomic_store_explicit(&shard->user->unapplied, unapplied, memory_order_release);
    shard->applied = end;
    return work;
}

unsigned rj_shard_apply_committed(struct rj_shard *shard)
{
    struct rj_log *log = shard->log;
    /* Acquires the writer's `commit`, which follows its choice of any checkpoint before it. */
    uint64_t committed = atomic_load(&log->committed);
    uint64_t checkpoint_at = atomic_load(&log->checkpoint_at);
    if (atomic_load(&log->failed)) {
        return 0;
    }
    unsigned work = 0;
    /* With store.sync = interval the shard may have applied exactly that far already. */
    if (checkpoint_at <= committed && checkpoint_at != atomic_load(&shard->saved_at)) {
        RJ_ASSERT(shard->applied <= checkpoint_at);
        work += apply_through(shard, checkpoint_at) + 1;
        rj_shard_save(shard);
        atomic_store(&shard->saved_at, shard->applied);
        rj_doorbell_ring(log->janitor_bell);
    }
    return committed != shard->applied ? work + apply_through(shard, committed) : work;
}

void rj_shard_save(struct rj_shard *shard)
{
    struct rj_builder *out = &shard->checkpoint;
    uint64_t salt = shard->log->salt;
    rj_builder_fini(out);
    shard->checkpoint_needs = rj_max(shard->applied, atomic_load(&shard->commons->deletions_end));
    rj_shard_save_recalls(shard);
    if (shard->number == 0) {
        struct rj_entry entry = rj_shard_trim_entry(shard, shard->commons->trimmed);
        rj_entry_put(out, &entry, salt);
        const struct rj_object *object = NULL;
        TAILQ_FOREACH (object, &shard->commons->catalog.oldest_first, age) {
            entry = rj_catalog_entry(object->id, &object->is, false, shard->object_payload);
            entry.position = object->logged_at;
            rj_entry_put(out, &entry, salt);
        }
    }
    for (struct rj_map_node *node = shard->queues.first; node != NULL; node = rj_map_next(node)) {
        rj_queue_save((struct rj_queue *)node, out, salt, &shard->page);
    }
    rj_shard_save_leases(shard);
    rj_producers_save(shard);
}

bool rj_shard_is_orphan(const struct rj_shard *shard, uint64_t queue_key)
{
    return !rj_key_is_own(queue_key) &&
           rj_catalog_get(&shard->commons->catalog, rj_key_topic(queue_key)) == NULL;
}

static void resume_groups(struct rj_shard *shard, struct rj_queue *queue)
{
    size_t kept = 0;
    for (size_t i = 0; i < queue->groups.count; i++) {
        struct rj_group_progress progress = queue->groups.items[i];
        progress.offset = progress.committed;
        /* An older one is a remnant in a thinned segment, as in rj_catalog_forget_before. */
        if (progress.logged_at >= shard->commons->trimmed) {
            queue->groups.items[kept++] = progress;
        } else {
            rj_shard_end_progress(shard, &progress);
        }
    }
    queue->groups.count = kept;
}

enum rj_err rj_shard_resume(struct rj_shard *shard)
{
    shard->applied = atomic_load(&shard->log->committed);
    shard->sweep.cut = shard->commons->trimmed;
    shard->to_spill.count = 0;
    rj_counter_set(&shard->messages, 0);
    rj_counter_set(&shard->message_bytes, 0);

    enum rj_err err = rj_producers_resume(shard);
    struct rj_map_node *next = NULL;
    for (struct rj_map_node *node = shard->queues.first; node != NULL && err == RJ_OK;
         node = next) {
        struct rj_queue *queue = (struct rj_queue *)node;
        next = rj_map_next(node);
        queue->gains = (struct rj_gains){0};
        resume_groups(shard, queue);
        if (rj_shard_is_orphan(shard, node->key)) {
            rj_shard_drop_queue(shard, queue);
        } else if (queue->index.count >= SHORT_PAGE_ITEMS || queue->fenced) {
            err = rj_keys_add(&shard->to_spill, node->key);
        }
    }
    rj_counter_set(&shard->undecided, rj_shard_undecided_count(shard));
    return err == RJ_OK ? rj_shard_resume_timers(shard) : err;
}

/* Groups move on to the new end, and a later replay may find less reason to put it there. */
static enum rj_err log_fence(struct rj_shard *shard, struct rj_queue *queue)
{
    uint8_t payload[RJ_QUEUE_PAYLOAD_BYTES];
    struct rj_queue_bounds bounds = {queue->min_offset, queue->next_offset, queue->first_position};
    enum rj_err err = rj_shard_put(shard, RJ_TIER_STATE, rj_queue_entry(queue, bounds, payload));
    queue->fenced = err != RJ_OK;
    return err;
}

unsigned rj_shard_spill(struct rj_shard *shard)
{
    unsigned work = 0;
    for (; shard->to_spill.count > 0 && work < MAX_SPILLS_PER_TURN; work++) {
        uint64_t key = shard->to_spill.items[shard->to_spill.count - 1];
        struct rj_queue *queue = rj_shard_find_queue(shard, key);
        enum rj_err err = queue != NULL && queue->fenced ? log_fence(shard, queue) : RJ_OK;
        if (err != RJ_OK) {
            rj_shard_retry_later(shard, err);
            break;
        }
        struct rj_item_run run = {0};
        if (queue == NULL ||
            (run = rj_index_next_page(&queue->index, page_items(shard))).count == 0) {
            shard->to_spill.count--;
            continue;
        }
        err = rj_shard_put(shard, RJ_TIER_STATE,
                           rj_index_entry(RJ_ENTRY_PAGE, key, run, shard->page.bytes));
        if (err != RJ_OK) {
            rj_shard_retry_later(shard, err);
            break;
        }
        rj_index_mark_spilling(&queue->index, run);
    }
    return work;
}
