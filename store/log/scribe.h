/* Puts finished flushes into the segments, with synced writes that do not block. A failure of the
 * disk stops the log. Thread: the writer's, or on a follower the mirror's. */
#pragma once
#include "store/log/log.h"

#define RJ_SCRIBE_COUNTERS(X)                                                                      \
    X(pending, "ramjet_log_flushes_pending", "Writes of the log that the disk has yet to finish.") \
    X(flushes_total, "ramjet_log_flushes_total", "Synced writes of the log.")                      \
    X(flushed_bytes, "ramjet_log_flushed_bytes_total", "Bytes in those writes.")                   \
    X(primed_bytes, "ramjet_log_primed_bytes_total",                                               \
      "Zeros written ahead of the log, which make small writes to a new segment faster.")

/* It and its data stay alive while it is busy. */
struct rj_log_write {
    struct rj_disk_io io;
    struct rj_scribe *scribe;
    bool busy;
};

/* Flushes and priming together reach no further than this many segments. */
#define RJ_SCRIBE_FILES 4

struct rj_scribe {
    struct rj_log *log;
    struct rj_disk_queue *queue; /* The owner sets it before the first write. */
    uint64_t usual_write_bytes;

    struct rj_log_write prime;
    uint8_t *zeros;
    uint64_t prime_bytes;
    uint64_t primed_end;

    struct rj_scribe_file {
        uint64_t base;
        int file;
    } files[RJ_SCRIBE_FILES];

#define X(member, name, help) struct rj_counter member;
    RJ_SCRIBE_COUNTERS(X)
#undef X
};

RJ_MUST_USE enum rj_err rj_scribe_init(struct rj_scribe *scribe, struct rj_log *log);
/* It is idle. */
void rj_scribe_fini(struct rj_scribe *scribe);

/* False while a write up to `end` could be overtaken by zeros. */
static inline bool rj_scribe_may_write(const struct rj_scribe *scribe, uint64_t end)
{
    return !scribe->prime.busy || end <= scribe->primed_end - scribe->prime_bytes;
}

void rj_scribe_write(struct rj_scribe *scribe, struct rj_log_write *write, uint64_t position,
                     uint8_t *data, uint64_t bytes);

/* While writes are small, writes zeros a little way past `end`, which no flush has passed. */
void rj_scribe_prime(struct rj_scribe *scribe, uint64_t end);

/* No flush before `position` is being written, or will be. */
void rj_scribe_close_before(struct rj_scribe *scribe, uint64_t position);

static inline bool rj_scribe_is_idle(const struct rj_scribe *scribe)
{
    return !scribe->prime.busy && rj_counter_read(&scribe->pending) == 0;
}

/* Any thread. */
void rj_scribe_collect(const struct rj_scribe *scribe, struct rj_sample_sink *sink);
