#include "tests/simulation/kafka/line.h"

static size_t received(struct connection *connection, struct rj_slice bytes)
{
    struct line *line = RJ_CONTAINER_OF(connection, struct line, connection);
    size_t frame_bytes = 0;
    if (rj_kafka_frame_bytes(bytes, &frame_bytes) == RJ_ERR_TRUNCATED || frame_bytes > bytes.len) {
        return 0;
    }
    expect(line->ended < line->sent, "a response was not asked for");
    struct line_call call = line->calls[line->ended++ % LINE_MAX_CALLS];
    struct rj_slice body;
    expect(rj_kafka_response_body(rj_slice_of(bytes.data, frame_bytes), &call.header, &body) ==
               RJ_OK,
           "a response is out of order");
    line->answered(&call, &body);
    return frame_bytes;
}

static void lost(struct connection *connection)
{
    struct line *line = RJ_CONTAINER_OF(connection, struct line, connection);
    while (line->ended < line->sent) {
        line->answered(&line->calls[line->ended++ % LINE_MAX_CALLS], NULL);
    }
}

void line_begin(struct line *line, line_answered_fn *answered)
{
    *line = (struct line){
        .connection = {.port = RJ_TEST_KAFKA_PORT, .received = received, .lost = lost},
        .answered = answered,
    };
    network_add(&line->connection);
}

bool line_is_refusal(int16_t error)
{
    return error == RJ_KAFKA_STORAGE_ERROR ||
           (world.is_group &&
            (error == RJ_KAFKA_NOT_LEADER_OR_FOLLOWER || error == RJ_KAFKA_NOT_ENOUGH_REPLICAS ||
             error == RJ_KAFKA_NOT_ENOUGH_REPLICAS_AFTER_APPEND));
}

bool line_is_full(const struct line *line)
{
    return line->sent - line->ended == LINE_MAX_CALLS;
}

struct rj_kafka_writer *line_ask(struct line *line, int16_t key, int16_t version,
                                 struct line_call call)
{
    RJ_ASSERT(!line_is_full(line));
    call.header = (struct rj_kafka_header){.correlation_id = (int32_t)moment_now().tick,
                                           .key = key,
                                           .dialect = rj_kafka_dialect_of(key, version)};
    line->calls[line->sent++ % LINE_MAX_CALLS] = call;
    struct rj_builder *out = connection_output(&line->connection);
    line->frame_at = out->len;
    rj_kafka_begin_request(&line->writer, out, &call.header, RJ_LITERAL("simulation"));
    return &line->writer;
}

void line_send(struct line *line)
{
    enum rj_err err = rj_kafka_end_frame(&line->writer, line->frame_at, 0);
    RJ_ASSERT(err == RJ_OK);
}
