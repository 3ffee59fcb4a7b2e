/* Half messages: stored, but delivered only if their transaction commits. Thread: the shard's.
 *
 * Each lane has a queue of halves, and an undecided one is an open lease there. Its outcome closes
 * the lease in the append that delivers it, so the first outcome is final. These calls write at
 * once: before telling a client of the result, wait for an append of 0 bytes. */
#pragma once
#include "store/shard/lending.h"

struct rj_half {
    uint64_t id; /* Its offset and its lane. */
    uint64_t position;
    uint64_t target;
    uint64_t age_ms; /* In running time. */
    uint32_t tag;
    uint32_t checks;
    struct rj_slice payload; /* Valid until the next call that loads one, or the end of the turn. */
};

/* A key of the shard that has the half. */
static inline uint64_t rj_half_key(uint64_t id)
{
    return rj_key_in_lane(RJ_HALF_TOPIC, id % RJ_LANES);
}

/* How far a search for an earlier outcome or resumption has got. It may cover more of the log than
 * the cache holds, so the caller keeps it through each RJ_ERR_WAIT. Starts zeroed. */
struct rj_mark_search {
    uint64_t next;
    uint32_t searched;
    bool begun;
    bool met_gap;
};

/* An abandoned message that a half takes up again. */
struct rj_resumption {
    struct rj_entry message;
    struct rj_mark_search *search;
};

/* A half to write. `fill` may read the rest, and writes `draft.payload_bytes` at `payload`. */
struct rj_new_half {
    void (*fill)(struct rj_new_half *half, uint8_t *payload);
    struct rj_draft draft; /* Of the message that a commit delivers. */
    uint64_t check_in_ms;
    const struct rj_resumption *resumes; /* Or NULL. */
    uint64_t id;                         /* These two are results. */
    uint64_t position;
};

/* RJ_ERR_FULL: too many are undecided. RJ_ERR_EXISTS: the message has been resumed before.
 * RJ_ERR_NOT_FOUND: it has expired, or is not in the target's lane. */
RJ_MUST_USE enum rj_err rj_shard_put_half(struct rj_shard *shard, struct rj_new_half *half);

/* RJ_ERR_NOT_FOUND unless it is undecided. One that is damaged is rolled back. */
RJ_MUST_USE enum rj_err rj_shard_load_half(struct rj_shard *shard, uint64_t id,
                                           struct rj_half *out);
/* Loads one whose time to be checked has come, or gives RJ_ERR_NOT_FOUND. */
RJ_MUST_USE enum rj_err rj_shard_load_lapsed_half(struct rj_shard *shard, struct rj_half *out);

/* These four are for a half that was loaded in this turn. */
RJ_MUST_USE enum rj_err rj_shard_commit_half(struct rj_shard *shard, const struct rj_half *half);
RJ_MUST_USE enum rj_err rj_shard_roll_back_half(struct rj_shard *shard, const struct rj_half *half);
/* Rolls it back, and stores its `payload` at its `target`, which the caller has changed to another
 * queue of the same lane. */
RJ_MUST_USE enum rj_err rj_shard_abandon_half(struct rj_shard *shard, const struct rj_half *half);
RJ_MUST_USE enum rj_err rj_shard_postpone_half(struct rj_shard *shard, const struct rj_half *half,
                                               uint64_t wait_ms, bool checked);

/* Whether it has been undecided for as long as messages are kept. */
bool rj_shard_half_is_stale(const struct rj_shard *shard, const struct rj_half *half);

/* For a half that is not undecided: RJ_OK if it ended as `commits` says, RJ_ERR_INVALID (which is
 * counted) if it ended the other way, and RJ_ERR_NOT_FOUND if it is unknown or long gone.
 * It knows only of committed outcomes. */
RJ_MUST_USE enum rj_err rj_shard_confirm_outcome(struct rj_shard *shard, uint64_t id,
                                                 uint64_t position, bool commits,
                                                 struct rj_mark_search *search);

/* Of this shard. */
uint64_t rj_shard_undecided_count(const struct rj_shard *shard);
