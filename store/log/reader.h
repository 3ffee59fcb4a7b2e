/* Reads committed entries for one shard, without ever blocking: from the log buffer near the tail,
 * and otherwise through a cache that asynchronous reads fill. Thread: the shard's.
 *
 * A call that misses starts the reads and gives RJ_ERR_WAIT; the caller starts over once
 * rj_reader_begin_turn reports progress. What a round of such retries touches is not evicted in
 * that round, so callers that retry oldest first all finish.
 *
 * Scattered entries are read in small pieces. Where enough misses fall close together, from one
 * queue or from many, it reads a large piece. It reads ahead while such pieces pay. */
#pragma once
#include "store/log/log.h"

struct rj_reader;

RJ_MUST_USE enum rj_err rj_reader_create(struct rj_log *log, struct rj_log_user *user,
                                         uint64_t cache_bytes, struct rj_reader **out);
/* No read is in flight. */
void rj_reader_destroy(struct rj_reader *reader);
void rj_reader_set_queue(struct rj_reader *reader, struct rj_disk_queue *queue);

/* The other calls come between these two. True when callers that wait should try again. */
bool rj_reader_begin_turn(struct rj_reader *reader, struct rj_time now);
void rj_reader_end_turn(struct rj_reader *reader);
/* When it next needs a turn if no read completes, or RJ_NEVER. */
uint64_t rj_reader_deadline_ns(const struct rj_reader *reader);
bool rj_reader_is_busy(const struct rj_reader *reader);
/* Whether a read has found no room in this turn. */
bool rj_reader_is_full(const struct rj_reader *reader);
/* These four serve shard/pace.h. */
uint64_t rj_reader_round(const struct rj_reader *reader);
void rj_reader_hold(struct rj_reader *reader);
void rj_reader_renew_allowance(struct rj_reader *reader);
bool rj_reader_is_sated(struct rj_reader *reader);
/* Counts work that is worth a load of `bytes` against the allowance. Loads count themselves. */
void rj_reader_charge(struct rj_reader *reader, uint64_t bytes);
/* While many wait for the disk, a length of log that the cache keeps until all have read it, if
 * they move on together. Otherwise 0. */
uint64_t rj_reader_stage_bytes(const struct rj_reader *reader);
/* Any thread. */
uint64_t rj_reader_disk_bytes(const struct rj_reader *reader);

/* RJ_OK when the bytes are at hand for the rest of this turn. RJ_ERR_WAIT: they will be.
 * RJ_ERR_FULL: there is no room to read them this turn. RJ_ERR_DAMAGED: their file is gone. */
RJ_MUST_USE enum rj_err rj_reader_want(struct rj_reader *reader, uint64_t position, uint64_t bytes);
/* The same, for bytes whose neighbours will not be wanted soon: misses do not add up to a large
 * read. */
RJ_MUST_USE enum rj_err rj_reader_want_only(struct rj_reader *reader, uint64_t position,
                                            uint64_t bytes);
/* For a caller that has kept what it made of these bytes, but may lose that before its next retry:
 * whatever the cache has of them counts as used. */
void rj_reader_keep(struct rj_reader *reader, uint64_t position, uint64_t bytes);

/* Copies the payload of the entry at `position`, known to have `payload_bytes`, to `memory` and
 * checks it. Gives RJ_ERR_WAIT, RJ_ERR_DAMAGED or the disk's error. */
RJ_MUST_USE enum rj_err rj_reader_load(struct rj_reader *reader, uint64_t position,
                                       uint32_t payload_bytes, uint8_t *memory,
                                       struct rj_entry *out);
/* The same, but the payload stays where it lies, until the turn ends, unless it is in pieces. */
RJ_MUST_USE enum rj_err rj_reader_view(struct rj_reader *reader, uint64_t position,
                                       uint32_t payload_bytes, uint8_t *memory,
                                       struct rj_entry *out);

/* The payload of such an entry where it lies, unchecked, until the turn ends. NULL unless it is at
 * hand in one piece. */
const uint8_t *rj_reader_peek(struct rj_reader *reader, uint64_t position, uint32_t payload_bytes);

/* For a position that comes from outside: the header of the committed entry that starts there, with
 * its payload's length but no data. RJ_ERR_NOT_FOUND when none does. */
RJ_MUST_USE enum rj_err rj_reader_probe(struct rj_reader *reader, uint64_t position,
                                        struct rj_entry *out);
