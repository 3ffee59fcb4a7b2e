#include "tests/dataplane/web/dialogue.h"

/* The key and its proof are RFC 6455's example. */
#define UPGRADE                                                                    \
    "Upgrade: WebSocket\r\nConnection: keep-alive, Upgrade\r\nSec-WebSocket-Key: " \
    "dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n"
#define PROOF "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"
#define NO_MASK "\0\0\0\0"

static struct rj_test_client *open_socket(struct web_rig *rig, struct rj_slice head)
{
    struct rj_test_client *client = web_rig_connect(rig, 0);
    rj_test_client_send(client, head, 0);
    say(rig, client, UPGRADE "\r\n");
    assert_hears(client, PROOF "\r\n");
    return client;
}

static void payloads_are_one_stream_however_they_are_cut(void **state)
{
    struct web_rig *rig = *state;
    for (size_t piece = 0; piece < WEB_USERS; piece++) {
        struct rj_test_client *client = web_rig_connect(rig, piece % WEB_CORES);
        rj_test_client_send(client,
                            RJ_LITERAL(HEAD("GET", "/ws?x=1") UPGRADE
                                       "Sec-WebSocket-Protocol: v10.stomp, v11.stomp\r\n\r\n"
                                       "\x01\x82\x20\x00\x20\x00"
                                       "sE"
                                       "\x89\x82" NO_MASK "hi"
                                       "\x80\x82" NO_MASK "ND"
                                       "\x82\x80" NO_MASK "\x82\x83" NO_MASK "\n\n\0"),
                            piece);
        web_rig_settle(rig);
        assert_hears(client, PROOF "Sec-WebSocket-Protocol: v11.stomp\r\n\r\n\x8a\x02hi");
        assert_got(&rig->users[piece], "SEND\n\n\0");
    }
}

static void each_frame_leaves_as_one_message_and_as_text_if_it_can(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws")));
    for (size_t block_bytes = 1; block_bytes < 50; block_bytes++) {
        web_user_write(&rig->users[0],
                       RJ_LITERAL("M\n\n\xc3\xa9\0"
                                  "\n"
                                  "M\ncontent-length:2\n\n\0\xff\0"),
                       block_bytes);
        web_rig_settle(rig);
        assert_hears(client, "\x81\x06M\n\n\xc3\xa9\0"
                             "\x81\x01\n"
                             "\x82\x17M\ncontent-length:2\n\n\0\xff\0");
    }
}

static void frames_stay_with_the_user_while_the_client_does_not_read(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/stomp/websocket")));
    rj_test_client_set_window(client, 0);
    for (int i = 0; i < 100000; i++) {
        web_user_write(&rig->users[0], RJ_LITERAL("MESSAGE\n\n\0"), 10);
    }
    web_rig_settle(rig);
    assert_in_range(rig->users[0].stream.output.bytes, 900000, 1000000);
    rj_test_client_set_window(client, SIZE_MAX);
    web_rig_settle(rig);
    assert_int_equal(rj_test_client_received(client).len, 100000 * 12);

    rig->users[0].transport->pause(rig->users[0].transport, &rig->users[0].stream);
    web_rig_settle(rig);
    assert_true(rj_test_client_is_paused(client));
}

static void a_close_follows_what_came_before_it_in_both_directions(void **state)
{
    struct web_rig *rig = *state;
    rig->closes_on_end = false;
    struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws")));
    say(rig, client,
        "\x81\x81" NO_MASK "x"
        "\x88\x80" NO_MASK "\x81\x81" NO_MASK "y");
    assert_got(&rig->users[0], "x");
    assert_true(rig->users[0].ended && rig->users[0].end == RJ_OK);
    web_user_write(&rig->users[0], RJ_LITERAL("R\n\n\0"), 4);
    web_rig_settle(rig);
    web_user_close(&rig->users[0]);
    web_rig_settle(rig);
    assert_hears(client, "\x81\x04R\n\n\0\x88\x02\x03\xe8");
    assert_true(rig->users[0].closed && rj_test_client_is_closed(client));
}

static void a_frame_against_the_rules_closes_with_1002(void **state)
{
    struct web_rig *rig = *state;
    const struct rj_slice frames[] = {
        RJ_LITERAL("\x81\x01x"),        RJ_LITERAL("\xc1\x80" NO_MASK),
        RJ_LITERAL("\x80\x80" NO_MASK), RJ_LITERAL("\x83\x80" NO_MASK),
        RJ_LITERAL("\x09\x80" NO_MASK), RJ_LITERAL("\x01\x80" NO_MASK "\x81\x80" NO_MASK),
    };
    for (size_t i = 0; i < RJ_COUNT_OF(frames); i++) {
        struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws")));
        rj_test_client_send(client, frames[i], 0);
        web_rig_settle(rig);
        assert_hears(client, "\x88\x02\x03\xea");
        assert_true(rig->users[i].closed && rig->users[i].received.len == 0);
    }
}

static void sockjs_carries_frames_as_json_and_other_bodies_in_base64(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws/0/a/websocket")));
    assert_hears(client, "\x81\x01o");
    say(rig, client,
        "\x81\x97" NO_MASK "[\"S\\n\\n\" , \"\\u0000\\n\"] "
        "\x81\x83" NO_MASK "\"x\"");
    assert_got(&rig->users[0], "S\n\n\0\nx");

    web_user_write(&rig->users[0],
                   RJ_LITERAL("M\n\n\xe2\x80\xa8\0M\nk:\xff\ncontent-length:1\n\n\xff\0"), 7);
    web_rig_run_for(rig, 26000);
    assert_hears(client, "a[\"M\\n\\n\\u2028\\u0000\",\"M\\ncontent-transfer-encoding:base64\\n"
                         "content-length:4\\nk:?\\n\\n/w==\\u0000\"]\x81\x01h");

    say(rig, client, "\x81\x83" NO_MASK "[1]");
    assert_hears(client, "c[3000,\"Go away!\"]\x88\x02\x03\xef");
}

static void a_bad_opening_is_told_why(void **state)
{
    struct web_rig *rig = *state;
    strcpy(rig->settings.origins, "https://shop.example");
    static const char *const cases[][2] = {
        {HEAD("GET", "/ws") UPGRADE "Origin: https://other.example\r\n\r\n", "websocket.origins"},
        {"GET /ws HTTP/1.1\r\nHost: rebound.example\r\n" UPGRADE "\r\n", "websocket.hosts"},
        {"GET /ws HTTP/1.1\r\n" UPGRADE "\r\n", "403"},
        {HEAD("GET", "/ws") "\r\n", "426"},
        {HEAD("POST", "/ws") UPGRADE "\r\n", "405"},
        {HEAD("GET", "/") "\r\n", "404"},
        {HEAD("GET", "/ws") UPGRADE "Sec-WebSocket-Protocol: mqtt\r\n\r\n", "v12.stomp"},
        {HEAD("GET", "/ws") UPGRADE "Host: localhost\r\n\r\n", "repeated"},
        {HEAD("GET", "/ws") UPGRADE "Origin: a\rb\r\n\r\n", "control character"},
        {"CONNECT\nlogin:guest\n\n", "speaks HTTP/1.1"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        struct rj_test_client *client = web_rig_connect(rig, 0);
        rj_test_client_send(client, rj_slice_of_text(cases[i][0]), 0);
        web_rig_settle(rig);
        assert_true(hears(client, rj_slice_of_text(cases[i][1])));
        assert_true(rj_test_client_is_closed(client));
    }
    assert_int_equal(rig->user_count, 0);
    (void)open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws") "Origin: https://shop.example\r\n"));
}

static void a_head_that_is_too_long_or_too_slow_ends_its_connection(void **state)
{
    struct web_rig *rig = *state;
    static uint8_t filler[40000];
    struct rj_test_client *slow = web_rig_connect(rig, 0);
    struct rj_test_client *large = web_rig_connect(rig, 0);
    rj_test_client_send(large, rj_slice_of(memset(filler, 'x', sizeof filler), sizeof filler), 999);
    for (int i = 0; i < 7; i++) {
        assert_false(rj_test_client_is_closed(slow));
        say(rig, slow, "G");
        web_rig_run_for(rig, 9000);
    }
    assert_hears(large, "431");
    assert_true(rj_test_client_is_closed(slow));
}

static void text_must_be_utf8_however_it_is_cut(void **state)
{
    struct web_rig *rig = *state;
    for (size_t piece = 0; piece < 4; piece++) {
        struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws")));
        rj_test_client_send(client,
                            RJ_LITERAL("\x01\x84" NO_MASK "\xc3\xa9\xf0\x9f"
                                       "\x89\x81" NO_MASK "\xff"
                                       "\x80\x83" NO_MASK "\x98\x80!"
                                       "\x02\x81" NO_MASK "\xff"
                                       "\x80\x81" NO_MASK "\xfe"),
                            piece);
        web_rig_settle(rig);
        assert_got(&rig->users[piece], "\xc3\xa9\xf0\x9f\x98\x80!\xff\xfe");
        assert_false(rig->users[piece].ended);
    }
    const struct rj_slice invalid[] = {
        RJ_LITERAL("\x81\x82" NO_MASK "x\xff"),
        RJ_LITERAL("\x81\x83" NO_MASK "\xed\xa0\x80"),
        RJ_LITERAL("\x01\x81" NO_MASK "\xc3\x80\x80" NO_MASK),
        RJ_LITERAL("\x01\x85" NO_MASK "\xc3more"),
    };
    for (size_t i = 0; i < RJ_COUNT_OF(invalid); i++) {
        struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws")));
        rj_test_client_send(client, invalid[i], 0);
        web_rig_settle(rig);
        assert_hears(client, "\x88\x02\x03\xef");
    }
}

static void a_close_code_is_echoed_if_it_is_valid(void **state)
{
    struct web_rig *rig = *state;
    const struct rj_slice cases[][2] = {
        {RJ_LITERAL("\x88\x85" NO_MASK "\x03\xe9out"), RJ_LITERAL("\x88\x02\x03\xe9")},
        {RJ_LITERAL("\x88\x82" NO_MASK "\x13\x87"), RJ_LITERAL("\x88\x02\x13\x87")},
        {RJ_LITERAL("\x88\x82" NO_MASK "\x03\xed"), RJ_LITERAL("\x88\x02\x03\xea")},
        {RJ_LITERAL("\x88\x81" NO_MASK "\x03"), RJ_LITERAL("\x88\x02\x03\xea")},
        {RJ_LITERAL("\x88\x83" NO_MASK "\x03\xe8\xff"), RJ_LITERAL("\x88\x02\x03\xef")},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        struct rj_test_client *client = open_socket(rig, RJ_LITERAL(HEAD("GET", "/ws")));
        rj_test_client_send(client, cases[i][0], 1);
        web_rig_settle(rig);
        assert_true(hears(client, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WEB_TEST(payloads_are_one_stream_however_they_are_cut),
        WEB_TEST(each_frame_leaves_as_one_message_and_as_text_if_it_can),
        WEB_TEST(frames_stay_with_the_user_while_the_client_does_not_read),
        WEB_TEST(a_close_follows_what_came_before_it_in_both_directions),
        WEB_TEST(a_frame_against_the_rules_closes_with_1002),
        WEB_TEST(sockjs_carries_frames_as_json_and_other_bodies_in_base64),
        WEB_TEST(a_bad_opening_is_told_why),
        WEB_TEST(a_head_that_is_too_long_or_too_slow_ends_its_connection),
        WEB_TEST(text_must_be_utf8_however_it_is_cut),
        WEB_TEST(a_close_code_is_echoed_if_it_is_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
