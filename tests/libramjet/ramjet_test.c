/* The library against a server that is only a socket, which each test plays by hand. */
#include "tools/libramjet/ramjet.h"

#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "codec/rocketmq/encoder.h"
#include "tests/support/test.h"

static const struct ramjet_message hello = {"topic", "hello", .body_bytes = 5};

struct rig {
    int listener;
    char address[32];
    struct ramjet_client *client;
    int ended; /* These three are the callbacks', and are read after a flush. */
    struct ramjet_error last;
    enum ramjet_status nested;
};

static void open_rig(struct rig *rig, struct ramjet_options options)
{
    struct sockaddr_in at = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t bytes = sizeof at;
    *rig = (struct rig){.listener = socket(AF_INET, SOCK_STREAM, 0)};
    assert_int_equal(bind(rig->listener, (struct sockaddr *)&at, sizeof at), 0);
    assert_int_equal(getsockname(rig->listener, (struct sockaddr *)&at, &bytes), 0);
    assert_int_equal(listen(rig->listener, 8), 0);
    (void)snprintf(rig->address, sizeof rig->address, "127.0.0.1:%u", ntohs(at.sin_port));
    options.nameservers = rig->address;
    rig->client = ramjet_open(&options, NULL);
    assert_non_null(rig->client);
}

static void close_rig(struct rig *rig)
{
    ramjet_close(rig->client);
    close(rig->listener);
}

static void note_end(void *context, const struct ramjet_receipt *receipt,
                     const struct ramjet_error *error)
{
    struct rig *rig = context;
    rig->ended += receipt == NULL;
    rig->last = *error;
    rig->nested = ramjet_send(rig->client, &hello, NULL, NULL);
}

static void assert_error(const struct ramjet_error *error, enum ramjet_status status,
                         const char *part)
{
    if (error->status != status || strstr(error->text, part) == NULL) {
        fail_msg("wanted \"%s\", and got %s: %s", part, ramjet_status_text(error->status),
                 error->text);
    }
}

static void bad_options_are_named(void **state)
{
    (void)state;
    static const struct {
        struct ramjet_options options;
        const char *part;
    } cases[] = {
        {{.nameservers = "host"}, "\"host\" is not an address"},
        {{.nameservers = "a:1;b:65536"}, "\"b:65536\" is not an address"},
        {{.nameservers = " ; "}, "no name server"},
        {{.access_key = "app"}, "go together"},
        {{.timeout_ms = -1}, "negative"},
        {{.client_id = ""}, "client id"},
        {{.producer_group = "a\nb"}, "group \"a?b\""},
        {{.tls.ca_file = "/nonexistent"}, "/nonexistent for TLS: No such file"},
        {{.tls.key_file = "key.pem"}, "needs its certificate"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        struct ramjet_error error;
        assert_null(ramjet_open(&cases[i].options, &error));
        assert_error(&error, RAMJET_ERR_INVALID, cases[i].part);
        assert_null(ramjet_open(&cases[i].options, NULL));
    }
}

static void bad_messages_and_subscriptions_are_refused_at_once(void **state)
{
    (void)state;
    static char large[17 << 20];
    memset(large, 'x', 40000);
    const struct {
        struct ramjet_message message;
        const char *part;
    } cases[] = {
        {{NULL, "x", .body_bytes = 1}, "no topic"},
        {{"a b", "x", .body_bytes = 1}, "topic \"a b\""},
        {{"t", "", .body_bytes = 0}, "at least one byte"},
        {{"t", large, .body_bytes = sizeof large}, "16 MiB"},
        {{"t", "x", 1, .tag = "a\2DELAY\0013"}, "byte 1 or 2"},
        {{"t", "x", 1, .keys = large}, "32767 bytes"},
        {{"t", "x", 1, .properties = &(struct ramjet_property){"a", ""}, 1}, "property 1"},
        {{"t", "x", 1, .delay_level = 1, .delay_ms = 1}, "only one of"},
        {{"t", "x", 1, .queue = &(struct ramjet_queue){NULL, -1}}, "negative id"},
    };
    struct rig rig;
    struct ramjet_error error;
    open_rig(&rig, (struct ramjet_options){0});
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        (void)ramjet_send_async(rig.client, &cases[i].message, note_end, &rig, &error);
        assert_error(&error, RAMJET_ERR_INVALID, cases[i].part);
    }
    const struct ramjet_message mixed[] = {hello, {"other", "x", .body_bytes = 1}};
    (void)ramjet_send_batch(rig.client, mixed, 2, NULL, &error);
    assert_error(&error, RAMJET_ERR_INVALID, "share one topic");

    const struct ramjet_subscription twice[] = {{.topic = "t"}, {.topic = "t"}};
    struct ramjet_consumer_options options = {"group", twice, .subscription_count = 2};
    assert_null(ramjet_consumer_open(rig.client, &options, &error));
    assert_error(&error, RAMJET_ERR_INVALID, "twice");
    options.from = RAMJET_FROM_OFFSET;
    assert_null(ramjet_consumer_open(rig.client, &options, &error));
    assert_error(&error, RAMJET_ERR_INVALID, "only a reader");
    close_rig(&rig);
    assert_int_equal(rig.ended, 0);
}

static void sends_to_a_silent_server_expire_and_the_buffer_bounds_them(void **state)
{
    (void)state;
    struct rig rig;
    open_rig(&rig, (struct ramjet_options){.timeout_ms = 30, .send_buffer_bytes = 1});
    int started = 0;
    for (int i = 0; i < 5; i++) {
        enum ramjet_status status = ramjet_send_async(rig.client, &hello, note_end, &rig, NULL);
        assert_true(status == RAMJET_OK || status == RAMJET_ERR_FULL);
        started += status == RAMJET_OK;
    }
    assert_int_equal(ramjet_flush(rig.client, -1, NULL), RAMJET_OK);
    assert_int_equal(rig.ended, started);
    assert_error(&rig.last, RAMJET_ERR_TIMEOUT, rig.address);
    assert_int_equal(rig.nested, RAMJET_ERR_INVALID);
    close_rig(&rig);
}

static void send_two_more(void *context, const struct ramjet_receipt *receipt,
                          const struct ramjet_error *error)
{
    struct rig *rig = context;
    (void)receipt;
    (void)error;
    rig->ended += ramjet_send_async(rig->client, &hello, NULL, NULL, NULL) == RAMJET_OK;
    rig->nested = ramjet_send_async(rig->client, &hello, NULL, NULL, &rig->last);
}

static void a_callback_gets_its_sends_room_and_no_more(void **state)
{
    (void)state;
    struct rig rig;
    open_rig(&rig, (struct ramjet_options){.timeout_ms = 10, .send_buffer_bytes = 1});
    assert_int_equal(ramjet_send_async(rig.client, &hello, send_two_more, &rig, NULL), RAMJET_OK);
    assert_int_equal(ramjet_flush(rig.client, -1, NULL), RAMJET_OK);
    assert_int_equal(rig.ended, 1);
    assert_error(&rig.last, RAMJET_ERR_FULL, "the send buffer is full");
    close_rig(&rig);
}

static void a_server_that_hangs_up_or_talks_nonsense_fails_the_send(void **state)
{
    (void)state;
    static const struct {
        const char *says;
        enum ramjet_status status;
        const char *part;
    } cases[] = {
        {"", RAMJET_ERR_NETWORK, "closed the connection"},
        {"HTTP/1.1 400 Bad Request\r\n", RAMJET_ERR_PROTOCOL, "does not speak RocketMQ's protocol"},
    };
    struct rig rig;
    open_rig(&rig, (struct ramjet_options){.timeout_ms = 60000});
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        assert_int_equal(ramjet_send_async(rig.client, &hello, note_end, &rig, NULL), RAMJET_OK);
        int peer = accept(rig.listener, NULL, NULL);
        assert_int_equal(ramjet_flush(rig.client, 0, NULL), RAMJET_ERR_TIMEOUT);
        assert_true(write(peer, cases[i].says, strlen(cases[i].says)) >= 0);
        assert_int_equal(shutdown(peer, SHUT_WR), 0);
        assert_int_equal(ramjet_flush(rig.client, -1, NULL), RAMJET_OK);
        assert_error(&rig.last, cases[i].status, cases[i].part);
        close(peer);
    }
    close_rig(&rig);
}

#define NO_ANSWER (-1)

/* A send gets `code`. True if the request was for a route instead. */
static bool answer_next(const struct rig *rig, int peer, int32_t code, const char *remark)
{
    uint8_t frame[1024];
    assert_int_equal(recv(peer, frame, 4, MSG_WAITALL), 4);
    size_t bytes = rj_load_be32(frame);
    assert_in_range(bytes, 1, sizeof frame - 4);
    assert_int_equal(recv(peer, frame + 4, bytes, MSG_WAITALL), bytes);
    struct rj_command request;
    assert_ok(rj_command_decode(frame, bytes + 4, &request));

    uint8_t memory[1024];
    struct rj_builder out = rj_builder_over(memory, sizeof memory);
    bool asks_route = request.code == RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC;
    struct rj_encoder enc =
        rj_encoder_begin(&out, rj_envelope_reply(&request, asks_route ? RJ_REPLY_SUCCESS : code));
    rj_encoder_remark(&enc, rj_slice_of_text(remark));
    if (asks_route) {
        rj_builder_printf(
            rj_encoder_body(&enc),
            "{\"brokerDatas\":[{\"brokerName\":\"a\",\"brokerAddrs\":{\"0\":\"%s\"}}],"
            "\"queueDatas\":[{\"brokerName\":\"a\",\"perm\":6,\"readQueueNums\":1,"
            "\"writeQueueNums\":1}]}",
            rig->address);
    }
    assert_ok(rj_encoder_end(&enc));
    assert_true((code == NO_ANSWER && !asks_route) ||
                write(peer, out.data, out.len) == (ssize_t)out.len);
    return asks_route;
}

/* Trouble makes the client look its route up again, sooner or later. */
static void answer(const struct rig *rig, int peer, int32_t code, const char *remark)
{
    while (answer_next(rig, peer, code, remark)) {
    }
}

/* The socket plays both the name server and the broker. */
static int begin_send(struct rig *rig, int attempts)
{
    open_rig(rig, (struct ramjet_options){.timeout_ms = 60000, .send_attempts = attempts});
    assert_int_equal(ramjet_send_async(rig->client, &hello, note_end, rig, NULL), RAMJET_OK);
    return accept(rig->listener, NULL, NULL);
}

static void assert_send_ends(struct rig *rig, int peer, enum ramjet_status status, const char *part)
{
    assert_int_equal(ramjet_flush(rig->client, -1, NULL), RAMJET_OK);
    assert_error(&rig->last, status, part);
    close(peer);
    close_rig(rig);
}

static void a_refusal_does_not_hide_an_attempt_that_may_have_stored_the_message(void **state)
{
    (void)state;
    struct rig rig;
    int peer = begin_send(&rig, 2);
    answer(&rig, peer, NO_ANSWER, "");
    close(peer);
    peer = accept(rig.listener, NULL, NULL);
    answer(&rig, peer, RJ_REPLY_MESSAGE_ILLEGAL, "too odd");
    assert_send_ends(&rig, peer, RAMJET_ERR_NETWORK, "too odd");
    assert_int_equal(rig.last.reply_code, 0);
}

static void flow_control_uses_up_no_attempt_and_leaves_no_doubt(void **state)
{
    (void)state;
    struct rig rig;
    int peer = begin_send(&rig, 1);
    answer(&rig, peer, RJ_REPLY_FLOW_CONTROL, "slow down");
    answer(&rig, peer, RJ_REPLY_FLOW_CONTROL, "slow down");
    answer(&rig, peer, RJ_REPLY_NO_PERMISSION, "not you");
    assert_send_ends(&rig, peer, RAMJET_ERR_DENIED, "not you");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_options_are_named),
        cmocka_unit_test(bad_messages_and_subscriptions_are_refused_at_once),
        cmocka_unit_test(sends_to_a_silent_server_expire_and_the_buffer_bounds_them),
        cmocka_unit_test(a_callback_gets_its_sends_room_and_no_more),
        cmocka_unit_test(a_server_that_hangs_up_or_talks_nonsense_fails_the_send),
        cmocka_unit_test(a_refusal_does_not_hide_an_attempt_that_may_have_stored_the_message),
        cmocka_unit_test(flow_control_uses_up_no_attempt_and_leaves_no_doubt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
