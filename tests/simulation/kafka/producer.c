/* Idempotent producers, one for each queue. Each sends a batch again until it is acknowledged,
 * through refusals, lost connections and crashes, and the model sees to it that it is stored once.
 */
#include "tests/simulation/kafka/line.h"

#define WINDOW 5
#define MAX_RECORDS 40

struct stream {
    struct queue *queue;
    int64_t producer_id;
    size_t flips; /* A flipped bit may take a batch, and with it the broker's memory of that. */
    int32_t next_sequence;
    const struct message *last;
    struct sending {
        struct message *first;
        int32_t sequence;
        unsigned attempts;
    } window[WINDOW];
    uint64_t settled; /* The batches before this are acknowledged, */
    uint64_t sent;    /* those before this have been tried in this round, */
    uint64_t made;    /* and those before this exist. */
    unsigned in_flight;
    bool troubled; /* The round has failed, and the next starts once nothing is in flight. */
};

static struct {
    struct line line;
    struct stream *streams[TOPIC_SLOTS][MAX_QUEUES];
} producer;

static struct rj_kafka_produced_partition read_response(const struct line_call *call,
                                                        struct rj_slice body)
{
    struct rj_kafka_produce_response response;
    struct rj_kafka_produced_topic topic;
    struct rj_kafka_produced_partition partition = {0};
    expect(RJ_KAFKA_READ(body, call->header.dialect, produce_response, &response) == RJ_OK &&
               RJ_KAFKA_NEXT(&response.topics, produced_topic, &topic) &&
               RJ_KAFKA_NEXT(&topic.partitions, produced_partition, &partition),
           "the response to a Produce is malformed");
    narrate("#%d < %d offset=%" PRId64, call->header.correlation_id, partition.error,
            partition.base_offset);
    return partition;
}

static void on_produced(const struct line_call *call, const struct rj_slice *body)
{
    struct stream *stream = call->subject;
    struct sending *sending = &stream->window[call->number % WINDOW];
    stream->in_flight--;
    if (body == NULL) {
        stream->troubled = true;
        return;
    }
    struct rj_kafka_produced_partition told = read_response(call, *body);
    if (told.error != RJ_KAFKA_OK) {
        bool follows_refusal =
            told.error == RJ_KAFKA_OUT_OF_ORDER_SEQUENCE_NUMBER && stream->troubled;
        expect(line_is_refusal(told.error) || follows_refusal || !stream->queue->topic->open,
               "request #%d gets error %d", call->header.correlation_id, told.error);
        stream->troubled = true;
        return;
    }
    tally.kafka_batches++;
    tally.kafka_repeats += sending->attempts > 1 && sending->first->offset != RJ_NEVER;
    model_acknowledge(sending->first, (uint64_t)told.base_offset);
    stream->settled += call->number == stream->settled;
}

static void begin(void)
{
    memset(&producer, 0, sizeof producer);
    line_begin(&producer.line, on_produced);
}

static struct stream *stream_of(struct queue *queue)
{
    struct stream **slot = &producer.streams[queue->topic->slot][queue->number];
    if (*slot == NULL || (*slot)->queue != queue || (*slot)->flips != world.flips.count) {
        *slot = allocate(sizeof **slot);
        **slot = (struct stream){
            .queue = queue, .producer_id = (int64_t)moment_now().tick, .flips = world.flips.count};
    }
    return *slot;
}

static void make_batch(struct stream *stream)
{
    uint32_t count = 1 + (uint32_t)any_size(MAX_RECORDS);
    for (uint32_t i = 0; i < count; i++) {
        struct message *message =
            model_add_message(stream->queue, 1 + world.max_body_bytes / 2 / count);
        message->batch_index = i;
        message->batch_count = count;
        message->shares_entry = true;
        message->follows = stream->last;
        stream->last = message;
    }
    stream->window[stream->made++ % WINDOW] = (struct sending){
        .first = model.messages.items[model.messages.count - count],
        .sequence = stream->next_sequence,
    };
    stream->next_sequence += (int32_t)count;
}

static void write_batch(struct rj_builder *out, const struct stream *stream,
                        const struct sending *sending)
{
    struct rj_kafka_batch batch = {
        .base_time_ms = (int64_t)sending->first->sent.wall_ms,
        .max_time_ms = (int64_t)sending->first->sent.wall_ms,
        .producer_id = stream->producer_id,
        .sequence = sending->sequence,
        .count = (int32_t)sending->first->batch_count,
    };
    (void)rj_builder_extend(out, RJ_KAFKA_BATCH_HEADER_BYTES);
    for (int32_t i = 0; i < batch.count; i++) {
        struct message *message = model.messages.items[sending->first->id + (uint32_t)i];
        model_send_again(message);
        struct rj_kafka_record record = {
            .time_ms = batch.base_time_ms, .offset_delta = i, .value = model_body(message)};
        rj_kafka_record_put(out, &record, batch.base_time_ms);
    }
    RJ_ASSERT(!out->failed);
    batch.packed.len = out->len - RJ_KAFKA_BATCH_HEADER_BYTES;
    rj_kafka_batch_seal(out->data, &batch);
}

static void send_next(struct stream *stream)
{
    struct sending *sending = &stream->window[stream->sent % WINDOW];
    const struct queue *queue = stream->queue;
    struct rj_builder batch = rj_builder_growing();
    write_batch(&batch, stream, sending);
    struct rj_kafka_writer *writer =
        line_ask(&producer.line, RJ_KAFKA_PRODUCE, (int16_t)(3 + below(7)),
                 (struct line_call){.subject = stream, .number = stream->sent++});
    narrate("> PRODUCE %s/%d producer=%" PRId64 " sequence=%d message=%u", queue->topic->name,
            queue->number, stream->producer_id, sending->sequence, sending->first->id);
    RJ_KAFKA_PUT(writer, produce_request, .acks = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, produce_topic, .name = rj_slice_of_text(queue->topic->name),
                 .partitions.count = 1);
    RJ_KAFKA_PUT(writer, produce_partition, .index = queue->number,
                 .records = rj_builder_slice(&batch));
    line_send(&producer.line);
    rj_builder_fini(&batch);
    sending->attempts++;
    stream->in_flight++;
}

static void act(void)
{
    struct queue *queue = model_any_queue();
    if (queue == NULL || line_is_full(&producer.line)) {
        return;
    }
    struct stream *stream = stream_of(queue);
    if (stream->troubled && stream->in_flight > 0) {
        return;
    }
    if (stream->troubled) {
        stream->troubled = false;
        stream->sent = stream->settled;
    }
    /* A producer that the broker does not know may start at any sequence, so its first is alone. */
    uint64_t window = stream->settled == 0 ? 1 : WINDOW;
    if (stream->sent == stream->made && stream->made - stream->settled < window) {
        make_batch(stream);
    }
    if (stream->sent < stream->made) {
        send_next(stream);
    }
}

const struct client kafka_producer = {"the Kafka producer", begin, act, NULL, NULL};
