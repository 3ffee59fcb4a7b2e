/* The file that ties a store to its replica group. docs/durability.md has its format.
 * Thread: any one that may block. */
#pragma once
#include "store/os/disk.h"
#include "store/replica/lineage.h"

#define RJ_MEMBERSHIP_NAME "membership"

/* The numbers are stored. */
enum rj_fitness {
    RJ_FIT,
    RJ_FIT_FOR_COPY,    /* Its files are as they were, but are to give way to a copy. */
    RJ_FIT_FOR_NOTHING, /* A copy has begun. */
};

struct rj_membership {
    uint64_t group_id; /* 0 until it has led or copied. */
    uint64_t store_id; /* Changes whenever the store may lack something that it once confirmed. */
    enum rj_fitness fitness;
    uint64_t accepted_before; /* Damage before this position is the whole group's. */
    /* The log between these two is discarded, but perhaps not yet erased. */
    uint64_t cut_start;
    uint64_t cut_end;
    uint64_t segment_bytes;
    struct rj_lineage lineage;
};

/* Any failure but RJ_ERR_NOT_FOUND is reported. */
RJ_MUST_USE enum rj_err rj_membership_load(struct rj_disk *disk, struct rj_membership *out);
/* A crash leaves the old file or the new one. */
RJ_MUST_USE enum rj_err rj_membership_save(struct rj_disk *disk,
                                           const struct rj_membership *membership);
