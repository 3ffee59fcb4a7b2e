#include <stdio.h>

#include "dataplane/census/census.h"
#include "tests/dataplane/stomp/dialogue.h"

#define ONE_BY_ONE "ack:client-individual\nprefetch-count:1\n"
#define FROM_SPRING "simpOrigDestination:/user/queue/x\n"

static void a_queue_keeps_messages_and_shares_them(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    send_words(peer, "/queue/q", "a b c d");
    struct rj_test_peer *first = subscriber(*state, "/queue/q", ONE_BY_ONE);
    const char *a = take_for_ack(first, "a");
    struct rj_test_peer *second = subscriber(*state, "/queue/q", ONE_BY_ONE);
    (void)take_for_ack(second, "b");
    assert_served(first, "ACK", "id:%s\n\n", a);
    assert_refused("no message", first, "ACK", "id:%s\n\n", a);
    assert_bodies(first, "c");

    rj_test_client_break(second->client);
    rj_test_broker_settle(*state);
    struct rj_test_peer *third = subscriber(*state, "/queue/q", "");
    assert_header(rj_test_stomp_take(third), "x-delivery-count", "2");
    assert_bodies(third, "d");
    crash_and_start(*state);
    assert_bodies(subscriber(*state, "/queue/q", ""), "c");
}

static void a_cumulative_ack_covers_every_queue_of_the_topic(void **state)
{
    rj_test_stomp_listen(*state);
    struct rj_test_peer *java = start_with_topic(*state);
    struct rj_test_peer *reader = subscriber(*state, "/queue/" TOPIC, "ack:client\n");
    const char *ack = NULL;
    for (int i = 0; i < 8; i++) {
        assert_reply(rj_test_ask(java, rj_java_send(TOPIC, i % 4, RJ_LITERAL("m"), "")), SUCCESS);
        const char *each = take_for_ack(reader, "m");
        ack = i < 7 ? each : ack;
    }
    assert_served(reader, "ACK", "id:%s\n\n", ack);
    crash_and_start(*state);
    assert_bodies(subscriber(*state, "/queue/" TOPIC, ""), "m");
}

static void a_message_that_is_nacked_too_often_becomes_a_dead_letter(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.stomp.max_deliveries = 3;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *reader = subscriber(broker, "/queue/a/b", "ack:client-individual\n");
    send_words(peer, "/queue/a/b", "bad");
    assert_served(reader, "NACK", "id:%s\n\n", take_for_ack(reader, "bad"));
    assert_served(reader, "NACK", "id:%s\n\n", take_for_ack(reader, "bad"));
    assert_bodies(reader, "");
    rj_test_broker_run_for(broker, 101);
    assert_served(reader, "NACK", "id:%s\n\n", take_for_ack(reader, "bad"));
    send_words(peer, "/queue/a/b", "worse");
    assert_served(reader, "NACK", "id:%s\nrequeue:false\n\n", take_for_ack(reader, "worse"));
    rj_test_broker_run_for(broker, 20000);
    assert_bodies(reader, "");
    assert_int_equal(metric(broker, "ramjet_stomp_dead_letters_total"), 2);

    crash_and_start(broker);
    assert_bodies(subscriber(broker, "/queue/a/b", ""), "");
    struct rj_test_peer *sexton = subscriber(broker, "/queue/a/b.dead", "");
    assert_header(rj_test_stomp_take(sexton), "original-destination", "/queue/a/b");
    assert_bodies(sexton, "worse");
}

static void what_a_selector_passes_over_waits_for_another_subscriber(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    struct rj_test_peer *red = subscriber(*state, "/queue/q", "selector:colour = 'red'\n");
    static const char *const colours[] = {"blue", "red", "green", "red", "blue"};
    for (int i = 0; i < 5; i++) {
        assert_served(peer, "SEND", "destination:/queue/q\ncolour:%s\n\n%d", colours[i], i);
    }
    assert_bodies(red, "1 3");
    assert_bodies(subscriber(*state, "/queue/q", "selector:colour = 'blue'\n"), "0 4");
    crash_and_start(*state);
    struct rj_test_peer *rest = subscriber(*state, "/queue/q", "");
    assert_header(rj_test_stomp_take(rest), "colour", "green");
    assert_bodies(rest, "");
}

static void a_transaction_takes_effect_only_when_it_commits(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    struct rj_test_peer *out = subscriber(*state, "/queue/out", "");
    send_words(peer, "/queue/in", "job");
    assert_served(peer, "SUBSCRIBE", "id:1\ndestination:/queue/in\nack:client\n\n");
    char ack[64];
    (void)snprintf(ack, sizeof ack, "%s", take_for_ack(peer, "job"));
    for (int round = 0; round < 3; round++) {
        assert_served(peer, "BEGIN", "transaction:t\n\n");
        assert_served(peer, "SEND", "transaction:t\ndestination:/queue/out\n\n%d", round);
        assert_served(peer, "ACK", "transaction:t\nid:%s\n\n", ack);
        assert_bodies(out, "");
        if (round == 0) {
            assert_served(peer, "ABORT", "transaction:t\n\n");
        } else if (round == 1) {
            assert_refused("no destination", peer, "SEND", "transaction:t\n\n");
            assert_refused("aborted", peer, "COMMIT", "transaction:t\n\n");
        }
    }
    rj_test_stomp_post(peer, "COMMIT\ntransaction:t\n\n");
    send_words(peer, "/queue/out", "after");
    assert_bodies(out, "2 after");
    crash_and_start(*state);
    assert_bodies(subscriber(*state, "/queue/in", ""), "");
}

static void a_transaction_is_whole_wherever_the_power_fails(void **state)
{
    (void)state;
    unsigned outcomes[2] = {0};
    for (uint64_t seed = 0; seed < 120; seed++) {
        struct rj_test_broker *broker = rj_test_broker_create(seed, "i d d dw");
        struct rj_test_peer *peer = start_stomp(broker);
        rj_test_stomp_post(peer, "BEGIN\ntransaction:t\n\n");
        for (int i = 0; i < 6; i++) {
            assert_served(peer, "SEND", "transaction:t\ndestination:/queue/q%d\n\n%d", i % 3, i);
        }
        rj_test_stomp_post(peer, "COMMIT\ntransaction:t\nreceipt:r\n\n");
        for (uint64_t step = 0; step < 3 * seed && rj_test_broker_step(broker); step++) {
        }
        bool confirmed = rj_test_client_received(peer->client).len > 0;
        rj_test_disk_power_cut(broker->disk);
        rj_test_broker_close(broker);
        rj_test_broker_set_plan(broker, seed % 2 ? "id dw" : "idw");
        rj_test_broker_start(broker);
        const char *first = rj_test_stomp_bodies(subscriber(broker, "/queue/q0", ""));
        bool whole = confirmed || first[0] != '\0';
        assert_string_equal(first, whole ? "0 3" : "");
        assert_bodies(subscriber(broker, "/queue/q1", ""), whole ? "1 4" : "");
        assert_bodies(subscriber(broker, "/queue/q2", ""), whole ? "2 5" : "");
        outcomes[whole] += !confirmed;
        rj_test_broker_destroy(broker);
    }
    assert_true(outcomes[false] > 0 && outcomes[true] > 0);
}

static void only_a_sessions_destination_is_reclaimed_and_what_it_held_is_counted(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.stomp.session_patience_ms = 600000;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *stays = subscriber(broker, "/queue/x-userstays", ONE_BY_ONE);
    static const char *const sessions[] = {"stays", "stays", "gone", "gone", "back"};
    for (size_t i = 0; i < RJ_COUNT_OF(sessions); i++) {
        assert_served(peer, "SEND", "destination:/queue/x-user%s\n" FROM_SPRING "\nm", sessions[i]);
    }
    send_words(peer, "/queue/inbox-user12345", "kept");
    assert_served(peer, "SEND", "destination:/queue/x\n" FROM_SPRING "\nkept");
    rj_test_broker_run_for(broker, 590000);
    assert_int_equal(metric(broker, "ramjet_stomp_destinations_reclaimed_total"), 0);
    assert_bodies(subscriber(broker, "/queue/x-userback", ""), "m");
    rj_test_broker_run_for(broker, 70000);
    assert_int_equal(metric(broker, "ramjet_stomp_destinations_reclaimed_total"), 1);
    assert_int_equal(metric(broker, "ramjet_stomp_reclaimed_messages_total"), 2);

    assert_served(stays, "ACK", "id:%s\n\n", take_for_ack(stays, "m"));
    assert_bodies(stays, "m");
    assert_bodies(subscriber(broker, "/queue/inbox-user12345", ""), "kept");
    assert_bodies(subscriber(broker, "/queue/x", ""), "kept");
    send_words(peer, "/queue/x-usergone", "anew");
    assert_bodies(subscriber(broker, "/queue/x-usergone", ""), "anew");
}

static void ten_thousand_sessions_leave_nothing_behind(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    const struct rj_counter *topics = &rj_store_catalog(broker->store)->counts[RJ_TOPIC];
    for (int i = 0; i < 10000; i += 100) {
        struct rj_test_peer *session = rj_test_stomp_connect(broker, "");
        for (int j = i; j < i + 100; j++) {
            rj_test_stomp_post(session, "SUBSCRIBE\nid:%d\ndestination:/queue/x-user%d\n\n", j, j);
        }
        assert_served(peer, "SEND", "destination:/queue/x-user%d\n" FROM_SPRING "\nm", i);
        assert_bodies(session, "m");
        rj_test_client_break(session->client);
    }
    assert_int_equal(rj_counter_read(topics), 100);
    rj_test_broker_run_for(broker, 120000);
    assert_int_equal(rj_counter_read(topics), 0);
    assert_int_equal(metric(broker, "ramjet_stomp_subscriptions") + parked_count(broker), 0);
}

static bool has_ended(void *errand)
{
    return rj_errand_wait(errand, 0);
}

static void subscribers_are_their_groups_members(void **state)
{
    struct rj_test_broker *broker = *state;
    rj_test_stomp_listen(broker);
    struct rj_test_peer *admin = start_with_topic(broker);
    struct rj_test_peer *readers[] = {subscriber(broker, "/queue/a", ""),
                                      subscriber(broker, "/queue/b", "")};
    struct rj_errand *errand = rj_census_start(&broker->dataplane->plant);
    assert_true(rj_test_broker_run_until(broker, has_ended, errand, 1000));
    struct rj_census *census = rj_census_finish(errand);
    assert_int_equal(census->clients.count, 1);
    assert_string_equal(census->clients.items[0].group->name, "%STOMP%queues");
    assert_int_equal(census->clients.items[0].group->members, 2);
    rj_census_destroy(census);

    struct rj_test_request who =
        rj_test_request(RJ_REQUEST_GET_CONSUMER_CONNECTION_LIST, "consumerGroup=%%STOMP%%queues");
    for (size_t i = 0; i < RJ_COUNT_OF(readers); i++) {
        assert_reply(rj_test_ask(admin, who), SUCCESS);
        assert_served(readers[i], "UNSUBSCRIBE", "id:s\n\n");
    }
    assert_reply(rj_test_ask(admin, who), CONSUMER_NOT_ONLINE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(a_queue_keeps_messages_and_shares_them),
        ON_EACH_PLAN(a_cumulative_ack_covers_every_queue_of_the_topic),
        ON_EACH_PLAN(a_message_that_is_nacked_too_often_becomes_a_dead_letter),
        ON_EACH_PLAN(what_a_selector_passes_over_waits_for_another_subscriber),
        ON_EACH_PLAN(a_transaction_takes_effect_only_when_it_commits),
        cmocka_unit_test(a_transaction_is_whole_wherever_the_power_fails),
        ON_EACH_PLAN(only_a_sessions_destination_is_reclaimed_and_what_it_held_is_counted),
        ON_PLAN(ten_thousand_sessions_leave_nothing_behind, "id id w"),
        ON_EACH_PLAN(subscribers_are_their_groups_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
