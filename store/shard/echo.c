/* Logs a second copy of each committed entry that nothing else could make up for. The copies go
 * into a later flush, and so into other blocks, and a start uses one where its original is damaged.
 */
#include "store/shard/internal.h"

/* Copies are gathered for this long, so that they seldom cost a flush of their own. */
#define GATHER_NS (250 * RJ_NS_PER_MS)

static bool needs_copy(const struct rj_shard *shard, const struct rj_entry *entry)
{
    /* A group that is left with no offset may start at the end, and so pass over messages. */
    return entry->position == shard->echoes.first_offset_at ||
           (entry->kind == RJ_ENTRY_PROGRESS && entry->tag == RJ_PROGRESS_FORGOTTEN) ||
           entry->kind == RJ_ENTRY_QUEUE || entry->kind == RJ_ENTRY_TRIM ||
           entry->kind == RJ_ENTRY_REPAIR || rj_entry_stake(entry) != RJ_STAKE_NONE;
}

void rj_shard_note_echo(struct rj_shard *shard, const struct rj_entry *entry)
{
    if (!needs_copy(shard, entry)) {
        return;
    }
    struct rj_builder *copies = &shard->echoes.copies;
    if (copies->len == 0) {
        *copies = rj_builder_growing();
        shard->echoes.due_ns = shard->now.mono_ns + GATHER_NS;
    }
    /* One that finds no room has no copy, and the tally still shows if it is lost. */
    if (copies->len < RJ_MAX_APPEND_BYTES) {
        rj_builder_put(copies, rj_slice_of(entry->payload.data - RJ_ENTRY_HEADER_BYTES,
                                           rj_entry_span(entry->payload.len)));
    }
}

/* The first copies, up to a burst. With store.sync = interval, a committed entry's flush may still
 * be open, so its copy waits until it is durable. */
static struct rj_slice next_payload(const struct rj_shard *shard)
{
    struct rj_slice copies = rj_builder_slice(&shard->echoes.copies);
    uint64_t durable = atomic_load(&shard->log->durable);
    size_t bytes = 0;
    while (bytes < copies.len && bytes < rj_log_burst_bytes(shard->log)) {
        struct rj_entry copy = rj_entry_read(copies.data + bytes, shard->log->salt);
        if (copy.position >= durable && !shard->winding_down) {
            break;
        }
        bytes += rj_entry_span(copy.payload.len);
    }
    return rj_slice_of(copies.data, bytes);
}

unsigned rj_shard_write_echoes(struct rj_shard *shard)
{
    struct rj_builder *copies = &shard->echoes.copies;
    if (RJ_LIKELY(copies->len == 0)) {
        return 0;
    }
    if (shard->now.mono_ns < shard->echoes.due_ns && !shard->winding_down &&
        copies->len < rj_log_burst_bytes(shard->log)) {
        shard->deadline_ns = rj_min(shard->deadline_ns, shard->echoes.due_ns);
        return 0;
    }
    struct rj_entry echo = {.kind = RJ_ENTRY_ECHO, .payload = next_payload(shard)};
    if (echo.payload.len == 0) {
        shard->echoes.due_ns = shard->now.mono_ns + GATHER_NS;
        shard->deadline_ns = rj_min(shard->deadline_ns, shard->echoes.due_ns);
        return 0;
    }
    enum rj_err err = rj_shard_put(shard, RJ_TIER_STATE, echo);
    if (err == RJ_ERR_WAIT && !shard->winding_down) {
        rj_shard_retry_later(shard, err);
        return 0;
    }
    copies->len -= echo.payload.len;
    memmove(copies->data, copies->data + echo.payload.len, copies->len);
    if (copies->len == 0) {
        rj_builder_fini(copies);
    }
    return 1;
}
