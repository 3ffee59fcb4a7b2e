/* Puts a shard's entries into the log buffer. */
#include "codec/base/assert.h"
#include "store/base/array.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"

/* An offset that has not moved is logged again this often, to show that its group is alive. */
#define RESTATE_SEEN_MS (60 * 60 * 1000)

static struct rj_reservation *reservation_at(struct rj_shard *shard, uint64_t index)
{
    return &shard->reservations[(shard->first_reservation + index) % RJ_MAX_RESERVATIONS];
}

enum rj_err rj_shard_reserve(struct rj_shard *shard, enum rj_tier tier, uint64_t bytes)
{
    uint64_t count = shard->reservation_count;
    if (count == RJ_MAX_RESERVATIONS) {
        enum rj_err barred = rj_shard_bar(shard);
        return barred != RJ_OK                    ? barred
               : atomic_load(&shard->log->failed) ? RJ_ERR_IO
                                                  : RJ_ERR_WAIT;
    }
    uint64_t start = 0;
    enum rj_err err = rj_log_reserve(shard->log, shard->user, tier, bytes, &start);
    if (err != RJ_OK) {
        return err;
    }
    shard->write_at = start;
    shard->write_end = start + bytes;
    if (count == 0) {
        /* rj_log_finish publishes it before the entries can commit. */
        atomic_store_explicit(&shard->user->unapplied, start, memory_order_release);
    }
    if (count > 0 && reservation_at(shard, count - 1)->end == start) {
        reservation_at(shard, count - 1)->end = shard->write_end;
    } else {
        *reservation_at(shard, shard->reservation_count++) =
            (struct rj_reservation){start, shard->write_end};
    }
    return RJ_OK;
}

void rj_shard_write(struct rj_shard *shard, struct rj_entry *entry)
{
    entry->position = shard->write_at;
    shard->write_at = rj_entry_end(entry);
    RJ_ASSERT(shard->write_at <= shard->write_end);
    rj_entry_write(rj_log_at(shard->log, entry->position), entry, shard->log->salt);
    if (RJ_UNLIKELY(entry->kind != RJ_ENTRY_RECORD) && rj_entry_stake(entry) != RJ_STAKE_NONE) {
        /* rj_log_finish releases it. */
        atomic_store_explicit(&shard->user->tallied, entry->position, memory_order_relaxed);
    }
}

void rj_shard_finish(struct rj_shard *shard)
{
    RJ_ASSERT(shard->write_at == shard->write_end);
    rj_log_finish(shard->log, shard->user);
}

enum rj_err rj_shard_put(struct rj_shard *shard, enum rj_tier tier, struct rj_entry entry)
{
    enum rj_err err = rj_shard_reserve(shard, tier, rj_entry_span(entry.payload.len));
    if (err == RJ_OK) {
        rj_shard_write(shard, &entry);
        rj_shard_finish(shard);
    }
    return err;
}

uint64_t rj_shard_written_end(const struct rj_shard *shard)
{
    return shard->write_end;
}

void rj_shard_stage(struct rj_shard *shard, struct rj_append *append)
{
    RJ_ASSERT(append->bytes <= RJ_MAX_APPEND_BYTES);
    append->result = RJ_ERR_WAIT;
    STAILQ_INSERT_TAIL(&shard->staged, append, next);
}

/* Writes or refuses the next appends of one tier. Returns how many, or 0 if they must wait. */
static unsigned write_burst(struct rj_shard *shard)
{
    struct rj_append *append = STAILQ_FIRST(&shard->staged);
    enum rj_tier tier = append->tier;
    uint64_t most_bytes = rj_log_burst_bytes(shard->log);
    uint64_t bytes = 0;
    unsigned count = 0;
    do {
        bytes += append->bytes;
        count++;
        append = STAILQ_NEXT(append, next);
    } while (append != NULL && append->tier == tier && bytes + append->bytes <= most_bytes);

    enum rj_err err = bytes > 0 ? rj_shard_reserve(shard, tier, bytes) : RJ_OK;
    if (err == RJ_ERR_WAIT && shard->now.mono_ns < shard->give_up_ns) {
        return 0;
    }
    err = err == RJ_ERR_WAIT ? RJ_ERR_TIMEOUT : err;
    for (unsigned i = 0; i < count; i++) {
        append = STAILQ_FIRST(&shard->staged);
        STAILQ_REMOVE_HEAD(&shard->staged, next);
        /* An empty one only waits for what is written already, so nothing can refuse it. */
        append->result = append->bytes > 0 ? err : RJ_OK;
        if (err == RJ_OK && append->bytes > 0) {
            append->fill(append, shard);
        }
        append->end = shard->write_at;
        STAILQ_INSERT_TAIL(append->result == RJ_OK ? &shard->written : &shard->refused, append,
                           next);
    }
    if (err == RJ_OK && bytes > 0) {
        rj_shard_finish(shard);
    }
    return count;
}

unsigned rj_shard_write_staged(struct rj_shard *shard)
{
    unsigned work = 0;
    while (!STAILQ_EMPTY(&shard->staged)) {
        unsigned count = write_burst(shard);
        if (count == 0) {
            rj_counter_add(&shard->log_waits, 1);
            rj_shard_retry_later(shard, RJ_ERR_WAIT);
            break;
        }
        work += count;
    }
    shard->commits_staged &= !STAILQ_EMPTY(&shard->staged);
    return work;
}

enum rj_err rj_shard_bar(const struct rj_shard *shard)
{
    return atomic_load_explicit(&shard->log->barred, memory_order_relaxed);
}

enum rj_err rj_shard_prospect(const struct rj_shard *shard)
{
    /* A leader that hands over bars its log too, but goes on committing. */
    enum rj_err barred = rj_shard_bar(shard);
    return RJ_UNLIKELY(barred != RJ_OK) &&
                   (barred == RJ_ERR_TOO_FEW_REPLICAS || atomic_load(&shard->log->failed))
               ? RJ_ERR_UNCONFIRMED
               : RJ_ERR_WAIT;
}

struct rj_append *rj_shard_take_done(struct rj_shard *shard)
{
    /* Once the disk has failed, what is written stays unanswered: it may be there or not. */
    struct rj_append *append = STAILQ_FIRST(&shard->written);
    struct rj_appends *list = &shard->refused;
    if (append != NULL && append->end <= shard->applied) {
        list = &shard->written;
    } else if (append != NULL && rj_shard_prospect(shard) != RJ_ERR_WAIT) {
        append->result = RJ_ERR_UNCONFIRMED;
        list = &shard->written;
    }
    if ((append = STAILQ_FIRST(list)) != NULL) {
        STAILQ_REMOVE_HEAD(list, next);
    }
    return append;
}

struct rj_queue *rj_shard_queue_for(struct rj_shard *shard, const struct rj_draft *draft)
{
    /* A timer's target is made now, since its delivery cannot be refused. */
    struct rj_queue *target = rj_shard_queue(shard, draft->queue_key);
    return RJ_UNLIKELY(draft->delay_ms > 0) && target != NULL ? rj_timer_queue_for(shard, draft)
                                                              : target;
}

uint8_t *rj_shard_payload_at(const struct rj_shard *shard, const struct rj_draft *draft)
{
    return rj_log_at(shard->log, shard->write_at) + RJ_ENTRY_HEADER_BYTES +
           (draft->delay_ms > 0 ? RJ_TIMER_PREFIX_BYTES : 0);
}

struct rj_receipt rj_shard_write_message(struct rj_shard *shard, struct rj_queue *queue,
                                         const struct rj_draft *draft)
{
    if (RJ_UNLIKELY(draft->delay_ms > 0)) {
        return rj_timer_set(shard, queue, draft);
    }
    uint8_t *payload = rj_log_at(shard->log, shard->write_at) + RJ_ENTRY_HEADER_BYTES;
    /* Times never decrease within a queue, so that it can be searched by time. */
    queue->last_time_ms = rj_max(queue->last_time_ms, shard->now.wall_ms);
    struct rj_entry entry = {
        .kind = draft->kind,
        .key = queue->node.key,
        .offset = queue->next_offset++,
        .time_ms = queue->last_time_ms,
        .count = 1,
        .tag = draft->tag,
        .payload = rj_slice_of(payload, draft->payload_bytes),
    };
    rj_shard_write(shard, &entry);
    return (struct rj_receipt){entry.offset, entry.position};
}

bool rj_shard_is_long_unseen(const struct rj_shard *shard, const struct rj_group_progress *progress)
{
    uint64_t restate_ms = rj_min(RESTATE_SEEN_MS, shard->commons->settings.group_patience_ms / 4);
    return rj_shard_running_ms(shard) >= progress->seen_ms + restate_ms;
}

#define PROGRESS_SPAN ((uint32_t)rj_entry_span(RJ_PROGRESS_PAYLOAD_BYTES))

static bool is_logged(const struct rj_shard *shard, const struct rj_group_progress *progress,
                      uint64_t offset)
{
    return progress != NULL && progress->offset == offset && progress->committed == offset &&
           progress->leases == NULL && !rj_shard_is_long_unseen(shard, progress);
}

void rj_shard_write_progress(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                             uint64_t offset)
{
    /* Without memory for the group the entry is still written, and applying it tries again. */
    struct rj_group_progress stand_in = {.group_id = group_id};
    struct rj_group_progress *progress = rj_shard_ensure_group(shard, queue, group_id);
    progress = progress != NULL ? progress : &stand_in;
    progress->offset = offset;
    progress->seen_ms = rj_shard_running_ms(shard);
    uint8_t payload[RJ_PROGRESS_PAYLOAD_BYTES];
    struct rj_entry entry = rj_group_progress_entry(queue, progress, offset, payload);
    rj_shard_write(shard, &entry);
    if (progress->leases != NULL) {
        rj_shard_stir(shard, queue);
    }
    rj_shard_end_leases(shard, progress);
}

enum rj_err rj_shard_put_progress(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                                  uint64_t offset)
{
    enum rj_err err = rj_shard_reserve(shard, RJ_TIER_STATE, PROGRESS_SPAN);
    if (err == RJ_OK) {
        rj_shard_write_progress(shard, queue, group_id, offset);
        rj_shard_finish(shard);
    }
    return err;
}

/* RJ_ERR_WAIT also while it would overtake a commit that is staged. */
static enum rj_err commit_now(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                              uint64_t offset)
{
    if (shard->commits_staged) {
        return RJ_ERR_WAIT;
    }
    return is_logged(shard, rj_queue_progress(queue, group_id), offset)
               ? RJ_OK
               : rj_shard_put_progress(shard, queue, group_id, offset);
}

enum rj_err rj_shard_set_progress(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                                  uint64_t offset, uint32_t *bytes)
{
    if (!rj_shard_has_room_for_group(shard, queue, group_id)) {
        *bytes = 0;
        return RJ_ERR_BUDGET;
    }
    enum rj_err err = commit_now(shard, queue, group_id, offset);
    shard->commits_staged = err == RJ_ERR_WAIT;
    *bytes = shard->commits_staged ? PROGRESS_SPAN : 0;
    return shard->commits_staged ? RJ_OK : err;
}

void rj_shard_note_progress(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                            uint64_t offset)
{
    if (!rj_shard_has_room_for_group(shard, queue, group_id) ||
        commit_now(shard, queue, group_id, offset) == RJ_OK || shard->commits_staged) {
        return;
    }
    /* Retention goes by this, so consumers can free a disk that has no room for their offsets. */
    struct rj_group_progress *progress = rj_shard_ensure_group(shard, queue, group_id);
    if (progress != NULL && progress->leases == NULL) {
        progress->offset = offset;
        progress->seen_ms = rj_shard_running_ms(shard);
    }
}

enum rj_err rj_shard_reset_progress(struct rj_shard *shard, struct rj_queue *queue,
                                    uint64_t group_id, uint64_t offset)
{
    if (!rj_shard_has_room_for_group(shard, queue, group_id)) {
        return RJ_ERR_BUDGET;
    }
    if (!RJ_ARRAY_MAKE_ROOM(&queue->groups)) {
        return RJ_ERR_NO_MEMORY;
    }
    rj_shard_weigh(shard, queue);
    enum rj_err err =
        shard->commits_staged ? RJ_ERR_WAIT : rj_shard_put_progress(shard, queue, group_id, offset);
    if (err != RJ_OK) {
        return err;
    }
    rj_queue_progress(queue, group_id)->reset = queue->has_resets = true;
    rj_shard_stir(shard, queue);
    return RJ_OK;
}

static enum rj_err change(struct rj_shard *shard, const struct rj_definition *definition,
                          bool deleted)
{
    RJ_ASSERT(shard->number == 0);
    struct rj_catalog *catalog = &shard->commons->catalog;
    uint64_t id = 0;
    enum rj_err err = rj_catalog_check_change(catalog, definition, &id);
    if (err != RJ_OK) {
        return err == RJ_ERR_WAIT ? rj_shard_prospect(shard) : err;
    }
    /* A deletion may be the only way to free a full store, so it can take the last of the space. */
    err = rj_shard_put(shard, deleted ? RJ_TIER_UPKEEP : RJ_TIER_STATE,
                       rj_catalog_entry(id, definition, deleted, shard->object_payload));
    if (err != RJ_OK) {
        return rj_shard_answer_caller(shard, err);
    }
    rj_catalog_begin_change(catalog, definition, id);
    return RJ_ERR_WAIT;
}

enum rj_err rj_shard_define(struct rj_shard *shard, const struct rj_definition *definition)
{
    const struct rj_object *object =
        rj_catalog_find(&shard->commons->catalog, definition->kind, definition->name);
    bool defined = object != NULL && rj_definition_equal(&object->is, definition);
    return defined ? RJ_OK : change(shard, definition, false);
}

enum rj_err rj_shard_undefine(struct rj_shard *shard, enum rj_object_kind kind,
                              struct rj_slice name)
{
    const struct rj_object *object = rj_catalog_find(&shard->commons->catalog, kind, name);
    return object == NULL ? RJ_OK : change(shard, &object->is, true);
}
