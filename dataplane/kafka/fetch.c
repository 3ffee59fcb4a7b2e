/* Fetch. In each round the request visits the dispatchers that own its partitions. If they have too
 * little, it waits for its connection's beacon, which any of those queues flashes when it grows. */
#include "codec/base/random.h"
#include "dataplane/core/plant.h"
#include "dataplane/core/traffic.h"
#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/kafka/parcel.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"
#include "store/base/array.h"
#include "store/shard/batches.h"
#include "store/shard/pace.h"

#define MAX_RESPONSE_BYTES (4 * RJ_MIB)
#define MAX_WAIT_MS 60000
#define READ_AHEAD_PARTITIONS 32

/* One partition of the request; they lie in its scratch. */
struct wanted {
    uint64_t queue_key;
    int64_t offset;
    int64_t start_offset;
    int64_t end_offset;
    struct rj_parcel parcel;
    uint32_t max_bytes;
    uint32_t gap_at; /* Where its records go in the response. */
    int16_t error;
    bool served; /* In this round. */
};

struct fetching {
    uint64_t deadline_ns;
    uint64_t flashes;
    uint64_t unvisited; /* A bit for each dispatcher. */
    uint64_t bytes;     /* That this round has found. */
    uint32_t min_bytes;
    uint32_t max_bytes;
    uint32_t count;
    uint32_t first_found; /* The earliest partition with records, or `count`. */
    bool measuring;       /* This round only counts bytes, since it may find too few. */
    bool urgent;          /* It is answered however few it finds. */
};

static struct wanted *wanted_of(const struct rj_request *req)
{
    return (struct wanted *)(void *)req->scratch->data;
}

static unsigned beacon_of(const struct rj_request *req)
{
    return rj_beacon_of(rj_mix(req->peer->id));
}

static void release_parcels(struct rj_request *req)
{
    for (uint32_t i = 0; i < RJ_STATE(req, struct fetching)->count; i++) {
        rj_parcel_release(&wanted_of(req)[i].parcel);
    }
}

static void put_partitions(struct rj_kafka_writer *writer, struct rj_kafka_array partitions,
                           struct wanted **next)
{
    for (struct rj_kafka_fetch_partition asked; RJ_KAFKA_NEXT(&partitions, fetch_partition, &asked);
         (*next)++) {
        struct wanted *wanted = *next;
        RJ_KAFKA_PUT(writer, fetched_partition, .index = asked.index, .error = wanted->error,
                     .high_watermark = wanted->end_offset, .stable_offset = wanted->end_offset,
                     .start_offset = wanted->start_offset, .preferred_replica = -1,
                     .records.len = wanted->parcel.bytes);
        wanted->gap_at = wanted->parcel.bytes > 0 ? (uint32_t)writer->gap_at : 0;
    }
}

static bool add_text(struct rj_station *at, struct rj_parcel *response, size_t start, size_t end)
{
    struct rj_block *block = start < end ? rj_pool_overdraw(at->pool, end - start) : NULL;
    if (block != NULL) {
        block->end = (uint32_t)(end - start);
        memcpy(block->data, at->text.data + start, block->end);
        rj_parcel_add(response, block);
    }
    return block != NULL || start == end;
}

/* Makes the reply of the station's text, with the parcels in its gaps. */
static enum rj_verdict splice(struct rj_station *at, struct rj_request *req)
{
    struct rj_parcel response = {0};
    size_t spliced = 0;
    bool whole = true;
    for (uint32_t i = 0; i < RJ_STATE(req, struct fetching)->count; i++) {
        struct wanted *wanted = &wanted_of(req)[i];
        if (wanted->parcel.bytes > 0) {
            whole &= add_text(at, &response, spliced, wanted->gap_at);
            spliced = wanted->gap_at;
            rj_parcel_join(&response, &wanted->parcel);
        }
    }
    if (!whole || !add_text(at, &response, spliced, at->text.len)) {
        rj_parcel_release(&response);
        return rj_kafka_close(req, "the broker is out of memory");
    }
    rj_request_set_bulk_reply(req, response.first);
    return RJ_DONE;
}

/* Dispatchers are not visited in the order of the partitions, which decides who keeps records. */
static uint64_t trim_to_limit(struct rj_request *req)
{
    const struct fetching *fetching = RJ_STATE(req, struct fetching);
    uint64_t bytes = 0;
    for (struct wanted *each = wanted_of(req); each < wanted_of(req) + fetching->count; each++) {
        if (bytes > 0 && (bytes + each->parcel.bytes > fetching->max_bytes ||
                          each->parcel.bytes > each->max_bytes)) {
            rj_parcel_release(&each->parcel);
        }
        bytes += each->parcel.bytes;
        req->failed |= each->error != RJ_KAFKA_OK;
    }
    return bytes;
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_fetch_request request;
    if (!RJ_KAFKA_REQUEST(req, fetch_request, &request)) {
        return RJ_DONE;
    }
    uint64_t bytes = trim_to_limit(req);
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, fetch_response, .topics.count = request.topics.count);
    struct wanted *next = wanted_of(req);
    for (struct rj_kafka_fetch_topic topic; RJ_KAFKA_NEXT(&request.topics, fetch_topic, &topic);) {
        RJ_KAFKA_PUT(&writer, fetched_topic, .name = topic.name,
                     .partitions.count = topic.partitions.count);
        put_partitions(&writer, topic.partitions, &next);
    }
    return bytes > 0 && rj_kafka_end_frame(&writer, 0, bytes) == RJ_OK
               ? splice(at, req)
               : rj_kafka_reply_end(at, req, &writer);
}

static enum rj_err subscribe(struct rj_queue *queue, unsigned beacon)
{
    for (size_t i = 0; i < queue->beacons.count; i++) {
        if (queue->beacons.items[i] == beacon) {
            return RJ_OK;
        }
    }
    if (!RJ_ARRAY_MAKE_ROOM(&queue->beacons)) {
        return RJ_ERR_NO_MEMORY;
    }
    queue->beacons.items[queue->beacons.count++] = (uint16_t)beacon;
    queue->signals = true;
    return RJ_OK;
}

static enum rj_err select_for(struct rj_station *at, const struct fetching *fetching,
                              const struct wanted *wanted, const struct rj_queue *queue,
                              struct rj_selection *selection)
{
    selection->offset = (uint64_t)wanted->offset;
    selection->max_count = RJ_MAX_SELECTED;
    selection->max_bytes = rj_min(
        wanted->max_bytes, fetching->max_bytes - rj_min(fetching->bytes, fetching->max_bytes));
    return rj_shard_select_entries(at->shard, queue, selection);
}

/* Only the first partition with records may pass the limits, and by one batch. */
static enum rj_err load(struct rj_station *at, struct rj_request *req, struct wanted *wanted,
                        struct rj_queue *queue, const struct rj_selection *selection,
                        enum rj_verdict *verdict)
{
    struct fetching *fetching = RJ_STATE(req, struct fetching);
    uint32_t index = (uint32_t)(wanted - wanted_of(req));
    if (selection->count == 0 ||
        (selection->bytes > selection->max_bytes && index > fetching->first_found)) {
        return RJ_OK;
    }
    enum rj_err err = rj_parcel_fill(&wanted->parcel, at, req, selection, verdict);
    if (wanted->parcel.bytes > 0) {
        uint64_t start = rj_min((uint64_t)wanted->offset, wanted->parcel.end_offset);
        rj_traffic_note_fetch(at, queue, wanted->parcel.end_offset - start, wanted->parcel.bytes);
        fetching->bytes += wanted->parcel.bytes;
        fetching->first_found = (uint32_t)rj_min(fetching->first_found, index);
        return RJ_OK;
    }
    if (err == RJ_OK) {
        wanted->offset = (int64_t)selection->offset; /* All were damaged. */
        *verdict = RJ_YIELD;
        return RJ_ERR_WAIT;
    }
    /* Whoever holds memory does not wait for more. */
    return err != RJ_ERR_FULL ? err : fetching->bytes > 0 ? RJ_OK : RJ_ERR_WAIT;
}

/* While one partition waits for `bytes` from the disk, starts the reads of some that follow it. */
static void read_ahead(struct rj_station *at, struct rj_request *req, const struct wanted *from,
                       uint64_t bytes)
{
    struct fetching trial = *RJ_STATE(req, struct fetching);
    trial.bytes += bytes;
    for (unsigned waiting = 0; from < wanted_of(req) + trial.count &&
                               trial.bytes < trial.max_bytes && waiting < READ_AHEAD_PARTITIONS;
         from++) {
        const struct rj_queue *queue =
            from->served ? NULL : rj_shard_find_queue(at->shard, from->queue_key);
        struct rj_selection selection; /* Too large to clear. */
        if (queue != NULL && from->offset >= 0) {
            enum rj_err err = select_for(at, &trial, from, queue, &selection);
            trial.bytes += err == RJ_OK || err == RJ_ERR_WAIT ? selection.bytes : 0;
            waiting += err == RJ_ERR_WAIT;
        }
    }
}

static enum rj_err serve(struct rj_station *at, struct rj_request *req, struct wanted *wanted,
                         enum rj_verdict *verdict)
{
    struct fetching *fetching = RJ_STATE(req, struct fetching);
    struct rj_queue *queue = rj_shard_queue(at->shard, wanted->queue_key);
    if (queue == NULL) {
        return RJ_ERR_NO_MEMORY;
    }
    wanted->start_offset = (int64_t)queue->min_offset;
    wanted->end_offset = (int64_t)queue->max_offset;
    if (wanted->offset < wanted->start_offset || wanted->offset > wanted->end_offset) {
        wanted->error = RJ_KAFKA_OFFSET_OUT_OF_RANGE;
        return RJ_OK;
    }
    rj_traffic_note_asker(queue, req->peer, (uint64_t)wanted->offset);
    if (fetching->bytes >= fetching->max_bytes && wanted > wanted_of(req) + fetching->first_found) {
        return RJ_OK;
    }
    if (rj_shard_defers(at->shard, queue, (uint64_t)wanted->offset)) {
        *verdict = RJ_YIELD;
        return RJ_ERR_WAIT;
    }
    struct rj_selection selection; /* Too large to clear. */
    enum rj_err err = select_for(at, fetching, wanted, queue, &selection);
    if (err == RJ_ERR_WAIT) {
        read_ahead(at, req, wanted + 1, selection.bytes);
        *verdict = rj_dispatcher_stall(at);
    }
    if (err != RJ_OK) {
        return err;
    }
    if (fetching->measuring) {
        fetching->bytes += selection.bytes;
        fetching->urgent |= selection.offset < queue->max_offset;
    } else if ((err = load(at, req, wanted, queue, &selection, verdict)) != RJ_OK) {
        return err;
    }
    return fetching->urgent || fetching->bytes >= fetching->min_bytes
               ? RJ_OK
               : subscribe(queue, beacon_of(req));
}

static rj_step_fn begin_round;

static enum rj_verdict end_round(struct rj_station *at, struct rj_request *req)
{
    struct fetching *fetching = RJ_STATE(req, struct fetching);
    fetching->urgent |= fetching->bytes >= fetching->min_bytes;
    if (fetching->urgent) {
        return fetching->measuring ? begin_round(at, req) : answer(at, req);
    }
    req->step = begin_round;
    return rj_watch(req, beacon_of(req), fetching->flashes, fetching->deadline_ns);
}

static enum rj_verdict visit(struct rj_station *at, struct rj_request *req)
{
    struct fetching *fetching = RJ_STATE(req, struct fetching);
    for (struct wanted *each = wanted_of(req); each < wanted_of(req) + fetching->count; each++) {
        if (each->served || !rj_station_owns(at, each->queue_key)) {
            continue;
        }
        enum rj_verdict verdict = RJ_RETRY;
        enum rj_err err = serve(at, req, each, &verdict);
        if (err == RJ_ERR_WAIT) {
            return verdict;
        }
        each->served = true;
        each->error = (int16_t)(err != RJ_OK ? RJ_KAFKA_STORAGE_ERROR : each->error);
        fetching->urgent |= each->error != RJ_KAFKA_OK;
    }
    fetching->unvisited &= ~(UINT64_C(1) << at->number);
    return fetching->unvisited != 0 ? rj_move(req, (unsigned)__builtin_ctzll(fetching->unvisited))
                                    : end_round(at, req);
}

/* Topics and rights are looked up again, since they may have changed while it waited. */
static enum rj_verdict begin_round(struct rj_station *at, struct rj_request *req)
{
    struct fetching *fetching = RJ_STATE(req, struct fetching);
    struct rj_kafka_fetch_request request;
    if (!RJ_KAFKA_REQUEST(req, fetch_request, &request)) {
        return RJ_DONE;
    }
    fetching->flashes = rj_beacon_flashes(&at->plant->beacons, beacon_of(req));
    fetching->urgent |= at->now.mono_ns >= fetching->deadline_ns || !rj_request_may_park(at, req);
    fetching->bytes = 0;
    fetching->first_found = fetching->count;
    struct wanted *wanted = wanted_of(req);
    for (struct rj_kafka_fetch_topic named; RJ_KAFKA_NEXT(&request.topics, fetch_topic, &named);) {
        struct rj_kafka_topic topic = rj_kafka_find_topic(at, req, named.name, RJ_MAY_SUB);
        for (struct rj_kafka_fetch_partition asked;
             RJ_KAFKA_NEXT(&named.partitions, fetch_partition, &asked); wanted++) {
            *wanted = (struct wanted){
                .offset = asked.offset,
                .start_offset = -1,
                .end_offset = -1,
                .max_bytes = asked.max_bytes > 0 ? (uint32_t)asked.max_bytes : 0,
            };
            wanted->error = rj_kafka_find_partition(topic, asked.index, &wanted->queue_key);
            wanted->served = wanted->error != RJ_KAFKA_OK;
            fetching->urgent |= wanted->served;
            fetching->unvisited |= (uint64_t)!wanted->served << rj_owner_of(at, wanted->queue_key);
        }
    }
    fetching->measuring = !fetching->urgent && fetching->min_bytes > 1;
    req->cleanup = release_parcels;
    /* Clients take turns at which partition they name first, so it has first call on the bytes. */
    req->step = visit;
    return rj_move(req,
                   fetching->count > 0 ? rj_owner_of(at, wanted_of(req)->queue_key) : at->number);
}

static uint32_t clamp(int32_t value, uint64_t most)
{
    return value > 0 ? (uint32_t)rj_min((uint64_t)value, most) : 0;
}

enum rj_verdict rj_kafka_process_fetch(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_fetch_request request;
    if (!RJ_KAFKA_REQUEST(req, fetch_request, &request)) {
        return RJ_DONE;
    }
    /* Sessions are declined, so a request that goes on with one has it from elsewhere. */
    if (request.session_epoch > 0) {
        struct rj_kafka_writer writer;
        rj_kafka_reply_begin(at, req, &writer);
        RJ_KAFKA_PUT(&writer, fetch_response, .error = RJ_KAFKA_FETCH_SESSION_ID_NOT_FOUND);
        req->failed = true;
        return rj_kafka_reply_end(at, req, &writer);
    }
    uint32_t count = 0;
    int32_t topic_count = request.topics.count;
    for (struct rj_kafka_fetch_topic topic; RJ_KAFKA_NEXT(&request.topics, fetch_topic, &topic);) {
        count += (uint32_t)topic.partitions.count;
    }
    if (!rj_kafka_check_named(req, topic_count, count)) {
        return RJ_DONE;
    }
    if ((req->scratch = rj_dispatcher_take_scratch(at, count * sizeof(struct wanted))) == NULL) {
        return rj_kafka_close(req, "the broker is out of memory");
    }
    uint32_t max_bytes = clamp(request.max_bytes, MAX_RESPONSE_BYTES);
    *RJ_STATE(req, struct fetching) = (struct fetching){
        .deadline_ns = at->now.mono_ns + clamp(request.max_wait_ms, MAX_WAIT_MS) * RJ_NS_PER_MS,
        .min_bytes = clamp(request.min_bytes, rj_max(max_bytes, 1)),
        .max_bytes = max_bytes,
        .count = count,
        .urgent = count == 0,
    };
    return begin_round(at, req);
}
