#include "dataplane/census/walk.h"

#include "dataplane/core/traffic.h"
#include "dataplane/rocketmq/state.h"
#include "store/base/array.h"
#include "store/shard/lending.h"
#include "store/shard/timers.h"

/* A slice ends once it has cost this much, which takes some tens of microseconds. */
enum {
    SLICE_COST = 2048,
    LOOK_UP_COST = 8,
    SEEK_COST = 64,
};

#define PATIENCE_NS (500 * RJ_NS_PER_MS)

struct slice {
    struct rj_station *at;
    struct rj_census_walk *walk;
    struct rj_census_topic *topic;
    const struct rj_queue *queue;
    size_t cost;
};

/* When the message was stored. False to wait for the disk. Once patience has run out, it gives the
 * time of the next message whose place is in memory. */
static bool find_time(struct slice *slice, uint64_t offset, uint64_t *time_ms)
{
    const struct rj_index *index = &slice->queue->index;
    size_t at = RJ_ARRAY_RANK(index, offset + 1);
    *time_ms = at < index->count ? index->items[at].time_ms : slice->at->now.wall_ms;
    if (at == index->count || index->items[at].level == 0 ||
        slice->at->now.mono_ns >= slice->walk->patient_until_ns) {
        return true;
    }
    struct rj_item item;
    enum rj_err err = rj_shard_seek(slice->at->shard, slice->queue,
                                    (struct rj_index_query){.offset = offset}, &item);
    slice->cost += SEEK_COST;
    *time_ms = err == RJ_OK ? item.time_ms : *time_ms;
    return err != RJ_ERR_WAIT;
}

static bool find_age(struct slice *slice, uint64_t offset, uint64_t *age_ms)
{
    uint64_t now_ms = slice->at->now.wall_ms;
    uint64_t time_ms = now_ms;
    bool found = offset >= slice->queue->max_offset || find_time(slice, offset, &time_ms);
    *age_ms = now_ms - rj_min(time_ms, now_ms);
    return found;
}

/* NULL for a group that has been deleted, and when there is no memory. */
static struct rj_census_reader *reader_of(struct slice *slice, uint64_t group_id)
{
    struct rj_census_topic *topic = slice->topic;
    size_t at = RJ_ARRAY_RANK(&topic->readers, group_id);
    if (at < topic->readers.count && topic->readers.items[at].group_id == group_id) {
        return &topic->readers.items[at];
    }
    struct rj_census_group *group = rj_census_group(slice->walk->census, group_id);
    if (group == NULL) {
        return NULL;
    }
    if (topic->readers.count == topic->readers.capacity &&
        !RJ_ARRAY_RESIZE(&topic->readers, rj_max(1, 2 * topic->readers.count))) {
        slice->walk->census->failed = true;
        return NULL;
    }
    struct rj_census_reader *reader = RJ_ARRAY_OPEN(&topic->readers, at);
    *reader = (struct rj_census_reader){
        .group_id = group_id,
        .group = group,
        .left = rj_members_have_left(&rj_rocketmq_of(slice->at)->members,
                                     rj_slice_of_text(group->name), rj_slice_of_text(topic->name)),
    };
    slice->cost += LOOK_UP_COST;
    return reader;
}

static bool count_queue(struct slice *slice)
{
    const struct rj_queue *queue = slice->queue;
    struct rj_census_walk *walk = slice->walk;
    struct rj_census_topic *topic = slice->topic;
    walk->retained = queue->max_offset - rj_min(queue->min_offset, queue->max_offset);
    if (walk->retained > 0 && queue->first_position < walk->oldest_position) {
        if (!find_time(slice, queue->min_offset, &walk->census->oldest_ms)) {
            return false;
        }
        walk->oldest_position = queue->first_position;
    }
    for (size_t i = 0; i < RJ_SIZE_CLASSES; i++) {
        topic->sizes[i] += queue->gains.messages[i];
        topic->in.messages += queue->gains.messages[i];
    }
    topic->in.bytes += queue->gains.bytes;
    topic->retained += walk->retained;
    topic->last_ms = rj_max(topic->last_ms, queue->last_time_ms);
    return true;
}

static bool count_offset(struct slice *slice, const struct rj_group_progress *progress)
{
    const struct rj_queue *queue = slice->queue;
    const struct rj_leases *leases = progress->leases;
    const struct rj_reading *reading = rj_queue_reading(queue, progress->group_id);
    uint64_t done = rj_min(rj_max(progress->offset, queue->min_offset), queue->max_offset);
    uint64_t next = reading != NULL ? reading->next_offset : 0;
    next = rj_min(rj_max(leases != NULL ? leases->cursor : next, done), queue->max_offset);

    struct rj_backlog backlog = {.in_flight = leases != NULL ? leases->open : next - done};
    backlog.lag = backlog.in_flight + queue->max_offset - next;
    if (!find_age(slice, backlog.in_flight > 0 ? done : next, &backlog.lag_ms) ||
        !find_age(slice, next, &backlog.ready_ms)) {
        return false;
    }
    struct rj_census_reader *reader = reader_of(slice, progress->group_id);
    if (reader != NULL && !reader->left) {
        reader->has_offsets = true;
        reader->covered += slice->walk->retained;
        rj_backlog_add(&reader->backlog, &backlog);
    }
    return true;
}

static void count_reading(struct slice *slice, const struct rj_reading *reading)
{
    struct rj_census_reader *reader = reader_of(slice, reading->group_id);
    if (reader != NULL) {
        reader->out.messages += reading->delivered.total;
        reader->out.bytes += reading->bytes;
    }
}

static void leave_queue(struct rj_census_walk *walk)
{
    walk->queue++;
    walk->part = RJ_WALK_QUEUE;
    walk->next_group_id = 0;
}

/* Counts the next part of the queue. False to wait for the disk. Groups come and go between
 * slices, so it keeps its place among them by id. */
static bool count_part(struct slice *slice)
{
    struct rj_census_walk *walk = slice->walk;
    const struct rj_queue *queue = slice->queue;
    if (walk->part == RJ_WALK_QUEUE) {
        if (!count_queue(slice)) {
            return false;
        }
        walk->part = RJ_WALK_OFFSETS;
    }
    if (walk->part == RJ_WALK_OFFSETS) {
        size_t at = RJ_ARRAY_RANK(&queue->groups, walk->next_group_id);
        if (at < queue->groups.count) {
            if (!count_offset(slice, &queue->groups.items[at])) {
                return false;
            }
            walk->next_group_id = queue->groups.items[at].group_id + 1;
            return true;
        }
        walk->part = RJ_WALK_READINGS;
        walk->next_group_id = 0;
    }
    size_t at = RJ_ARRAY_RANK(&queue->readings, walk->next_group_id);
    if (at < queue->readings.count) {
        count_reading(slice, &queue->readings.items[at]);
        walk->next_group_id = queue->readings.items[at].group_id + 1;
    } else {
        leave_queue(walk);
    }
    return true;
}

enum rj_verdict rj_census_walk(struct rj_station *at, struct rj_request *req)
{
    struct rj_census_walk *walk = RJ_STATE(req, struct rj_census_walk);
    struct rj_census *census = walk->census;
    if (walk->patient_until_ns == 0) {
        walk->patient_until_ns = at->now.mono_ns + PATIENCE_NS;
        walk->oldest_position = RJ_NEVER;
    }
    for (struct slice slice = {.at = at, .walk = walk}; walk->topic < census->topics.count;
         slice.cost++) {
        if (slice.cost >= SLICE_COST) {
            return RJ_YIELD;
        }
        slice.topic = &census->topics.items[walk->topic];
        if (walk->queue == slice.topic->queues) {
            walk->topic++;
            walk->queue = 0;
            continue;
        }
        uint64_t key = rj_queue_key(slice.topic->id, walk->queue);
        bool own = rj_station_owns(at, key);
        slice.queue = own ? rj_shard_find_queue(at->shard, key) : NULL;
        slice.cost += own ? LOOK_UP_COST : 0;
        if (slice.queue == NULL) {
            leave_queue(walk);
        } else if (!count_part(&slice)) {
            return RJ_RETRY;
        }
    }
    census->timers_behind_ms =
        rj_max(census->timers_behind_ms, rj_shard_timers_behind_ms(at->shard));
    walk->topic = 0;
    return rj_tour_continues(at, req) ? RJ_MOVE : RJ_DONE;
}
