/* A store's directory as a member of a replica group, through all its changes of role.
 * Thread: one at a time, which may block; the relays of a leader only read it. Every failure here
 * is reported, and unless it says otherwise the process should stop. */
#pragma once
#include "codec/base/random.h"
#include "store/replica/membership.h"
#include "store/store.h"

struct rj_replica {
    struct rj_disk *disk;
    struct rj_random random;
    uint64_t name_hash;
    struct rj_membership membership;
    bool has_log;
    uint64_t end;       /* Of the log, when a store was last opened or a link last ended. */
    uint64_t committed; /* The most that its log proves to be, or a leader has told it. */
    bool unsure;        /* A change of the file has failed, so nobody knows what it says. */
};

/* Borrows `disk`, and finishes what a crash cut short. `seed` is random. */
RJ_MUST_USE enum rj_err rj_replica_init(struct rj_replica *replica, struct rj_disk *disk,
                                        struct rj_slice name, uint64_t seed);

/* By which the group knows it. It goes with the name too, so that a copy of the directory cannot
 * confirm in the original's place. Never 0. */
static inline uint64_t rj_replica_id(const struct rj_replica *replica)
{
    return (replica->membership.store_id ^ replica->name_hash) | 1;
}

/* Opens a store for a mirror (mirror.h). RJ_ERR_NOT_FOUND: it needs a copy first (copier.h). */
RJ_MUST_USE enum rj_err rj_replica_follow(struct rj_replica *replica,
                                          const struct rj_store_settings *settings,
                                          struct rj_time now, struct rj_store **out);

struct rj_mandate {
    uint64_t group_id;
    uint64_t epoch;
    bool forced; /* The operator takes the store as it is. */
};

/* Opens a store that commits nothing without a quorum (quorum.h). RJ_ERR_NOT_FOUND: it has turned
 * out to be damaged, and now has another id and needs a copy. */
RJ_MUST_USE enum rj_err rj_replica_lead(struct rj_replica *replica,
                                        const struct rj_store_settings *settings,
                                        struct rj_mandate mandate, struct rj_time now,
                                        struct rj_store **out);

/* The rest is for this folder. */

RJ_MUST_USE enum rj_err rj_replica_save(struct rj_replica *replica);
/* From now on it is not in sync, and waits for a copy. */
RJ_MUST_USE enum rj_err rj_replica_disown(struct rj_replica *replica, const char *why);
/* Erases what the membership says is discarded. No write of the log is in flight. */
RJ_MUST_USE enum rj_err rj_replica_finish_cut(struct rj_replica *replica);
