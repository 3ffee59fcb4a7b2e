/* What a leader's housekeeping has done and its followers' must repeat, since they keep no state
 * from which to work it out. On a leader, housekeeping posts and the relays read. On a follower,
 * the mirror posts and housekeeping reads. Only the latest of each kind matters. Thread: any. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "store/replica/wire.h"

/* The numbers are sent. */
enum rj_parcel_kind {
    RJ_PARCEL_CHECKPOINT, /* A checkpoint's file. A leader posts it empty, as it is on the disk. */
    RJ_PARCEL_RECLAIM,    /* Which segments retention takes, and what it keeps of them. */
    RJ_PARCEL_KINDS
};

#define RJ_MAX_PARCEL_BYTES (4 * RJ_GIB)

struct rj_parcel {
    uint64_t serial; /* 0 for none. */
    uint64_t needs;  /* It holds once this much of the log is committed and on the disk. */
    struct rj_builder contents;
};

struct rj_parcels {
    pthread_mutex_t lock;
    struct rj_parcel of[RJ_PARCEL_KINDS];
    _Atomic uint64_t serials[RJ_PARCEL_KINDS]; /* To be read without the lock. */
};

void rj_parcels_init(struct rj_parcels *parcels);
void rj_parcels_fini(struct rj_parcels *parcels);

/* Takes over `contents`, and leaves it empty. */
void rj_parcels_post(struct rj_parcels *parcels, enum rj_parcel_kind kind, uint64_t needs,
                     struct rj_builder *contents);

/* Puts a copy in place of `*held`, if there is a newer one that needs no more than `end`. The
 * caller frees its contents. */
bool rj_parcels_read(struct rj_parcels *parcels, enum rj_parcel_kind kind, uint64_t end,
                     struct rj_parcel *held);

/* For a follower: gathers the parts of one parcel at a time in `parts`. True once it is whole. */
RJ_MUST_USE enum rj_err rj_parcel_gather(struct rj_builder *parts, const struct rj_memo *memo,
                                         struct rj_slice part, bool *whole);
/* For a leader: posts the part of `parcel` that starts at `*at`, and moves that on. After the last
 * it frees the contents. */
void rj_parcel_post_part(struct rj_parcel *parcel, enum rj_parcel_kind kind, size_t *at,
                         struct rj_wire *wire);
