#include "perf/load/kafka/producer.h"

#include <stdlib.h>

#include "codec/kafka/batch.h"
#include "perf/load/content.h"
#include "perf/load/kafka/admin.h"

#define CORRELATION_ID_AT 8

static const struct rj_kafka_header produce = {.key = RJ_KAFKA_PRODUCE, .dialect = {9, true}};

/* A request is its partition's head, and the tail that all share, which starts with the batch. */
struct producer {
    struct rj_flow flow;
    struct rj_builder heads;
    struct rj_builder tail;
    size_t head_bytes;
    size_t partition;
};

static struct producer *producer_of(struct rj_flow *flow)
{
    return RJ_CONTAINER_OF(flow, struct producer, flow);
}

static size_t inline_bytes(const struct producer *producer)
{
    return producer->tail.len <= RJ_CONTENT_INLINE_BYTES ? producer->tail.len : 0;
}

static void request(struct rj_flow *flow, struct rj_flow_link *on, uint64_t start_ns)
{
    struct producer *producer = producer_of(flow);
    struct rj_builder *out = &on->link.heads;
    uint8_t *head = out->data + out->len;
    rj_builder_put(out,
                   rj_slice_of(producer->heads.data + producer->partition * producer->head_bytes,
                               producer->head_bytes));
    rj_builder_put(out, rj_slice_of(producer->tail.data, inline_bytes(producer)));
    int32_t id = rj_flow_call(flow, on, (union rj_call_context){.number = start_ns});
    rj_store_be32(head + CORRELATION_ID_AT, (uint32_t)id);
    rj_link_end_request(&on->link,
                        rj_slice_after(rj_builder_slice(&producer->tail), inline_bytes(producer)));
    producer->partition = (producer->partition + 1) % flow->session->options->queues;
}

static void response(struct rj_flow *flow, struct rj_slice frame, union rj_call_context context)
{
    const struct rj_load_options *options = flow->session->options;
    struct rj_kafka_produce_response whole;
    struct rj_kafka_produced_topic topic;
    struct rj_kafka_produced_partition partition;
    if (!RJ_LOAD_KAFKA_READ(frame, produce, produce_response, &whole) ||
        !RJ_KAFKA_NEXT(&whole.topics, produced_topic, &topic) ||
        !RJ_KAFKA_NEXT(&topic.partitions, produced_partition, &partition) ||
        (partition.error == RJ_KAFKA_OK && partition.base_offset < 0)) {
        rj_tally_fault(&flow->tally, RJ_FAULT_BAD_REPLY, 1);
        rj_problem_set(&flow->session->problem, "the response to a Produce is malformed");
    } else if (partition.error != RJ_KAFKA_OK) {
        rj_tally_error(&flow->tally, context.number, flow->now.mono_ns, partition.error,
                       partition.message);
    } else {
        rj_tally_success(&flow->tally, context.number, flow->now.mono_ns, options->batch,
                         options->batch * options->body_bytes);
    }
}

static void destroy(struct rj_flow *flow)
{
    struct producer *producer = producer_of(flow);
    rj_builder_fini(&producer->heads);
    rj_builder_fini(&producer->tail);
    free(producer);
}

static const struct rj_workload producing = {
    .wants = rj_flow_has_window, .request = request, .response = response, .destroy = destroy};

static bool write_batch(struct rj_builder *out, const struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    uint8_t *value = malloc(options->body_bytes);
    if (value == NULL) {
        return false;
    }
    struct rj_builder headers = rj_builder_growing();
    for (size_t i = 0; i < options->properties; i++) {
        struct rj_content_property each = rj_content_property(options, i);
        rj_kafka_header_put(&headers, rj_slice_of_text(each.name), rj_slice_of_text(each.value));
    }
    int64_t now_ms = (int64_t)rj_session_now(session).wall_ms;
    struct rj_kafka_record record = {.time_ms = now_ms,
                                     .value = rj_slice_of(value, options->body_bytes),
                                     .header_count = (int32_t)options->properties,
                                     .headers = rj_builder_slice(&headers)};
    (void)rj_builder_extend(out, RJ_KAFKA_BATCH_HEADER_BYTES);
    for (; (uint64_t)record.offset_delta < options->batch; record.offset_delta++) {
        rj_content_fill(value, options->body_bytes,
                        session->run_id + (uint64_t)record.offset_delta);
        rj_kafka_record_put(out, &record, now_ms);
    }
    out->failed |= headers.failed;
    rj_builder_fini(&headers);
    free(value);
    if (!out->failed) {
        rj_kafka_batch_seal(out->data, &(struct rj_kafka_batch){
                                           .base_time_ms = now_ms,
                                           .max_time_ms = now_ms,
                                           .producer_id = -1,
                                           .sequence = -1,
                                           .epoch = -1,
                                           .count = record.offset_delta,
                                           .packed.len = out->len - RJ_KAFKA_BATCH_HEADER_BYTES,
                                       });
    }
    return !out->failed;
}

static bool write_requests(struct producer *producer, const struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    size_t batch_bytes = producer->tail.len;
    for (int32_t index = 0; (uint64_t)index < options->queues; index++) {
        uint8_t memory[RJ_LOAD_KAFKA_HEAD_BYTES];
        struct rj_builder out = rj_builder_over(memory, sizeof memory);
        struct rj_kafka_writer writer;
        rj_load_kafka_begin(&writer, &out, &produce);
        RJ_KAFKA_PUT(&writer, produce_request, .acks = -1, .topics.count = 1,
                     .timeout_ms = (int32_t)(options->timeout_ns / RJ_NS_PER_MS));
        RJ_KAFKA_PUT(&writer, produce_topic, .name = rj_slice_of_text(options->topic),
                     .partitions.count = 1);
        RJ_KAFKA_PUT(&writer, produce_partition, .index = index, .records.len = batch_bytes);
        if (rj_kafka_end_frame(&writer, 0, batch_bytes) != RJ_OK) {
            return false;
        }
        producer->head_bytes = writer.gap_at;
        rj_builder_put(&producer->heads, rj_slice_of(memory, writer.gap_at));
        if (index == 0) {
            rj_builder_put(&producer->tail,
                           rj_slice_after(rj_slice_of(memory, out.len), writer.gap_at));
        }
    }
    return !producer->heads.failed && !producer->tail.failed;
}

struct rj_flow *rj_load_producer_create(struct rj_session *session)
{
    const struct rj_load_options *options = session->options;
    if (!rj_load_kafka_prepare(session, NULL)) {
        return NULL;
    }
    struct producer *producer = calloc(1, sizeof *producer);
    if (producer == NULL) {
        rj_problem_set(&session->problem, "out of memory");
        return NULL;
    }
    producer->flow.workload = &producing;
    producer->heads = producer->tail = rj_builder_growing();
    if (!write_batch(&producer->tail, session) || !write_requests(producer, session)) {
        rj_problem_set(&session->problem, "out of memory");
    } else if (rj_flow_open(&producer->flow, &producing, session, options->connections,
                            options->window, producer->head_bytes + inline_bytes(producer))) {
        return &producer->flow;
    }
    rj_flow_destroy(&producer->flow);
    return NULL;
}
