#include "store/upkeep/repair.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/log/writer.h"
#include "store/os/report.h"

/* The roles, on a disk queue that does each write by blocking calls. */
struct workshop {
    struct rj_disk_queue queue;
    struct rj_disk_io *pending; /* Linked by their scratch space. */
    struct rj_commons *commons;
    struct rj_writer *writer;
};

static void submit(struct rj_disk_queue *queue, struct rj_disk_io *io)
{
    struct workshop *shop = RJ_CONTAINER_OF(queue, struct workshop, queue);
    io->scratch[0] = shop->pending;
    shop->pending = io;
}

static void settle(struct workshop *shop)
{
    struct rj_commons *commons = shop->commons;
    struct rj_disk *disk = commons->log.disk;
    for (unsigned work = 1; work > 0;) {
        work = 0;
        for (unsigned i = 0; i < commons->settings.shard_count; i++) {
            work += rj_shard_begin_turn(commons->shards[i], commons->log.started);
            work += rj_shard_end_turn(commons->shards[i]);
        }
        work += rj_writer_step(shop->writer, commons->log.started);
        for (struct rj_disk_io *io; (io = shop->pending) != NULL; work++) {
            shop->pending = io->scratch[0];
            enum rj_err err = disk->write(disk, io->file, io->at, io->data, io->bytes);
            io->done(io, err == RJ_OK ? disk->sync(disk, io->file) : err);
        }
    }
}

static enum rj_err put(struct workshop *shop, struct rj_entry entry)
{
    struct rj_commons *commons = shop->commons;
    struct rj_shard *shard = commons->shards[rj_entry_shard(&entry, commons->settings.shard_count)];
    enum rj_err err = rj_shard_put(shard, RJ_TIER_UPKEEP, entry);
    settle(shop);
    if (err == RJ_ERR_WAIT) {
        /* The log had to roll over first. If that is not enough, there is no further segment. */
        err = rj_shard_put(shard, RJ_TIER_UPKEEP, entry);
        settle(shop);
    }
    if (atomic_load(&commons->log.failed)) {
        return RJ_ERR_IO;
    }
    return err == RJ_ERR_WAIT ? RJ_ERR_DISK_FULL : err;
}

static enum rj_err redefine(struct rj_shard *shard, uint64_t id, const struct rj_definition *is,
                            uint64_t position)
{
    struct rj_entry entry = rj_catalog_entry(id, is, false, shard->object_payload);
    entry.position = position;
    return rj_catalog_apply(&shard->commons->catalog, &entry);
}

/* A start forgets what was last logged before the trim, as deleted. But here its restatement may be
 * what is lost. They get the trim's position, at which no real entry lies. */
static enum rj_err keep_old_objects(struct rj_commons *commons)
{
    enum rj_err err = RJ_OK;
    for (const struct rj_object *object;
         err == RJ_OK && (object = TAILQ_FIRST(&commons->catalog.oldest_first)) != NULL &&
         object->logged_at < commons->trimmed;) {
        err = redefine(commons->shards[0], object->id, &object->is, commons->trimmed);
    }
    return err;
}

/* Nobody may read or write it until an operator says so, since it may have been deleted. */
static enum rj_err rescue(struct rj_shard *shard, uint64_t queue_key, uint64_t log_end)
{
    struct rj_catalog *catalog = &shard->commons->catalog;
    uint64_t id = rj_key_topic(queue_key);
    char name[32];
    (void)snprintf(name, sizeof name, "LOST_%" PRIu64, id);
    const struct rj_object *before = rj_catalog_get(catalog, id);
    uint64_t count =
        rj_max(before != NULL ? before->is.topic.read_queues : 0, rj_key_number(queue_key) + 1);
    struct rj_definition topic = {
        .kind = RJ_TOPIC,
        .name = rj_slice_of_text(name),
        .topic = {.read_queues = count, .write_queues = count},
    };
    return redefine(shard, id, &topic, log_end);
}

enum rj_err rj_repair_prepare(const struct rj_damage *damage, uint64_t log_end,
                              struct rj_repair *repair)
{
    struct rj_commons *commons = damage->commons;
    for (size_t stake = 0; stake < RJ_STAKE_COUNT; stake++) {
        repair->needed |= rj_damage_lost_before(damage, stake) != 0;
    }
    if (rj_damage_lost_before(damage, RJ_STAKE_TIMERS) != 0 && repair->timers == RJ_TIMERS_ASK) {
        rj_report(RJ_ERROR, "any pending timer may be one that was recalled; choose \"--timers "
                            "keep\" to deliver them all, or \"--timers drop\" to deliver none");
        return RJ_ERR_INVALID;
    }
    if (rj_damage_lost_before(damage, RJ_STAKE_CATALOG) == 0) {
        return RJ_OK;
    }
    /* Each lost entry may have taken an id. */
    for (size_t i = 0; i < damage->found.ranges.count; i++) {
        commons->catalog.next_id += damage->found.ranges.items[i].lost[RJ_STAKE_CATALOG];
    }
    enum rj_err err = keep_old_objects(commons);
    for (unsigned i = 0; i < commons->settings.shard_count; i++) {
        for (const struct rj_map_node *node = commons->shards[i]->queues.first;
             err == RJ_OK && node != NULL; node = rj_map_next(node)) {
            if (!rj_key_is_own(node->key) && ((const struct rj_queue *)node)->index.count > 0 &&
                !rj_damage_has_seen(damage, rj_key_topic(node->key))) {
                err = rescue(commons->shards[0], node->key, log_end);
            }
        }
    }
    return err;
}

/* Logs what was kept or rescued, and deletes what a lost entry may have revoked. */
static enum rj_err repair_catalog(struct workshop *shop, uint64_t lost_before,
                                  struct rj_repair *repair)
{
    struct rj_catalog *catalog = &shop->commons->catalog;
    uint64_t run_start = shop->commons->log.run_start;
    enum rj_err err = RJ_OK;
    const struct rj_object *next = NULL;
    for (const struct rj_object *object = TAILQ_FIRST(&catalog->oldest_first);
         err == RJ_OK && object != NULL && object->logged_at <= run_start; object = next) {
        next = TAILQ_NEXT(object, age);
        bool revokes = rj_object_grants(object->is.kind) && object->logged_at < lost_before;
        if (revokes) {
            rj_report(RJ_WARNING,
                      "deleting the account or rights \"%.*s\", which may have been revoked",
                      RJ_SLICE_ARGS(object->is.name));
            repair->revoked_count++;
        } else if (object->logged_at == run_start) {
            rj_report(RJ_WARNING,
                      "the messages of a topic whose name is lost are now in \"%.*s\", which "
                      "nobody may read or write until its permission is set",
                      RJ_SLICE_ARGS(object->is.name));
            repair->rescued_count++;
        } else if (object->logged_at != shop->commons->trimmed) {
            continue;
        } else if (object->is.kind == RJ_TOPIC || object->is.kind == RJ_GROUP) {
            rj_report(RJ_WARNING, "keeping \"%.*s\", which may have been changed or deleted",
                      RJ_SLICE_ARGS(object->is.name));
        }
        err = put(shop, rj_catalog_entry(object->id, &object->is, revokes,
                                         shop->commons->shards[0]->object_payload));
    }
    return err;
}

static enum rj_err drop_timers(struct workshop *shop, struct rj_shard *shard,
                               struct rj_repair *repair)
{
    enum rj_err err = RJ_OK;
    repair->dropped_count += rj_counter_read(&shard->timers_pending);
    for (size_t i = 0; err == RJ_OK && i < shard->timer_queues.count; i++) {
        const struct rj_queue *queue = rj_shard_find_queue(shard, shard->timer_queues.items[i]);
        uint8_t payload[RJ_PROGRESS_PAYLOAD_BYTES];
        err = put(shop, rj_group_progress_entry(
                            queue, &(struct rj_group_progress){.group_id = RJ_TIMER_GROUP},
                            queue->max_offset, payload));
    }
    return err;
}

enum rj_err rj_repair_carry_out(const struct rj_damage *damage, struct rj_writer *writer,
                                struct rj_repair *repair)
{
    struct rj_commons *commons = damage->commons;
    struct workshop shop = {.queue.submit = submit, .commons = commons, .writer = writer};
    rj_writer_set_queue(writer, &shop.queue);
    rj_writer_hurry(writer);
    for (unsigned i = 0; i < commons->settings.shard_count; i++) {
        rj_shard_wind_down(commons->shards[i]);
    }
    enum rj_err err =
        repair_catalog(&shop, rj_damage_lost_before(damage, RJ_STAKE_CATALOG), repair);
    bool drops =
        rj_damage_lost_before(damage, RJ_STAKE_TIMERS) != 0 && repair->timers == RJ_TIMERS_DROP;
    for (unsigned i = 0; drops && err == RJ_OK && i < commons->settings.shard_count; i++) {
        err = drop_timers(&shop, commons->shards[i], repair);
    }
    struct rj_entry done = {
        .kind = RJ_ENTRY_REPAIR,
        .key = commons->catalog.next_id,
        .offset = commons->log.run_start,
    };
    err = err == RJ_OK ? put(&shop, done) : err;
    rj_writer_set_queue(writer, NULL);
    return err;
}
