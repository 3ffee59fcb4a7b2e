#include <stdio.h>
#include <stdlib.h>

#include "dataplane/stomp/state.h"
#include "tests/dataplane/stomp/dialogue.h"

static void every_subscriber_gets_what_is_sent_after_it_starts(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    struct rj_test_peer *early = subscriber(*state, "/topic/news", "");
    send_words(peer, "/topic/news", "a b");
    struct rj_test_peer *late = subscriber(*state, "/topic/news", "");
    send_words(peer, "/queue/news", "private");
    send_words(peer, "/topic/news", "c");
    assert_bodies(early, "a b c");
    assert_served(early, "UNSUBSCRIBE", "id:s\n\n");
    send_words(peer, "/topic/news", "d");
    assert_served(early, "SUBSCRIBE", "id:s\ndestination:/topic/news\n\n");
    send_words(peer, "/topic/news", "e");
    assert_bodies(late, "c d e");
    assert_bodies(early, "e");
    assert_bodies(subscriber(*state, "/queue/news", ""), "private");
}

static void a_subscriber_starts_where_it_likes_and_then_keeps_up(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *live = subscriber(broker, "/topic/t", "");
    send_words(peer, "/topic/t", "a b");
    rj_test_broker_run_for(broker, 5000);
    char since[64];
    (void)snprintf(since, sizeof since, "x-stream-offset:timestamp=%d\n",
                   (int)(broker->now.wall_ms / 1000));
    send_words(peer, "/topic/t", "c d");
    const char *const cases[][2] = {{"x-stream-offset:first\n", "a b c d e f"},
                                    {"x-stream-offset:last\n", "d e f"},
                                    {"x-stream-offset:offset=1\n", "b c d e f"},
                                    {since, "c d e f"},
                                    {"x-stream-offset:next\n", "e f"}};
    struct rj_test_peer *readers[RJ_COUNT_OF(cases)];
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        readers[i] = subscriber(broker, "/topic/t", cases[i][0]);
        rj_test_broker_settle(broker);
    }
    send_words(peer, "/topic/t", "e f");
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        assert_bodies(readers[i], cases[i][1]);
    }
    assert_bodies(live, "a b c d e f");
    assert_in_range(parked_count(broker), 1, 2); /* One feed for each I/O role. */
}

static void patterns_and_selectors_choose_among_topics_and_messages(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    send_words(peer, "/topic/price.old", "missed");
    struct rj_test_peer *one = subscriber(*state, "/topic/price.*", "");
    struct rj_test_peer *any = subscriber(*state, "/topic/price.#", "selector:n > 1\n");
    static const char *const names[] = {"price.old", "price.new", "price.a.b", "prices"};
    for (int i = 0; i < 4; i++) {
        assert_served(peer, "SEND", "destination:/topic/%s\nn:%d\n\n%d", names[i], i + 1, i + 1);
        rj_test_broker_settle(*state);
    }
    assert_bodies(any, "2 3");
    assert_header(rj_test_stomp_take(one), "destination", "/topic/price.old");
    assert_bodies(one, "2");
}

static void messages_cross_between_rocketmq_and_stomp(void **state)
{
    rj_test_stomp_listen(*state);
    struct rj_test_peer *java = start_with_topic(*state);
    struct rj_test_peer *copy = subscriber(*state, "/topic/" TOPIC, "");
    struct rj_test_peer *share = subscriber(*state, "/queue/" TOPIC, "");
    for (int queue = 0; queue < 4; queue++) {
        assert_reply(rj_test_ask(java, rj_java_send(TOPIC, queue, RJ_LITERAL("m"), "TAGS=t")),
                     SUCCESS);
        struct rj_slice frame = rj_test_stomp_take(copy);
        assert_header(frame, "rocketmq-tag", "t");
        assert_int_equal(strtol(rj_test_stomp_header(frame, "x-stream-queue"), NULL, 10), queue);
    }
    assert_bodies(share, "m m m m");

    assert_served(copy, "SEND",
                  "destination:/topic/" TOPIC "\nrocketmq-tag:u\nTAGS:v\nk:w\n\nback");
    int queue =
        (int)strtol(rj_test_stomp_header(rj_test_stomp_take(copy), "x-stream-queue"), NULL, 10);
    struct rj_record record =
        rj_test_record(rj_test_ask(java, rj_java_pull(GROUP, TOPIC, queue, 1, 0)), 0, NULL);
    assert_true(rj_slice_equal(record.body, RJ_LITERAL("back")) && record.queue_id == queue);
    assert_true(
        rj_slice_equal(rj_properties_find(record.properties, RJ_LITERAL("TAGS")), RJ_LITERAL("u")));
    assert_true(
        rj_slice_equal(rj_properties_find(record.properties, RJ_LITERAL("k")), RJ_LITERAL("w")));
}

static void slow_subscribers_fall_behind_in_the_log_and_miss_nothing(void **state)
{
    enum {
        READERS = 8,
        COUNT = 1500
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *readers[READERS];
    long next[READERS] = {0};
    for (int i = 0; i < READERS; i++) {
        readers[i] = subscriber(broker, "/topic/t", "");
    }
    rj_test_client_set_window(readers[0]->client, 0);
    for (int sent = 0; sent < COUNT;) {
        for (uint64_t burst = 1 + rj_random_below(&broker->random, 40); burst > 0 && sent < COUNT;
             burst--) {
            rj_test_stomp_post(peer, "SEND\ndestination:/topic/t\n\n%-*d",
                               sent % 400 == 399 ? 300000 : 8000, sent);
            sent++;
        }
        int reader = 2 + (int)rj_random_below(&broker->random, READERS - 2);
        rj_test_client_set_window(readers[reader]->client,
                                  rj_random_below(&broker->random, 2) ? 0 : SIZE_MAX);
        take_numbers(readers[reader], &next[reader]);
        take_numbers(readers[1], &next[1]);
        assert_int_equal(next[1], sent);
        assert_in_range(rj_test_broker_pool_bytes(broker), 0, READERS * RJ_MIB);
    }
    assert_true(metric(broker, "ramjet_stomp_fell_behind_total") > 0);
    for (int i = 0; i < READERS; i++) {
        rj_test_client_set_window(readers[i]->client, SIZE_MAX);
        take_numbers(readers[i], &next[i]);
        assert_int_equal(next[i], COUNT);
    }
}

static void a_large_message_reaches_many_within_the_budget(void **state)
{
    enum {
        READERS = 40
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *readers[READERS];
    for (int i = 0; i < READERS; i++) {
        readers[i] = subscriber(broker, "/topic/t", "");
        rj_test_client_set_window(readers[i]->client, 0);
    }
    assert_served(peer, "SEND", "destination:/topic/t\n\n%-3000000d", 0);
    rj_test_broker_settle(broker);
    assert_in_range(rj_test_broker_pool_bytes(broker), 0,
                    broker->dataplane->plant.io_count *
                        (broker->settings.io_pool_bytes + 8 * RJ_MIB));
    for (int i = 0; i < READERS; i++) {
        rj_test_client_set_window(readers[i]->client, SIZE_MAX);
    }
    for (int i = 0; i < READERS; i++) {
        assert_int_equal(rj_test_stomp_body(rj_test_stomp_take(readers[i])).len, 3000000);
    }
}

static void prefetch_and_nack_work_on_a_plain_subscription(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    struct rj_test_peer *other = subscriber(*state, "/topic/t", "");
    struct rj_test_peer *reader =
        subscriber(*state, "/topic/t", "ack:client-individual\nprefetch-count:2\n");
    send_words(peer, "/topic/t", "a b");
    const char *a = take_for_ack(reader, "a");
    assert_served(reader, "NACK", "id:%s\n\n", take_for_ack(reader, "b"));
    assert_header(rj_test_stomp_take(reader), "redelivered", "true");
    send_words(peer, "/topic/t", "c d");
    assert_bodies(reader, "");
    assert_served(reader, "ACK", "id:%s\n\n", a);
    assert_bodies(reader, "c");
    assert_bodies(other, "a b c d");
}

static void a_durable_subscription_keeps_its_place_until_it_is_deleted(void **state)
{
    static const char durable[] = "ack:client\ndurable:true\nauto-delete:false\n";
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    send_words(peer, "/topic/t", "before");
    struct rj_test_peer *reader = subscriber(broker, "/topic/t", durable);
    send_words(peer, "/topic/t", "a b c");
    (void)take_for_ack(reader, "a");
    assert_served(reader, "ACK", "id:%s\n\n", take_for_ack(reader, "b"));
    crash_and_start(broker);

    peer = rj_test_stomp_connect(broker, "client-id:other\n");
    send_words(peer, "/topic/t", "d");
    assert_served(peer, "SUBSCRIBE", "id:s\ndestination:/topic/t\n%s\n", durable);
    assert_bodies(peer, "");
    reader = subscriber(broker, "/topic/t", durable);
    assert_bodies(reader, "c d");
    assert_served(reader, "UNSUBSCRIBE", "id:s\n%s\n", durable);
    send_words(peer, "/topic/t", "e");
    assert_bodies(subscriber(broker, "/topic/t", durable), "");
}

static void replies_reach_the_owner_of_a_temporary_queue(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *asker = start_stomp(broker);
    struct rj_test_peer *server = subscriber(broker, "/queue/ask", "");
    assert_served(asker, "SEND", "destination:/queue/ask\nreply-to:/temp-queue/r\n\n?");
    const char *reply_to = rj_test_stomp_header(rj_test_stomp_take(server), "reply-to");
    assert_refused("only its owner", server, "SUBSCRIBE", "id:2\ndestination:%s\n\n", reply_to);
    send_words(server, reply_to, "!");
    assert_header(rj_test_stomp_take(asker), "subscription", "/temp-queue/r");
    rj_test_broker_run_for(broker, 200000);
    assert_int_equal(metric(broker, "ramjet_stomp_destinations_reclaimed_total"), 0);
    rj_test_client_break(asker->client);
    rj_test_broker_run_for(broker, 120000);
    assert_int_equal(metric(broker, "ramjet_stomp_destinations_reclaimed_total"), 1);
}

static void subscriptions_and_their_unacknowledged_messages_are_bounded_in_all(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.max_subscribers = 4;
    struct rj_test_peer *peer = start_stomp(broker);
    for (int i = 0; i < 4; i++) {
        (void)subscriber(broker, "/topic/t", "ack:client\n");
    }
    for (int i = 0; i < 320; i++) {
        send_words(peer, "/topic/t", "a");
    }
    rj_test_broker_settle(broker);
    assert_in_range(metric(broker, "ramjet_stomp_delivered_total"), 4 * 8, 4 * 32);
    assert_refused("memory.budget", peer, "SUBSCRIBE", "id:s\ndestination:/topic/t\n\n");
}

static void the_last_of_a_topic_that_is_yet_to_come_is_its_first(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    struct rj_test_peer *reader = subscriber(*state, "/topic/t", "x-stream-offset:last\n");
    rj_test_stomp_post(peer, "BEGIN\ntransaction:t\n\n");
    for (int i = 0; i < 3; i++) {
        rj_test_stomp_post(peer, "SEND\ntransaction:t\ndestination:/topic/t\n\n%d", i);
    }
    rj_test_broker_settle(*state);
    struct rj_test_thread *readers_core = &((struct rj_test_broker *)*state)->cores[1];
    readers_core->paused = true;
    assert_served(peer, "COMMIT", "transaction:t\n\n");
    readers_core->paused = false;
    assert_bodies(reader, "0 1 2");
}

static void each_copy_counts_as_delivered(void **state)
{
    struct rj_test_peer *peer = start_stomp(*state);
    for (int i = 0; i < 3; i++) {
        (void)subscriber(*state, "/topic/t", "");
    }
    send_words(peer, "/topic/t", "a b");
    rj_test_broker_settle(*state);
    assert_int_equal(metric(*state, "ramjet_messages_delivered_total"), 6);
}

static void a_pattern_taps_many_topics_a_few_at_a_time_and_misses_nothing(void **state)
{
    enum {
        TOPICS = 600,
        WATCHED = 30
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    for (int i = 0; i < TOPICS; i++) {
        rj_test_stomp_post(peer, "SEND\ndestination:/topic/t.%d\n\nold", i);
    }
    send_words(peer, "/topic/t.0", "old");
    struct rj_test_peer *reader = rj_test_stomp_connect(broker, "");
    rj_test_stomp_post(reader, "SUBSCRIBE\nid:s\ndestination:/topic/t.*\n\n");
    const struct rj_stomp_role *role = &broker->dataplane->plant.stomp->roles[0];
    while (role->tap_count == 0) {
        assert_true(rj_test_broker_step(broker));
    }
    assert_in_range(role->tap_count, 1, TOPICS / 2);
    for (int i = 0; i < WATCHED; i++) {
        rj_test_stomp_post(peer, "SEND\ndestination:/topic/t.%d\n\nnew", i);
    }
    rj_test_broker_settle(broker);
    assert_int_equal(role->tap_count, TOPICS);
    assert_int_equal(metric(broker, "ramjet_stomp_delivered_total"), WATCHED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(every_subscriber_gets_what_is_sent_after_it_starts),
        ON_EACH_PLAN(a_subscriber_starts_where_it_likes_and_then_keeps_up),
        ON_EACH_PLAN(patterns_and_selectors_choose_among_topics_and_messages),
        ON_EACH_PLAN(messages_cross_between_rocketmq_and_stomp),
        ON_EACH_PLAN(slow_subscribers_fall_behind_in_the_log_and_miss_nothing),
        ON_PLAN(a_large_message_reaches_many_within_the_budget, "idw"),
        ON_PLAN(subscriptions_and_their_unacknowledged_messages_are_bounded_in_all, "idw"),
        ON_EACH_PLAN(prefetch_and_nack_work_on_a_plain_subscription),
        ON_EACH_PLAN(a_durable_subscription_keeps_its_place_until_it_is_deleted),
        ON_EACH_PLAN(replies_reach_the_owner_of_a_temporary_queue),
        ON_PLAN(the_last_of_a_topic_that_is_yet_to_come_is_its_first, "i i dw"),
        ON_EACH_PLAN(each_copy_counts_as_delivered),
        ON_PLAN(a_pattern_taps_many_topics_a_few_at_a_time_and_misses_nothing, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
