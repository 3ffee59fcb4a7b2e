/* The role that sends the log buffer to the disk and moves the durable and committed marks.
 * Thread: the core that has the role. */
#pragma once
#include "store/log/log.h"

struct rj_writer;

/* `last` is the flush after which the log goes on. */
RJ_MUST_USE enum rj_err rj_writer_create(struct rj_log *log,
                                         const struct rj_store_settings *settings,
                                         const struct rj_flush *last, struct rj_writer **out);
/* No write is in flight. */
void rj_writer_destroy(struct rj_writer *writer);

/* Set the bell before any role runs, and the queue before the first step. */
void rj_writer_set_bell(struct rj_writer *writer, struct rj_doorbell *bell);
void rj_writer_set_queue(struct rj_writer *writer, struct rj_disk_queue *queue);

/* Returns how much it did. */
unsigned rj_writer_step(struct rj_writer *writer, struct rj_time now);
/* When it must step again if its bell stays silent and no write completes, or RJ_NEVER. */
uint64_t rj_writer_deadline_ns(const struct rj_writer *writer);

/* From now on it writes and seals without delay. */
void rj_writer_hurry(struct rj_writer *writer);
/* True when no write is in flight and no further one is called for or possible. */
bool rj_writer_is_settled(const struct rj_writer *writer);
/* The newest flush that is durable. */
const struct rj_flush *rj_writer_last_flush(const struct rj_writer *writer);

/* Any thread. */
void rj_writer_collect(const struct rj_writer *writer, struct rj_sample_sink *sink);
