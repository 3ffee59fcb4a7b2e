#include "store/store.h"

#include "store/internal.h"
#include "store/keys/indexer.h"
#include "store/log/writer.h"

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
    return atomic_load(&store->commons.log.failed) && !atomic_load(&store->abandoned);
}

void rj_store_retune(struct rj_store *store, const struct rj_store_settings *settings)
{
    struct rj_commons *commons = &store->commons;
    commons->settings.max_bytes =
        rj_store_fit_segments(settings->max_bytes, commons->log.segment_bytes);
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
    if (store->writer != NULL) {
        rj_writer_collect(store->writer, sink);
    } else {
        rj_scribe_collect(&store->scribe, sink);
    }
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
    const struct rj_flush *last =
        store->role == RJ_STORE_ALONE ? rj_writer_last_flush(store->writer) : NULL;
    bool sealed = last != NULL && !rj_store_failed(store) && last->next > store->checkpointed &&
                  atomic_load(&commons->log.head) == last->next + RJ_FLUSH_BYTES;
    if (sealed) {
        for (unsigned i = 0; i < commons->settings.shard_count; i++) {
            (void)rj_shard_apply_committed(commons->shards[i]);
            rj_shard_save(commons->shards[i]);
        }
        rj_store_write_checkpoint(store, last);
    }
    rj_store_discard(store);
}
