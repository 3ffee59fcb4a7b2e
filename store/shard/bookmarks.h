/* Group offsets that carry a client's note, and that can be forgotten one by one. They are the same
 * PROGRESS entries as any other offset's, and one without a note drops the note before it.
 * Thread: the shard's. */
#pragma once
#include "store/shard/shard.h"

/* For the notes of one shard. */
#define RJ_MAX_SHARD_NOTE_BYTES (16 * RJ_MIB)

struct rj_bookmark {
    uint64_t group_id;
    uint64_t offset;      /* RJ_NEVER for none, and then it has no note either. */
    struct rj_slice note; /* Borrowed. */
};

static inline uint64_t rj_bookmark_span(struct rj_bookmark bookmark)
{
    return rj_entry_span(RJ_PROGRESS_PAYLOAD_BYTES + bookmark.note.len);
}

/* Whether that is committed, so that writing it would change nothing. */
bool rj_shard_has_bookmark(const struct rj_shard *shard, const struct rj_queue *queue,
                           struct rj_bookmark bookmark);
/* Whether its note is within both limits. `*drafted_bytes` starts as 0 for each append. */
bool rj_shard_has_room_for_bookmark(const struct rj_shard *shard, const struct rj_queue *queue,
                                    struct rj_bookmark bookmark, uint64_t *drafted_bytes);
/* For an append's `fill`, of RJ_TIER_STATE. It ends the group's leases in the queue. */
void rj_shard_write_bookmark(struct rj_shard *shard, struct rj_queue *queue,
                             struct rj_bookmark bookmark);

/* The rest is for the store. */

/* Takes the note of a PROGRESS entry, or forgets the offset if it says so. That may drop
 * `progress`. */
RJ_MUST_USE enum rj_err rj_shard_apply_bookmark(struct rj_shard *shard, struct rj_queue *queue,
                                                struct rj_group_progress *progress,
                                                const struct rj_entry *entry);
/* Call it before `progress` is dropped. */
void rj_shard_end_progress(struct rj_shard *shard, struct rj_group_progress *progress);
