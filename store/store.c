#include "store/store.h"

#include <inttypes.h>

#include "codec/base/random.h"
#include "store/base/array.h"
#include "store/keys/indexer.h"
#include "store/log/writer.h"
#include "store/os/report.h"
#include "store/upkeep/checkpoint.h"
#include "store/upkeep/rescan.h"
#include "store/upkeep/retention.h"

struct rj_store {
    struct rj_commons commons;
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
    struct rj_counter damaged_ranges;
};

struct opening {
    struct rj_replay replay;
    struct rj_store *store;
    struct {
        struct damage {
            uint64_t start;
            uint64_t end;
        } * items;
        size_t count;
        size_t capacity;
    } damage;
};

static enum rj_err replay_entry(struct rj_replay *replay, const struct rj_entry *entry)
{
    struct rj_commons *commons = &RJ_CONTAINER_OF(replay, struct opening, replay)->store->commons;
    rj_rcu_reclaim(commons->catalog.rcu);
    return rj_shard_apply(commons->shards[rj_entry_shard(entry, commons->settings.shard_count)],
                          entry);
}

static void note_damage(struct rj_replay *replay, uint64_t start, uint64_t end)
{
    struct opening *opening = RJ_CONTAINER_OF(replay, struct opening, replay);
    size_t count = opening->damage.count;
    if (count > 0 && opening->damage.items[count - 1].end == start) {
        opening->damage.items[count - 1].end = end;
    } else if (RJ_ARRAY_MAKE_ROOM(&opening->damage)) {
        opening->damage.items[opening->damage.count++] = (struct damage){start, end};
    }
}

/* Only the end of the replay shows which gaps are retention's own. */
static void report_damage(struct opening *opening, uint64_t segment_bytes)
{
    struct rj_store *store = opening->store;
    for (size_t i = 0; i < opening->damage.count; i++) {
        struct damage damage = opening->damage.items[i];
        if (damage.end > store->commons.trimmed) {
            uint64_t start = rj_max(damage.start, store->commons.trimmed);
            char name[RJ_FILE_NAME_BYTES];
            rj_counter_add(&store->damaged_ranges, 1);
            rj_report(RJ_ERROR,
                      "the log is damaged in the %" PRIu64 " bytes from byte %" PRIu64
                      " of \"%s\"; the intact entries there, and all later ones, are kept",
                      damage.end - start, start % segment_bytes,
                      rj_segment_name(rj_align_down(start, segment_bytes), name));
        }
    }
}

static enum rj_err replay(struct rj_store *store, struct rj_scan *scan, struct rj_flush *last)
{
    struct opening opening = {.replay = {replay_entry, note_damage}, .store = store};
    *last = (struct rj_flush){
        .next = scan->segments->items[0].base,
        .segment_bytes = scan->segment_bytes,
        .salt = scan->salt,
    };
    enum rj_err err = rj_checkpoint_load(scan, &opening.replay, last);
    if (err == RJ_OK) {
        store->checkpointed = last->next;
        store->anchored_at = last->position;
    } else if (err == RJ_ERR_NOT_FOUND) {
        note_damage(&opening.replay, 0, last->next);
    }
    if (err == RJ_OK || err == RJ_ERR_NOT_FOUND) {
        err = rj_recovery_replay(scan, &opening.replay, last);
    }
    if (err == RJ_OK) {
        report_damage(&opening, scan->segment_bytes);
    }
    free(opening.damage.items);
    return err;
}

static enum rj_err recover(struct rj_store *store, struct rj_disk *disk, uint64_t seed,
                           struct rj_flush *last)
{
    struct rj_segments *segments = &store->space.segments;
    struct rj_scan scan = {
        .disk = disk,
        .segments = segments,
        .mode = RJ_OPEN_RECOVER,
        .segment_bytes = store->commons.settings.segment_bytes,
        /* With its top bit set no stamp is zero, so holes never look like entries. */
        .salt = rj_mix(seed) | UINT64_C(1) << 63,
    };
    enum rj_err err = rj_segments_load(segments, disk);
    if (err != RJ_OK || (err = rj_scan_init(&scan)) != RJ_OK) {
        return err;
    }
    err = rj_recovery_identify(&scan);
    rj_scan_forget(&scan);
    if (err == RJ_ERR_NOT_FOUND) {
        err = rj_recovery_create(&scan, segments);
    }
    if (err == RJ_OK) {
        err = replay(store, &scan, last);
    }
    rj_scan_fini(&scan);
    return err;
}

static uint64_t fit_segments(uint64_t max_bytes, uint64_t segment_bytes)
{
    if (max_bytes > 0 && max_bytes < RJ_MIN_SEGMENTS * segment_bytes) {
        max_bytes = RJ_MIN_SEGMENTS * segment_bytes;
        rj_report(RJ_WARNING, "store.max_size is raised to %" PRIu64 " MiB, to hold %d segments",
                  max_bytes / RJ_MIB, RJ_MIN_SEGMENTS);
    }
    return max_bytes;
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
    settings->max_bytes = fit_segments(settings->max_bytes, last->segment_bytes);
    enum rj_err err = rj_log_init(&commons->log, settings, disk, last, now);
    if (err == RJ_OK) {
        err = rj_writer_create(&commons->log, settings, last, &store->writer);
    }
    rj_catalog_forget_before(&commons->catalog, commons->trimmed);
    for (unsigned i = 0; err == RJ_OK && i < settings->shard_count; i++) {
        err = rj_shard_resume(commons->shards[i]);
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

static void destroy(struct rj_store *store)
{
    struct rj_commons *commons = &store->commons;
    for (unsigned i = 0; i < commons->settings.shard_count && commons->shards[i] != NULL; i++) {
        rj_shard_destroy(commons->shards[i]);
    }
    if (store->writer != NULL) {
        rj_writer_destroy(store->writer);
    }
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

enum rj_err rj_store_open(const struct rj_store_settings *settings, struct rj_disk *disk,
                          uint64_t seed, struct rj_time now, struct rj_store **out)
{
    struct rj_store *store = aligned_alloc(_Alignof(struct rj_store), sizeof *store);
    if (store == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    memset(store, 0, sizeof *store);
    struct rj_commons *commons = &store->commons;
    commons->settings = *settings;
    enum rj_err err = rj_rcu_create(&store->rcu);
    if (err == RJ_OK) {
        rj_catalog_init(&commons->catalog, store->rcu, seed, settings->max_topics,
                        settings->max_groups);
    }
    for (unsigned i = 0; err == RJ_OK && i < settings->shard_count; i++) {
        err = rj_shard_create(commons, i, &commons->shards[i]);
    }
    struct rj_flush last;
    if (err == RJ_OK && (err = recover(store, disk, seed, &last)) == RJ_OK) {
        err = resume(store, disk, &last, now);
    }
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "cannot open the store: %s",
                  err == RJ_ERR_UNSUPPORTED ? "a newer release of Ramjet wrote it"
                                            : rj_err_text(err));
        destroy(store);
        return err;
    }
    *out = store;
    return RJ_OK;
}

void rj_store_set_janitor_bell(struct rj_store *store, struct rj_doorbell *bell)
{
    store->commons.log.janitor_bell = bell;
}

struct rj_shard *rj_store_shard(struct rj_store *store, unsigned number)
{
    return store->commons.shards[number];
}

struct rj_writer *rj_store_writer(struct rj_store *store)
{
    return store->writer;
}

const struct rj_catalog *rj_store_catalog(const struct rj_store *store)
{
    return &store->commons.catalog;
}

struct rj_key_index *rj_store_key_index(struct rj_store *store)
{
    return &store->key_index;
}

static uint64_t read_bytes(const struct rj_commons *commons)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < commons->settings.shard_count; i++) {
        sum += rj_reader_disk_bytes(commons->shards[i]->reader);
    }
    return sum;
}

uint64_t rj_store_index_keys(struct rj_store *store, struct rj_time now)
{
    const struct rj_log *log = &store->commons.log;
    uint64_t traffic_bytes = atomic_load(&log->durable) + read_bytes(&store->commons);
    return store->indexer != NULL ? rj_indexer_step(store->indexer, now.mono_ns, traffic_bytes)
                                  : RJ_NEVER;
}

/* Writes what the shards have saved. A failure only makes the next start slower. */
static void write_checkpoint(struct rj_store *store, struct rj_anchor anchor)
{
    struct rj_commons *commons = &store->commons;
    unsigned count = commons->settings.shard_count;
    struct rj_slice parts[RJ_MAX_SHARDS] = {0};
    enum rj_err err = RJ_OK;
    for (unsigned i = 0; i < count; i++) {
        parts[i] = rj_builder_slice(&commons->shards[i]->checkpoint);
        err = commons->shards[i]->checkpoint.failed ? RJ_ERR_NO_MEMORY : err;
    }
    if (err == RJ_OK) {
        err = rj_checkpoint_write(commons->log.disk, anchor, parts, count);
        rj_counter_add(&store->checkpoints, err == RJ_OK);
    }
    if (err != RJ_OK) {
        rj_report(RJ_WARNING, "cannot write a checkpoint (%s)", rj_err_text(err));
    }
    for (unsigned i = 0; i < count; i++) {
        rj_builder_fini(&commons->shards[i]->checkpoint);
    }
    store->checkpointed = anchor.next;
    store->anchored_at = anchor.position;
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
    write_checkpoint(
        store, (struct rj_anchor){log->salt, log->run, atomic_load(&log->checkpoint_anchor), at});
    store->checkpointing = false;
    return 1;
}

unsigned rj_store_maintain(struct rj_store *store, struct rj_time now)
{
    if (rj_store_failed(store)) {
        return 0;
    }
    rj_key_index_tend(&store->key_index, &store->space.segments, store->space.freed_bytes);
    store->space.index_bytes = rj_counter_read(&store->key_index.file_bytes);
    unsigned work = rj_space_step(&store->space);
    work += rj_retention_step(&store->retention, now);
    rj_space_set_refusing(&store->space, !rj_retention_is_hopeful(&store->retention));
    work += checkpoint_step(store);
    for (unsigned i = 0; i < store->commons.settings.shard_count; i++) {
        work += rj_rescan_step(store->commons.shards[i], &store->space);
    }
    return work;
}

bool rj_store_failed(const struct rj_store *store)
{
    return atomic_load(&store->commons.log.failed);
}

void rj_store_retune(struct rj_store *store, const struct rj_store_settings *settings)
{
    struct rj_commons *commons = &store->commons;
    commons->settings.max_bytes = fit_segments(settings->max_bytes, commons->log.segment_bytes);
    commons->settings.min_free_bytes = settings->min_free_bytes;
    commons->settings.when_full = settings->when_full;
    commons->settings.retention_ms = settings->retention_ms;
    commons->settings.group_patience_ms = settings->group_patience_ms;
    commons->settings.checkpoint_bytes = settings->checkpoint_bytes;
    commons->settings.key_index_bytes_per_s = settings->key_index_bytes_per_s;
    rj_catalog_set_limits(&commons->catalog, settings->max_topics, settings->max_groups);
}

double rj_store_fullness(const struct rj_store *store)
{
    const struct rj_store_settings *settings = &store->commons.settings;
    struct rj_disk *disk = store->commons.log.disk;
    uint64_t used = rj_counter_read(&store->space.used_bytes);
    uint64_t room = 0;
    if (disk->free_bytes(disk, &room) != RJ_OK) {
        return 1;
    }
    room -= rj_min(room, settings->min_free_bytes);
    uint64_t max_bytes = settings->max_bytes;
    if (max_bytes > 0) {
        room = rj_min(room, max_bytes - rj_min(used, max_bytes));
    }
    return room > 0 ? (double)used / (double)(used + room) : 1;
}

void rj_store_collect(const struct rj_store *store, struct rj_sample_sink *sink)
{
    const struct rj_commons *commons = &store->commons;
    unsigned shard_count = commons->settings.shard_count;
    uint64_t sum = 0;
#define X(member, name, help)                                \
    sum = 0;                                                 \
    for (unsigned i = 0; i < shard_count; i++) {             \
        sum += rj_counter_read(&commons->shards[i]->member); \
    }                                                        \
    rj_sample_put(sink, name, help, sum);
    RJ_SHARD_COUNTERS(X)
#undef X
    rj_sample_put(sink, "ramjet_log_read_bytes_total", "Bytes of the log read from the disk.",
                  read_bytes(commons));
    rj_key_index_collect(&store->key_index, sink);
    rj_writer_collect(store->writer, sink);
    rj_sample_put(sink, "ramjet_log_durable_position", "How much log is on the disk, ever.",
                  atomic_load(&commons->log.durable));
    rj_sample_put(sink, "ramjet_log_damaged_ranges", "Damaged parts of the log found at start.",
                  rj_counter_read(&store->damaged_ranges));
    rj_sample_put(sink, "ramjet_store_bytes", "Disk space that the log and the key index take.",
                  rj_counter_read(&store->space.used_bytes));
    rj_sample_put(sink, "ramjet_store_full", "1 while the log cannot grow.",
                  atomic_load(&commons->log.refusal) != RJ_OK);
    rj_sample_put(sink, "ramjet_checkpoints_total", "Checkpoints written.",
                  rj_counter_read(&store->checkpoints));
    rj_sample_put(sink, "ramjet_topics", "Topics.",
                  rj_counter_read(&commons->catalog.counts[RJ_TOPIC]));
    rj_sample_put(sink, "ramjet_groups", "Consumer groups.",
                  rj_counter_read(&commons->catalog.counts[RJ_GROUP]));
}

void rj_store_close(struct rj_store *store)
{
    struct rj_commons *commons = &store->commons;
    const struct rj_flush *last = rj_writer_last_flush(store->writer);
    bool sealed = !rj_store_failed(store) && last->next > store->checkpointed &&
                  atomic_load(&commons->log.head) == last->next + RJ_FLUSH_BYTES;
    if (sealed) {
        for (unsigned i = 0; i < commons->settings.shard_count; i++) {
            (void)rj_shard_apply_committed(commons->shards[i]);
            rj_shard_save(commons->shards[i]);
        }
        write_checkpoint(store,
                         (struct rj_anchor){last->salt, last->run, last->position, last->next});
    }
    destroy(store);
}
