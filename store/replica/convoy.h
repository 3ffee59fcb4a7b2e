/* Checks a convoy: flushes that lie end to end in memory, as they travel to a follower. No I/O. */
#pragma once
#include "store/log/log.h"

/* The most that a memo takes of the log, unless one flush is larger. */
static inline uint64_t rj_convoy_bytes(const struct rj_log *log)
{
    return rj_min(RJ_MIB, rj_window_bytes(log->segment_bytes) / 4);
}

/* The room that a flush takes on the disk. */
static inline uint64_t rj_flush_bytes(const struct rj_flush *flush)
{
    return rj_align_up(flush->entries_end, RJ_BLOCK_BYTES) - flush->position;
}

/* Reads the header of a flush of this log, which should be at `position`. */
bool rj_convoy_read_flush(const struct rj_log *log, const uint8_t *at, uint64_t position,
                          struct rj_flush *out);

/* Whether all the entries of the flush at `at` are intact. */
bool rj_convoy_is_whole(const uint8_t *at, const struct rj_flush *flush);
