/* Recovers a store and makes it ready for its role, and takes it apart again. */
#include <inttypes.h>

#include "codec/base/random.h"
#include "store/internal.h"
#include "store/keys/indexer.h"
#include "store/log/writer.h"
#include "store/os/report.h"
#include "store/replica/membership.h"
#include "store/upkeep/checkpoint.h"
#include "store/upkeep/repair.h"

struct opening {
    const struct rj_store_settings *settings;
    struct rj_disk *disk;
    struct rj_store_terms terms;
    struct rj_repair *repair; /* NULL for a plain start. */
    struct rj_damage damage;
    struct rj_flush last;
    struct rj_store *store;
};

static enum rj_err replay(struct opening *opening, struct rj_scan *scan)
{
    struct rj_store *store = opening->store;
    struct rj_flush *last = &opening->last;
    struct rj_damage *damage = &opening->damage;
    rj_damage_begin(damage, &store->commons);
    damage->salt = scan->salt;
    *last = (struct rj_flush){
        .next = scan->segments->items[0].base,
        .segment_bytes = scan->segment_bytes,
        .salt = scan->salt,
    };
    enum rj_err err = rj_checkpoint_load(scan, &damage->replay, last);
    if (err == RJ_OK) {
        store->checkpointed = last->next;
        store->anchored_at = last->position;
    } else if (err == RJ_ERR_NOT_FOUND) {
        damage->replay.damaged(&damage->replay, 0, last->next);
    } else {
        return err;
    }
    err = rj_recovery_replay(scan, &damage->replay, last);
    if (err != RJ_OK) {
        return err;
    }
    return store->commons.trimmed > last->next ? RJ_ERR_MALFORMED : damage->found.err;
}

static enum rj_err recover(struct opening *opening)
{
    struct rj_store *store = opening->store;
    struct rj_disk *disk = opening->disk;
    struct rj_segments *segments = &store->space.segments;
    struct rj_scan scan = {
        .disk = disk,
        .segments = segments,
        .mode = RJ_OPEN_RECOVER,
        .segment_bytes = store->commons.settings.segment_bytes,
        /* With its top bit set no stamp is zero, so holes never look like entries. */
        .salt = rj_mix(opening->terms.seed) | UINT64_C(1) << 63,
    };
    /* This run builds on which files are there, so a power cut must not change that. */
    enum rj_err err = disk->sync_directory(disk);
    if (err != RJ_OK || (err = rj_segments_load(segments, disk)) != RJ_OK ||
        (err = rj_scan_init(&scan)) != RJ_OK) {
        return err;
    }
    err = rj_recovery_identify(&scan);
    rj_scan_forget(&scan);
    if (err == RJ_ERR_NOT_FOUND && opening->terms.creates) {
        err = rj_recovery_create(&scan, segments);
    }
    if (err == RJ_OK) {
        err = replay(opening, &scan);
    }
    rj_scan_fini(&scan);
    return err;
}

uint64_t rj_store_fit_segments(uint64_t max_bytes, uint64_t segment_bytes)
{
    if (max_bytes > 0 && max_bytes < RJ_MIN_SEGMENTS * segment_bytes) {
        max_bytes = RJ_MIN_SEGMENTS * segment_bytes;
        rj_report(RJ_WARNING, "store.max_size is raised to %" PRIu64 " MiB, to hold %d segments",
                  max_bytes / RJ_MIB, RJ_MIN_SEGMENTS);
    }
    return max_bytes;
}

static enum rj_err start_writing(struct rj_store *store)
{
    struct rj_commons *commons = &store->commons;
    enum rj_err err =
        rj_writer_create(&commons->log, &commons->settings, &store->last, &store->writer);
    for (unsigned i = 0; err == RJ_OK && i < commons->settings.shard_count; i++) {
        err = rj_shard_resume(commons->shards[i]);
    }
    return err;
}

/* The replay has checked the log and built the catalog. The queues it would only let go stale. */
static enum rj_err start_following(struct rj_store *store)
{
    struct rj_commons *commons = &store->commons;
    enum rj_err err = rj_scribe_init(&store->scribe, &commons->log);
    for (unsigned i = 0; err == RJ_OK && i < commons->settings.shard_count; i++) {
        struct rj_shard *empty = NULL;
        if ((err = rj_shard_create(commons, i, &empty)) == RJ_OK) {
            rj_shard_destroy(commons->shards[i]);
            commons->shards[i] = empty;
            rj_shard_wind_down(empty);
        }
    }
    return err;
}

/* Until a quorum says otherwise. */
static void await_group(struct rj_store *store)
{
    struct rj_log *log = &store->commons.log;
    log->replicated = 0;
    log->barred = log->standing = RJ_ERR_NOT_LEADER;
    store->in_doubt = true;
    store->reclaimed = store->commons.trimmed;
    store->settled_before = rj_max(store->checkpointed, store->commons.trimmed);
    if (store->role == RJ_STORE_LEADS && store->checkpointed > 0) {
        rj_decrees_post(&store->decrees, RJ_DECREE_CHECKPOINT, store->checkpointed,
                        &(struct rj_builder){0});
    }
}

static enum rj_err resume(struct rj_store *store, struct rj_disk *disk, const struct rj_flush *last,
                          struct rj_time now)
{
    struct rj_commons *commons = &store->commons;
    struct rj_store_settings *settings = &commons->settings;
    if (last->segment_bytes != settings->segment_bytes) {
        rj_report(RJ_INFO, "this store keeps the segments of %" PRIu64 " MiB that it began with",
                  last->segment_bytes / RJ_MIB);
    }
    settings->max_bytes = rj_store_fit_segments(settings->max_bytes, last->segment_bytes);
    enum rj_err err = rj_log_init(&commons->log, settings, disk, last, now);
    rj_catalog_forget_before(&commons->catalog, commons->trimmed);
    store->last = *last;
    if (store->role != RJ_STORE_ALONE) {
        await_group(store);
    }
    if (err == RJ_OK) {
        err = store->role == RJ_STORE_FOLLOWS ? start_following(store) : start_writing(store);
    }
    if (err == RJ_OK) {
        err = rj_key_index_init(&store->key_index, &commons->log, settings, &store->space.segments);
    }
    if (err == RJ_OK && settings->key_index) {
        err = rj_indexer_create(&store->key_index, &store->indexer);
    }
    if (err != RJ_OK) {
        return err;
    }
    rj_space_init(&store->space, &commons->log, settings, store->space.segments);
    rj_retention_init(&store->retention, commons, &store->space);
    while (rj_space_step(&store->space) > 0) {
    }
    return RJ_OK;
}

void rj_store_discard(struct rj_store *store)
{
    struct rj_commons *commons = &store->commons;
    for (unsigned i = 0; i < commons->settings.shard_count && commons->shards[i] != NULL; i++) {
        rj_shard_destroy(commons->shards[i]);
    }
    if (store->writer != NULL) {
        rj_writer_destroy(store->writer);
    }
    if (store->scribe.log != NULL) {
        rj_scribe_fini(&store->scribe);
    }
    rj_decrees_fini(&store->decrees);
    rj_hearsay_fini(&commons->hearsay);
    rj_indexer_destroy(store->indexer);
    rj_key_index_fini(&store->key_index);
    rj_retention_fini(&store->retention);
    rj_space_fini(&store->space);
    rj_log_fini(&commons->log);
    if (store->rcu != NULL) {
        rj_catalog_fini(&commons->catalog);
        rj_rcu_destroy(store->rcu);
    }
    free(store);
}

/* Leaves a store for the caller to destroy, if it got as far as that. */
static enum rj_err create_and_recover(struct opening *opening)
{
    const struct rj_store_settings *settings = opening->settings;
    struct rj_store *store = opening->store =
        aligned_alloc(_Alignof(struct rj_store), sizeof *store);
    if (store == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memset(store, 0, sizeof *store);
    struct rj_commons *commons = &store->commons;
    commons->settings = *settings;
    store->role = opening->terms.role;
    rj_decrees_init(&store->decrees);
    rj_hearsay_init(&commons->hearsay);
    enum rj_err err = rj_rcu_create(&store->rcu);
    if (err == RJ_OK) {
        rj_catalog_init(&commons->catalog, store->rcu, opening->terms.seed, settings->max_topics,
                        settings->max_groups);
        commons->catalog.max_bytes = settings->catalog_bytes;
    }
    for (unsigned i = 0; err == RJ_OK && i < settings->shard_count; i++) {
        err = rj_shard_create(commons, i, &commons->shards[i]);
    }
    return err == RJ_OK ? recover(opening) : err;
}

static enum rj_err open_store(struct opening *opening, struct rj_time now)
{
    struct rj_damage *damage = &opening->damage;
    enum rj_err err = create_and_recover(opening);
    if (err == RJ_OK && rj_damage_needs_mending(damage)) {
        rj_store_discard(opening->store);
        err = create_and_recover(opening);
    }
    if (err == RJ_OK) {
        opening->store->damage = rj_damage_report(damage, opening->last.segment_bytes);
        if (opening->store->damage.ranges > 0) {
            opening->store->damaged_before =
                damage->found.ranges.items[damage->found.ranges.count - 1].end;
        }
        err = opening->repair != NULL
                  ? rj_repair_prepare(damage, opening->last.next, opening->repair)
                  : rj_damage_judge(damage);
    }
    if (err == RJ_OK && (err = rj_damage_fence(damage)) == RJ_OK) {
        err = resume(opening->store, opening->disk, &opening->last, now);
    }
    if (err == RJ_OK && opening->repair != NULL && opening->repair->needed) {
        err = rj_repair_carry_out(damage, opening->store->writer, opening->repair);
    }
    rj_damage_fini(damage);
    if (err != RJ_OK && opening->store != NULL) {
        rj_store_discard(opening->store);
    }
    return err;
}

enum rj_err rj_store_open_on(struct rj_store_terms terms, const struct rj_store_settings *settings,
                             struct rj_disk *disk, struct rj_time now, struct rj_store **out)
{
    struct opening opening = {.settings = settings, .disk = disk, .terms = terms};
    enum rj_err err = open_store(&opening, now);
    if (err != RJ_OK && (err != RJ_ERR_NOT_FOUND || terms.creates)) {
        rj_report(RJ_ERROR, "cannot open the store: %s",
                  err == RJ_ERR_UNSUPPORTED ? "a newer release of Ramjet wrote it"
                                            : rj_err_text(err));
    }
    if (err != RJ_OK) {
        return err;
    }
    *out = opening.store;
    return RJ_OK;
}

/* What a member wrote on its own would pass for its group's. */
static enum rj_err check_is_alone(struct rj_disk *disk)
{
    struct rj_membership membership = {0};
    enum rj_err err = rj_membership_load(disk, &membership);
    if (err == RJ_OK && membership.fitness == RJ_FIT_FOR_NOTHING) {
        rj_report(RJ_ERROR,
                  "the store is an unfinished copy from a replica group; set cluster.etcd to "
                  "have it copied again, or empty store.dir");
        return RJ_ERR_DENIED;
    }
    if (err == RJ_OK && membership.group_id != 0) {
        rj_report(RJ_ERROR, "the store belongs to a replica group; set cluster.etcd, or delete its "
                            "file \"" RJ_MEMBERSHIP_NAME "\" to take it out of the group for good");
        return RJ_ERR_DENIED;
    }
    return err == RJ_ERR_NOT_FOUND ? RJ_OK : err;
}

enum rj_err rj_store_open(const struct rj_store_settings *settings, struct rj_disk *disk,
                          uint64_t seed, struct rj_time now, struct rj_store **out)
{
    enum rj_err err = check_is_alone(disk);
    struct rj_store_terms terms = {.role = RJ_STORE_ALONE, .creates = true, .seed = seed};
    return err == RJ_OK ? rj_store_open_on(terms, settings, disk, now, out) : err;
}

enum rj_err rj_store_repair(const struct rj_store_settings *settings, struct rj_disk *disk,
                            struct rj_time now, struct rj_repair *repair)
{
    struct opening opening = {.settings = settings, .disk = disk, .repair = repair};
    enum rj_err err = check_is_alone(disk);
    if (err == RJ_OK && (err = open_store(&opening, now)) == RJ_OK) {
        (repair->needed ? rj_store_close : rj_store_discard)(opening.store);
    }
    return err;
}
