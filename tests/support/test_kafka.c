#include "tests/support/test_kafka.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/base/compression.h"

#define PATIENCE_MS 120000

void rj_test_kafka_listen(struct rj_test_broker *broker)
{
    struct rj_dataplane_settings *settings = &broker->settings;
    settings->kafka.default_partitions = 1;
    settings->listeners[settings->listener_count++] = (struct rj_listener_settings){
        .service = RJ_SERVICE_KAFKA,
        .bind = {.port = RJ_TEST_KAFKA_PORT, .ip_bytes = 4},
        .broker.port = RJ_TEST_KAFKA_PORT,
        .io_mask = settings->listeners[0].io_mask,
    };
}

struct rj_test_kafka *rj_test_kafka_connect(struct rj_test_broker *broker)
{
    struct rj_test_kafka *client = calloc(1, sizeof *client);
    RJ_ASSERT(client != NULL);
    client->peer = rj_test_connect_to(broker, RJ_TEST_KAFKA_PORT, "10.0.0.2:40000");
    RJ_ASSERT(client->peer != NULL);
    client->unsent = client->response = rj_builder_growing();
    return client;
}

void rj_test_kafka_destroy(struct rj_test_kafka *client)
{
    rj_builder_fini(&client->unsent);
    rj_builder_fini(&client->response);
    free(client);
}

static void end_request(struct rj_test_kafka *client)
{
    enum rj_err err =
        client->writing ? rj_kafka_end_frame(&client->writer, client->frame_at, 0) : RJ_OK;
    RJ_ASSERT(err == RJ_OK);
    client->writing = false;
}

struct rj_kafka_writer *rj_test_kafka_begin(struct rj_test_kafka *client, enum rj_kafka_key key,
                                            int16_t version)
{
    end_request(client);
    RJ_ASSERT(client->sent_count - client->received_count < RJ_TEST_KAFKA_MAX_AWAITED);
    struct rj_kafka_header *header =
        &client->awaited[client->sent_count % RJ_TEST_KAFKA_MAX_AWAITED];
    *header = (struct rj_kafka_header){.correlation_id = client->sent_count++,
                                       .key = (int16_t)key,
                                       .dialect = rj_kafka_dialect_of((int16_t)key, version)};
    client->frame_at = client->unsent.len;
    client->writing = true;
    rj_kafka_begin_request(&client->writer, &client->unsent, header, RJ_LITERAL("test"));
    return &client->writer;
}

void rj_test_kafka_send(struct rj_test_kafka *client)
{
    end_request(client);
    if (client->unsent.len > 0) {
        rj_test_client_send(client->peer->client, rj_builder_slice(&client->unsent),
                            client->peer->piece_bytes);
        client->unsent.len = 0;
    }
}

/* Empty until all of it has come. */
static struct rj_slice next_frame(const struct rj_test_kafka *client)
{
    struct rj_slice stream = rj_test_client_received(client->peer->client);
    size_t bytes = 0;
    bool whole = rj_kafka_frame_bytes(stream, &bytes) == RJ_OK && bytes <= stream.len;
    return rj_slice_of(stream.data, whole ? bytes : 0);
}

bool rj_test_kafka_has_response(struct rj_test_kafka *client)
{
    return next_frame(client).len > 0;
}

static bool has_news(void *context)
{
    struct rj_test_kafka *client = context;
    return rj_test_kafka_has_response(client) || rj_test_client_is_closed(client->peer->client);
}

bool rj_test_kafka_await(struct rj_test_kafka *client, const struct rj_kafka_layout *layout,
                         void *out)
{
    rj_test_kafka_send(client);
    if (!rj_test_broker_run_until(client->peer->broker, has_news, client, PATIENCE_MS) ||
        !rj_test_kafka_has_response(client)) {
        return false;
    }
    client->response.len = 0;
    rj_builder_put(&client->response, next_frame(client));
    rj_test_client_consume(client->peer->client, client->response.len);
    const struct rj_kafka_header *request =
        &client->awaited[client->received_count++ % RJ_TEST_KAFKA_MAX_AWAITED];
    struct rj_slice body;
    bool sound =
        rj_kafka_response_body(rj_builder_slice(&client->response), request, &body) == RJ_OK &&
        rj_kafka_read(body, request->dialect, layout, out) == RJ_OK;
    RJ_ASSERT(sound);
    return true;
}

static void put_record(struct rj_builder *out, const struct rj_test_batch *batch, int32_t n)
{
    char key[16];
    char tag[] = {'t', (char)('0' + n % 3), '\0'};
    uint8_t memory[64];
    struct rj_builder headers = rj_builder_over(memory, sizeof memory);
    uint8_t *value = malloc(batch->value_bytes + 1);
    RJ_ASSERT(value != NULL);
    (void)snprintf(key, sizeof key, "k%d", n);
    rj_kafka_header_put(&headers, RJ_LITERAL("rocketmq-tag"), rj_slice_of_text(tag));
    rj_kafka_header_put(&headers, RJ_LITERAL("n"), rj_slice_of_text(key + 1));
    struct rj_kafka_record record = {
        .time_ms = batch->time_ms + n,
        .offset_delta = n,
        .header_count = 2,
        .key = rj_slice_of_text(key),
        .value = rj_slice_of(memset(value, n, batch->value_bytes), batch->value_bytes),
        .headers = rj_builder_slice(&headers),
    };
    rj_kafka_record_put(out, &record, batch->time_ms);
    free(value);
}

struct rj_slice rj_test_batch_bytes(struct rj_test_batch batch)
{
    static struct rj_builder out = {.grows = true};
    struct rj_builder records = rj_builder_growing();
    for (int32_t n = 0; n < batch.count; n++) {
        put_record(&records, &batch, n);
    }
    out.len = 0;
    (void)rj_builder_extend(&out, RJ_KAFKA_BATCH_HEADER_BYTES);
    enum rj_err err = RJ_OK;
    if (batch.codec == RJ_CODEC_NONE) {
        rj_builder_put(&out, rj_builder_slice(&records));
    } else {
        err = rj_compress(batch.codec == RJ_CODEC_LZ4 ? RJ_COMPRESSION_LZ4 : RJ_COMPRESSION_ZSTD,
                          rj_builder_slice(&records), &out);
    }
    RJ_ASSERT(err == RJ_OK && !out.failed && !records.failed);
    rj_builder_fini(&records);
    rj_kafka_batch_seal(out.data, &(struct rj_kafka_batch){
                                      .base_time_ms = batch.time_ms,
                                      .max_time_ms = batch.time_ms + batch.count - 1,
                                      .producer_id = batch.producer_id > 0 ? batch.producer_id : -1,
                                      .sequence = batch.sequence,
                                      .count = batch.count,
                                      .epoch = batch.epoch,
                                      .attributes = (uint16_t)batch.codec,
                                      .packed.len = out.len - RJ_KAFKA_BATCH_HEADER_BYTES,
                                  });
    return rj_builder_slice(&out);
}

void rj_test_kafka_produce(struct rj_test_kafka *client, const char *topic, uint64_t partitions,
                           struct rj_test_batch batch)
{
    struct rj_slice records = rj_test_batch_bytes(batch);
    struct rj_kafka_writer *writer = rj_test_kafka_begin(client, RJ_KAFKA_PRODUCE, 9);
    RJ_KAFKA_PUT(writer, produce_request, .acks = -1, .topics.count = 1);
    RJ_KAFKA_PUT(writer, produce_topic, .name = rj_slice_of_text(topic),
                 .partitions.count = __builtin_popcountll(partitions));
    for (; partitions != 0; partitions &= partitions - 1) {
        RJ_KAFKA_PUT(writer, produce_partition, .index = __builtin_ctzll(partitions),
                     .records = records);
    }
}

struct rj_kafka_array rj_test_kafka_produced(struct rj_test_kafka *client)
{
    struct rj_kafka_produce_response response;
    struct rj_kafka_produced_topic topic;
    bool answered = RJ_TEST_KAFKA_AWAIT(client, produce_response, &response) &&
                    RJ_KAFKA_NEXT(&response.topics, produced_topic, &topic);
    RJ_ASSERT(answered);
    return topic.partitions;
}
