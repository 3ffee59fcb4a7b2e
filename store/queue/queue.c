#include "store/queue/queue.h"

#include <assert.h>

#include "codec/base/cursor.h"
#include "store/base/array.h"

struct rj_queue *rj_queue_create(uint64_t key)
{
    struct rj_queue *queue = calloc(1, sizeof *queue);
    if (queue != NULL) {
        queue->node.key = key;
        queue->first_position = queue->logged_at = RJ_NEVER;
    }
    return queue;
}

void rj_queue_destroy(struct rj_queue *queue)
{
    rj_index_fini(&queue->index);
    for (size_t i = 0; i < queue->groups.count; i++) {
        free(queue->groups.items[i].note);
    }
    free(queue->groups.items);
    free(queue->readings.items);
    free(queue->beacons.items);
    free(queue);
}

struct rj_group_progress *rj_queue_progress(const struct rj_queue *queue, uint64_t group_id)
{
    return RJ_ARRAY_FIND(&queue->groups, group_id);
}

struct rj_group_progress *rj_queue_add_group(struct rj_queue *queue, uint64_t group_id)
{
    struct rj_group_progress *progress = rj_queue_progress(queue, group_id);
    if (progress == NULL && RJ_ARRAY_MAKE_ROOM(&queue->groups)) {
        progress = RJ_ARRAY_OPEN(&queue->groups, RJ_ARRAY_RANK(&queue->groups, group_id));
        *progress = (struct rj_group_progress){.group_id = group_id, .committed = RJ_NEVER};
    }
    return progress;
}

const struct rj_group_progress *rj_queue_take_reset(struct rj_queue *queue, uint64_t group_id)
{
    struct rj_group_progress *progress = rj_queue_progress(queue, group_id);
    if (progress == NULL || !progress->reset) {
        return NULL;
    }
    progress->reset = queue->has_resets = false;
    for (size_t i = 0; i < queue->groups.count; i++) {
        queue->has_resets |= queue->groups.items[i].reset;
    }
    return progress;
}

struct rj_entry rj_queue_entry(const struct rj_queue *queue, struct rj_queue_bounds bounds,
                               uint8_t memory[RJ_QUEUE_PAYLOAD_BYTES])
{
    rj_store_le64(memory, bounds.max_offset);
    rj_store_le64(memory + 8, bounds.first_position);
    return (struct rj_entry){
        .kind = RJ_ENTRY_QUEUE,
        .key = queue->node.key,
        .offset = bounds.min_offset,
        .time_ms = queue->last_time_ms,
        .payload = rj_slice_of(memory, RJ_QUEUE_PAYLOAD_BYTES),
    };
}

struct rj_entry rj_group_progress_entry(const struct rj_queue *queue,
                                        const struct rj_group_progress *progress, uint64_t offset,
                                        uint8_t memory[RJ_PROGRESS_PAYLOAD_BYTES])
{
    rj_store_le64(memory, progress->group_id);
    return (struct rj_entry){
        .kind = RJ_ENTRY_PROGRESS,
        .key = queue->node.key,
        .offset = offset,
        .time_ms = progress->seen_ms,
        .payload = rj_slice_of(memory, RJ_PROGRESS_PAYLOAD_BYTES),
    };
}

struct rj_entry rj_noted_progress_entry(const struct rj_queue *queue,
                                        const struct rj_group_progress *progress, uint64_t offset,
                                        struct rj_slice note, uint8_t *memory)
{
    struct rj_entry entry = rj_group_progress_entry(queue, progress, offset, memory);
    (void)rj_slice_copy(memory + entry.payload.len, note);
    entry.payload.len += note.len;
    return entry;
}

static void extend(struct rj_queue *queue, uint64_t end, uint64_t time_ms)
{
    queue->max_offset = rj_max(queue->max_offset, end);
    queue->next_offset = rj_max(queue->next_offset, end);
    queue->last_time_ms = rj_max(queue->last_time_ms, time_ms);
}

static enum rj_err apply_message(struct rj_queue *queue, const struct rj_entry *entry)
{
    uint64_t end = entry->offset + entry->count;
    if (RJ_UNLIKELY(end <= queue->max_offset)) {
        return RJ_OK; /* Its offset was given out again while it could not be read. */
    }
    if (RJ_UNLIKELY(queue->logged_at == RJ_NEVER)) {
        queue->first_position = queue->logged_at = entry->position;
    }
    extend(queue, end, entry->time_ms);
    queue->unspilled++;
    return rj_index_add(&queue->index, rj_item_of_message(entry));
}

static enum rj_err apply_bounds(struct rj_queue *queue, const struct rj_entry *entry)
{
    struct rj_cursor cur = rj_cursor_over(entry->payload);
    extend(queue, rj_cursor_le64(&cur), entry->time_ms);
    queue->first_position = rj_cursor_le64(&cur);
    queue->min_offset = rj_max(queue->min_offset, entry->offset);
    queue->logged_at = entry->position;
    rj_index_trim(&queue->index, queue->min_offset);
    return rj_cursor_finish(&cur);
}

static enum rj_err apply_items(struct rj_queue *queue, const struct rj_entry *entry)
{
    enum rj_err err = rj_index_apply(&queue->index, entry);
    if (queue->index.count > 0) {
        /* A page may list last messages that damage has taken. */
        extend(queue, queue->index.items[queue->index.count - 1].end, 0);
    }
    return err;
}

enum rj_err rj_queue_apply(struct rj_queue *queue, const struct rj_entry *entry)
{
    switch (entry->kind) {
    case RJ_ENTRY_RECORD:
    case RJ_ENTRY_TIMER:
    case RJ_ENTRY_HALF:
    case RJ_ENTRY_BATCH:
        return apply_message(queue, entry);
    case RJ_ENTRY_PAGE:
    case RJ_ENTRY_ITEMS:
        return apply_items(queue, entry);
    case RJ_ENTRY_QUEUE:
        return apply_bounds(queue, entry);
    default:
        return RJ_ERR_UNSUPPORTED;
    }
}

static void save(struct rj_builder *out, struct rj_entry entry, uint64_t logged_at, uint64_t salt)
{
    entry.position = logged_at;
    rj_entry_put(out, &entry, salt);
}

void rj_queue_save(const struct rj_queue *queue, struct rj_builder *out, uint64_t salt,
                   struct rj_page_buffer *page)
{
    if (queue->logged_at != RJ_NEVER) {
        struct rj_queue_bounds bounds = {queue->min_offset, queue->max_offset,
                                         queue->first_position};
        save(out, rj_queue_entry(queue, bounds, page->bytes), queue->logged_at, salt);
    }
    for (size_t at = 0; at < queue->index.count; at += RJ_PAGE_ITEMS) {
        struct rj_item_run run = {queue->index.items + at,
                                  rj_min(queue->index.count - at, RJ_PAGE_ITEMS)};
        save(out, rj_index_entry(RJ_ENTRY_ITEMS, queue->node.key, run, page->bytes), 0, salt);
    }
    for (size_t i = 0; i < queue->groups.count; i++) {
        const struct rj_group_progress *progress = &queue->groups.items[i];
        if (progress->committed != RJ_NEVER) {
            static_assert(sizeof page->bytes >= RJ_PROGRESS_PAYLOAD_BYTES + RJ_MAX_NOTE_BYTES,
                          "a note must fit");
            save(out,
                 rj_noted_progress_entry(queue, progress, progress->committed,
                                         rj_group_progress_note(progress), page->bytes),
                 progress->logged_at, salt);
        }
    }
}
