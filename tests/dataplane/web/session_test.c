#include "tests/dataplane/web/dialogue.h"

#define POLL HEAD("POST", "/ws/000/abc/xhr?t=1") "\r\n"
#define STREAM HEAD("POST", "/ws/000/abc/xhr_streaming") "\r\n"
#define SEND HEAD("POST", "/ws/999/abc/xhr_send")
#define SEND_X SEND "Content-Length: 5\r\n\r\n[\"x\"]"

static void requests_on_any_core_reach_one_session(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *a = web_rig_connect(rig, 0);
    struct rj_test_client *b = web_rig_connect(rig, 1);
    say(rig, b, SEND_X);
    assert_hears(b, "404");
    say(rig, a, POLL);
    assert_hears(a, "Content-Length: 2\r\n\r\no\n");
    say(rig, b, POLL);
    say(rig, a, POLL);
    assert_hears(a, "c[2010,");

    say(rig, a, SEND_X);
    assert_hears(a, "204");
    rj_test_client_send(
        a,
        RJ_LITERAL(
            SEND "Transfer-Encoding: chunked\r\n\r\n2;e\r\n[\"\r\n03\r\ny\"]\r\n0\r\nT: 1\r\n\r\n"),
        1);
    web_rig_settle(rig);
    assert_hears(a, "204");
    say(rig, a, SEND "Content-Length: 4\r\n\r\n[\"z\"");
    assert_hears(a, "500");
    assert_got(&rig->users[0], "xy");

    web_user_write(&rig->users[0], RJ_LITERAL("A\n\n\0B\n\n\0"), 3);
    web_rig_settle(rig);
    assert_hears(b, "\r\n\r\na[\"A\\n\\n\\u0000\",\"B\\n\\n\\u0000\"]\n");
    say(rig, b, POLL);
    web_rig_run_for(rig, 26000);
    assert_hears(b, "\r\n\r\nh\n");
    assert_int_equal(rig->user_count, 1);
}

static void a_stream_ends_after_128_kib_and_the_next_goes_on(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = web_rig_connect(rig, 0);
    say(rig, client, STREAM);
    assert_hears(client, "hhh\n\r\n2\r\no\n\r\n");
    for (int i = 0; i < 10000; i++) {
        web_user_write(&rig->users[0], RJ_LITERAL("MESSAGE\n\n\0"), 10);
    }
    int count = 0;
    for (int response = 0; response < 2; response++) {
        web_rig_settle(rig);
        while (hears(client, RJ_LITERAL("MESSAGE"))) {
            count++;
        }
        assert_int_equal(hears(client, RJ_LITERAL("\r\n0\r\n\r\n")), response == 0);
        if (response == 0) {
            say(rig, client, STREAM);
        }
    }
    assert_int_equal(count, 10000);

    web_user_close(&rig->users[0]);
    web_rig_settle(rig);
    assert_hears(client, "c[3000,\"Go away!\"]\n\r\n0\r\n\r\n");
    say(rig, client, POLL);
    assert_hears(client, "c[3000,");
}

static void a_session_ends_with_its_receiver_or_for_lack_of_one(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = web_rig_connect(rig, 0);
    say(rig, client, POLL);
    web_rig_run_for(rig, 4900);
    assert_false(rig->users[0].ended);
    web_rig_run_for(rig, 700);
    assert_true(rig->users[0].closed);

    say(rig, client, STREAM);
    rj_test_client_break(client);
    web_rig_settle(rig);
    assert_int_equal(rig->users[1].end, RJ_ERR_CLOSED);
}

static void a_send_waits_while_its_user_is_paused(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = web_rig_connect(rig, 1);
    say(rig, client, POLL);
    struct web_user *user = &rig->users[0];
    user->transport->pause(user->transport, &user->stream);
    say(rig, client, SEND_X);
    assert_false(hears(client, RJ_LITERAL("204")));
    assert_got(user, "");
    user->transport->resume(user->transport, &user->stream);
    web_rig_settle(rig);
    assert_hears(client, "204");
    assert_got(user, "x");
}

static void only_an_allowed_page_is_answered_and_it_may_send_credentials(void **state)
{
    struct web_rig *rig = *state;
    strcpy(rig->settings.origins, "http://localhost:8080");
    struct rj_test_client *client = web_rig_connect(rig, 0);
    say(rig, client, HEAD("GET", "/ws/info?t=1") "origin: http://localhost:8080\r\n\r\n");
    assert_hears(client, "Access-Control-Allow-Origin: http://localhost:8080\r\n"
                         "Access-Control-Allow-Credentials: true\r\n");
    assert_hears(client, "{\"websocket\":true,");
    say(rig, client, HEAD("OPTIONS", "/ws/0/a/xhr") "Origin: http://localhost:8080\r\n\r\n");
    assert_hears(client, "204");
    assert_hears(client, "Access-Control-Allow-Methods");
    say(rig, client, HEAD("POST", "/ws/0/a/xhr") "Origin: http://localhost:8081\r\n\r\n");
    assert_hears(client, "403");
    assert_false(hears(client, RJ_LITERAL("Access-Control")));
    assert_int_equal(rig->user_count, 0);
}

static void limits_on_bodies_and_unread_responses_hold(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = web_rig_connect(rig, 0);
    say(rig, client, SEND "Content-Length: 8388609\r\n\r\n");
    assert_hears(client, "413");

    client = web_rig_connect(rig, 0);
    rj_test_client_set_window(client, 0);
    for (int i = 0; i < 1000; i++) {
        say(rig, client, HEAD("GET", "/ws/info") "\r\n");
    }
    assert_in_range(rj_pool_used_bytes(rig->pool), 1, 16 * RJ_KIB);
    web_rig_run_for(rig, 3000);
    assert_true(rj_test_client_is_closed(client));
}

static void a_session_counts_as_a_connection(void **state)
{
    struct web_rig *rig = *state;
    struct rj_test_client *client = NULL;
    for (int i = 0; i < WEB_MAX_CONNECTIONS; i++) {
        client = web_rig_connect(rig, 0);
    }
    say(rig, client, POLL);
    assert_hears(client, "503");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WEB_TEST(requests_on_any_core_reach_one_session),
        WEB_TEST(a_stream_ends_after_128_kib_and_the_next_goes_on),
        WEB_TEST(a_session_ends_with_its_receiver_or_for_lack_of_one),
        WEB_TEST(a_send_waits_while_its_user_is_paused),
        WEB_TEST(only_an_allowed_page_is_answered_and_it_may_send_credentials),
        WEB_TEST(limits_on_bodies_and_unread_responses_hold),
        WEB_TEST(a_session_counts_as_a_connection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
