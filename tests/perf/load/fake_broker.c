#include "tests/perf/load/fake_broker.h"

#include "codec/rocketmq/names.h"
#include "codec/rocketmq/pull.h"
#include "codec/rocketmq/record.h"
#include "codec/rocketmq/route.h"
#include "codec/rocketmq/send.h"
#include "tests/support/test.h"

static struct fake_broker *broker_of(struct rj_net *net)
{
    return RJ_CONTAINER_OF(net, struct fake_broker, net);
}

static bool has_quirk(const struct fake_broker *broker, enum fake_quirk quirk)
{
    return broker->quirk == quirk && broker->requests == broker->quirk_at;
}

static struct rj_encoder begin_reply(struct fake_broker *broker, struct fake_peer *peer,
                                     int32_t code, int32_t opaque)
{
    uint64_t due_ns = broker->now_ns + FAKE_DELAY_NS;
    bool stalled = due_ns >= broker->stall_from_ns && due_ns < broker->stall_to_ns;
    rj_builder_be64(&peer->replies, stalled ? broker->stall_to_ns : due_ns);
    opaque = has_quirk(broker, FAKE_WRONG_OPAQUE) ? 7 : opaque;
    return rj_encoder_begin(&peer->replies,
                            rj_envelope_of(RJ_ENCODING_JSON, code, opaque, RJ_COMMAND_REPLY));
}

static void reply_with_code(struct fake_broker *broker, struct fake_peer *peer, int32_t code,
                            int32_t opaque)
{
    struct rj_encoder enc = begin_reply(broker, peer, code, opaque);
    rj_encoder_remark(&enc, RJ_LITERAL("busy\n"));
    assert_ok(rj_encoder_end(&enc));
}

static void reply_with_records(struct fake_broker *broker, struct fake_peer *peer, int32_t opaque,
                               const struct fake_queue *queue, uint64_t offset, uint64_t count)
{
    size_t record_bytes = queue->records.len / queue->count;
    count = rj_min(rj_min(count, broker->pull_limit), queue->count - offset);
    struct rj_encoder enc = begin_reply(broker, peer, RJ_REPLY_SUCCESS, opaque);
    rj_encoder_number(&enc, "nextBeginOffset",
                      (int64_t)(offset + count + has_quirk(broker, FAKE_WRONG_NEXT)));
    offset += has_quirk(broker, FAKE_WRONG_RECORD);
    rj_builder_put(rj_encoder_body(&enc),
                   rj_slice_of(queue->records.data + offset * record_bytes,
                               count * record_bytes - has_quirk(broker, FAKE_CUT_RECORD)));
    assert_ok(rj_encoder_end(&enc));
}

static void serve_send(struct fake_broker *broker, struct fake_peer *peer,
                       const struct rj_command *request)
{
    struct rj_field_reader in = rj_field_reader_over(request);
    struct rj_send send;
    assert_ok(rj_send_decode(&in, &send));
    assert_in_range(send.queue_id, 0, broker->queue_count - 1);
    const uint8_t *key = send.properties.data + strlen("UNIQ_KEY\1");
    assert_memory_not_equal(key, broker->last_key, sizeof broker->last_key);
    memcpy(broker->last_key, key, sizeof broker->last_key);
    reply_with_code(broker, peer, RJ_REPLY_SUCCESS, request->opaque);
    if (has_quirk(broker, FAKE_LOSE_MESSAGE)) {
        return;
    }

    struct fake_queue *queue = &broker->queues[send.queue_id];
    struct rj_address host = {.ip_bytes = 4};
    struct rj_record record = {rj_command_body(request), send.topic, send.properties,
                               .queue_id = send.queue_id, .born_host = host};
    uint8_t *stored = rj_builder_extend(&queue->records, rj_record_bytes(&record));
    rj_record_encode(stored, &record);
    rj_record_place(stored, &(struct rj_placement){queue->count++, .store_host = host});
    if (queue->parked != NULL) {
        reply_with_records(broker, queue->parked, queue->parked_opaque, queue, queue->count - 1, 1);
        queue->parked = NULL;
    }
}

static void serve_pull(struct fake_broker *broker, struct fake_peer *peer,
                       const struct rj_command *request)
{
    struct rj_field_reader in = rj_field_reader_over(request);
    struct rj_pull pull;
    assert_ok(rj_pull_decode(&in, &pull));
    struct fake_queue *queue = &broker->queues[pull.queue_id];
    if ((uint64_t)pull.queue_offset < queue->count) {
        reply_with_records(broker, peer, request->opaque, queue, (uint64_t)pull.queue_offset,
                           (uint64_t)pull.max_count);
        return;
    }
    assert_int_equal(pull.queue_offset, queue->count);
    assert_true(pull.sys_flag & RJ_PULL_MAY_PARK);
    assert_null(queue->parked);
    queue->parked = peer;
    queue->parked_opaque = request->opaque;
}

static void serve_load(struct fake_broker *broker, struct fake_peer *peer,
                       const struct rj_command *request)
{
    broker->requests++;
    if (has_quirk(broker, FAKE_CLOSE)) {
        peer->broken = true;
    } else if (has_quirk(broker, FAKE_GARBAGE)) {
        rj_builder_put(&peer->arrived, RJ_LITERAL("HTTP/1.1 400 Bad Request\r\n"));
    } else if (broker->refuse_every != 0 && broker->requests % broker->refuse_every == 0) {
        reply_with_code(broker, peer, RJ_REPLY_SYSTEM_BUSY, request->opaque);
    } else if (!has_quirk(broker, FAKE_SILENCE)) {
        (request->code == RJ_REQUEST_PULL_MESSAGE ? serve_pull : serve_send)(broker, peer, request);
    }
}

static void serve_route(struct fake_broker *broker, struct fake_peer *peer, int32_t opaque,
                        struct rj_slice topic)
{
    int32_t count =
        rj_slice_equal(topic, RJ_LITERAL(RJ_AUTO_CREATE_TOPIC)) ? 8 : broker->queue_count;
    if (count == 0 || broker->now_ns < broker->registered_ns) {
        reply_with_code(broker, peer, RJ_REPLY_TOPIC_NOT_EXIST, opaque);
        return;
    }
    struct rj_route_address addresses[] = {{1, RJ_LITERAL("replica:1")},
                                           {0, RJ_LITERAL("broker:1")}};
    struct rj_route_broker member = {RJ_LITERAL("c"), RJ_LITERAL("fake"), addresses, 2};
    struct rj_route_queues queues = {member.name, count, count, RJ_PERM_READ | RJ_PERM_WRITE, 0};
    struct rj_encoder enc = begin_reply(broker, peer, RJ_REPLY_SUCCESS, opaque);
    rj_topic_route_encode(rj_encoder_body(&enc),
                          &(struct rj_topic_route){&queues, 1, &member, 1, {0}}, true);
    assert_ok(rj_encoder_end(&enc));
}

static void serve(struct fake_broker *broker, struct fake_peer *peer,
                  const struct rj_command *request)
{
    struct rj_field_reader in = rj_field_reader_over(request);
    if (request->code == RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC) {
        serve_route(broker, peer, request->opaque, rj_field_text(&in, "topic"));
    } else if (request->code == RJ_REQUEST_UPDATE_AND_CREATE_TOPIC) {
        broker->queue_count = rj_field_i32(&in, "writeQueueNums");
        reply_with_code(broker, peer, RJ_REPLY_SUCCESS, request->opaque);
    } else if (request->code == RJ_REQUEST_GET_MIN_OFFSET ||
               request->code == RJ_REQUEST_GET_MAX_OFFSET) {
        uint64_t max = broker->queues[rj_field_i32(&in, "queueId")].count;
        struct rj_encoder enc = begin_reply(broker, peer, RJ_REPLY_SUCCESS, request->opaque);
        rj_encoder_number(&enc, "offset",
                          request->code == RJ_REQUEST_GET_MAX_OFFSET ? (int64_t)max : 0);
        assert_ok(rj_encoder_end(&enc));
    } else {
        serve_load(broker, peer, request);
    }
    assert_ok(in.err);
}

static bool fake_connect(struct rj_net *net, struct rj_net_socket *socket, const char *address,
                         uint64_t timeout_ns, struct rj_problem *problem)
{
    (void)timeout_ns;
    if (strcmp(address, "broker:1") != 0 && strcmp(address, "names:1") != 0) {
        return rj_problem_set(problem, "cannot connect to %s", address);
    }
    struct fake_peer *peers = broker_of(net)->peers;
    *socket = (struct rj_net_socket){0};
    while (peers[socket->handle].socket != NULL) {
        socket->handle++;
    }
    struct fake_peer *peer = &peers[socket->handle];
    *peer = (struct fake_peer){socket, rj_builder_growing(), rj_builder_growing(),
                               .arrived = rj_builder_growing()};
    /* Brokers make requests of their own, which the load must pass over. */
    struct rj_encoder enc = rj_encoder_begin(
        &peer->arrived, rj_envelope_of(RJ_ENCODING_BINARY, RJ_REQUEST_NOTIFY_CONSUMER_IDS_CHANGED,
                                       1, RJ_COMMAND_ONEWAY));
    return rj_encoder_end(&enc) == RJ_OK;
}

static void fake_close(struct rj_net *net, struct rj_net_socket *socket)
{
    struct fake_broker *broker = broker_of(net);
    struct fake_peer *peer = &broker->peers[socket->handle];
    for (size_t i = 0; i < FAKE_QUEUES; i++) {
        if (broker->queues[i].parked == peer) {
            broker->queues[i].parked = NULL;
        }
    }
    rj_builder_fini(&peer->requests);
    rj_builder_fini(&peer->replies);
    rj_builder_fini(&peer->arrived);
    *peer = (struct fake_peer){0};
}

static ssize_t fake_write(struct rj_net *net, struct rj_net_socket *socket, struct iovec *pieces,
                          size_t count)
{
    struct fake_broker *broker = broker_of(net);
    struct fake_peer *peer = &broker->peers[socket->handle];
    struct rj_builder *requests = &peer->requests;
    size_t written = 0;
    socket->blocked = false;
    for (size_t i = 0; i < count && !socket->blocked; i++) {
        size_t bytes = rj_min(pieces[i].iov_len, broker->chunk_bytes - written);
        rj_builder_put(requests, rj_slice_of(pieces[i].iov_base, bytes));
        written += bytes;
        socket->blocked = bytes < pieces[i].iov_len;
    }
    size_t bytes = 0;
    while (rj_frame_bytes(rj_builder_slice(requests), &bytes) == RJ_OK && bytes <= requests->len) {
        struct rj_command request;
        assert_ok(rj_command_decode(requests->data, bytes, &request));
        serve(broker, peer, &request);
        requests->len -= bytes;
        memmove(requests->data, requests->data + bytes, requests->len);
    }
    return (ssize_t)written;
}

static ssize_t fake_read(struct rj_net *net, struct rj_net_socket *socket, uint8_t *to,
                         size_t bytes)
{
    struct fake_peer *peer = &broker_of(net)->peers[socket->handle];
    bytes =
        rj_min(rj_min(bytes, broker_of(net)->chunk_bytes), peer->arrived.len - peer->arrived_at);
    memcpy(to, peer->arrived.data + peer->arrived_at, bytes);
    peer->arrived_at += bytes;
    return peer->broken ? -1 : (ssize_t)bytes;
}

static uint64_t next_due_ns(const struct fake_peer *peer)
{
    return peer->replies_at < peer->replies.len
               ? rj_load_be64(peer->replies.data + peer->replies_at)
               : RJ_NEVER;
}

static bool is_ready(const struct fake_peer *peer)
{
    return peer->socket != NULL &&
           (peer->socket->blocked || peer->broken || peer->arrived_at < peer->arrived.len);
}

static size_t fake_wait(struct rj_net *net, uint64_t timeout_ns, struct rj_net_socket **ready,
                        size_t max_ready)
{
    struct fake_broker *broker = broker_of(net);
    assert_true(++broker->waits < 10000000);
    uint64_t wake_ns = broker->now_ns + timeout_ns;
    for (struct fake_peer *peer = broker->peers; peer < broker->peers + FAKE_PEERS; peer++) {
        wake_ns = rj_min(wake_ns, is_ready(peer) ? broker->now_ns : next_due_ns(peer));
    }
    broker->now_ns = wake_ns;

    size_t count = 0;
    for (struct fake_peer *peer = broker->peers; peer < broker->peers + FAKE_PEERS; peer++) {
        while (next_due_ns(peer) <= broker->now_ns) {
            const uint8_t *frame = peer->replies.data + peer->replies_at + 8;
            size_t bytes = rj_load_be32(frame) + 4;
            rj_builder_put(&peer->arrived, rj_slice_of(frame, bytes));
            peer->replies_at += 8 + bytes;
        }
        if (is_ready(peer) && count < max_ready) {
            ready[count++] = peer->socket;
        }
    }
    return count;
}

static struct rj_time fake_now(struct rj_net *net)
{
    return (struct rj_time){broker_of(net)->now_ns, 1798883075601};
}

void fake_broker_init(struct fake_broker *broker)
{
    *broker = (struct fake_broker){
        .net = {fake_connect, fake_close, fake_write, fake_read, fake_wait, fake_now,
                .destroy = NULL},
        .chunk_bytes = SIZE_MAX,
        .pull_limit = 32,
        .now_ns = FAKE_START_NS,
    };
    for (size_t i = 0; i < FAKE_QUEUES; i++) {
        broker->queues[i].records = rj_builder_growing();
    }
}

void fake_broker_fini(struct fake_broker *broker)
{
    for (size_t i = 0; i < FAKE_PEERS; i++) {
        assert_null(broker->peers[i].socket);
    }
    for (size_t i = 0; i < FAKE_QUEUES; i++) {
        rj_builder_fini(&broker->queues[i].records);
    }
}
