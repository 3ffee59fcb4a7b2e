/* A follower's end of its links, one after another. It is a mirror while it has a store, and a
 * copier while it has none. Thread: one, which may block on the disk. */
#pragma once
#include "store/replica/replica.h"
#include "store/replica/wire.h"

struct rj_follower {
    struct rj_replica *replica;
    const struct rj_follower_ways *ways;
    struct rj_wire wire;     /* It has no pipe between links. */
    struct rj_builder parts; /* Of the decree that is coming. */
    uint64_t ack;            /* What to tell the leader: how much is on the disk. */
    uint64_t told_ack;
    bool said_hello;
    bool is_backed_up; /* It takes no input until the disk has moved on. */

    /* For the owner. */
    bool is_welcome; /* A leader has taken it on, over this link. */
    bool leader_stalls;
    struct rj_lags lags;
    bool is_spent; /* The owner must destroy it, close any store, and call rj_replica_follow. */
};

/* For a replica with a store. It borrows all three. */
RJ_MUST_USE enum rj_err rj_mirror_create(struct rj_replica *replica, struct rj_store *store,
                                         struct rj_disk_queue *queue, struct rj_follower **out);
/* For one that needs a copy. */
RJ_MUST_USE enum rj_err rj_copier_create(struct rj_replica *replica, struct rj_follower **out);
/* It has no link, and the disk's queue has nothing of its in flight. */
void rj_follower_destroy(struct rj_follower *follower);

/* Borrows `pipe`. Nothing of its is in flight on the disk's queue. */
void rj_follower_link(struct rj_follower *follower, struct rj_pipe *pipe, uint64_t patience_ns,
                      uint64_t now_ns);
void rj_follower_unlink(struct rj_follower *follower);

/* Does a bounded amount. RJ_OK: it has more to do. RJ_ERR_WAIT: step again when the pipe has input
 * (unless it is backed up) or room (if the wire is sending), when a write completes, or at its
 * deadline. Anything else ends the link. */
RJ_MUST_USE enum rj_err rj_follower_step(struct rj_follower *follower, uint64_t now_ns);
uint64_t rj_follower_deadline_ns(const struct rj_follower *follower, uint64_t now_ns);

/* The rest is for this folder. */

struct rj_follower_ways {
    /* Takes note of finished writes, and sets `ack`. May be NULL. */
    enum rj_err (*settle)(struct rj_follower *follower);
    /* Where the body of the bulk memo that is coming belongs, or RJ_ERR_WAIT. */
    enum rj_err (*place)(struct rj_follower *follower, uint8_t **out);
    /* Any memo but a beat or a decree's part. */
    enum rj_err (*take)(struct rj_follower *follower, const struct rj_memo *memo,
                        struct rj_slice body);
    /* A whole decree is in `parts`. */
    enum rj_err (*deliver)(struct rj_follower *follower, const struct rj_memo *memo);
    void (*destroy)(struct rj_follower *follower);
};

/* Reads the lineage of a leader. RJ_ERR_NOT_LEADER: this replica has followed a later one. */
RJ_MUST_USE enum rj_err rj_follower_read_lineage(const struct rj_follower *follower,
                                                 struct rj_slice body, struct rj_lineage *out);
