/* Decides when old segments go, and sees each round through. Thread: housekeeping.
 *
 * A round picks a cut. The shards give up what has expired before it and log again the state that
 * only that part holds; a TRIM entry records the cut; and once all that is durable, each segment
 * before the cut is released, or thinned if somebody still waits for a part of it. */
#pragma once
#include "store/shard/internal.h"
#include "store/upkeep/space.h"

struct rj_retention {
    struct rj_commons *commons;
    struct rj_space *space;
    enum {
        RJ_RETENTION_IDLE,
        RJ_RETENTION_ORDERED,
        RJ_RETENTION_RECLAIMING
    } phase;
    uint64_t trimmed;
    uint64_t expired; /* Messages before it may go. On a full disk, trims run ahead of it. */
    uint64_t dropped_before;
    uint64_t reclaim_at;
    struct rj_holds holds;
    uint64_t next_review_ns; /* Of the thinned segments, and of what deletions left behind. */
    uint64_t deletions_swept;
    uint64_t freed_before; /* The space's `freed_bytes` when the round began. */
    bool fruitless;        /* Space is short, and retention is not gaining any. */
    /* The running time at which the log reached `position`. */
    struct {
        uint64_t position;
        uint64_t running_ms;
    } reached;
};

void rj_retention_init(struct rj_retention *retention, struct rj_commons *commons,
                       struct rj_space *space);
void rj_retention_fini(struct rj_retention *retention);

/* Returns how much it did. */
unsigned rj_retention_step(struct rj_retention *retention, struct rj_time now);

/* For a leader that has begun to reclaim: what it takes and keeps. */
void rj_retention_put_verdict(const struct rj_retention *retention, struct rj_builder *out);
/* For a follower that is idle: begins to reclaim the same. Without memory it takes nothing. */
void rj_retention_take_verdict(struct rj_retention *retention, struct rj_slice verdict);

/* True while appenders that run out of space should wait for it. */
bool rj_retention_is_hopeful(const struct rj_retention *retention);
