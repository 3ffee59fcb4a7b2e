/* Lists and recalls a shard's pending timers. Thread: the shard's.
 * A timer is set by writing a draft that has a delay or a delivery time (shard.h). */
#pragma once
#include "store/shard/shard.h"

/* How long the most overdue timer has been waiting for its turn. */
uint64_t rj_shard_timers_behind_ms(const struct rj_shard *shard);

/* Where a listing has got to. It starts zeroed. */
struct rj_timer_walk {
    uint64_t queue;
    uint64_t offset;
};

struct rj_pending_timer {
    struct rj_draft draft;
    struct rj_slice payload; /* Valid until the next call, or the end of the turn. */
    uint64_t due_ms;         /* By the wall clock. */
};

/* The next timer, in no useful order, or RJ_ERR_NOT_FOUND after the last. One that is recalled or
 * damaged has no payload. A timer that moves during a listing may come twice, or not at all. */
RJ_MUST_USE enum rj_err rj_shard_next_timer(struct rj_shard *shard, struct rj_timer_walk *walk,
                                            struct rj_pending_timer *out);

/* What it takes to recall a timer. Only this store can make one. */
struct rj_ticket {
    uint64_t id;
    uint64_t due_ms; /* In running time. */
    uint64_t seal;
};

/* Keeps a draft's delivery time as far away as it was at `*since`, if the wall clock has stepped in
 * between, and brings `*since` up to date. */
void rj_shard_follow_clock(const struct rj_shard *shard, struct rj_draft *draft,
                           struct rj_time *since);
/* When a draft with a delivery time is due, in running time, if it is written in this turn. */
uint64_t rj_shard_due_ms(const struct rj_shard *shard, const struct rj_draft *draft);
/* For such a draft, written at `offset` of the queue `timer_key`. */
struct rj_ticket rj_shard_ticket(const struct rj_shard *shard, const struct rj_draft *draft,
                                 uint64_t timer_key, uint64_t offset, uint64_t due_ms);
/* A key of the shard that can honour the ticket. */
uint64_t rj_ticket_key(const struct rj_ticket *ticket);

/* Sees to it that the timer is never delivered; wait for an append of 0 bytes before saying so.
 * RJ_ERR_INVALID: the ticket is not for that topic and delivery time. RJ_ERR_TIMEOUT: it is too
 * late. RJ_ERR_FULL: recalls take all the memory that they may. Also the log's refusals. */
RJ_MUST_USE enum rj_err rj_shard_recall(struct rj_shard *shard, const struct rj_ticket *ticket,
                                        uint64_t topic_id, uint64_t deliver_at_ms);
