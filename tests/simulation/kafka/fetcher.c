/* Fetches from anywhere in any queue, mostly near its end, whichever protocol wrote there. */
#include "tests/simulation/kafka/line.h"

static struct line line;

/* Returns the offset that follows the batch. */
static uint64_t see_batch(struct queue *queue, const struct rj_kafka_batch *batch, uint64_t offset)
{
    uint64_t base = (uint64_t)batch->base_offset;
    expect(base + (uint64_t)batch->count > offset, "a fetch gets a batch from before its offset");
    model_pass_over(queue, (struct bounds){offset, rj_max(base, offset)});
    struct rj_slice rest = batch->packed;
    for (int32_t i = 0; i < batch->count; i++) {
        struct rj_kafka_record record;
        expect(rj_kafka_record_next(&rest, batch, &record) && record.offset_delta == i,
               "a malformed record is fetched");
        (void)model_see(queue, base + (uint64_t)i, record.value, (uint64_t)record.time_ms);
        tally.kafka_records++;
    }
    return base + (uint64_t)batch->count;
}

static void on_fetched(const struct line_call *call, const struct rj_slice *body)
{
    struct queue *queue = call->subject;
    if (body == NULL || !queue->topic->open) {
        return;
    }
    struct rj_kafka_fetch_response response;
    struct rj_kafka_fetched_topic topic;
    struct rj_kafka_fetched_partition told = {0};
    expect(RJ_KAFKA_READ(*body, call->header.dialect, fetch_response, &response) == RJ_OK &&
               RJ_KAFKA_NEXT(&response.topics, fetched_topic, &topic) &&
               RJ_KAFKA_NEXT(&topic.partitions, fetched_partition, &told),
           "the response to a Fetch is malformed");
    struct bounds bounds = {(uint64_t)told.start_offset, (uint64_t)told.high_watermark};
    narrate("#%d < %d from=%" PRIu64 " to=%" PRIu64, call->header.correlation_id, told.error,
            bounds.first, bounds.end);
    if (line_is_refusal(told.error)) {
        return;
    }
    uint64_t offset = call->number;
    expect(told.error == (offset < bounds.first ? RJ_KAFKA_OFFSET_OUT_OF_RANGE : RJ_KAFKA_OK),
           "request #%d gets error %d", call->header.correlation_id, told.error);
    model_learn_bounds(queue, call->known, bounds);
    for (struct rj_slice rest = told.records; rest.len > 0;) {
        struct rj_kafka_batch batch;
        expect(rj_kafka_batch_read(rest, &batch), "a batch is cut short");
        offset = see_batch(queue, &batch, offset);
        rest = rj_slice_after(rest, rj_kafka_batch_bytes(rest.data));
    }
}

static void begin(void)
{
    line_begin(&line, on_fetched);
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    if (queue == NULL || line_is_full(&line)) {
        return;
    }
    uint64_t offset = queue->known.end - any_size(queue->known.end + 1);
    int32_t max_bytes = 1 + (int32_t)any_size(256 * RJ_KIB);
    int32_t min_bytes = 1 + (int32_t)any_size(4 * RJ_KIB);
    int32_t wait_ms = one_in(4) ? (int32_t)below(100) : 0;
    struct rj_kafka_writer *writer =
        line_ask(&line, RJ_KAFKA_FETCH, (int16_t)(5 + below(8)),
                 (struct line_call){.subject = queue, .number = offset, .known = queue->known});
    narrate("> FETCH %s/%d offset=%" PRIu64, queue->topic->name, queue->number, offset);
    RJ_KAFKA_PUT(writer, fetch_request, .replica_id = -1, .max_wait_ms = wait_ms,
                 .min_bytes = min_bytes, .max_bytes = max_bytes, .session_epoch = -1,
                 .topics.count = 1);
    RJ_KAFKA_PUT(writer, fetch_topic, .name = rj_slice_of_text(queue->topic->name),
                 .partitions.count = 1);
    RJ_KAFKA_PUT(writer, fetch_partition, .index = queue->number, .offset = (int64_t)offset,
                 .max_bytes = max_bytes);
    line_send(&line);
}

const struct client kafka_fetcher = {"the Kafka fetcher", begin, act, NULL, NULL};
