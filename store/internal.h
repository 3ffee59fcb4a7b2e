/* What the files of the store as a whole, and those of replication, share. */
#pragma once
#include "codec/base/assert.h"
#include "store/keys/key_index.h"
#include "store/log/scribe.h"
#include "store/replica/decrees.h"
#include "store/store.h"
#include "store/upkeep/damage.h"
#include "store/upkeep/retention.h"

enum rj_store_role {
    RJ_STORE_ALONE,
    RJ_STORE_LEADS,
    RJ_STORE_FOLLOWS, /* It has the catalog and the files, but no queues and no writer. */
};

struct rj_store {
    struct rj_commons commons;
    enum rj_store_role role;
    struct rj_rcu *rcu;
    struct rj_writer *writer;
    struct rj_space space;
    struct rj_retention retention;
    struct rj_key_index key_index;
    struct rj_indexer *indexer; /* NULL while the key index is off. */

    uint64_t checkpointed; /* The position of the last checkpoint that was taken or tried. */
    uint64_t anchored_at;
    bool checkpointing;
    struct rj_counter checkpoints;

    /* As it was opened. */
    struct rj_flush last;
    struct rj_damage_totals damage;
    uint64_t damaged_before; /* Where the last damage ends, or 0. */
    uint64_t settled_before; /* A checkpoint or a trim relies on the log up to here. */

    /* In a replica group. */
    struct rj_decrees decrees;
    struct rj_decree obeyed[RJ_DECREE_KINDS]; /* A follower's housekeeping's. */
    struct rj_scribe scribe;                  /* A follower's mirror's. */
    _Atomic uint64_t reclaimed; /* Retention takes nothing from here on until it has moved this. */
    _Atomic bool in_doubt;      /* The end of the log that it was opened with may yet be cut. */
    _Atomic bool abandoned;     /* The log was stopped on purpose. */
};

struct rj_store_terms {
    enum rj_store_role role;
    bool creates;  /* An empty directory gets a log. Otherwise it gives RJ_ERR_NOT_FOUND. */
    uint64_t seed; /* Random. */
};

/* opening.c */
/* As rj_store_open, which it does not check for a membership. */
RJ_MUST_USE enum rj_err rj_store_open_on(struct rj_store_terms terms,
                                         const struct rj_store_settings *settings,
                                         struct rj_disk *disk, struct rj_time now,
                                         struct rj_store **out);
/* Closes it, and writes nothing. */
void rj_store_discard(struct rj_store *store);
uint64_t rj_store_fit_segments(uint64_t max_bytes, uint64_t segment_bytes);

/* housekeeping.c */
/* Writes what the shards have saved. A failure only makes the next start slower. */
void rj_store_write_checkpoint(struct rj_store *store, const struct rj_flush *anchor);
