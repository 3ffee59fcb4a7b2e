#include "store/replica/replica.h"

#include "store/internal.h"
#include "store/os/report.h"

enum rj_err rj_replica_save(struct rj_replica *replica)
{
    enum rj_err err = rj_membership_save(replica->disk, &replica->membership);
    if (err != RJ_OK) {
        replica->unsure = true;
        rj_report(RJ_ERROR, "cannot write the store's file \"" RJ_MEMBERSHIP_NAME "\" (%s)",
                  rj_err_text(err));
    }
    return err;
}

enum rj_err rj_replica_disown(struct rj_replica *replica, const char *why)
{
    rj_report(RJ_WARNING, "this store %s, so it will be replaced by a copy of the leader's", why);
    replica->membership.store_id = rj_random_next(&replica->random);
    replica->membership.fitness = RJ_FIT_FOR_COPY;
    return rj_replica_save(replica);
}

enum rj_err rj_replica_finish_cut(struct rj_replica *replica)
{
    struct rj_membership *membership = &replica->membership;
    if (membership->cut_start >= membership->cut_end) {
        return RJ_OK;
    }
    uint64_t segment_bytes = membership->segment_bytes;
    for (uint64_t base = rj_align_down(membership->cut_start, segment_bytes);
         base < membership->cut_end; base += segment_bytes) {
        enum rj_err err = rj_segment_erase(replica->disk, segment_bytes, base,
                                           membership->cut_start, membership->cut_end);
        if (err != RJ_OK && err != RJ_ERR_NOT_FOUND) {
            replica->unsure = true;
            rj_report(RJ_ERROR, "cannot erase the end of the log (%s)", rj_err_text(err));
            return err;
        }
    }
    membership->cut_start = membership->cut_end = 0;
    return rj_replica_save(replica);
}

enum rj_err rj_replica_init(struct rj_replica *replica, struct rj_disk *disk, struct rj_slice name,
                            uint64_t seed)
{
    *replica = (struct rj_replica){
        .disk = disk,
        .random = {seed},
        .name_hash = rj_mix(rj_checksum(UINT32_MAX, name)),
    };
    enum rj_err err = rj_membership_load(disk, &replica->membership);
    if (err == RJ_ERR_NOT_FOUND) {
        replica->membership.store_id = rj_random_next(&replica->random);
    }
    /* A process that was killed may have left a file that is not yet durable. */
    return err == RJ_OK || err == RJ_ERR_NOT_FOUND ? rj_replica_save(replica) : err;
}

/* A flush's durable mark starts an epoch at the inherited end, and moves only with a commit. */
static uint64_t proven_committed(const struct rj_replica *replica, const struct rj_store *store)
{
    const struct rj_flush *last = &store->last;
    bool moved = last->durable > rj_lineage_start_of(&replica->membership.lineage, last->position);
    return rj_max(store->settled_before, moved ? last->durable : 0);
}

static enum rj_err open_as(struct rj_replica *replica, struct rj_store_terms terms,
                           const struct rj_store_settings *settings, struct rj_time now,
                           struct rj_store **out)
{
    enum rj_err err = rj_replica_finish_cut(replica);
    if (err == RJ_OK) {
        terms.seed = rj_random_next(&replica->random);
        err = rj_store_open_on(terms, settings, replica->disk, now, out);
    }
    replica->has_log = err != RJ_ERR_NOT_FOUND;
    replica->end = err == RJ_OK ? (*out)->last.next : 0;
    if (err == RJ_OK) {
        replica->committed = rj_max(replica->committed, proven_committed(replica, *out));
    }
    return err;
}

/* Its group has a better copy than a store that has lost any of its log. */
static enum rj_err open_if_whole(struct rj_replica *replica, enum rj_store_role role,
                                 const struct rj_store_settings *settings, struct rj_time now,
                                 struct rj_store **out)
{
    enum rj_err err = open_as(replica, (struct rj_store_terms){.role = role}, settings, now, out);
    uint64_t *accepted_before = &replica->membership.accepted_before;
    if (err == RJ_OK && (*out)->damaged_before > *accepted_before) {
        rj_store_discard(*out);
        err = RJ_ERR_DAMAGED;
    } else if (err == RJ_OK && (*out)->damaged_before < *accepted_before) {
        /* A copy is excused only the damage that it came with. */
        *accepted_before = (*out)->damaged_before;
        if ((err = rj_replica_save(replica)) != RJ_OK) {
            rj_store_discard(*out);
            return RJ_ERR_IO;
        }
    }
    if (err != RJ_ERR_DAMAGED && err != RJ_ERR_NOT_FOUND) {
        return err;
    }
    err = rj_replica_disown(replica, err == RJ_ERR_DAMAGED ? "is damaged" : "has lost its log");
    return err == RJ_OK ? RJ_ERR_NOT_FOUND : err;
}

/* A lone broker's store that never had so much as a topic is as good as none. */
static enum rj_err open_if_used(struct rj_replica *replica,
                                const struct rj_store_settings *settings, struct rj_time now,
                                struct rj_store **out)
{
    enum rj_err err =
        open_as(replica, (struct rj_store_terms){.role = RJ_STORE_FOLLOWS}, settings, now, out);
    if (err != RJ_OK || (*out)->last.tally.of[RJ_STAKE_CATALOG] > 0 || (*out)->damaged_before > 0) {
        return err;
    }
    rj_store_discard(*out);
    replica->has_log = false;
    return RJ_ERR_NOT_FOUND;
}

enum rj_err rj_replica_follow(struct rj_replica *replica, const struct rj_store_settings *settings,
                              struct rj_time now, struct rj_store **out)
{
    const struct rj_membership *membership = &replica->membership;
    if (membership->fitness != RJ_FIT) {
        replica->has_log = membership->fitness == RJ_FIT_FOR_COPY;
        return RJ_ERR_NOT_FOUND;
    }
    return membership->group_id != 0 ? open_if_whole(replica, RJ_STORE_FOLLOWS, settings, now, out)
                                     : open_if_used(replica, settings, now, out);
}

enum rj_err rj_replica_lead(struct rj_replica *replica, const struct rj_store_settings *settings,
                            struct rj_mandate mandate, struct rj_time now, struct rj_store **out)
{
    struct rj_membership *membership = &replica->membership;
    bool founds = membership->group_id == 0;
    struct rj_store_terms as_it_is = {.role = RJ_STORE_LEADS, .creates = founds};
    enum rj_err err = founds || mandate.forced
                          ? open_as(replica, as_it_is, settings, now, out)
                          : open_if_whole(replica, RJ_STORE_LEADS, settings, now, out);
    if (err != RJ_OK) {
        return err;
    }
    membership->group_id = mandate.group_id;
    membership->fitness = RJ_FIT;
    membership->accepted_before = rj_max(membership->accepted_before, (*out)->damaged_before);
    rj_lineage_begin(&membership->lineage, mandate.epoch, replica->end);
    if ((err = rj_replica_save(replica)) != RJ_OK) {
        rj_store_discard(*out);
    }
    return err;
}
