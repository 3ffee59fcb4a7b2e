/* What the files of a shard, and the store around them, share. */
#pragma once
#include "store/shard/clockwork.h"
#include "store/shard/hearsay.h"
#include "store/shard/lending.h"
#include "store/shard/producers.h"
#include "store/shard/shortcuts.h"

#define RJ_SHARD_COUNTERS(X)                                                                     \
    X(messages, "ramjet_messages_stored_total", "Messages committed to queues.")                 \
    X(message_bytes, "ramjet_message_bytes_stored_total", "Bytes of those messages.")            \
    X(timers_set, "ramjet_timers_set_total", "Messages stored to be delivered later.")           \
    X(timers_fired, "ramjet_timers_fired_total", "Delayed messages delivered to their queues.")  \
    X(timers_pending, "ramjet_timers_pending", "Delayed messages that are yet to be delivered.") \
    X(timers_moved, "ramjet_timer_moves_total",                                                  \
      "Times that a timer was copied to a shorter wait.")                                        \
    X(timers_recalled, "ramjet_timers_recalled_total", "Timers that their senders cancelled.")   \
    X(undecided, "ramjet_transactions_undecided", "Half messages that wait for an outcome.")     \
    X(commits, "ramjet_transactions_committed_total", "Half messages committed.")                \
    X(rollbacks, "ramjet_transactions_rolled_back_total", "Half messages rolled back.")          \
    X(abandoned, "ramjet_transactions_abandoned_total", "Half messages given up undecided.")     \
    X(checks, "ramjet_transaction_checks_total",                                                 \
      "Times that a producer was asked for an outcome.")                                         \
    X(conflicts, "ramjet_transaction_conflicts_total", "Outcomes that contradicted the first.")  \
    X(log_waits, "ramjet_log_waits_total", "Turns in which appends waited for room in the log.") \
    X(damaged_reads, "ramjet_damaged_reads_total", "Reads that met a damaged entry.")            \
    X(dropped, "ramjet_unread_messages_dropped_total",                                           \
      "Messages that store.when_full = drop_oldest took from a group, summed over groups.")      \
    X(open_leases, "ramjet_open_leases", "Messages that are lent and not yet acknowledged.")     \
    X(producer_count, "ramjet_idempotent_producers",                                             \
      "Pairs of an idempotent producer and a queue.")                                            \
    X(repeated_batches, "ramjet_repeated_batches_total",                                         \
      "Batches that were sent again, and not stored again.")                                     \
    X(queue_count, "ramjet_queues", "Queues in use.")                                            \
    X(queue_bytes, "ramjet_queue_memory_bytes", "Memory that queues and their offsets take.")    \
    X(index_bytes, "ramjet_index_memory_bytes", "Memory that the queue indexes take.")

#define RJ_MAX_RESERVATIONS 1024
#define RJ_RETRY_WAIT_NS (250 * RJ_NS_PER_US)
#define RJ_RETRY_REFUSAL_MS 100

/* A queue that retention must keep from `offset` on, which lies at `position` or later. */
struct rj_hold {
    uint64_t queue_key;
    uint64_t offset;
    uint64_t position;
};

struct rj_holds {
    struct rj_hold *items;
    size_t count;
    size_t capacity;
};

/* What housekeeping asks of every shard. It changes only when all have answered the last one. */
struct rj_order {
    _Atomic uint64_t number; /* Releases the rest. */
    enum {
        /* Give up what has expired before `expiry`, and log again all state that only the log
         * before `cut` holds. */
        RJ_ORDER_SWEEP,
        RJ_ORDER_TRIM, /* Record that all shards have done so. */
    } kind;
    uint64_t cut;
    uint64_t expiry;      /* No later than the cut. */
    uint64_t drop_before; /* Messages before it go even if they are unread. */
};

/* A shard's request for the items of a damaged index page. */
struct rj_rescan {
    /* Releases the rest, to housekeeping while it is WANTED and otherwise to the shard. */
    _Atomic enum rj_rescan_state {
        RJ_RESCAN_IDLE,
        RJ_RESCAN_WANTED,
        RJ_RESCAN_DONE
    } state;
    uint64_t queue_key;
    uint64_t first_offset;
    struct rj_item page;
    uint64_t position; /* The log has been searched up to here. */
    struct rj_index found;
    uint64_t lost_first; /* The offsets that it has not found lie between these two. */
    uint64_t lost_end;
};

/* What all shards of a store have in common. */
struct rj_commons {
    struct rj_log log;
    struct rj_store_settings settings;
    struct rj_catalog catalog;
    struct rj_order order;
    uint64_t trimmed; /* The cut of the last TRIM entry. Shard 0's own once the roles run. */
    /* The end of the last deletion that shard 0 has applied. Shards forget what belonged to the
     * object at once, so what follows from that may not reach the disk before the deletion does. */
    _Atomic uint64_t deletions_end;
    struct rj_hearsay hearsay;
    struct rj_shard *shards[RJ_MAX_SHARDS];
};

struct rj_keys {
    uint64_t *items;
    size_t count;
    size_t capacity;
};

/* A heap of all the shard's leases, by when to look for lapses in them. */
struct rj_lending {
    struct rj_lease_alarm {
        uint64_t at_ms;
        struct rj_leases *leases;
    } * items;
    size_t count;
    size_t capacity;
    TAILQ_HEAD(, rj_leases) lapsed;
};

STAILQ_HEAD(rj_appends, rj_append);

struct rj_shard {
    struct rj_commons *commons;
    struct rj_log *log;
    struct rj_log_user *user;
    struct rj_reader *reader;
    unsigned number;
    struct rj_time now;
    uint64_t deadline_ns;
    uint64_t recall_ns; /* When to report progress to a change that found no room, or RJ_NEVER. */
    bool winding_down;
    uint64_t give_up_ns; /* Once it is: when appends that still find no room are refused. */

    struct rj_map queues;
    struct rj_shortcuts *shortcuts;
    struct rj_keys grown;
    struct rj_keys to_spill;
    struct rj_keys timer_queues;
    struct rj_lending lending;
    struct rj_producers producers;
    struct rj_unpacker *unpacker; /* Or NULL. */

    struct rj_appends staged;
    struct rj_appends written;
    struct rj_appends refused;
    uint64_t note_bytes; /* See bookmarks.h. */
    bool commits_staged; /* Some of `staged` may set offsets. */
    uint64_t write_at;   /* While a reservation is being filled. */
    uint64_t write_end;
    uint64_t applied;
    /* This shard's parts of the log that it has yet to apply, oldest first. */
    struct rj_reservation {
        uint64_t start;
        uint64_t end;
    } reservations[RJ_MAX_RESERVATIONS];
    uint64_t first_reservation;
    uint64_t reservation_count;

    struct {
        uint64_t number; /* Of the order in hand. */
        uint64_t cut;    /* Segments before this may have been thinned. */
        struct rj_queue *next;
        bool written; /* All that it calls for is in the log buffer. */
        /* For housekeeping, released by `answered`. */
        struct rj_holds holds;
        uint64_t end;
        _Atomic uint64_t answered;
    } sweep;

    /* For housekeeping, released by `saved_at`. */
    struct rj_builder checkpoint;
    uint64_t checkpoint_needs; /* This much of the log must be durable first. */
    _Atomic uint64_t saved_at;

    struct rj_rescan rescan;
    uint64_t reading_key; /* The queue in which it last found messages, to name a damaged one. */
    struct {
        struct rj_builder copies; /* Entries, end to end. */
        uint64_t due_ns;
        uint64_t first_offset_at; /* The last entry that gave a group its first in a queue. */
    } echoes;

#define X(member, name, help) struct rj_counter member;
    RJ_SHARD_COUNTERS(X)
#undef X

    struct rj_clockwork clockwork;
    uint8_t *scratch; /* RJ_MAX_APPEND_BYTES. */
    struct rj_page_buffer page;
    uint8_t object_payload[RJ_MAX_OBJECT_PAYLOAD_BYTES];
};

/* Returns `err`, from the log. Nothing announces room there, so a caller that is told to wait for
 * it gets a turn that reports progress soon. */
static inline enum rj_err rj_shard_answer_caller(struct rj_shard *shard, enum rj_err err)
{
    if (err == RJ_ERR_WAIT) {
        shard->recall_ns = rj_min(shard->recall_ns, shard->now.mono_ns + RJ_RETRY_WAIT_NS);
    }
    return err;
}

/* shard.c */
RJ_MUST_USE enum rj_err rj_shard_create(struct rj_commons *commons, unsigned number,
                                        struct rj_shard **out);
void rj_shard_destroy(struct rj_shard *shard);
void rj_shard_drop_queue(struct rj_shard *shard, struct rj_queue *queue);
/* Accounts for the queue's index, whose capacity was `before`. */
void rj_shard_count_index(struct rj_shard *shard, const struct rj_queue *queue, size_t before);
/* Asks for another turn soon, for work that met `err`. */
void rj_shard_retry_later(struct rj_shard *shard, enum rj_err err);
RJ_MUST_USE enum rj_err rj_keys_add(struct rj_keys *keys, uint64_t key);

/* apply.c */
/* The one way in which state changes: as entries commit, and in recovery. */
RJ_MUST_USE enum rj_err rj_shard_apply(struct rj_shard *shard, const struct rj_entry *entry);
unsigned rj_entry_shard(const struct rj_entry *entry, unsigned shard_count);
unsigned rj_shard_apply_committed(struct rj_shard *shard);
/* Puts the shard's committed state in its `checkpoint`. */
void rj_shard_save(struct rj_shard *shard);
/* Ends recovery. */
RJ_MUST_USE enum rj_err rj_shard_resume(struct rj_shard *shard);
unsigned rj_shard_spill(struct rj_shard *shard);
bool rj_shard_is_orphan(const struct rj_shard *shard, uint64_t queue_key);
struct rj_entry rj_shard_trim_entry(const struct rj_shard *shard, uint64_t cut);

/* append.c */
RJ_MUST_USE enum rj_err rj_shard_reserve(struct rj_shard *shard, enum rj_tier tier, uint64_t bytes);
void rj_shard_write(struct rj_shard *shard, struct rj_entry *entry);
void rj_shard_finish(struct rj_shard *shard);
/* The three above, for one entry. */
RJ_MUST_USE enum rj_err rj_shard_put(struct rj_shard *shard, enum rj_tier tier,
                                     struct rj_entry entry);
/* The same, for a group's offset. */
RJ_MUST_USE enum rj_err rj_shard_put_progress(struct rj_shard *shard, struct rj_queue *queue,
                                              uint64_t group_id, uint64_t offset);
unsigned rj_shard_write_staged(struct rj_shard *shard);
/* The end of the last entry that the shard has written, or 0. */
uint64_t rj_shard_written_end(const struct rj_shard *shard);
/* Whether it is time to log that the group is still there. */
bool rj_shard_is_long_unseen(const struct rj_shard *shard,
                             const struct rj_group_progress *progress);

/* lending.c */
/* Applies a PROGRESS or LEASES entry. */
RJ_MUST_USE enum rj_err rj_shard_apply_to_group(struct rj_shard *shard,
                                                const struct rj_entry *entry);
void rj_shard_end_leases(struct rj_shard *shard, struct rj_group_progress *progress);
RJ_MUST_USE enum rj_err rj_shard_restate_leases(struct rj_shard *shard,
                                                struct rj_group_progress *progress);
void rj_shard_save_leases(struct rj_shard *shard);
unsigned rj_shard_ring_alarms(struct rj_shard *shard);

/* echo.c */
/* `entry` lies in the log buffer, and has just been applied. */
void rj_shard_note_echo(struct rj_shard *shard, const struct rj_entry *entry);
unsigned rj_shard_write_echoes(struct rj_shard *shard);

/* read.c */
#define RJ_QUEUE_TEXT_BYTES (RJ_MAX_OBJECT_NAME_BYTES + 32)
/* For the operator. It may write into `text`. */
const char *rj_shard_name_queue(const struct rj_shard *shard, uint64_t key,
                                char text[RJ_QUEUE_TEXT_BYTES]);
/* As rj_index_find. RJ_ERR_DAMAGED means that a page is being rebuilt. */
RJ_MUST_USE enum rj_err rj_shard_find_items(struct rj_shard *shard, const struct rj_queue *queue,
                                            struct rj_index_query query, struct rj_item_run *run);

/* mend.c */
/* `suspect` is in the queue's index. RJ_OK when the search for it can go on at once. */
RJ_MUST_USE enum rj_err rj_shard_begin_mending(struct rj_shard *shard, uint64_t queue_key,
                                               const struct rj_item *suspect);
unsigned rj_shard_finish_mending(struct rj_shard *shard);

/* sweep.c */
unsigned rj_shard_sweep(struct rj_shard *shard, uint64_t order_number);
