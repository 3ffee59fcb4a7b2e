/* The files that hold the shards' state at one position of the log, so that a start replays only
 * what follows. They are derived: without them a start is slower, and loses nothing.
 * Thread: recovery, then housekeeping. */
#pragma once
#include "store/log/recovery.h"

/* `parts` hold entries: the state at the end of `anchor`. The checkpoint before it is kept too. */
RJ_MUST_USE enum rj_err rj_checkpoint_write(struct rj_disk *disk, const struct rj_flush *anchor,
                                            const struct rj_slice *parts, size_t part_count);

/* Any thread. Adds the newest file's contents to `out`, unchecked, or gives RJ_ERR_NOT_FOUND. */
RJ_MUST_USE enum rj_err rj_checkpoint_fetch(struct rj_disk *disk, struct rj_builder *out);
/* Any thread. Checks such contents, from which `entries` borrows. */
RJ_MUST_USE enum rj_err rj_checkpoint_parse(struct rj_slice image, struct rj_flush *anchor,
                                            struct rj_slice *entries);

/* Applies the newest checkpoint that is intact and of this log, and describes its flush in `last`.
 * If the log has lost that flush, the checkpoint alone knows the state, and still counts.
 * Others are reported and removed. RJ_ERR_NOT_FOUND when there is none, with nothing applied. */
RJ_MUST_USE enum rj_err rj_checkpoint_load(struct rj_scan *scan, struct rj_replay *replay,
                                           struct rj_flush *last);
