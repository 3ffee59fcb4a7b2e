/* The store as a whole: opening, housekeeping and closing. Thread: the control plane.
 * Dispatchers reach it through their shards, and the log writer through its own header. */
#pragma once
#include "store/base/counter.h"
#include "store/os/disk.h"
#include "store/os/doorbell.h"
#include "store/settings.h"

struct rj_catalog;
struct rj_key_index;
struct rj_shard;
struct rj_store;
struct rj_writer;

/* Recovers what is on `disk`, which is borrowed, or starts an empty store. `seed` is random.
 * Progress, repairs and any failure are reported. */
RJ_MUST_USE enum rj_err rj_store_open(const struct rj_store_settings *settings,
                                      struct rj_disk *disk, uint64_t seed, struct rj_time now,
                                      struct rj_store **out);

struct rj_repair {
    /* The caller's: what becomes of the pending timers, if a recall may have been lost. */
    enum rj_timer_fate {
        RJ_TIMERS_ASK,
        RJ_TIMERS_KEEP,
        RJ_TIMERS_DROP
    } timers;
    /* Results, which start zeroed. */
    bool needed;
    uint64_t revoked_count; /* Accounts and rights that it deleted. */
    uint64_t rescued_count; /* Topics that it gave a name. */
    uint64_t dropped_count; /* Timers. */
};

/* Lets a store start that rj_store_open refuses because damage may have undone a decision, and
 * reports what that takes. RJ_ERR_INVALID: `timers` must be chosen. RJ_ERR_NOT_FOUND: no store. */
RJ_MUST_USE enum rj_err rj_store_repair(const struct rj_store_settings *settings,
                                        struct rj_disk *disk, struct rj_time now,
                                        struct rj_repair *repair);

/* The parts that the data plane's roles run and read. A follower has no writer. */
struct rj_shard *rj_store_shard(struct rj_store *store, unsigned number);
struct rj_writer *rj_store_writer(struct rj_store *store);
const struct rj_catalog *rj_store_catalog(const struct rj_store *store);
struct rj_key_index *rj_store_key_index(struct rj_store *store);

/* Rung when rj_store_maintain has work. Set it before any role runs. */
void rj_store_set_janitor_bell(struct rj_store *store, struct rj_doorbell *bell);

/* One step of housekeeping (segments, checkpoints, retention), which may block on the disk.
 * Returns how much it did. Call it again at once after work, when the bell rings, and every second.
 * One thread calls it, for as long as the roles run. */
unsigned rj_store_maintain(struct rj_store *store, struct rj_time now);

/* One step of indexing by key, which may block on the disk. Returns when the next is due. One
 * thread of the lowest priority calls it, and nothing waits for that thread. */
uint64_t rj_store_index_keys(struct rj_store *store, struct rj_time now);

/* Any one thread. Takes over those of `settings` that can change. */
void rj_store_retune(struct rj_store *store, const struct rj_store_settings *settings);

/* Any thread. Whatever has been acknowledged or read lies before this position. */
uint64_t rj_store_committed(const struct rj_store *store);

/* Any thread. RJ_OK if what the shards hold may be shown to clients, as it always may outside a
 * replica group. Otherwise RJ_ERR_NOT_LEADER, or RJ_ERR_TOO_FEW_REPLICAS for a leader that cannot
 * have the end of its log confirmed. The catalog can be read in any case. */
enum rj_err rj_store_standing(const struct rj_store *store);

/* True once a write has failed. Nothing more is committed, and the process should stop. */
bool rj_store_failed(const struct rj_store *store);

/* The share, from 0 to 1, that the log takes of what the disk and store.max_size allow it. Any
 * thread that may block. */
double rj_store_fullness(const struct rj_store *store);

/* Any thread. For the topics that have none of their own. */
uint64_t rj_store_retention_ms(const struct rj_store *store);

/* Any thread. */
void rj_store_collect(const struct rj_store *store, struct rj_sample_sink *sink);

/* The roles, housekeeping and indexing have stopped. If the log is sealed, it writes a last
 * checkpoint. */
void rj_store_close(struct rj_store *store);
