/* What a leader's housekeeping has done and its followers' must repeat, since they keep no state
 * from which to work it out. On a leader, housekeeping posts and the relays read. On a follower,
 * the mirror posts and housekeeping reads. Only the latest of each kind matters. Thread: any. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "store/replica/wire.h"

/* The numbers are sent. */
enum rj_decree_kind {
    RJ_DECREE_CHECKPOINT, /* A checkpoint's file. A leader posts it empty, as it is on the disk. */
    RJ_DECREE_RECLAIM,    /* Which segments retention takes, and what it keeps of them. */
    RJ_DECREE_KINDS
};

#define RJ_MAX_DECREE_BYTES (4 * RJ_GIB)

struct rj_decree {
    uint64_t serial; /* 0 for none. */
    uint64_t needs;  /* It holds once this much of the log is committed and on the disk. */
    struct rj_builder contents;
};

struct rj_decrees {
    pthread_mutex_t lock;
    struct rj_decree of[RJ_DECREE_KINDS];
    _Atomic uint64_t serials[RJ_DECREE_KINDS]; /* To be read without the lock. */
};

void rj_decrees_init(struct rj_decrees *decrees);
void rj_decrees_fini(struct rj_decrees *decrees);

/* Takes over `contents`, and leaves it empty. */
void rj_decrees_post(struct rj_decrees *decrees, enum rj_decree_kind kind, uint64_t needs,
                     struct rj_builder *contents);

/* Puts a copy in place of `*held`, if there is a newer one that needs no more than `end`. The
 * caller frees its contents. */
bool rj_decrees_read(struct rj_decrees *decrees, enum rj_decree_kind kind, uint64_t end,
                     struct rj_decree *held);

/* For a follower: gathers the parts of one decree at a time in `parts`. True once it is whole. */
RJ_MUST_USE enum rj_err rj_decree_gather(struct rj_builder *parts, const struct rj_memo *memo,
                                         struct rj_slice part, bool *whole);
/* For a leader: posts the part of `decree` that starts at `*at`, and moves that on. After the last
 * it frees the contents. */
void rj_decree_post_part(struct rj_decree *decree, enum rj_decree_kind kind, size_t *at,
                         struct rj_wire *wire);
