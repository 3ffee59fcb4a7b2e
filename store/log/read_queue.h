/* Starts one shard's reads of segments, in order. Thread: the shard's.
 *
 * A disk works off what it is given much as it comes, so a synced write waits for the reads before
 * it. While the log is being written, reads therefore wait here rather than there, and a long one
 * goes in slices. */
#pragma once
#include <sys/queue.h>

#include "store/log/log.h"

#define RJ_READ_QUEUE_FILES 16

struct rj_open_segment {
    uint64_t base;
    int file; /* Or -1. */
    unsigned reads;
};

/* It stays alive until it is done or withdrawn. */
struct rj_segment_read {
    void (*done)(struct rj_segment_read *read, enum rj_err err); /* The rest is the queue's. */
    struct rj_read_queue *queue;
    struct rj_open_segment *segment;
    bool started;
    size_t left_bytes; /* After those of `io`. */
    TAILQ_ENTRY(rj_segment_read) line;
    struct rj_disk_io io;
};

struct rj_read_queue {
    struct rj_log *log;
    struct rj_disk_queue *disk; /* The user sets it before the first turn. */
    unsigned count;             /* Waiting or started. */
    uint64_t started_cost;
    uint64_t total_cost; /* Of all that it has ever started. */
    struct rj_counter total_bytes;
    uint64_t now_ns;
    uint64_t close_at_ns; /* When it next needs a turn, or RJ_NEVER. */
    uint64_t last_head;   /* Of the log, at `looked_ns`. */
    uint64_t looked_ns;
    uint64_t quiet_at_ns;
    TAILQ_HEAD(, rj_segment_read) waiting;
    struct rj_open_segment segments[RJ_READ_QUEUE_FILES];
};

void rj_read_queue_init(struct rj_read_queue *queue, struct rj_log *log);
/* No read is in flight. */
void rj_read_queue_fini(struct rj_read_queue *queue);

/* The calls below come between these two. Reads start when a turn ends. */
void rj_read_queue_begin_turn(struct rj_read_queue *queue, uint64_t now_ns);
void rj_read_queue_end_turn(struct rj_read_queue *queue);

/* Opens the segment for the next read that is added. RJ_ERR_FULL: too many reads or files are in
 * use. RJ_ERR_DAMAGED: the file is gone. */
RJ_MUST_USE enum rj_err rj_read_queue_admit(struct rj_read_queue *queue, uint64_t position,
                                            struct rj_open_segment **out);
/* Whole blocks of that segment. */
void rj_read_queue_add(struct rj_read_queue *queue, struct rj_segment_read *read,
                       struct rj_open_segment *segment, uint64_t position, void *data,
                       size_t bytes);
/* False if it has started. */
bool rj_read_queue_withdraw(struct rj_read_queue *queue, struct rj_segment_read *read);

/* How many bytes of reading may come before a write: `least`, and as much again as awaits the disk,
 * so that consumers keep up with producers. It is `quiet` when nothing is being written. */
uint64_t rj_read_queue_share(struct rj_read_queue *queue, uint64_t least, uint64_t quiet);
