#include "store/shard/bookmarks.h"

#include "store/base/array.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"

bool rj_shard_has_bookmark(const struct rj_shard *shard, const struct rj_queue *queue,
                           struct rj_bookmark bookmark)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, bookmark.group_id);
    if (progress == NULL) {
        return bookmark.offset == RJ_NEVER;
    }
    return progress->leases_end <= shard->applied && progress->leases == NULL &&
           progress->offset == bookmark.offset && progress->committed == bookmark.offset &&
           rj_slice_equal(rj_group_progress_note(progress), bookmark.note) &&
           !rj_shard_is_long_unseen(shard, progress);
}

bool rj_shard_has_room_for_bookmark(const struct rj_shard *shard, const struct rj_queue *queue,
                                    struct rj_bookmark bookmark, uint64_t *drafted_bytes)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, bookmark.group_id);
    size_t old_bytes = progress != NULL ? rj_group_progress_note(progress).len : 0;
    size_t more = bookmark.note.len - rj_min(old_bytes, bookmark.note.len);
    bool fits = more == 0 || (bookmark.note.len <= RJ_MAX_NOTE_BYTES && rj_shard_has_room(shard) &&
                              shard->note_bytes + *drafted_bytes + more <= RJ_MAX_SHARD_NOTE_BYTES);
    *drafted_bytes += fits ? more : 0;
    return fits;
}

void rj_shard_write_bookmark(struct rj_shard *shard, struct rj_queue *queue,
                             struct rj_bookmark bookmark)
{
    /* Without memory for the group the entry is still written, and applying it tries again. */
    struct rj_group_progress stand_in = {.group_id = bookmark.group_id};
    struct rj_group_progress *progress = rj_shard_ensure_group(shard, queue, bookmark.group_id);
    progress = progress != NULL ? progress : &stand_in;
    bool forgets = bookmark.offset == RJ_NEVER;
    progress->offset = forgets ? progress->offset : bookmark.offset;
    progress->seen_ms = rj_shard_running_ms(shard);
    uint8_t payload[RJ_PROGRESS_PAYLOAD_BYTES + RJ_MAX_NOTE_BYTES];
    struct rj_entry entry =
        rj_noted_progress_entry(queue, progress, progress->offset, bookmark.note, payload);
    entry.tag = forgets ? RJ_PROGRESS_FORGOTTEN : 0;
    rj_shard_write(shard, &entry);
    if (progress->leases != NULL) {
        rj_shard_stir(shard, queue);
    }
    rj_shard_end_leases(shard, progress);
}

static void drop_note(struct rj_shard *shard, struct rj_group_progress *progress)
{
    shard->note_bytes -= rj_group_progress_note(progress).len;
    free(progress->note);
    progress->note = NULL;
}

void rj_shard_end_progress(struct rj_shard *shard, struct rj_group_progress *progress)
{
    rj_shard_end_leases(shard, progress);
    drop_note(shard, progress);
}

enum rj_err rj_shard_apply_bookmark(struct rj_shard *shard, struct rj_queue *queue,
                                    struct rj_group_progress *progress,
                                    const struct rj_entry *entry)
{
    struct rj_slice note = rj_slice_after(entry->payload, RJ_PROGRESS_PAYLOAD_BYTES);
    drop_note(shard, progress);
    if (entry->tag == RJ_PROGRESS_FORGOTTEN) {
        progress->committed = RJ_NEVER;
        /* Otherwise a newer offset has been written. */
        if (progress->leases_end <= rj_entry_end(entry)) {
            rj_shard_end_progress(shard, progress);
            RJ_ARRAY_CLOSE(&queue->groups, (size_t)(progress - queue->groups.items), 1);
        }
        return RJ_OK;
    }
    if (note.len == 0 || note.len > RJ_MAX_NOTE_BYTES) {
        return note.len == 0 ? RJ_OK : RJ_ERR_TOO_LARGE;
    }
    if ((progress->note = malloc(sizeof *progress->note + note.len)) == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    progress->note->len = note.len;
    memcpy(progress->note->bytes, note.data, note.len);
    shard->note_bytes += note.len;
    return RJ_OK;
}
