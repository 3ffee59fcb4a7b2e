/* A shard's life, its turn and its table of queues. */
#include "codec/base/assert.h"
#include "store/base/array.h"
#include "store/os/region.h"
#include "store/shard/bookmarks.h"
#include "store/shard/internal.h"
#include "store/shard/room.h"
#include "store/shard/unpack.h"

/* Retention cannot go on without the shards, so the room that it promises may never come. */
#define WIND_DOWN_PATIENCE_NS (2 * RJ_NS_PER_S)

enum rj_err rj_shard_create(struct rj_commons *commons, unsigned number, struct rj_shard **out)
{
    struct rj_shard *shard = calloc(1, sizeof *shard);
    if (shard == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    shard->commons = commons;
    shard->log = &commons->log;
    shard->user = &commons->log.users[number];
    shard->number = number;
    shard->recall_ns = shard->give_up_ns = RJ_NEVER;
    shard->checkpoint = rj_builder_growing();
    TAILQ_INIT(&shard->lending.lapsed);
    TAILQ_INIT(&shard->producers.oldest_first);
    STAILQ_INIT(&shard->staged);
    STAILQ_INIT(&shard->written);
    STAILQ_INIT(&shard->refused);
    shard->scratch = rj_region_map(RJ_MAX_APPEND_BYTES, false);
    shard->shortcuts = rj_region_map(sizeof *shard->shortcuts, false);
    if (shard->scratch == NULL || shard->shortcuts == NULL ||
        rj_clockwork_init(&shard->clockwork) != RJ_OK ||
        rj_reader_create(shard->log, shard->user, commons->settings.cache_bytes, &shard->reader) !=
            RJ_OK) {
        rj_shard_destroy(shard);
        return RJ_ERR_NO_MEMORY;
    }
    *out = shard;
    return RJ_OK;
}

void rj_shard_destroy(struct rj_shard *shard)
{
    while (shard->queues.first != NULL) {
        rj_shard_drop_queue(shard, (struct rj_queue *)shard->queues.first);
    }
    if (shard->reader != NULL) {
        rj_reader_destroy(shard->reader);
    }
    if (shard->scratch != NULL) {
        rj_region_unmap(shard->scratch, RJ_MAX_APPEND_BYTES);
    }
    rj_region_unmap(shard->shortcuts, sizeof *shard->shortcuts);
    rj_producers_fini(shard);
    rj_unpacker_destroy(shard->unpacker);
    rj_clockwork_fini(&shard->clockwork);
    rj_builder_fini(&shard->checkpoint);
    rj_builder_fini(&shard->echoes.copies);
    rj_index_fini(&shard->rescan.found);
    free(shard->lending.items);
    free(shard->grown.items);
    free(shard->to_spill.items);
    free(shard->timer_queues.items);
    free(shard->sweep.holds.items);
    free(shard);
}

void rj_shard_set_bell(struct rj_shard *shard, struct rj_doorbell *bell)
{
    shard->user->bell = bell;
}

void rj_shard_set_queue(struct rj_shard *shard, struct rj_disk_queue *queue)
{
    rj_reader_set_queue(shard->reader, queue);
}

unsigned rj_shard_begin_turn(struct rj_shard *shard, struct rj_time now)
{
    shard->now = now;
    shard->deadline_ns = RJ_NEVER;
    /* Before applying, so that the shard has applied all that was durable when the order came. */
    uint64_t order_number = atomic_load(&shard->commons->order.number);
    bool reads_ended = rj_reader_begin_turn(shard->reader, now);
    unsigned work = reads_ended;
    work += rj_shard_apply_committed(shard);
    work += rj_shard_finish_mending(shard);
    work += rj_shard_write_echoes(shard);
    if (now.mono_ns >= shard->recall_ns) {
        shard->recall_ns = RJ_NEVER;
        work++;
    }
    if (shard->number == 0) {
        rj_rcu_reclaim(shard->commons->catalog.rcu);
        work += rj_hearsay_apply(shard->commons);
    }
    if (!shard->winding_down) {
        work += rj_shard_spill(shard);
        work += rj_shard_fire_timers(shard, reads_ended);
        work += rj_shard_ring_alarms(shard);
        work += rj_shard_sweep(shard, order_number);
    } else {
        shard->give_up_ns = rj_min(shard->give_up_ns, now.mono_ns + WIND_DOWN_PATIENCE_NS);
    }
    return work;
}

unsigned rj_shard_end_turn(struct rj_shard *shard)
{
    unsigned work = rj_shard_write_staged(shard);
    rj_reader_end_turn(shard->reader);
    return work;
}

void rj_shard_retry_later(struct rj_shard *shard, enum rj_err err)
{
    uint64_t delay_ns = err == RJ_ERR_WAIT ? RJ_RETRY_WAIT_NS : RJ_RETRY_REFUSAL_MS * RJ_NS_PER_MS;
    shard->deadline_ns = rj_min(shard->deadline_ns, shard->now.mono_ns + delay_ns);
}

uint64_t rj_shard_deadline_ns(const struct rj_shard *shard)
{
    return rj_min(rj_min(shard->deadline_ns, shard->recall_ns),
                  rj_reader_deadline_ns(shard->reader));
}

bool rj_shard_is_settled(const struct rj_shard *shard)
{
    bool logged = (shard->reservation_count == 0 && shard->echoes.copies.len == 0) ||
                  atomic_load(&shard->log->failed);
    return logged && STAILQ_EMPTY(&shard->staged) && !rj_reader_is_busy(shard->reader);
}

void rj_shard_wind_down(struct rj_shard *shard)
{
    if (!shard->winding_down && shard->echoes.copies.len > 0) {
        rj_doorbell_ring(shard->user->bell);
    }
    shard->winding_down = true;
}

uint64_t rj_shard_position(const struct rj_shard *shard)
{
    return shard->applied;
}

enum rj_err rj_keys_add(struct rj_keys *keys, uint64_t key)
{
    if (!RJ_ARRAY_MAKE_ROOM(keys)) {
        return RJ_ERR_NO_MEMORY;
    }
    keys->items[keys->count++] = key;
    return RJ_OK;
}

struct rj_queue *rj_shard_find_queue(const struct rj_shard *shard, uint64_t key)
{
    struct rj_queue *queue = rj_shortcut_follow(shard->shortcuts, key);
    return RJ_LIKELY(queue != NULL) ? queue : (struct rj_queue *)rj_map_find(&shard->queues, key);
}

/* For a queue that is about to be written to. */
static struct rj_queue *find_busy_queue(struct rj_shard *shard, uint64_t key)
{
    struct rj_queue *queue = rj_shortcut_follow(shard->shortcuts, key);
    if (RJ_UNLIKELY(queue == NULL) &&
        (queue = (struct rj_queue *)rj_map_find(&shard->queues, key)) != NULL) {
        rj_shortcut_add(shard->shortcuts, queue);
    }
    return queue;
}

struct rj_queue *rj_shard_queue(struct rj_shard *shard, uint64_t key)
{
    struct rj_queue *queue = find_busy_queue(shard, key);
    if (RJ_LIKELY(queue != NULL)) {
        rj_queue_prefetch(queue);
        return queue;
    }
    return rj_key_is_own(key) || rj_shard_has_room(shard) ? rj_shard_ensure_queue(shard, key)
                                                          : NULL;
}

struct rj_queue *rj_shard_ensure_queue(struct rj_shard *shard, uint64_t key)
{
    struct rj_queue *queue = find_busy_queue(shard, key);
    if (RJ_LIKELY(queue != NULL)) {
        return queue;
    }
    RJ_ASSERT(rj_key_shard(key, shard->commons->settings.shard_count) == shard->number);
    if ((queue = rj_queue_create(key)) == NULL) {
        return NULL;
    }
    if (rj_map_add(&shard->queues, &queue->node) != RJ_OK) {
        rj_queue_destroy(queue);
        return NULL;
    }
    rj_counter_add(&shard->queue_count, 1);
    rj_shard_weigh(shard, queue);
    if (rj_key_is_timer(key) && rj_keys_add(&shard->timer_queues, key) != RJ_OK) {
        rj_shard_drop_queue(shard, queue);
        return NULL;
    }
    return queue;
}

void rj_shard_drop_queue(struct rj_shard *shard, struct rj_queue *queue)
{
    for (size_t i = 0; i < queue->groups.count; i++) {
        rj_shard_end_progress(shard, &queue->groups.items[i]);
    }
    rj_shortcut_remove(shard->shortcuts, queue->node.key);
    rj_map_remove(&shard->queues, &queue->node);
    rj_counter_set(&shard->queue_count, rj_map_count(&shard->queues));
    rj_counter_add(&shard->index_bytes, -(queue->index.capacity * sizeof(struct rj_item)));
    rj_counter_add(&shard->queue_bytes, -queue->weight_bytes);
    rj_queue_destroy(queue);
}

enum rj_err rj_shard_release_queue(struct rj_shard *shard, struct rj_queue *queue)
{
    RJ_ASSERT(rj_shard_is_orphan(shard, queue->node.key));
    if (queue->watchers != NULL || !STAILQ_EMPTY(&shard->staged)) {
        rj_shard_stir(shard, queue);
        return RJ_ERR_WAIT;
    }
    if (shard->sweep.next == queue) {
        shard->sweep.next = (struct rj_queue *)rj_map_next(&queue->node);
    }
    rj_shard_drop_queue(shard, queue);
    return RJ_OK;
}

struct rj_shard_totals rj_shard_totals(const struct rj_shard *shard)
{
    return (struct rj_shard_totals){
        .messages = rj_counter_read(&shard->messages),
        .timers_set = rj_counter_read(&shard->timers_set),
        .timers_fired = rj_counter_read(&shard->timers_fired),
    };
}

void rj_shard_count_index(struct rj_shard *shard, const struct rj_queue *queue, size_t before)
{
    if (queue->index.capacity != before) {
        rj_counter_add(&shard->index_bytes,
                       (queue->index.capacity - before) * sizeof(struct rj_item));
    }
}

struct rj_queue *rj_shard_take_grown(struct rj_shard *shard)
{
    while (shard->grown.count > 0) {
        struct rj_queue *queue =
            rj_shard_find_queue(shard, shard->grown.items[--shard->grown.count]);
        if (queue != NULL) {
            queue->grown = false;
            return queue;
        }
    }
    return NULL;
}
