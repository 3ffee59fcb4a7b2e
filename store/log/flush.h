/* The entry that opens each write to the disk. A flush starts and ends on a block, lies within one
 * segment, and counts only if all of it is intact. Every segment starts with one. */
#pragma once
#include "store/log/tally.h"

#define RJ_FLUSH_BYTES (RJ_ENTRY_HEADER_BYTES + 72)
#define RJ_MAX_WINDOW_BYTES (32 * RJ_MIB)
#define RJ_MIN_SEGMENT_BYTES (128 * RJ_KIB)

/* No write reaches further than this past the durable mark, so neither does a torn tail. */
static inline uint64_t rj_window_bytes(uint64_t segment_bytes)
{
    return rj_min(segment_bytes, RJ_MAX_WINDOW_BYTES);
}

struct rj_flush {
    uint64_t position;
    uint64_t entries_end; /* Zeros follow, up to the next block. */
    uint64_t next;        /* Where the next flush starts. */
    uint64_t durable;     /* All before this was on disk when the flush was written. */
    uint64_t run;         /* Counts the starts of the broker. */
    uint64_t running_ms;  /* How long the store has been in use, over all runs. */
    uint64_t segment_bytes;
    uint64_t salt;
    struct rj_stakes tally;         /* Up to `next`. */
    struct rj_stakes prior_tally;   /* Up to `position`. */
    struct rj_stakes durable_tally; /* Up to `durable`. */
};

void rj_flush_write(uint8_t *at, const struct rj_flush *flush);

/* Reads the RJ_FLUSH_BYTES found at `position`, and learns the salt from them.
 * RJ_ERR_NOT_FOUND: no flush starts there. RJ_ERR_UNSUPPORTED: one of another format does. */
RJ_MUST_USE enum rj_err rj_flush_read(const uint8_t *at, uint64_t position, struct rj_flush *out);
