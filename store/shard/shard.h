/* One dispatcher's part of the store: its queues, and for shard 0 the catalog too.
 * Thread: that dispatcher, while it is an online RCU reader. No call blocks.
 *
 * State changes only when an entry is applied, which is after it is committed. So whatever a shard
 * shows has been committed, and a checkpoint is simply the state at one position.
 *
 * RJ_ERR_WAIT always means: call again, from the start, once rj_shard_begin_turn reports progress.
 */
#pragma once
#include "store/catalog/catalog.h"
#include "store/queue/queue.h"

struct rj_shard;

/* Set the bell before any role runs, and the queue before the first turn. */
void rj_shard_set_bell(struct rj_shard *shard, struct rj_doorbell *bell);
void rj_shard_set_queue(struct rj_shard *shard, struct rj_disk_queue *queue);

/* A turn is begun, used, and ended; both return how much they did. Beginning applies what has been
 * committed and does the shard's own work (timers, index pages, retention, checkpoints). */
unsigned rj_shard_begin_turn(struct rj_shard *shard, struct rj_time now);
unsigned rj_shard_end_turn(struct rj_shard *shard);
/* When it needs a turn if its bell stays silent and no read completes, or RJ_NEVER. */
uint64_t rj_shard_deadline_ns(const struct rj_shard *shard);
/* True when it has nothing staged, uncommitted or being read. */
bool rj_shard_is_settled(const struct rj_shard *shard);
/* From now on it starts no work of its own. */
void rj_shard_wind_down(struct rj_shard *shard);

/* The queue, which this shard owns, or NULL if it was never used. A pointer stays valid while the
 * queue has watchers or an append is staged, and otherwise for this turn. */
struct rj_queue *rj_shard_find_queue(const struct rj_shard *shard, uint64_t key);
/* The same, made if need be. NULL when memory.budget has no room for it. */
struct rj_queue *rj_shard_queue(struct rj_shard *shard, uint64_t key);
/* Takes the next queue with watchers that has gained messages, or NULL. */
struct rj_queue *rj_shard_take_grown(struct rj_shard *shard);

/* Frees a queue whose topic has been deleted. RJ_ERR_WAIT while a request may point to it. */
RJ_MUST_USE enum rj_err rj_shard_release_queue(struct rj_shard *shard, struct rj_queue *queue);

/* Since the store was opened. */
struct rj_shard_totals {
    uint64_t messages;
    uint64_t timers_set;
    uint64_t timers_fired;
};
struct rj_shard_totals rj_shard_totals(const struct rj_shard *shard);

/* The log's committed position, as far as this shard has applied it. */
uint64_t rj_shard_position(const struct rj_shard *shard);

/* --- Writing --- */

/* Entries that go into the log together. The caller embeds it, and sets the first three. */
struct rj_append {
    /* Writes entries whose spans add up to `bytes`, with the `write` calls below. */
    void (*fill)(struct rj_append *append, struct rj_shard *shard);
    uint32_t bytes; /* Up to RJ_MAX_APPEND_BYTES. With 0 it waits for what precedes it. */
    enum rj_tier tier;

    enum rj_err result; /* RJ_ERR_WAIT until it is filled or refused. */
    uint64_t end;
    STAILQ_ENTRY(rj_append) next;
};

/* Queues the append. The turn's appends share one reservation when the turn ends; if the log has no
 * room they stay staged, in order. */
void rj_shard_stage(struct rj_shard *shard, struct rj_append *append);
/* Takes the next append that is over, or NULL. It is committed (RJ_OK), or stranded
 * (RJ_ERR_UNCONFIRMED), or else refused with nothing stored. A stranded one may yet commit, which
 * it has once rj_shard_position reaches its `end`. */
struct rj_append *rj_shard_take_done(struct rj_shard *shard);
/* Any thread. RJ_OK, or why the replica group keeps the log from taking appends. */
enum rj_err rj_shard_bar(const struct rj_shard *shard);
/* What to tell one who needs something committed that is written: RJ_ERR_WAIT, or
 * RJ_ERR_UNCONFIRMED while the replica group commits nothing. */
enum rj_err rj_shard_prospect(const struct rj_shard *shard);

/* A message to write. Its payload is built in place, at rj_shard_payload_at. */
struct rj_draft {
    uint64_t queue_key;
    uint64_t delay_ms; /* Up to RJ_MAX_DELAY_MS; with 0 it is delivered at once. */
    enum rj_entry_kind kind;
    uint32_t tag;
    uint32_t payload_bytes;
    /* `delay_ms` is the time of delivery by the wall clock. Otherwise it is one of a few fixed
     * delays, each of which has its own queues and keeps its messages in order. */
    bool on_the_clock;
};

struct rj_receipt {
    uint64_t offset; /* In the timer queue, for a message that is delayed. */
    uint64_t position;
};

#define RJ_TIMER_PREFIX_BYTES 40
/* A delayed message moves on in one append with its timer queue's new offset. */
#define RJ_MAX_DELAYED_PAYLOAD_BYTES                                               \
    (RJ_MAX_APPEND_BYTES - 2 * RJ_ENTRY_HEADER_BYTES - RJ_PROGRESS_PAYLOAD_BYTES - \
     RJ_TIMER_PREFIX_BYTES)

static inline uint64_t rj_draft_span(const struct rj_draft *draft)
{
    return rj_entry_span(draft->payload_bytes + (draft->delay_ms > 0 ? RJ_TIMER_PREFIX_BYTES : 0));
}

/* The queue to pass to rj_shard_write_message. NULL when there is no memory. */
struct rj_queue *rj_shard_queue_for(struct rj_shard *shard, const struct rj_draft *draft);
uint8_t *rj_shard_payload_at(const struct rj_shard *shard, const struct rj_draft *draft);
struct rj_receipt rj_shard_write_message(struct rj_shard *shard, struct rj_queue *queue,
                                         const struct rj_draft *draft);

/* Writes a group's offset, which moves it and ends the group's leases in the queue. A refusal
 * changes nothing. After RJ_OK, stage an append of `*bytes` and RJ_TIER_STATE at once: they are 0
 * unless the offset has to wait for room, and then its `fill` calls rj_shard_write_progress. */
RJ_MUST_USE enum rj_err rj_shard_set_progress(struct rj_shard *shard, struct rj_queue *queue,
                                              uint64_t group_id, uint64_t offset, uint32_t *bytes);
void rj_shard_write_progress(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                             uint64_t offset);
/* For a commit that nobody waits for. If the log has no room, the next commit records it. */
void rj_shard_note_progress(struct rj_shard *shard, struct rj_queue *queue, uint64_t group_id,
                            uint64_t offset);
/* Moves the offset, writes that now, marks it as `reset` and wakes the queue's watchers. With the
 * log's refusals, and with RJ_ERR_WAIT, the offset stays. */
RJ_MUST_USE enum rj_err rj_shard_reset_progress(struct rj_shard *shard, struct rj_queue *queue,
                                                uint64_t group_id, uint64_t offset);

/* Shard 0 only. RJ_OK when the catalog says this, or lacks the name; otherwise it starts the change
 * and gives RJ_ERR_WAIT. They may also give the catalog's and the log's refusals, and
 * RJ_ERR_UNCONFIRMED while an earlier change of the name is stranded. */
RJ_MUST_USE enum rj_err rj_shard_define(struct rj_shard *shard,
                                        const struct rj_definition *definition);
RJ_MUST_USE enum rj_err rj_shard_undefine(struct rj_shard *shard, enum rj_object_kind kind,
                                          struct rj_slice name);

/* --- Reading ---
 * Whichever protocol wrote it, a message is read as one RECORD entry. Message N of a batch has the
 * batch's position plus N. */

#define RJ_MAX_SELECTED 1024

enum rj_pick {
    RJ_PICK_TAKE,
    RJ_PICK_SKIP,
    RJ_PICK_STOP,
    RJ_PICK_INSPECT, /* The payload decides. */
};

struct rj_selection {
    uint64_t offset; /* Where to start; afterwards, just past what was examined. */
    size_t max_count;
    uint64_t max_bytes; /* Of payloads. The first message is taken whatever its size. */
    enum rj_pick (*pick)(void *context, uint32_t tag); /* NULL takes all. */
    /* Gives one of the other three. The payload is borrowed for the call, and is not checked. */
    enum rj_pick (*inspect)(void *context, uint32_t tag, struct rj_slice payload);
    void *context;

    size_t count;
    uint64_t bytes;
    struct rj_item items[RJ_MAX_SELECTED];
};

/* Chooses messages, examining a bounded number, and has them at hand for rj_shard_load. */
RJ_MUST_USE enum rj_err rj_shard_select(struct rj_shard *shard, const struct rj_queue *queue,
                                        struct rj_selection *selection);

/* Copies an item's payload to `memory`. RJ_ERR_DAMAGED has been reported and counted, and the
 * caller goes on past the message. */
RJ_MUST_USE enum rj_err rj_shard_load(struct rj_shard *shard, const struct rj_item *item,
                                      uint8_t *memory, struct rj_entry *out);

/* The first message that the query selects, or RJ_ERR_NOT_FOUND. For one in a batch the item has an
 * average size and no tag, and cannot be loaded. */
RJ_MUST_USE enum rj_err rj_shard_seek(struct rj_shard *shard, const struct rj_queue *queue,
                                      struct rj_index_query query, struct rj_item *out);

/* That message's offset, or the queue's end if there is none. An error leaves `*offset` alone. */
RJ_MUST_USE static inline enum rj_err rj_shard_seek_offset(struct rj_shard *shard,
                                                           const struct rj_queue *queue,
                                                           struct rj_index_query query,
                                                           uint64_t *offset)
{
    struct rj_item first;
    enum rj_err err = rj_shard_seek(shard, queue, query, &first);
    if (err == RJ_OK || err == RJ_ERR_NOT_FOUND) {
        *offset = err == RJ_OK ? first.end - 1 : queue->max_offset;
    }
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}

/* The message, of any shard, at a position that a client gave, or RJ_ERR_NOT_FOUND. Its payload is
 * valid until the next such call, or the end of the turn. */
RJ_MUST_USE enum rj_err rj_shard_fetch(struct rj_shard *shard, uint64_t position,
                                       struct rj_entry *out);
