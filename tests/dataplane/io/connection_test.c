/* How connections are admitted, dealt and ended. */
#include "tests/dataplane/plans.h"

#define OWN_PORT 10909

static uint64_t accepted_by(struct rj_test_broker *broker, unsigned io)
{
    return rj_counter_read(&rj_io_counters(broker->dataplane->plant.ios[io])->accepted);
}

static bool is_served(struct rj_test_broker *broker, uint16_t port, const char *remote)
{
    return ask_at_once(rj_test_connect_to(broker, port, remote), ping()) != NULL;
}

static void each_listener_deals_round_robin_to_its_own_cores(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_listener_settings *listeners = broker->settings.listeners;
    listeners[1].io_mask = 0x5;
    listeners[2] = listeners[1];
    listeners[2].bind.port = OWN_PORT;
    listeners[2].io_mask = 0x8;
    broker->settings.listener_count = 3;
    rj_test_broker_start(broker);

    for (unsigned i = 0; i < 6; i++) {
        assert_true(is_served(broker, RJ_TEST_BROKER_PORT, "10.0.0.1:1"));
        assert_true(is_served(broker, OWN_PORT, "10.0.0.1:1"));
        assert_int_equal(accepted_by(broker, 0), i / 2 + 1);
        assert_int_equal(accepted_by(broker, 1), 0);
        assert_int_equal(accepted_by(broker, 2), (i + 1) / 2);
        assert_int_equal(accepted_by(broker, 3), i + 1);
    }
}

static void a_listener_gives_out_its_own_address_and_service(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_listener_settings *listeners = broker->settings.listeners;
    listeners[2] = listeners[0];
    listeners[2].bind.port = OWN_PORT;
    assert_ok(rj_address_parse(RJ_LITERAL("192.0.2.7:4321"), &listeners[2].broker));
    broker->settings.listener_count = 3;
    struct rj_test_peer *to_broker = start_with_topic(broker);
    struct rj_test_peer *plain = rj_test_connect_to(broker, RJ_TEST_NAMESERVER_PORT, "10.0.0.1:1");
    struct rj_test_peer *mapped = rj_test_connect_to(broker, OWN_PORT, "10.0.0.1:2");
    struct rj_test_request route =
        rj_test_request(RJ_REQUEST_GET_ROUTEINFO_BY_TOPIC, "topic=%s", TOPIC);

    assert_true(rj_test_mentions(rj_test_ask(plain, route), "127.0.0.1:10911"));
    assert_true(rj_test_mentions(rj_test_ask(mapped, route), "192.0.2.7:4321"));
    assert_reply(rj_test_ask(plain, send_of(0, 10)), REQUEST_CODE_NOT_SUPPORTED);
    assert_reply(rj_test_ask(to_broker, rj_test_request(9999, "a=b")), REQUEST_CODE_NOT_SUPPORTED);
}

static void new_connections_are_held_to_their_rates_and_their_listener(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.max_connections_per_s = 4;
    broker->settings.max_ip_connections_per_s = 2;
    broker->settings.listeners[0].max_connections = 2;
    broker->settings.listeners[0].max_connections_per_s = 1;
    uint16_t limited = broker->settings.listeners[0].bind.port;
    uint16_t other = broker->settings.listeners[1].bind.port;
    rj_test_broker_start(broker);
    struct rj_test_peer *first = rj_test_connect_to(broker, limited, "10.0.0.1:1");
    rj_test_broker_settle(broker);

    assert_false(is_served(broker, limited, "10.0.0.2:1"));
    assert_true(is_served(broker, other, "10.0.0.1:2"));
    assert_false(is_served(broker, other, "10.0.0.1:3"));
    assert_true(is_served(broker, other, "10.0.0.2:2"));
    assert_true(is_served(broker, other, "10.0.0.2:3"));
    assert_false(is_served(broker, other, "10.0.0.3:1"));
    assert_int_equal(closes_for(broker, "max_connection_rate"), 3);

    rj_test_broker_run_for(broker, 1000);
    assert_true(is_served(broker, limited, "10.0.0.1:4"));
    rj_test_broker_run_for(broker, 1000);
    assert_false(is_served(broker, limited, "10.0.0.1:5"));
    assert_int_equal(closes_for(broker, "max_connections"), 1);
    rj_test_client_half_close(first->client);
    rj_test_broker_settle(broker);
    assert_true(is_served(broker, limited, "10.0.0.1:6"));
}

static void connections_past_a_limit_are_turned_away_until_one_leaves(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.admission.max_connections = 3;
    broker->settings.admission.max_per_ip = 2;
    struct rj_test_peer *first = start_with_topic(broker);

    assert_true(is_served(broker, RJ_TEST_BROKER_PORT, "10.0.0.1:1"));
    assert_false(is_served(broker, RJ_TEST_BROKER_PORT, "10.0.0.1:2"));
    assert_true(is_served(broker, RJ_TEST_NAMESERVER_PORT, "10.0.0.2:1"));
    assert_false(is_served(broker, RJ_TEST_BROKER_PORT, "10.0.0.3:1"));
    assert_int_equal(closes_for(broker, "max_connections_per_ip"), 1);
    assert_int_equal(closes_for(broker, "max_connections"), 1);

    rj_test_client_half_close(first->client);
    rj_test_broker_settle(broker);
    assert_true(is_served(broker, RJ_TEST_BROKER_PORT, "10.0.0.1:3"));
}

static void only_a_connection_that_is_idle_by_its_own_choice_is_reaped(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.idle_timeout_ms = 5000;
    struct rj_test_peer *busy = start_with_topic(broker);
    struct rj_test_peer *silent = rj_test_connect(broker);
    struct rj_test_peer *deaf = rj_test_connect(broker);
    struct rj_test_peer *polling = rj_test_connect(broker);
    rj_test_client_set_window(deaf->client, 0);
    (void)rj_test_post(deaf, ping());
    int32_t pull = rj_test_post(polling, rj_java_pull(GROUP, TOPIC, 0, 0, 15000));

    rj_test_broker_run_for(broker, 5000);
    assert_int_equal(closes_for(broker, "idle"), 0);
    assert_reply(ask_at_once(busy, ping()), SUCCESS);
    rj_test_broker_run_for(broker, 500);
    assert_true(rj_test_client_is_closed(silent->client));
    assert_true(rj_test_client_is_closed(deaf->client));
    assert_int_equal(closes_for(broker, "idle"), 2);

    assert_reply(rj_test_await(polling, pull), PULL_NOT_FOUND);
    rj_test_broker_run_for(broker, 5500);
    assert_int_equal(closes_for(broker, "idle"), 4);
}

static void a_half_closed_client_gets_every_reply_and_then_the_end(void **state)
{
    enum {
        COUNT = 3000
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    rj_test_disk_stall(broker->disk, true);
    int32_t pull = rj_test_post(peer, rj_java_pull(GROUP, TOPIC, 1, 0, 15000));
    int32_t first = post_many(peer, send_of(0, 10), COUNT);
    rj_test_client_send(peer->client, RJ_LITERAL("\0\0\1\0half a frame"), 0);
    rj_test_client_half_close(peer->client);
    rj_test_broker_run_for(broker, 1000);
    assert_false(rj_test_client_is_closed(peer->client));

    rj_test_disk_stall(broker->disk, false);
    rj_test_broker_run_for(broker, 100);
    assert_true(rj_test_client_is_closed(peer->client));
    assert_replies(peer, first, COUNT, SUCCESS);
    assert_reply(rj_test_reply(peer, pull), PULL_NOT_FOUND);
    assert_int_equal(closes_for(broker, "peer_closed"), 1);
}

static void a_broken_connection_gives_back_its_parked_pulls(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *staying = start_with_topic(broker);
    struct rj_test_peer *leaving = rj_test_connect(broker);
    int32_t pull = rj_test_post(staying, rj_java_pull(GROUP, TOPIC, 3, 0, 15000));
    for (int queue_id = 0; queue_id < 4; queue_id++) {
        (void)post_many(leaving, rj_java_pull(GROUP, TOPIC, queue_id, 0, 60000), 5);
    }
    rj_test_broker_settle(broker);
    assert_int_equal(parked_count(broker), 21);

    rj_test_client_break(leaving->client);
    rj_test_broker_run_for(broker, 100);
    assert_int_equal(parked_count(broker), 1);
    assert_int_equal(rj_test_broker_metric(broker, "ramjet_requests_in_flight", NULL), 1);
    assert_int_equal(closes_for(broker, "network_error"), 1);
    assert_reply(ask_at_once(staying, send_of(3, 10)), SUCCESS);
    assert_reply(rj_test_reply(staying, pull), SUCCESS);
}

static void the_reply_to_a_connection_that_has_gone_reaches_no_other(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *leaving = start_with_topic(broker);
    rj_test_disk_stall(broker->disk, true);
    (void)post_many(leaving, send_of(0, 10), 10);
    rj_test_broker_settle(broker);
    rj_test_client_break(leaving->client);
    rj_test_broker_settle(broker);
    struct rj_test_peer *successors[] = {rj_test_connect(broker), rj_test_connect(broker)};
    rj_test_broker_settle(broker);

    rj_test_disk_stall(broker->disk, false);
    rj_test_broker_settle(broker);
    assert_int_equal(rj_test_reply_count(successors[0]) + rj_test_reply_count(successors[1]), 0);
    assert_int_equal(max_offset_of(successors[0], 0), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PLAN(each_listener_deals_round_robin_to_its_own_cores, "i i i i dw"),
        ON_EACH_PLAN(a_listener_gives_out_its_own_address_and_service),
        ON_EACH_PLAN(new_connections_are_held_to_their_rates_and_their_listener),
        ON_EACH_PLAN(connections_past_a_limit_are_turned_away_until_one_leaves),
        ON_EACH_PLAN(only_a_connection_that_is_idle_by_its_own_choice_is_reaped),
        ON_EACH_PLAN(a_half_closed_client_gets_every_reply_and_then_the_end),
        ON_EACH_PLAN(a_broken_connection_gives_back_its_parked_pulls),
        ON_EACH_PLAN(the_reply_to_a_connection_that_has_gone_reaches_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
