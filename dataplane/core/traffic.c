#include "dataplane/core/traffic.h"

#include <time.h>

#include "dataplane/core/plant.h"
#include "store/base/array.h"
#include "store/shard/room.h"

#define DAY_MS 86400000

const struct rj_windows rj_recent_windows = {{10002, 60000, 600000}};

static struct rj_traffic *traffic_of(const struct rj_station *at)
{
    return &at->plant->traffic[at->number];
}

static uint64_t now_ms(const struct rj_station *at)
{
    return at->now.mono_ns / RJ_NS_PER_MS;
}

struct rj_traffic *rj_traffic_create(unsigned dispatcher_count)
{
    time_t now = time(NULL);
    struct tm local = {0};
    (void)localtime_r(&now, &local);
    struct rj_traffic *traffic =
        aligned_alloc(RJ_CACHE_LINE_BYTES, dispatcher_count * sizeof *traffic);
    for (unsigned i = 0; traffic != NULL && i < dispatcher_count; i++) {
        traffic[i] = (struct rj_traffic){
            .utc_offset_ms = local.tm_gmtoff * 1000,
            .started_ms = (uint64_t)now * 1000,
        };
    }
    return traffic;
}

struct rj_reading *rj_queue_reading(const struct rj_queue *queue, uint64_t group_id)
{
    return RJ_ARRAY_FIND(&queue->readings, group_id);
}

/* Deleted groups make way before the array grows. NULL when there is no memory. */
static struct rj_reading *add_reading(const struct rj_station *at, struct rj_queue *queue,
                                      uint64_t group_id)
{
    if (queue->readings.count == queue->readings.capacity) {
        if (!rj_shard_has_room(at->shard)) {
            return NULL;
        }
        size_t kept = 0;
        for (size_t i = 0; i < queue->readings.count; i++) {
            if (rj_catalog_get(at->catalog, queue->readings.items[i].group_id) != NULL) {
                queue->readings.items[kept++] = queue->readings.items[i];
            }
        }
        queue->readings.count = kept;
        if (!RJ_ARRAY_RESIZE(&queue->readings, rj_max(1, 2 * kept))) {
            return NULL;
        }
        rj_shard_weigh(at->shard, queue);
    }
    struct rj_reading *reading =
        RJ_ARRAY_OPEN(&queue->readings, RJ_ARRAY_RANK(&queue->readings, group_id));
    *reading = (struct rj_reading){.group_id = group_id};
    return reading;
}

void rj_traffic_note_read(struct rj_station *at, size_t count, uint64_t bytes)
{
    struct rj_traffic *traffic = traffic_of(at);
    rj_counter_add(&traffic->delivered, count);
    rj_counter_add(&traffic->delivered_bytes, bytes);
    traffic->counts[RJ_FLOW_READS_FOUND]++;
}

static void count_for_group(const struct rj_station *at, struct rj_queue *queue, uint64_t group_id,
                            size_t count, uint64_t bytes, uint64_t next_offset)
{
    struct rj_reading *reading = rj_queue_reading(queue, group_id);
    if (RJ_LIKELY(reading != NULL) || (reading = add_reading(at, queue, group_id)) != NULL) {
        reading->next_offset = next_offset;
        reading->bytes += bytes;
        rj_meter_add(&reading->delivered, &rj_minute_hour_day, now_ms(at), count);
    }
}

void rj_traffic_note_delivery(struct rj_station *at, struct rj_queue *queue, uint64_t group_id,
                              size_t count, uint64_t bytes, uint64_t next_offset)
{
    rj_traffic_note_read(at, count, bytes);
    count_for_group(at, queue, group_id, count, bytes, next_offset);
}

void rj_traffic_note_fetch(struct rj_station *at, struct rj_queue *queue, size_t count,
                           uint64_t bytes)
{
    rj_traffic_note_read(at, count, bytes);
    queue->fetcher.message_bytes =
        (uint32_t)rj_max((uint32_t)bytes / (uint32_t)rj_max(count, 1), 1);
}

void rj_traffic_note_commit(struct rj_station *at, struct rj_queue *queue, uint64_t group_id,
                            uint64_t offset)
{
    const struct rj_group_progress *progress = rj_queue_progress(queue, group_id);
    uint64_t from = rj_max(progress != NULL ? progress->offset : queue->fetcher.first_offset,
                           queue->min_offset);
    uint64_t to = rj_min(offset, queue->max_offset);
    if (to > from && queue->fetcher.message_bytes > 0) {
        /* Nothing is known to be in flight. */
        count_for_group(at, queue, group_id, to - from, (to - from) * queue->fetcher.message_bytes,
                        0);
    }
}

void rj_traffic_note_miss(struct rj_station *at)
{
    traffic_of(at)->counts[RJ_FLOW_READS_MISSED]++;
}

static void turn_day(struct rj_traffic *traffic, uint64_t wall_ms)
{
    uint64_t day = (wall_ms + (uint64_t)traffic->utc_offset_ms) / DAY_MS;
    for (unsigned flow = 0; day > traffic->day && flow < RJ_FLOWS; flow++) {
        uint64_t *at_midnight = traffic->flows[flow].at_midnight;
        at_midnight[1] = day == traffic->day + 1 ? at_midnight[0] : traffic->sampled[flow];
        at_midnight[0] = traffic->sampled[flow];
    }
    traffic->day = rj_max(traffic->day, day);
}

void rj_traffic_sample(struct rj_station *at)
{
    struct rj_traffic *traffic = traffic_of(at);
    struct rj_shard_totals totals = rj_shard_totals(at->shard);
    traffic->counts[RJ_FLOW_STORED] = totals.messages;
    traffic->counts[RJ_FLOW_DELIVERED] = rj_counter_read(&traffic->delivered);
    traffic->counts[RJ_FLOW_TIMERS_SET] = totals.timers_set;
    traffic->counts[RJ_FLOW_TIMERS_FIRED] = totals.timers_fired;
    for (unsigned flow = 0; flow < RJ_FLOWS; flow++) {
        uint64_t growth = traffic->counts[flow] - traffic->sampled[flow];
        if (growth > 0) {
            turn_day(traffic, at->now.wall_ms);
            traffic->sampled[flow] += growth;
            rj_meter_add(&traffic->flows[flow].recent, &rj_recent_windows, now_ms(at), growth);
            rj_meter_add(&traffic->flows[flow].lasting, &rj_minute_hour_day, now_ms(at), growth);
        }
    }
}

void rj_traffic_collect(const struct rj_plant *plant, struct rj_sample_sink *sink)
{
    uint64_t messages = 0;
    uint64_t bytes = 0;
    for (unsigned i = 0; i < plant->dispatcher_count; i++) {
        messages += rj_counter_read(&plant->traffic[i].delivered);
        bytes += rj_counter_read(&plant->traffic[i].delivered_bytes);
    }
    rj_sample_put(sink, "ramjet_messages_delivered_total", "Messages handed to consumers.",
                  messages);
    rj_sample_put(sink, "ramjet_message_bytes_delivered_total", "Bytes of those messages.", bytes);
}

void rj_traffic_report(struct rj_station *at, struct rj_flow_report reports[RJ_FLOWS])
{
    struct rj_traffic *traffic = traffic_of(at);
    rj_traffic_sample(at);
    turn_day(traffic, at->now.wall_ms);
    for (unsigned flow = 0; flow < RJ_FLOWS; flow++) {
        struct rj_flow_history *history = &traffic->flows[flow];
        reports[flow].total += traffic->sampled[flow];
        reports[flow].at_midnight[0] += history->at_midnight[0];
        reports[flow].at_midnight[1] += history->at_midnight[1];
        rj_meter_read(&history->recent, &rj_recent_windows, now_ms(at), reports[flow].recent);
        rj_meter_read(&history->lasting, &rj_minute_hour_day, now_ms(at), reports[flow].lasting);
    }
}
