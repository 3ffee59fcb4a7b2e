/* Housekeeping's step: segments, retention and checkpoints, by its own lights or a leader's. */
#include "store/internal.h"
#include "store/os/report.h"
#include "store/upkeep/checkpoint.h"
#include "store/upkeep/rescan.h"

static void write_parts(struct rj_store *store, const struct rj_flush *anchor,
                        const struct rj_slice *parts, size_t count, enum rj_err err)
{
    if (err == RJ_OK) {
        err = rj_checkpoint_write(store->commons.log.disk, anchor, parts, count);
        rj_counter_add(&store->checkpoints, err == RJ_OK);
    }
    if (err != RJ_OK) {
        rj_report(RJ_WARNING, "cannot write a checkpoint (%s)", rj_err_text(err));
    }
    store->checkpointed = anchor->next;
    store->anchored_at = anchor->position;
}

void rj_store_write_checkpoint(struct rj_store *store, const struct rj_flush *anchor)
{
    struct rj_commons *commons = &store->commons;
    unsigned count = commons->settings.shard_count;
    struct rj_slice parts[RJ_MAX_SHARDS] = {0};
    enum rj_err err = RJ_OK;
    for (unsigned i = 0; i < count; i++) {
        parts[i] = rj_builder_slice(&commons->shards[i]->checkpoint);
        err = commons->shards[i]->checkpoint.failed ? RJ_ERR_NO_MEMORY : err;
    }
    write_parts(store, anchor, parts, count, err);
    for (unsigned i = 0; i < count; i++) {
        rj_builder_fini(&commons->shards[i]->checkpoint);
    }
}

/* Followers are to do as this store has done, once they have what is committed now. */
static void tell_followers(struct rj_store *store, enum rj_decree_kind kind)
{
    if (store->role != RJ_STORE_LEADS) {
        return;
    }
    struct rj_builder contents = rj_builder_growing();
    if (kind == RJ_DECREE_RECLAIM) {
        rj_retention_put_verdict(&store->retention, &contents);
    }
    if (!contents.failed) {
        rj_decrees_post(&store->decrees, kind, atomic_load(&store->commons.log.durable), &contents);
        rj_log_ring_users(&store->commons.log);
    }
    rj_builder_fini(&contents);
}

static unsigned checkpoint_step(struct rj_store *store)
{
    struct rj_commons *commons = &store->commons;
    struct rj_log *log = &commons->log;
    uint64_t durable = atomic_load(&log->durable);
    if (!store->checkpointing) {
        store->checkpointing =
            durable - store->checkpointed >= commons->settings.checkpoint_bytes ||
            store->anchored_at < store->retention.trimmed;
        if (store->checkpointing) {
            atomic_store(&log->checkpoint_wanted, true);
            rj_doorbell_ring(log->writer_bell);
        }
        return 0;
    }
    if (atomic_load(&log->checkpoint_wanted)) {
        return 0;
    }
    uint64_t at = atomic_load(&log->checkpoint_at);
    for (unsigned i = 0; i < commons->settings.shard_count; i++) {
        /* Acquires the shard's `checkpoint`. */
        if (atomic_load(&commons->shards[i]->saved_at) != at ||
            atomic_load(&log->durable) < commons->shards[i]->checkpoint_needs) {
            return 0;
        }
    }
    rj_store_write_checkpoint(store, &log->checkpoint_anchor);
    store->checkpointing = false;
    tell_followers(store, RJ_DECREE_CHECKPOINT);
    return 1;
}

static unsigned retention_step(struct rj_store *store, struct rj_time now)
{
    struct rj_retention *retention = &store->retention;
    bool was_reclaiming = retention->phase == RJ_RETENTION_RECLAIMING;
    unsigned work = rj_retention_step(retention, now);
    if (!was_reclaiming && retention->phase == RJ_RETENTION_RECLAIMING) {
        atomic_store(&store->reclaimed, retention->trimmed);
        tell_followers(store, RJ_DECREE_RECLAIM);
    }
    return work;
}

static unsigned decide(struct rj_store *store, struct rj_time now)
{
    unsigned work = retention_step(store, now);
    rj_space_set_refusing(&store->space, !rj_retention_is_hopeful(&store->retention));
    work += checkpoint_step(store);
    for (unsigned i = 0; i < store->commons.settings.shard_count; i++) {
        work += rj_rescan_step(store->commons.shards[i], &store->space);
    }
    return work;
}

static void copy_checkpoint(struct rj_store *store, struct rj_slice image)
{
    struct rj_flush anchor;
    struct rj_slice entries;
    if (rj_checkpoint_parse(image, &anchor, &entries) == RJ_OK &&
        anchor.next > store->checkpointed) {
        write_parts(store, &anchor, &entries, 1, RJ_OK);
    }
}

static unsigned obey(struct rj_store *store, struct rj_time now)
{
    struct rj_log *log = &store->commons.log;
    unsigned work = 0;
    if (store->retention.phase == RJ_RETENTION_RECLAIMING) {
        work += rj_retention_step(&store->retention, now);
    }
    for (unsigned kind = 0; kind < RJ_DECREE_KINDS; kind++) {
        struct rj_decree *decree = &store->obeyed[kind];
        bool is_ready = kind != RJ_DECREE_RECLAIM || store->retention.phase == RJ_RETENTION_IDLE;
        if (is_ready &&
            rj_decrees_read(&store->decrees, kind, atomic_load(&log->durable), decree)) {
            struct rj_slice contents = rj_builder_slice(&decree->contents);
            if (kind == RJ_DECREE_CHECKPOINT) {
                copy_checkpoint(store, contents);
            } else {
                rj_retention_take_verdict(&store->retention, contents);
            }
            rj_builder_fini(&decree->contents);
            work++;
        }
    }
    return work;
}

unsigned rj_store_maintain(struct rj_store *store, struct rj_time now)
{
    if (atomic_load(&store->commons.log.failed)) {
        return 0;
    }
    rj_key_index_tend(&store->key_index, &store->space.segments, store->space.freed_bytes);
    store->space.index_bytes = rj_counter_read(&store->key_index.file_bytes);
    unsigned work = rj_space_step(&store->space);
    if (store->role == RJ_STORE_FOLLOWS) {
        rj_space_set_refusing(&store->space, false); /* Or a full one would stall in silence. */
        return work + obey(store, now);
    }
    /* Nothing may come to rely on a part of the log that a later leader could cut. */
    return atomic_load(&store->in_doubt) ? work : work + decide(store, now);
}
