#include "tests/simulation/rocketmq/session.h"

#include "codec/rocketmq/offset_id.h"

#define REST_MS 200

static void narrate_reply(const struct rj_command *reply)
{
    char memory[512];
    struct rj_builder fields = rj_builder_over(memory, sizeof memory);
    for (size_t i = 0; i < reply->field_count; i++) {
        rj_builder_printf(&fields, " %.*s=%.*s", RJ_SLICE_ARGS(rj_command_field_name(reply, i)),
                          RJ_SLICE_ARGS(rj_command_field_value(reply, i)));
    }
    narrate("#%d < %d%.*s %.*s", reply->opaque, reply->code,
            RJ_SLICE_ARGS(rj_builder_slice(&fields)), RJ_SLICE_ARGS(rj_command_remark(reply)));
}

static void end_call(struct session *session, const struct rj_command *reply)
{
    unsigned at = 0;
    while (at < session->call_count && session->calls[at].opaque != reply->opaque) {
        at++;
    }
    expect(at < session->call_count, "a reply is repeated, or was not asked for");
    struct call call = session->calls[at];
    session->calls[at] = session->calls[--session->call_count];
    if (reply->code == RJ_REPLY_SERVICE_NOT_AVAILABLE) {
        session_rest(session);
    }
    bool in_doubt = rj_slice_equal(rj_command_find(reply, RJ_LITERAL(RJ_REPLICATED_FIELD)),
                                   RJ_LITERAL(RJ_REPLICATED_UNCONFIRMED));
    tally.unconfirmed += in_doubt;
    call.answered(&call, in_doubt ? NULL : reply);
}

static size_t received(struct connection *connection, struct rj_slice bytes)
{
    struct session *session = RJ_CONTAINER_OF(connection, struct session, connection);
    size_t frame_bytes = 0;
    if (rj_frame_bytes(bytes, &frame_bytes) == RJ_ERR_TRUNCATED || frame_bytes > bytes.len) {
        return 0;
    }
    struct rj_command frame;
    expect(rj_command_decode((uint8_t *)bytes.data, frame_bytes, &frame) == RJ_OK,
           "the broker sends a malformed frame");
    if (world.verbose) {
        narrate_reply(&frame);
    }
    if ((frame.flag & RJ_COMMAND_REPLY) != 0) {
        end_call(session, &frame);
    } else if (session->called != NULL) {
        session->called(&frame);
    }
    return frame_bytes;
}

static void lost(struct connection *connection)
{
    struct session *session = RJ_CONTAINER_OF(connection, struct session, connection);
    session->losses++;
    while (session->call_count > 0) {
        struct call call = session->calls[--session->call_count];
        call.answered(&call, NULL);
    }
}

void session_begin(struct session *session)
{
    *session = (struct session){
        .connection = {.port = RJ_TEST_BROKER_PORT, .received = received, .lost = lost},
    };
    network_add(&session->connection);
}

bool session_is_full(const struct session *session)
{
    return session->call_count == MAX_CALLS;
}

bool session_is_idle(const struct session *session)
{
    return session->call_count == 0 && moment_now().ms >= session->rests_until_ms;
}

void session_rest(struct session *session)
{
    session->rests_until_ms = moment_now().ms + REST_MS;
}

void session_ask(struct session *session, struct rj_test_request request, struct call call)
{
    RJ_ASSERT(!session_is_full(session));
    call.began = moment_now();
    call.opaque = (int32_t)call.began.tick;
    session->calls[session->call_count++] = call;
    request.encoding =
        request.code <= INT16_MAX && one_in(2) ? RJ_ENCODING_BINARY : RJ_ENCODING_JSON;
    narrate("#%d > %s %s", call.opaque, rj_request_code_name(request.code), request.fields);
    rj_test_request_encode(&request, call.opaque, connection_output(&session->connection));
}

bool succeeded(const struct rj_command *reply)
{
    return reply != NULL && reply->code == RJ_REPLY_SUCCESS;
}

void expect_usual(const struct rj_command *reply, const struct topic *topic)
{
    expect(reply == NULL || succeeded(reply) || reply->code == RJ_REPLY_SERVICE_NOT_AVAILABLE ||
               (topic != NULL && !topic->open),
           "request #%d gets %s", reply->opaque, rj_test_outcome(reply, ""));
}

uint64_t position_in(const struct rj_command *reply)
{
    struct rj_slice ids = rj_command_find(reply, RJ_LITERAL("msgId"));
    struct rj_address host;
    uint64_t position = 0;
    expect(rj_offset_id_decode(rj_slice_cut(&ids, ','), &host, &position) == RJ_OK,
           "a send gets no id");
    return position;
}

struct rj_test_request send_request(const struct message *message, const char *properties)
{
    struct rj_test_request request = rj_test_request(
        RJ_REQUEST_SEND_MESSAGE_V2,
        "a=producers b=%s c=TBW102 d=4 e=%d f=0 g=1 h=0 i=%sUNIQ_KEY\1%u",
        message->queue->topic->name, message->queue->number, properties, message->id);
    request.body = model_body(message);
    return request;
}

bool note_send_reply(struct message *message, const struct rj_command *reply)
{
    expect_usual(reply, message->queue->topic);
    if (succeeded(reply)) {
        model_acknowledge(message, (uint64_t)rj_test_number(reply, "queueOffset"));
    }
    for (uint32_t i = 0; reply != NULL && !succeeded(reply) && i < message->batch_count; i++) {
        model_bar(model.messages.items[message->id + i], "refused");
        tally.refused++;
    }
    return succeeded(reply);
}

struct rj_record take_record(struct rj_slice *rest, struct rj_placement *placement)
{
    struct rj_record record;
    expect(rj_record_decode(rest, &record, placement) == RJ_OK, "a malformed record is served");
    return record;
}
