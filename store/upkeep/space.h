/* Keeps segments ready ahead of the log, within the disk and store.max_size, and takes back those
 * that retention frees. Thread: housekeeping. */
#pragma once
#include "store/log/log.h"
#include "store/log/scan.h"

struct rj_space {
    struct rj_log *log;
    const struct rj_store_settings *settings;
    struct rj_segments segments;
    uint64_t end;   /* Of the segments that are ready to be written. */
    bool overdrawn; /* A segment was made past the limits, for all but messages. */
    bool borrowed;  /* That segment was a spare. */
    unsigned spare_count;
    /* Why no further segment can be made although one will soon be needed, or RJ_OK. */
    enum rj_err shortage;
    uint64_t freed_bytes; /* By retention, ever. */
    uint64_t index_bytes; /* What the key index takes. */
    struct rj_counter used_bytes;
};

/* Takes over `segments`. */
void rj_space_init(struct rj_space *space, struct rj_log *log,
                   const struct rj_store_settings *settings, struct rj_segments segments);
void rj_space_fini(struct rj_space *space);

/* Makes a segment if one is due, and updates `shortage`. Returns how much it did. */
unsigned rj_space_step(struct rj_space *space);

/* Tells appenders whether to wait for space or to give up, when they run out. */
void rj_space_set_refusing(struct rj_space *space, bool refusing);

/* Sets up a scan that sees `segments`. On success the caller ends it with rj_scan_fini. */
RJ_MUST_USE enum rj_err rj_space_begin_scan(const struct rj_space *space,
                                            const struct rj_segments *segments,
                                            enum rj_open_mode mode, struct rj_scan *scan);

/* Recycles or deletes a segment that holds nothing of use. */
RJ_MUST_USE enum rj_err rj_space_release(struct rj_space *space, struct rj_segment *segment);
