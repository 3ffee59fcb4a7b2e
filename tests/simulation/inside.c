#include "tests/simulation/inside.h"

#include "store/log/segments.h"
#include "store/log/writer.h"
#include "store/shard/internal.h"
#include "store/store.h"

static struct rj_commons *commons(void)
{
    return rj_store_shard(world.broker->store, 0)->commons;
}

uint64_t inside_unsynced_end(void)
{
    return commons()->settings.sync == RJ_SYNC_INTERVAL ? atomic_load(&commons()->log.committed)
                                                        : 0;
}

bool inside_is_durable(uint64_t position)
{
    /* The committed mark may include the header of a flush that has no entries yet. */
    return position <= atomic_load(&commons()->log.durable) + RJ_FLUSH_BYTES;
}

const struct rj_flush *inside_last_flush(void)
{
    return rj_writer_last_flush(rj_store_writer(world.broker->store));
}

bool inside_peek(uint64_t position, void *data, size_t bytes)
{
    return inside_peek_on(world.broker->disk, position, data, bytes);
}

bool inside_peek_on(struct rj_test_disk *disk, uint64_t position, void *data, size_t bytes)
{
    uint64_t at = position % world.broker->store_settings.segment_bytes;
    char name[RJ_FILE_NAME_BYTES];
    bool found = rj_test_disk_has(disk, rj_segment_name(position - at, name));
    if (found) {
        rj_test_disk_peek(disk, name, at, data, bytes);
    }
    return found;
}

uint64_t inside_trimmed(void)
{
    return commons()->trimmed;
}

uint64_t inside_housekeeping(void)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < commons()->settings.shard_count; i++) {
        const struct rj_shard *shard = commons()->shards[i];
        sum += atomic_load(&shard->saved_at) + atomic_load(&shard->sweep.answered);
    }
    return sum;
}

uint64_t inside_topic_id(const char *name)
{
    const struct rj_object *topic =
        rj_catalog_find(&commons()->catalog, RJ_TOPIC, rj_slice_of_text(name));
    return topic != NULL ? topic->id : 0;
}

const struct rj_queue *inside_queue(uint64_t key)
{
    return rj_shard_find_queue(
        commons()->shards[rj_key_shard(key, commons()->settings.shard_count)], key);
}

static void take_sample(struct rj_sample_sink *sink, const struct rj_sample *sample)
{
    static const struct {
        const char *name;
        uint64_t *sum;
    } wanted[] = {
        {"ramjet_checkpoints_total", &tally.checkpoints},
        {"ramjet_timers_fired_total", &tally.timers_fired},
        {"ramjet_timer_moves_total", &tally.timers_moved},
        {"ramjet_transactions_abandoned_total", &tally.transactions_abandoned},
        {"ramjet_unread_messages_dropped_total", &tally.dropped_unread},
    };
    (void)sink;
    for (size_t i = 0; i < RJ_COUNT_OF(wanted); i++) {
        *wanted[i].sum += strcmp(sample->name, wanted[i].name) == 0 ? (uint64_t)sample->value : 0;
    }
}

void inside_tally(const struct rj_store *store)
{
    rj_store_collect(store, &(struct rj_sample_sink){take_sample});
}
