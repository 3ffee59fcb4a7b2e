#include <stdlib.h>

#include "tests/dataplane/stomp/dialogue.h"

static void assert_closes_with(struct rj_test_peer *peer, const char *part)
{
    const char *message = rj_test_stomp_header(rj_test_stomp_take(peer), "message");
    assert_string_equal(message != NULL && strstr(message, part) ? part : message ?: "none", part);
    rj_test_broker_run_for(peer->broker, 500);
    assert_true(rj_test_client_is_closed(peer->client));
}

static void the_newest_shared_version_is_chosen(void **state)
{
    (void)start_stomp(*state);
    static const char *const cases[][2] = {
        {"CONNECT\n", "1.0"},
        {"STOMP\r\naccept-version:1.0, 1.1\r\nhost:any\r\n", "1.1"},
        {"\n\r\nCONNECT\naccept-version:1.2,1.1,7\npasscode:a:\\t\n", "1.2"},
    };
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        struct rj_test_peer *peer = rj_test_stomp_dial(*state);
        rj_test_stomp_post(peer, "%s\n", cases[i][0]);
        assert_header(rj_test_stomp_take(peer), "version", cases[i][1]);
    }
    struct rj_test_peer *peer = rj_test_stomp_dial(*state);
    rj_test_stomp_post(peer, "CONNECT\naccept-version:2.0\n\n");
    assert_closes_with(peer, "1.0, 1.1 and 1.2");
    peer = rj_test_stomp_dial(*state);
    rj_test_stomp_post(peer, "SEND\ndestination:/topic/a\n\n");
    assert_closes_with(peer, "must be CONNECT");
}

static void a_malformed_frame_ends_its_connection_after_what_came_before(void **state)
{
    struct rj_test_peer *reader = start_stomp(*state);
    assert_served(reader, "SUBSCRIBE", "id:1\ndestination:/topic/a\n\n");
    static char long_head[70000];
    memset(long_head, 'h', sizeof long_head - 1);
    const char *const cases[][2] = {
        {"SEND\nno colon\n\n", "no colon"},
        {"SEND\nk:\\t\n\n", "backslash"},
        {"SEND\ncontent-length:x\n\n", "not a number"},
        {"SEND\ncontent-length:1\n\nab", "no NUL follows"},
        {"SEND\ncontent-length:6291457\n\n", "over 6 MiB"},
        {"SEND\nk:v", "empty line"},
        {long_head, "over 32 KiB"},
    };
    for (size_t i = 0; i < 2 * RJ_COUNT_OF(cases); i++) {
        struct rj_test_peer *peer = rj_test_stomp_connect(*state, "");
        peer->piece_bytes = i % 2 * 5;
        rj_test_stomp_post(peer, "SEND\ndestination:/topic/a\nreceipt:r\n\nbefore");
        rj_test_stomp_post(peer, "%s", cases[i / 2][0]);
        rj_test_stomp_post(peer, "SEND\ndestination:/topic/a\n\nafter");
        assert_header(rj_test_stomp_take(peer), "receipt-id", "r");
        assert_closes_with(peer, cases[i / 2][1]);
        assert_bodies(reader, "before");
    }
}

static void a_refused_frame_leaves_the_connection_open(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.broker.max_body_bytes = 3;
    struct rj_test_peer *peer = start_stomp(broker);
    assert_refused("unknown command", peer, "PUBLISH", "\n");
    assert_refused("no destination", peer, "SEND", "\n");
    assert_refused("/topic/ or /queue/", peer, "SEND", "destination:/exchange/a\n\n");
    assert_refused("pattern", peer, "SEND", "destination:/topic/a.*\n\n");
    assert_refused("over 127", peer, "SEND", "destination:/topic/%0128d\n\n", 0);
    assert_refused("broker's own", peer, "SEND", "destination:/topic/TBW102\n\n");
    assert_refused("no such reply queue", peer, "SEND", "destination:/reply-queue/%032d\n\n", 0);
    assert_refused("max_message_size", peer, "SEND", "destination:/topic/a\n\nfour");
    assert_refused("not UTF-8", peer, "SEND", "destination:/topic/a\nk:\xff\n\n");
    assert_refused("ack is none", peer, "SUBSCRIBE", "id:1\ndestination:/topic/a\nack:x\n\n");
    assert_refused("cannot subscribe", peer, "SUBSCRIBE",
                   "id:1\ndestination:/topic/a\nselector:=\n\n");
    assert_refused("no subscription", peer, "UNSUBSCRIBE", "id:1\n\n");
    assert_refused("no message", peer, "ACK", "id:1-1\n\n");
    assert_refused("not open", peer, "COMMIT", "transaction:t\n\n");
    assert_served(peer, "SUBSCRIBE", "id:1\ndestination:/topic/a\n\n");
    assert_refused("that id", peer, "SUBSCRIBE", "id:1\ndestination:/topic/b\n\n");
    broker->dataplane->plant.settings.broker.auto_create_topics = false;
    assert_refused("auto_create_topics", peer, "SEND", "destination:/topic/a\n\n");
    assert_served(peer, "DISCONNECT", "\n");
    rj_test_broker_run_for(broker, 500);
    assert_true(rj_test_client_is_closed(peer->client));
}

static void frames_of_any_size_arrive_in_any_pieces(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    assert_served(peer, "SUBSCRIBE", "id:1\ndestination:/topic/a\n\n");
    static const size_t cases[][2] = {{0, 1}, {300, 1}, {70000, 999}, {4 << 20, 60000}};
    char *body = memset(malloc(4 << 20), 'b', 4 << 20);
    for (size_t i = 0; i < 2 * RJ_COUNT_OF(cases); i++) {
        int bytes = (int)cases[i / 2][0];
        peer->piece_bytes = cases[i / 2][1];
        assert_served(peer, "SEND", "destination:/topic/a\n%s:%d\n\n%.*s",
                      i % 2 ? "content-length" : "k", bytes, bytes, body);
        assert_true(rj_slice_equal(rj_test_stomp_body(rj_test_stomp_take(peer)),
                                   rj_slice_of(body, (size_t)bytes)));
    }
    free(body);
    assert_served(peer, "SEND", "destination:/topic/a\ncontent-length:3\n\na%cb", 0);
    assert_true(rj_slice_equal(rj_test_stomp_body(rj_test_stomp_take(peer)), RJ_LITERAL("a\0b")));
}

static void any_byte_counts_as_life_and_silence_gets_an_error(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.idle_timeout_ms = 120000;
    struct rj_test_peer *quiet = start_stomp(broker);
    struct rj_test_peer *peer = rj_test_stomp_connect(broker, "heart-beat:10000,10000\n");
    for (int i = 0; i < 6; i++) {
        rj_test_broker_run_for(broker, 29000);
        assert_in_range(rj_test_client_received(peer->client).len, 2, 4);
        assert_bodies(peer, "");
        if (i % 2 == 0) {
            rj_test_stomp_post(peer, "SEND\ndestination:/topic/a\n\n");
        } else {
            rj_test_client_send(peer->client, RJ_LITERAL("\n"), 0);
        }
    }
    rj_test_broker_run_for(broker, 30300);
    assert_closes_with(peer, "heart-beats have stopped");
    assert_int_equal(rj_test_client_received(quiet->client).len, 0);
    assert_false(rj_test_client_is_closed(quiet->client));
}

static void headers_pass_to_each_version_in_its_own_escapes(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    assert_served(peer, "SUBSCRIBE", "id:a\\cb\ndestination:/topic/x\\cy/z\n\n");
    struct rj_test_peer *old = rj_test_stomp_dial(*state);
    rj_test_stomp_post(old, "CONNECT\n\n");
    (void)rj_test_stomp_take(old);
    assert_served(old, "SUBSCRIBE", "destination: /topic/x:y/z \nack: client\n\n");
    assert_served(
        peer, "SEND",
        "destination:/topic/x\\cy/z\nk:a\\cb\\nc\nk:second\nempty:\nDELAY:3\nmessage-id:7\n"
        "content-type:json\nrocketmq-tag:t\n\nbody");
    struct rj_slice frame = rj_test_stomp_take(peer);
    assert_header(frame, "subscription", "a\\cb");
    assert_header(frame, "destination", "/topic/x\\cy/z");
    assert_header(frame, "k", "a\\cb\\nc");
    assert_header(frame, "empty", "");
    assert_header(frame, "DELAY", "3");
    assert_header(frame, "rocketmq-tag", "t");
    assert_header(frame, "x-content-type", "json");
    assert_header(frame, "content-type", "(absent)");
    assert_header(frame, "receipt", "(absent)");
    assert_string_not_equal(rj_test_stomp_header(frame, "message-id"), "7");

    frame = rj_test_stomp_take(old);
    assert_header(frame, "destination", "/topic/x:y/z");
    assert_header(frame, "k", "a:b c");
    assert_served(old, "ACK", "message-id:%s\n\n", rj_test_stomp_header(frame, "message-id"));
    assert_served(old, "UNSUBSCRIBE", "destination:/topic/x:y/z\n\n");
}

static void a_receipt_waits_for_the_disk(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    send_words(peer, "/queue/a", "one");
    rj_test_disk_stall(broker->disk, true);
    rj_test_stomp_post(peer, "SEND\ndestination:/queue/a\nreceipt:1\n\ntwo");
    rj_test_stomp_post(peer, "BEGIN\ntransaction:t\nreceipt:2\n\n");
    assert_int_equal(rj_test_stomp_take(peer).len, 0);
    rj_test_disk_stall(broker->disk, false);
    assert_header(rj_test_stomp_take(peer), "receipt-id", "1");
    assert_header(rj_test_stomp_take(peer), "receipt-id", "2");
    crash_and_start(broker);
    assert_bodies(subscriber(broker, "/queue/a", ""), "one two");
}

static void a_connection_must_soon_connect_whatever_else_it_sends(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *connected = start_stomp(broker);
    struct rj_test_peer *peer = rj_test_stomp_dial(broker);
    for (int i = 0; i < 3; i++) {
        assert_false(rj_test_client_is_closed(peer->client));
        rj_test_client_send(peer->client, RJ_LITERAL("\n"), 0);
        rj_test_broker_run_for(broker, 11000);
    }
    assert_true(rj_test_client_is_closed(peer->client));
    assert_false(rj_test_client_is_closed(connected->client));
}

static void a_sessions_selectors_are_bounded_together(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
#define WIDE "id:%d\ndestination:/topic/t\nselector:k = '%04090d'\n\n"
    for (int i = 0; i < 16; i++) {
        assert_served(peer, "SUBSCRIBE", WIDE, i, 0);
    }
    assert_refused("64 KiB", peer, "SUBSCRIBE", WIDE, 16, 0);
    assert_served(peer, "UNSUBSCRIBE", "id:0\n\n");
    assert_served(peer, "SUBSCRIBE", WIDE, 16, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PLAN(the_newest_shared_version_is_chosen, "idw"),
        ON_EACH_PLAN(a_malformed_frame_ends_its_connection_after_what_came_before),
        ON_EACH_PLAN(a_refused_frame_leaves_the_connection_open),
        ON_EACH_PLAN(frames_of_any_size_arrive_in_any_pieces),
        ON_PLAN(any_byte_counts_as_life_and_silence_gets_an_error, "idw"),
        ON_PLAN(headers_pass_to_each_version_in_its_own_escapes, "idw"),
        ON_EACH_PLAN(a_receipt_waits_for_the_disk),
        ON_PLAN(a_connection_must_soon_connect_whatever_else_it_sends, "idw"),
        ON_PLAN(a_sessions_selectors_are_bounded_together, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
