/* ListOffsets: each partition's start, its end, or its first record from a time on. */
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"
#include "store/shard/batches.h"

enum {
    LATEST = -1,
    EARLIEST = -2,
    SEEKS_PER_STEP = 8,
};

/* One partition of the request; they lie in its scratch. */
struct listed {
    uint64_t queue_key;
    uint64_t offset; /* RJ_NEVER, which is written as -1, for none. */
    int64_t time_ms; /* As asked, and once it is served, as found. */
    int16_t error;
    bool served;
};

static struct listed *listed_of(const struct rj_request *req)
{
    return (struct listed *)(void *)req->scratch->data;
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_list_offsets_request request;
    if (!RJ_KAFKA_REQUEST(req, list_offsets_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    RJ_KAFKA_PUT(&writer, list_offsets_response, .topics.count = request.topics.count);
    const struct listed *listed = listed_of(req);
    for (struct rj_kafka_list_offsets_topic topic;
         RJ_KAFKA_NEXT(&request.topics, list_offsets_topic, &topic);) {
        RJ_KAFKA_PUT(&writer, listed_topic, .name = topic.name,
                     .partitions.count = topic.partitions.count);
        for (struct rj_kafka_list_offsets_partition asked;
             RJ_KAFKA_NEXT(&topic.partitions, list_offsets_partition, &asked); listed++) {
            bool failed = listed->error != RJ_KAFKA_OK;
            req->failed |= failed;
            RJ_KAFKA_PUT(&writer, listed_partition, .index = asked.index, .error = listed->error,
                         .time_ms = failed ? -1 : listed->time_ms,
                         .offset = failed ? -1 : (int64_t)listed->offset, .leader_epoch = -1);
        }
    }
    return rj_kafka_reply_end(at, req, &writer);
}

/* False when it must wait. */
static bool serve(struct rj_station *at, struct listed *listed)
{
    const struct rj_queue *queue = rj_shard_find_queue(at->shard, listed->queue_key);
    if (listed->time_ms < 0) {
        if (queue != NULL) {
            listed->offset = listed->time_ms == LATEST ? queue->max_offset : queue->min_offset;
        }
        listed->time_ms = -1;
        return true;
    }
    enum rj_err err = queue != NULL
                          ? rj_shard_seek_stamp(at->shard, queue, &listed->offset, &listed->time_ms)
                          : RJ_ERR_NOT_FOUND;
    if (err == RJ_ERR_NOT_FOUND) {
        listed->offset = RJ_NEVER;
        listed->time_ms = -1;
    } else if (err != RJ_OK && err != RJ_ERR_WAIT) {
        listed->error = RJ_KAFKA_STORAGE_ERROR;
    }
    return err != RJ_ERR_WAIT;
}

static enum rj_verdict visit(struct rj_station *at, struct rj_request *req)
{
    unsigned next = RJ_MAX_CORES;
    unsigned seeks = 0;
    for (uint32_t i = 0; i < *RJ_STATE(req, uint32_t); i++) {
        struct listed *listed = &listed_of(req)[i];
        unsigned owner = rj_owner_of(at, listed->queue_key);
        if (listed->served) {
            continue;
        }
        if (owner != at->number) {
            next = (unsigned)rj_min(next, owner);
        } else if (listed->time_ms >= 0 && seeks++ == SEEKS_PER_STEP) {
            return RJ_YIELD;
        } else if (!(listed->served = serve(at, listed))) {
            return RJ_RETRY;
        }
    }
    return next < RJ_MAX_CORES ? rj_move(req, next) : answer(at, req);
}

enum rj_verdict rj_kafka_process_list_offsets(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_list_offsets_request request;
    if (!RJ_KAFKA_REQUEST(req, list_offsets_request, &request)) {
        return RJ_DONE;
    }
    struct rj_kafka_list_offsets_topic named;
    uint32_t count = 0;
    for (struct rj_kafka_array topics = request.topics;
         RJ_KAFKA_NEXT(&topics, list_offsets_topic, &named);) {
        count += (uint32_t)named.partitions.count;
    }
    if (!rj_kafka_take_scratch(at, req, request.topics.count, count, sizeof(struct listed))) {
        return RJ_DONE;
    }
    *RJ_STATE(req, uint32_t) = count;
    struct listed *listed = listed_of(req);
    while (RJ_KAFKA_NEXT(&request.topics, list_offsets_topic, &named)) {
        struct rj_kafka_topic topic =
            rj_kafka_find_topic(at, req, named.name, RJ_MAY_SUB | RJ_MAY_GET);
        for (struct rj_kafka_list_offsets_partition asked;
             RJ_KAFKA_NEXT(&named.partitions, list_offsets_partition, &asked); listed++) {
            *listed = (struct listed){.time_ms = asked.time_ms};
            listed->error = asked.time_ms < EARLIEST
                                ? RJ_KAFKA_UNSUPPORTED_VERSION
                                : rj_kafka_find_partition(topic, asked.index, &listed->queue_key);
            listed->served = listed->error != RJ_KAFKA_OK;
        }
    }
    req->step = visit;
    return visit(at, req);
}
