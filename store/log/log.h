/* The buffer at the end of the log, and the marks that the threads around it share.
 *
 *      floor            durable <= committed              head               limit
 *   ...--+-----------------+----------+--------------------+------------------+
 *        |  cache of the tail          | being written      | free to reserve  |
 *
 * Shards reserve and fill; the writer cuts flushes and moves the marks; housekeeping supplies the
 * segments. Position P lies at P modulo the buffer's size, and nothing wraps: no flush crosses a
 * multiple of `lap_bytes`. */
#pragma once
#include "store/base/counter.h"
#include "store/log/flush.h"
#include "store/os/disk.h"
#include "store/os/doorbell.h"
#include "store/settings.h"

/* Who gets the last of the space. Each tier goes on after the one before it is refused. */
enum rj_tier {
    RJ_TIER_MESSAGES,
    RJ_TIER_STATE,  /* Offsets and the catalog, so that consumers can drain a full store. */
    RJ_TIER_UPKEEP, /* Deletions, and what retention must write before it can free anything. */
    RJ_TIER_COUNT,
};

/* What one shard is doing with the buffer. Each mark is a position, or RJ_NEVER. */
struct rj_log_user {
    _Atomic uint64_t filling;   /* Its entries from here on are unfinished. */
    _Atomic uint64_t unapplied; /* It has yet to apply its entries from here on. */
    _Atomic uint64_t reading;   /* It is copying from here on. */
    _Atomic uint64_t tallied;   /* Where its last entry with a stake starts, or 0. */
    struct rj_doorbell *bell;
} RJ_CACHE_ALIGNED;

struct rj_log {
    /* Fixed once the roles run. */
    struct rj_disk *disk;
    uint8_t *buffer;
    uint64_t buffer_bytes;
    uint64_t segment_bytes;
    uint64_t lap_bytes;
    uint64_t salt;
    uint64_t run;
    uint64_t run_start; /* The position at which this run began. */
    uint64_t earlier_running_ms;
    struct rj_time started;
    unsigned user_count;
    unsigned tap_count; /* The last users only read, to feed followers. */
    struct rj_doorbell *writer_bell;
    struct rj_doorbell *janitor_bell;

    RJ_CACHE_ALIGNED _Atomic uint64_t head;

    /* From the writer. */
    RJ_CACHE_ALIGNED _Atomic uint64_t committed;
    _Atomic uint64_t durable;   /* On this disk, and on those of the followers that count. */
    _Atomic uint64_t submitted; /* The flushes before it are complete in the buffer. */
    _Atomic uint64_t floor;
    _Atomic uint64_t limit;
    _Atomic uint64_t checkpoint_at;    /* Set before `committed` passes it. */
    struct rj_flush checkpoint_anchor; /* The flush that ends there, released by `durable`. */

    /* From housekeeping. */
    RJ_CACHE_ALIGNED _Atomic uint64_t tier_end[RJ_TIER_COUNT];
    _Atomic int refusal;        /* Why the tiers' ends will not move soon, or RJ_OK. */
    _Atomic uint64_t recycled;  /* Bit (N % 64): segment N's blocks were written before. */
    _Atomic uint64_t notify_at; /* Ring its bell when `durable` gets here. */
    _Atomic bool checkpoint_wanted;
    _Atomic bool may_overdraw; /* Despite `refusal`, there is a segment for all but messages. */

    /* From replication. Without it they stay at RJ_NEVER and RJ_OK. */
    RJ_CACHE_ALIGNED _Atomic uint64_t replicated; /* Every follower that counts has this much. */
    _Atomic int barred;                           /* Why nothing may be appended. */
    _Atomic int standing;                         /* Why nothing may be read either. */

    /* From anyone. */
    _Atomic uint64_t roll_to;  /* An append does not fit before this multiple of `lap_bytes`. */
    _Atomic uint64_t flush_to; /* Somebody will not wait out store.sync_interval for this much. */
    _Atomic bool overdraft_wanted; /* Something other than a send has run out of room. */
    _Atomic bool failed;

    struct rj_log_user users[RJ_MAX_SHARDS + RJ_MAX_REPLICAS];
};

/* `last` is the flush after which the log goes on. */
RJ_MUST_USE enum rj_err rj_log_init(struct rj_log *log, const struct rj_store_settings *settings,
                                    struct rj_disk *disk, const struct rj_flush *last,
                                    struct rj_time now);
void rj_log_fini(struct rj_log *log);

static inline uint8_t *rj_log_at(const struct rj_log *log, uint64_t position)
{
    return log->buffer + (position & (log->buffer_bytes - 1));
}

/* What is reserved or written, and yet to reach the disk. Any thread. */
static inline uint64_t rj_log_unsynced_bytes(const struct rj_log *log)
{
    uint64_t synced = atomic_load(&log->durable) + RJ_FLUSH_BYTES;
    return rj_max(atomic_load(&log->head), synced) - synced;
}

/* Entries that could go into the log apart share an append up to this size. */
static inline uint64_t rj_log_burst_bytes(const struct rj_log *log)
{
    return rj_min(RJ_MIB, log->lap_bytes / 32);
}

/* How long the store has been in use. Ages are measured in this, so that neither a step of the
 * clock nor a long outage makes data expire. */
static inline uint64_t rj_log_running_ms(const struct rj_log *log, struct rj_time now)
{
    return log->earlier_running_ms +
           (now.mono_ns - rj_min(now.mono_ns, log->started.mono_ns)) / RJ_NS_PER_MS;
}

/* Reserves up to RJ_MAX_APPEND_BYTES, to be filled with entries and finished in the same turn.
 * RJ_ERR_WAIT means that there will soon be room; any other error is a refusal. */
RJ_MUST_USE enum rj_err rj_log_reserve(struct rj_log *log, struct rj_log_user *user,
                                       enum rj_tier tier, uint64_t bytes, uint64_t *position);
void rj_log_finish(struct rj_log *log, struct rj_log_user *user);

/* Keeps the buffer from being reused under a reader, and returns the first position that it may
 * read there. Unpin before the turn ends. */
uint64_t rj_log_pin(struct rj_log *log, struct rj_log_user *user);
void rj_log_unpin(struct rj_log_user *user);

/* Stops the log for good, so that nothing more is committed. The caller reports why. */
void rj_log_fail(struct rj_log *log);
void rj_log_ring_users(struct rj_log *log);
