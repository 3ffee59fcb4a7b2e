/* The first half of Produce: finds each partition's queue and checks its batch.
 *
 * That happens on the I/O role, so that the request takes effect in its first step on each
 * dispatcher, and can overlap others. One that takes long runs alone, by way of the slow lane. */
#include "dataplane/access/guard.h"
#include "dataplane/kafka/produce.h"
#include "dataplane/kafka/reply.h"
#include "dataplane/kafka/state.h"
#include "dataplane/kafka/table.h"
#include "store/shard/batches.h"

/* What a request may inflate on the I/O role, and in one step on the slow lane. */
#define QUICK_INFLATED_BYTES (256 * RJ_KIB)
#define SLOW_STEP_BYTES (8 * RJ_MIB)

#define QUICK_FRAME_BYTES (6 * RJ_MIB)

static bool make_room(struct rj_station *at, struct rj_request *req, struct rj_kafka_array topics)
{
    uint64_t count = 0;
    uint64_t name_bytes = 0;
    for (struct rj_kafka_produce_topic topic; RJ_KAFKA_NEXT(&topics, produce_topic, &topic);) {
        count += (uint64_t)topic.partitions.count;
        name_bytes += topic.partitions.count > 0 ? sizeof(uint16_t) + topic.name.len : 0;
    }
    if (count > RJ_KAFKA_MAX_NAMED) {
        (void)rj_kafka_close(req, "it names over %d partitions", RJ_KAFKA_MAX_NAMED);
        return false;
    }
    struct rj_kafka_producing *producing = RJ_STATE(req, struct rj_kafka_producing);
    producing->count = (uint32_t)count;
    producing->name_bytes = (uint32_t)name_bytes;
    producing->checked = producing->throttle_ms = 0;
    size_t bytes = count * sizeof(struct rj_kafka_part) + name_bytes;
    if (RJ_LIKELY(bytes <= sizeof producing->room)) {
        return true;
    }
    /* Credit bounds the frames, and each that has real batches is larger than this. */
    req->scratch = bytes <= req->frame_bytes ? rj_pool_overdraw(at->pool, bytes)
                                             : rj_pool_take(at->pool, bytes);
    if (req->scratch == NULL) {
        (void)rj_kafka_close(req, "the broker is out of memory");
    }
    return req->scratch != NULL;
}

static struct rj_kafka_topic find_topic(struct rj_station *at, struct rj_request *req,
                                        const struct rj_kafka_produce_request *request,
                                        struct rj_slice name)
{
    if (RJ_UNLIKELY(request->acks < -1 || request->acks > 1)) {
        return (struct rj_kafka_topic){.error = RJ_KAFKA_INVALID_REQUIRED_ACKS};
    }
    if (RJ_UNLIKELY(request->transactional_id.data != NULL)) {
        return (struct rj_kafka_topic){.error = RJ_KAFKA_TRANSACTIONAL_ID_AUTHORIZATION_FAILED};
    }
    return rj_kafka_find_topic(at, req, name, RJ_MAY_PUB);
}

static bool lay_out(struct rj_station *at, struct rj_request *req)
{
    struct rj_kafka_produce_request request;
    if (!RJ_KAFKA_REQUEST(req, produce_request, &request) || !make_room(at, req, request.topics)) {
        return false;
    }
    req->oneway = request.acks == 0;
    struct rj_kafka_part *part = rj_kafka_parts(req);
    uint8_t *names = rj_kafka_part_names(req);
    for (struct rj_kafka_produce_topic named;
         RJ_KAFKA_NEXT(&request.topics, produce_topic, &named);) {
        if (named.partitions.count == 0) {
            continue;
        }
        rj_store_le16(names, (uint16_t)named.name.len);
        names = rj_slice_copy(names + sizeof(uint16_t), named.name);
        struct rj_kafka_topic topic = find_topic(at, req, &request, named.name);
        const struct rj_kafka_part *first = part;
        for (struct rj_kafka_produce_partition sent;
             RJ_KAFKA_NEXT(&named.partitions, produce_partition, &sent); part++) {
            *part = (struct rj_kafka_part){.index = sent.index, .opens_topic = part == first};
            part->error = rj_kafka_find_partition(topic, sent.index, &part->queue_key);
            if (sent.records.data != NULL) {
                part->batch = (struct rj_span){(uint32_t)(sent.records.data - req->frame),
                                               (uint32_t)sent.records.len};
            }
            uint64_t limit =
                part->error == RJ_KAFKA_OK ? topic.object->is.topic.max_batch_bytes : 0;
            if (RJ_UNLIKELY(limit != 0 && sent.records.len > limit)) {
                rj_kafka_part_fail(part, RJ_KAFKA_MESSAGE_TOO_LARGE,
                                   "the batch is over the topic's max.message.bytes");
            }
        }
    }
    return true;
}

/* False if it needs to inflate more than `*spare_bytes`, which it draws on. */
static bool check_part(struct rj_station *at, struct rj_request *req, struct rj_kafka_part *part,
                       struct rj_inflater *inflater, size_t *spare_bytes)
{
    struct rj_kafka_check check = {
        .inflater = inflater,
        .max_bytes = at->broker->max_body_bytes,
        .max_inflated_bytes = rj_min(*spare_bytes, RJ_MAX_INFLATED_BYTES),
        .allows_zstd = req->kafka.dialect.version >= 7,
    };
    struct rj_slice batch = rj_slice_of(req->frame + part->batch.at, part->batch.len);
    enum rj_kafka_error error = rj_kafka_batch_check(batch, &check);
    if (check.overflowed && *spare_bytes < RJ_MAX_INFLATED_BYTES) {
        return false;
    }
    *spare_bytes -= check.inflated_bytes;
    if (RJ_UNLIKELY(error != RJ_KAFKA_OK)) {
        rj_kafka_part_fail(part, error, check.problem);
        return true;
    }
    uint64_t wait_ns = rj_guard_charge(at, req, (uint64_t)check.batch.count, batch.len);
    if (RJ_UNLIKELY(wait_ns > 0)) {
        RJ_STATE(req, struct rj_kafka_producing)->throttle_ms =
            (uint32_t)rj_min(wait_ns / RJ_NS_PER_MS + 1, INT32_MAX);
        rj_kafka_part_fail(part, RJ_KAFKA_REQUEST_TIMED_OUT, "the account is over its rate");
        return true;
    }
    part->max_time_ms = check.batch.max_time_ms;
    part->stored_bytes =
        (uint32_t)rj_entry_span(rj_batch_payload_bytes(batch.len, check.batch.count));
    return true;
}

/* True once all are checked. */
static bool check_parts(struct rj_station *at, struct rj_request *req, struct rj_inflater *inflater,
                        size_t spare_bytes, size_t least_bytes)
{
    struct rj_kafka_producing *producing = RJ_STATE(req, struct rj_kafka_producing);
    for (; producing->checked < producing->count; producing->checked++) {
        struct rj_kafka_part *part = &rj_kafka_parts(req)[producing->checked];
        if (part->error == RJ_KAFKA_OK &&
            (spare_bytes < least_bytes || !check_part(at, req, part, inflater, &spare_bytes))) {
            return false;
        }
    }
    return true;
}

static rj_step_fn check_slowly;

static enum rj_verdict queue_again(struct rj_station *at, struct rj_request *req)
{
    (void)at;
    return rj_then(req, RJ_SLOW, check_slowly);
}

static enum rj_verdict check_slowly(struct rj_station *at, struct rj_request *req)
{
    bool done = check_parts(at, req, &rj_kafka_of(at)->worker_inflaters[at->number],
                            RJ_MAX_INFLATED_BYTES + SLOW_STEP_BYTES, RJ_MAX_INFLATED_BYTES);
    req->step = done ? rj_kafka_process_produce : queue_again;
    return rj_move(req, 0);
}

uint64_t rj_kafka_schedule_produce(struct rj_station *at, struct rj_request *req)
{
    if (!lay_out(at, req)) {
        req->step = NULL;
        return RJ_ALONE;
    }
    if (req->frame_bytes > QUICK_FRAME_BYTES ||
        !check_parts(at, req, &rj_kafka_of(at)->io_inflaters[at->number], QUICK_INFLATED_BYTES,
                     0)) {
        req->verdict = RJ_SLOW;
        req->step = check_slowly;
        return RJ_ALONE;
    }
    uint64_t path = 0;
    uint64_t bytes = 0;
    const struct rj_kafka_part *parts = rj_kafka_parts(req);
    for (uint32_t i = 0; i < RJ_STATE(req, struct rj_kafka_producing)->count; i++) {
        bytes += parts[i].stored_bytes;
        path |= (uint64_t)(parts[i].stored_bytes > 0) << rj_owner_of(at, parts[i].queue_key);
    }
    req->owner = 0;
    return bytes <= RJ_MAX_APPEND_BYTES ? path : RJ_ALONE;
}
