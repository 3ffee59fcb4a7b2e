/* The second half of Produce: each dispatcher in turn appends the batches of its queues. Every acks
 * mode waits for the commit. */
#include "dataplane/kafka/produce.h"

#include "dataplane/dispatch/dispatcher.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"
#include "dataplane/kafka/topics.h"
#include "store/shard/batches.h"

static void put_topic(struct rj_kafka_writer *writer, struct rj_slice name,
                      const struct rj_kafka_part **part, const struct rj_kafka_part *end)
{
    int32_t count = 1;
    while (*part + count < end && !(*part)[count].opens_topic) {
        count++;
    }
    RJ_KAFKA_PUT(writer, produced_topic, .name = name, .partitions.count = count);
    for (; count > 0; count--, (*part)++) {
        const struct rj_kafka_part *each = *part;
        bool stored = each->error == RJ_KAFKA_OK;
        RJ_KAFKA_PUT(writer, produced_partition, .index = each->index, .error = each->error,
                     .base_offset = stored ? (int64_t)each->offset : -1, .append_time_ms = -1,
                     .start_offset = stored ? (int64_t)each->start_offset : -1,
                     .message = each->problem != NULL ? rj_slice_of_text(each->problem)
                                                      : rj_slice_of(NULL, 0));
    }
}

static void put_response(struct rj_kafka_writer *writer, const struct rj_request *req)
{
    const struct rj_kafka_producing *producing = RJ_STATE(req, const struct rj_kafka_producing);
    const struct rj_kafka_part *part = rj_kafka_parts(req);
    const struct rj_kafka_part *end = part + producing->count;
    struct rj_cursor names =
        rj_cursor_over(rj_slice_of(rj_kafka_part_names(req), producing->name_bytes));
    RJ_KAFKA_PUT(writer, produce_response, .topics.count = RJ_KAFKA_OPEN,
                 .throttle_ms = (int32_t)producing->throttle_ms);
    while (part < end) {
        put_topic(writer, rj_cursor_take(&names, rj_cursor_le16(&names)), &part, end);
    }
    rj_kafka_close_array(writer);
}

/* The response to a request that needed no scratch, and has no problem to tell. */
static size_t encode(const struct rj_request *req, uint8_t to[RJ_ENCODED_REPLY_BYTES])
{
    struct rj_builder out = rj_builder_over(to, RJ_ENCODED_REPLY_BYTES);
    struct rj_kafka_writer writer;
    rj_kafka_begin_response(&writer, &out, &req->kafka);
    put_response(&writer, req);
    enum rj_err err = rj_kafka_end_frame(&writer, 0, 0);
    RJ_ASSERT(err == RJ_OK);
    return out.len;
}

static enum rj_verdict answer(struct rj_station *at, struct rj_request *req)
{
    const struct rj_kafka_part *parts = rj_kafka_parts(req);
    for (uint32_t i = 0; i < RJ_STATE(req, struct rj_kafka_producing)->count; i++) {
        req->failed |= parts[i].error != RJ_KAFKA_OK;
        if (RJ_UNLIKELY(req->failed && req->oneway)) {
            return rj_kafka_close(req, "with acks=0, a partition got error %d%s%s", parts[i].error,
                                  parts[i].problem != NULL ? ": " : "",
                                  parts[i].problem != NULL ? parts[i].problem : "");
        }
    }
    if (RJ_LIKELY(!req->failed && req->scratch == NULL)) {
        req->encode = encode;
        return RJ_DONE;
    }
    struct rj_kafka_writer writer;
    rj_kafka_reply_begin(at, req, &writer);
    put_response(&writer, req);
    return rj_kafka_reply_end(at, req, &writer);
}

static void store_part(struct rj_shard *shard, const struct rj_request *req,
                       struct rj_kafka_part *part)
{
    struct rj_slice batch = rj_slice_of(req->frame + part->batch.at, part->batch.len);
    part->start_offset = part->queue->min_offset;
    switch (rj_shard_write_batch(shard, part->queue, batch, part->max_time_ms, &part->offset)) {
    case RJ_BATCH_OUT_OF_ORDER:
        rj_kafka_part_fail(part, RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER,
                           "the sequence does not follow the producer's last");
        break;
    case RJ_BATCH_FENCED:
        rj_kafka_part_fail(part, RJ_KAFKA_INVALID_PRODUCER_EPOCH, "the producer has a later epoch");
        break;
    case RJ_BATCH_NO_MEMORY:
        rj_kafka_part_fail(part, RJ_KAFKA_STORAGE_ERROR, rj_err_text(RJ_ERR_NO_MEMORY));
        break;
    default:
        part->stored_bytes = 0;
    }
    part->queue = NULL;
}

static void fill(struct rj_append *append, struct rj_shard *shard)
{
    struct rj_request *req = RJ_CONTAINER_OF(append, struct rj_request, append);
    struct rj_kafka_part *parts = rj_kafka_parts(req);
    for (uint32_t i = 0; i < RJ_STATE(req, struct rj_kafka_producing)->count; i++) {
        if (parts[i].queue != NULL) {
            store_part(shard, req, &parts[i]);
        }
    }
}

static rj_step_fn go_on;

static enum rj_verdict append(struct rj_request *req, uint64_t bytes)
{
    return rj_append_then(req, RJ_TIER_MESSAGES, bytes, fill, go_on);
}

enum rj_verdict rj_kafka_process_produce(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_producing *producing = RJ_STATE(req, struct rj_kafka_producing);
    struct rj_kafka_part *parts = rj_kafka_parts(req);
    uint64_t bytes = 0;
    bool full = false;
    bool has_more = false;
    for (uint32_t i = 0; i < producing->count; i++) {
        struct rj_kafka_part *part = &parts[i];
        if (part->stored_bytes == 0) {
            continue;
        }
        if (!rj_station_owns(at, part->queue_key) ||
            (full |= bytes + part->stored_bytes > RJ_MAX_APPEND_BYTES)) {
            has_more = true;
        } else if (RJ_UNLIKELY(rj_catalog_get(at->catalog, rj_key_topic(part->queue_key)) ==
                               NULL)) {
            rj_kafka_part_fail(part, RJ_KAFKA_UNKNOWN_TOPIC_OR_PARTITION, NULL);
        } else if ((part->queue = rj_shard_queue(at->shard, part->queue_key)) == NULL) {
            rj_kafka_part_fail(part, RJ_KAFKA_STORAGE_ERROR, rj_err_text(RJ_ERR_BUDGET));
        } else {
            bytes += part->stored_bytes;
        }
    }
    if (RJ_UNLIKELY(has_more) && !rj_dispatcher_keep_frame(at, req)) {
        return rj_kafka_close(req, "the broker is out of memory");
    }
    return append(req, bytes);
}

static bool was_written_here(const struct rj_station *at, const struct rj_kafka_part *part)
{
    return part->error == RJ_KAFKA_OK && part->stored_bytes == 0 &&
           rj_station_owns(at, part->queue_key);
}

static enum rj_verdict go_on(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_part *parts = rj_kafka_parts(req);
    unsigned next = RJ_MAX_CORES;
    enum rj_err result = req->append.result;
    for (uint32_t i = 0; i < RJ_STATE(req, struct rj_kafka_producing)->count; i++) {
        if (RJ_UNLIKELY(parts[i].queue != NULL) ||
            (RJ_UNLIKELY(result == RJ_ERR_UNCONFIRMED) && was_written_here(at, &parts[i]))) {
            parts[i].queue = NULL;
            rj_kafka_part_fail(&parts[i], rj_kafka_produce_error(at, result), rj_err_text(result));
        } else if (parts[i].stored_bytes > 0) {
            next = (unsigned)rj_min(next, rj_owner_of(at, parts[i].queue_key));
        }
    }
    if (next == RJ_MAX_CORES) {
        return answer(at, req);
    }
    /* A refusal comes ahead of the commits of earlier requests, which this one must not pass. */
    if (result != RJ_OK && result != RJ_ERR_UNCONFIRMED) {
        return append(req, 0);
    }
    req->step = rj_kafka_process_produce;
    return rj_move(req, next);
}
