/* Finds out what the log holds after any kind of stop. Thread: the one that opens the store.
 *
 * Writes land out of order, so a flush that is not intact is one of two things:
 *   - A later flush says that it had been durable. Then it is damaged (or thinned by retention).
 *     Its intact entries are kept, and so is all that follows.
 *   - None does. Then it was never committed, and the log ends there. What landed beyond it is
 *     erased before anything new is written, so it cannot come back. */
#pragma once
#include "store/log/scan.h"

#define RJ_CHECKPOINT_NAME "checkpoint"

struct rj_replay {
    enum rj_err (*apply)(struct rj_replay *replay, const struct rj_entry *entry);
    /* Durable data between the two positions is not all there. */
    void (*damaged)(struct rj_replay *replay, uint64_t start, uint64_t end);

    /* These two may be NULL. This one stands for what is missing, in its place among the entries.
     */
    enum rj_err (*unreadable)(struct rj_replay *replay, struct rj_scan *scan, uint64_t start,
                              uint64_t end);
    /* The log had this tally at the point that the replay has reached. */
    void (*vouched)(struct rj_replay *replay, const struct rj_stakes *tally);
};

static inline void rj_replay_vouch(struct rj_replay *replay, const struct rj_stakes *tally)
{
    if (replay->vouched != NULL) {
        replay->vouched(replay, tally);
    }
}

/* Sets the scan's salt and segment size from the files. RJ_ERR_NOT_FOUND means that no log was ever
 * written here; other failures are reported. */
RJ_MUST_USE enum rj_err rj_recovery_identify(struct rj_scan *scan);

/* Starts a log with the scan's salt and segment size, in place of any segments that are listed. */
RJ_MUST_USE enum rj_err rj_recovery_create(struct rj_scan *scan, struct rj_segments *segments);

/* Replays the log from `last->next`, and makes what it finds durable. Afterwards `last` describes
 * the last flush, and the log goes on at its `next`. */
RJ_MUST_USE enum rj_err rj_recovery_replay(struct rj_scan *scan, struct rj_replay *replay,
                                           struct rj_flush *last);
