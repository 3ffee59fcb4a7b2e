#include "store/store.h"

#include <inttypes.h>

#include "codec/base/random.h"
#include "store/keys/indexer.h"
#include "store/log/writer.h"
#include "store/os/report.h"
#include "store/upkeep/checkpoint.h"
#include "store/upkeep/repair.h"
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
    struct rj_damage_totals damage;
};

struct opening {
    const struct rj_store_settings *settings;
    struct rj_disk *disk;
    uint64_t seed;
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
        .salt = rj_mix(opening->seed) | UINT64_C(1) << 63,
    };
    enum rj_err err = rj_segments_load(segments, disk);
    if (err != RJ_OK || (err = rj_scan_init(&scan)) != RJ_OK) {
        return err;
    }
    err = rj_recovery_identify(&scan);
    rj_scan_forget(&scan);
    if (err == RJ_ERR_NOT_FOUND && opening->repair == NULL) {
        err = rj_recovery_create(&scan, segments);
    }
    if (err == RJ_OK) {
        err = replay(opening, &scan);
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
    enum rj_err err = rj_rcu_create(&store->rcu);
    if (err == RJ_OK) {
        rj_catalog_init(&commons->catalog, store->rcu, opening->seed, settings->max_topics,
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
        destroy(opening->store);
        err = create_and_recover(opening);
    }
    if (err == RJ_OK) {
        opening->store->damage = rj_damage_report(damage, opening->last.segment_bytes);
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
        destroy(opening->store);
    }
    return err;
}

enum rj_err rj_store_open(const struct rj_store_settings *settings, struct rj_disk *disk,
                          uint64_t seed, struct rj_time now, struct rj_store **out)
{
    struct opening opening = {.settings = settings, .disk = disk, .seed = seed};
    enum rj_err err = open_store(&opening, now);
    if (err != RJ_OK) {
        rj_report(RJ_ERROR, "cannot open the store: %s",
                  err == RJ_ERR_UNSUPPORTED ? "a newer release of Ramjet wrote it"
                                            : rj_err_text(err));
        return err;
    }
    *out = opening.store;
    return RJ_OK;
}

enum rj_err rj_store_repair(const struct rj_store_settings *settings, struct rj_disk *disk,
                            struct rj_time now, struct rj_repair *repair)
{
    struct opening opening = {.settings = settings, .disk = disk, .repair = repair};
    enum rj_err err = open_store(&opening, now);
    if (err == RJ_OK) {
        (repair->needed ? rj_store_close : destroy)(opening.store);
    }
    return err;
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
static void write_checkpoint(struct rj_store *store, const struct rj_flush *anchor)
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
    store->checkpointed = anchor->next;
    store->anchored_at = anchor->position;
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
    write_checkpoint(store, &log->checkpoint_anchor);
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

uint64_t rj_store_committed(const struct rj_store *store)
{
    return atomic_load(&store->commons.log.committed);
}

enum rj_err rj_store_standing(const struct rj_store *store)
{
    return atomic_load_explicit(&store->commons.log.standing, memory_order_relaxed);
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

uint64_t rj_store_retention_ms(const struct rj_store *store)
{
    return store->commons.settings.retention_ms;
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
                  store->damage.ranges);
    rj_sample_put(sink, "ramjet_log_damaged_messages",
                  "Offsets that the start found to have lost their messages.",
                  store->damage.messages);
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
        write_checkpoint(store, last);
    }
    destroy(store);
}
