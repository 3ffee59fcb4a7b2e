/* The little that the simulation reads from the running broker's memory, mostly to aim its faults.
 */
#pragma once
#include "store/log/flush.h"
#include "store/queue/queue.h"
#include "tests/simulation/model.h"

/* How much of the log replies may have shown that store.sync does not promise yet, or 0. */
uint64_t inside_unsynced_end(void);
bool inside_is_durable(uint64_t position);
const struct rj_flush *inside_last_flush(void);
/* Copies from the log on the disk. False if no segment has the position. */
bool inside_peek(uint64_t position, void *data, size_t bytes);
bool inside_peek_on(struct rj_test_disk *disk, uint64_t position, void *data, size_t bytes);
uint64_t inside_trimmed(void);
/* It changes when a checkpoint or a round of retention is under way. */
uint64_t inside_housekeeping(void);

/* 0 if there is no such topic. */
uint64_t inside_topic_id(const char *name);
/* NULL if the queue was never used. */
const struct rj_queue *inside_queue(uint64_t key);

/* Adds the counters of a store that is about to close to the tally. */
void inside_tally(const struct rj_store *store);
