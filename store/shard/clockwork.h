/* What timers.c, firing.c and recalls.c share.
 * Thread: the shard's. */
#pragma once
#include "store/shard/ladder.h"
#include "store/shard/timers.h"

/* What a TIMER entry holds before its message. The entry's own time is when it leaves its queue. */
struct rj_timer {
    uint64_t target;
    uint64_t id;
    uint64_t due_ms; /* In running time, which a step of the clock does not touch. */
    uint64_t due_wall_ms;
    uint32_t tag;
    enum rj_entry_kind kind;
    struct rj_slice payload;
};

/* The tag of a TIMER entry whose neighbours in the log mostly leave at other times. */
#define RJ_TIMER_SCATTERED 1

/* A heap of the timer queues of one level that are not empty. */
struct rj_alarms {
    struct rj_alarm {
        uint64_t at_ms;
        uint64_t position; /* Breaks ties, so that queues read the log together. */
        struct rj_queue *queue;
    } * items;
    size_t count;
    size_t capacity;
    uint64_t retry_ns; /* It waits for reads until then. */
};

#define RJ_BATCH_TIMERS 2048

/* Timers that have been taken from their queues, and go into the log in one append. */
struct rj_timer_batch {
    uint8_t *memory; /* RJ_MAX_APPEND_BYTES, for their payloads. */
    size_t used;
    uint64_t bytes; /* The most that the append can take. */
    uint64_t write_by_ms;
    uint64_t retry_ns; /* The log has not taken it, and is not asked again before then. */
    size_t count;
    size_t source_count;
    bool has_old_timers; /* From an earlier run. */
    struct rj_taken_timer {
        struct rj_timer timer;
        struct rj_queue *to; /* NULL if it is dropped. */
        bool recalled;
    } timers[RJ_BATCH_TIMERS];
    struct rj_queue *sources[RJ_BATCH_TIMERS];
};

struct rj_clockwork {
    struct rj_alarms levels[RJ_LADDER_LEVELS];
    struct rj_timer_batch deliveries;
    struct rj_timer_batch moves;
    struct rj_map recalls; /* Least recently logged first. */
};

/* timers.c */
struct rj_queue *rj_timer_queue_for(struct rj_shard *shard, const struct rj_draft *draft);
struct rj_receipt rj_timer_set(struct rj_shard *shard, struct rj_queue *queue,
                               const struct rj_draft *draft);
/* Its payload is already in place. */
struct rj_receipt rj_timer_write(struct rj_shard *shard, struct rj_queue *queue,
                                 const struct rj_timer *timer, uint32_t entry_tag);
/* `*leave_ms` is when it leaves its queue. Both times allow for the broker's having been down. */
struct rj_timer rj_timer_read(const struct rj_log *log, const struct rj_entry *entry,
                              uint64_t *leave_ms);

/* firing.c */
RJ_MUST_USE enum rj_err rj_clockwork_init(struct rj_clockwork *clockwork);
void rj_clockwork_fini(struct rj_clockwork *clockwork);
RJ_MUST_USE enum rj_err rj_shard_note_timer(struct rj_shard *shard, struct rj_queue *queue,
                                            const struct rj_entry *entry);
RJ_MUST_USE enum rj_err rj_shard_resume_timers(struct rj_shard *shard);
unsigned rj_shard_fire_timers(struct rj_shard *shard, bool reads_ended);

/* starts.c */
/* Logs how this run's clock stood at its start. Call it before a timer of an earlier run goes on.
 */
RJ_MUST_USE enum rj_err rj_shard_note_start(struct rj_shard *shard, unsigned lane);
/* The earliest running time at which any run has taken a timer that was set in `run` to be due. */
uint64_t rj_shard_earliest_due_ms(const struct rj_shard *shard, unsigned lane, uint16_t run,
                                  uint64_t due_ms, uint64_t due_wall_ms);

/* recalls.c */
#define RJ_RECALLS_SPAN (RJ_ENTRY_HEADER_BYTES + 8)

bool rj_shard_is_recalled(const struct rj_shard *shard, uint64_t id);
/* Writes RJ_RECALLS_SPAN, for a recalled timer that is dropped in the same append. */
void rj_shard_forget_recall(struct rj_shard *shard, uint64_t id);
RJ_MUST_USE enum rj_err rj_shard_apply_recalls(struct rj_shard *shard,
                                               const struct rj_entry *entry);
void rj_shard_save_recalls(struct rj_shard *shard);
/* Gives how many timers are recalled. */
uint64_t rj_shard_resume_recalls(struct rj_shard *shard);
/* True once no recall depends on the log before the cut. */
bool rj_shard_restate_recalls(struct rj_shard *shard);
void rj_recalls_fini(struct rj_map *recalls);
