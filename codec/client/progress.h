/* Works out what a consumer may commit in one queue, while its messages are processed in any order:
 * the offset of the first that is not done. Each step takes constant time. Thread: one owner. */
#pragma once
#include <sys/queue.h>

#include "codec/base/basics.h"

/* Embedded in a message that has been handed out. Starts zeroed. */
struct rj_progress_mark {
    TAILQ_ENTRY(rj_progress_mark) in_progress;
    int64_t offset;
    bool counts;
};

/* Stays in place. */
struct rj_progress {
    TAILQ_HEAD(, rj_progress_mark) open;
    int64_t position;  /* All before it has been handed out or passed over. */
    int64_t abandoned; /* The first that was given up, or INT64_MAX. */
};

static inline void rj_progress_init(struct rj_progress *progress, int64_t position)
{
    TAILQ_INIT(&progress->open);
    progress->position = position;
    progress->abandoned = INT64_MAX;
}

/* Hands out a message. Offsets only rise. */
static inline void rj_progress_open(struct rj_progress *progress, struct rj_progress_mark *mark,
                                    int64_t offset)
{
    mark->offset = offset;
    mark->counts = true;
    TAILQ_INSERT_TAIL(&progress->open, mark, in_progress);
    progress->position = offset + 1;
}

static inline void rj_progress_close(struct rj_progress *progress, struct rj_progress_mark *mark,
                                     bool done)
{
    if (mark->counts) {
        mark->counts = false;
        TAILQ_REMOVE(&progress->open, mark, in_progress);
        if (!done && mark->offset < progress->abandoned) {
            progress->abandoned = mark->offset;
        }
    }
}

/* Starts again from `position`. Messages that are still out no longer count. */
static inline void rj_progress_reset(struct rj_progress *progress, int64_t position)
{
    struct rj_progress_mark *mark = NULL;
    TAILQ_FOREACH (mark, &progress->open, in_progress) {
        mark->counts = false;
    }
    rj_progress_init(progress, position);
}

static inline int64_t rj_progress_committable(const struct rj_progress *progress)
{
    const struct rj_progress_mark *first = TAILQ_FIRST(&progress->open);
    int64_t offset = first != NULL ? first->offset : progress->position;
    return offset < progress->abandoned ? offset : progress->abandoned;
}
