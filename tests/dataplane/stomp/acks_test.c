/* What is unacknowledged: its order, its bounds, and its way back. */
#include <inttypes.h>

#include "dataplane/stomp/unacked.h"
#include "tests/dataplane/stomp/dialogue.h"

static unsigned count_frames(struct rj_test_peer *peer)
{
    unsigned count = 0;
    for (; rj_test_stomp_take(peer).len > 0; count++) {
    }
    return count;
}

static void post_numbers(struct rj_test_peer *peer, const char *headers, int count, int bytes)
{
    for (int i = 0; i < count; i++) {
        rj_test_stomp_post(peer, "SEND\n%s\n%-*d", headers, bytes, i);
    }
    rj_test_broker_settle(peer->broker);
}

static void deliveries_end_in_any_order_and_keep_theirs(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct rj_random random = {seed};
        struct rj_stomp_unacked list = {0};
        uint64_t total = 0;
        uint32_t added_at[200] = {0};
        for (uint32_t step = 1; step < 3000; step++) {
            uint64_t position = rj_random_below(&random, RJ_COUNT_OF(added_at));
            struct rj_stomp_delivery delivery = {.position = position, .count = step};
            if (rj_stomp_unacked_has(&list, position) != (added_at[position] > 0) ||
                (added_at[position] > 0
                     ? rj_stomp_unacked_take(&list, position).count != added_at[position]
                     : !rj_stomp_unacked_add(&list, delivery, &total))) {
                fail_msg("seed %" PRIu64, seed);
            }
            added_at[position] = added_at[position] > 0 ? 0 : step;
        }
        assert_in_range(list.capacity, list.open, 2 * RJ_COUNT_OF(added_at));
        for (uint32_t last = 0; list.open > 0;) {
            uint32_t step = rj_stomp_unacked_take_oldest(&list).count;
            assert_true(step > last);
            last = step;
        }
        rj_stomp_unacked_tidy(&list, &total);
        assert_int_equal(total, 0);
    }
}

static void a_commit_that_is_cut_off_gives_its_messages_back(void **state)
{
    struct rj_test_broker *broker = *state;
    send_words(start_stomp(broker), "/queue/q", "job");
    struct rj_test_peer *reader = subscriber(broker, "/queue/q", "ack:client\n");
    rj_test_stomp_post(reader, "BEGIN\ntransaction:t\n\n");
    assert_served(reader, "ACK", "transaction:t\nid:%s\n\n", take_for_ack(reader, "job"));
    send_words(reader, "/topic/t", "first");
    rj_test_disk_stall(broker->disk, true);
    rj_test_stomp_post(reader, "SEND\ndestination:/topic/t\n\n");
    rj_test_stomp_post(reader, "COMMIT\ntransaction:t\n\n");
    rj_test_broker_settle(broker);
    rj_test_client_break(reader->client);
    rj_test_broker_settle(broker);
    rj_test_disk_stall(broker->disk, false);
    rj_test_broker_run_for(broker, 1100);
    assert_bodies(subscriber(broker, "/queue/q", ""), "job");
}

/* The topic fills the connection while the queue's batch is on its way. */
static void what_a_subscriber_has_no_room_for_is_not_overtaken(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *reader = subscriber(broker, "/queue/q", "");
    assert_served(reader, "SUBSCRIBE", "id:2\ndestination:/topic/t\n\n");
    send_words(peer, "/queue/q", "first");
    assert_bodies(reader, "first");

    struct rj_test_thread *io = &broker->cores[0];
    struct rj_test_thread *dispatcher = &broker->cores[1];
    rj_test_client_set_window(reader->client, 0);
    post_numbers(peer, "destination:/topic/t\n", 3, 100000);
    rj_test_disk_stall(broker->disk, true);
    post_numbers(peer, "destination:/queue/q\n", 2, 100000);
    io->paused = true;
    rj_test_disk_stall(broker->disk, false);
    rj_test_broker_settle(broker);
    io->paused = false;
    dispatcher->paused = true;
    rj_test_broker_settle(broker);
    rj_test_client_set_window(reader->client, SIZE_MAX);
    (void)count_frames(reader);
    dispatcher->paused = false;
    long next = 0;
    for (struct rj_slice frame; (frame = rj_test_stomp_take(reader)).len > 0;) {
        if (strcmp(rj_test_stomp_header(frame, "subscription"), "s") == 0) {
            assert_int_equal(rj_test_stomp_body(frame).data[0] - '0', next++);
        }
    }
    assert_int_equal(next, 2);
}

static void a_selector_finds_its_own_behind_many_that_came_back(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    post_numbers(peer, "destination:/queue/q\ncolour:blue\n", 1100, 1);
    assert_served(peer, "SEND", "destination:/queue/q\ncolour:red\n\nred");
    struct rj_test_peer *all = subscriber(broker, "/queue/q", "ack:client\nprefetch-count:0\n");
    assert_int_equal(count_frames(all), 1101);
    assert_served(all, "UNSUBSCRIBE", "id:s\n\n");
    struct rj_test_peer *red =
        subscriber(broker, "/queue/q", "ack:client\nselector:colour = 'red'\n");
    assert_served(red, "NACK", "id:%s\n\n", take_for_ack(red, "red"));
    rj_test_broker_run_for(broker, 101);
    assert_bodies(red, "red");
    assert_int_equal(count_frames(subscriber(broker, "/queue/q", "")), 1100);
}

static void a_message_that_is_to_come_again_counts_against_prefetch(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    struct rj_test_peer *reader = subscriber(broker, "/topic/t", "ack:client\nprefetch-count:1\n");
    send_words(peer, "/topic/t", "a b");
    for (int i = 0; i < 3; i++) {
        assert_served(reader, "NACK", "id:%s\n\n", take_for_ack(reader, "a"));
        rj_test_broker_run_for(broker, 1000);
    }
    assert_served(reader, "ACK", "id:%s\n\n", take_for_ack(reader, "a"));
    assert_bodies(reader, "b");
}

static void open_transactions_leave_half_of_the_memory(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_stomp(broker);
    for (int i = 0; i < 8; i++) {
        assert_served(peer, "BEGIN", "transaction:%d\n\n", i);
        for (int bytes = 2000000; bytes > 0; bytes -= 1900000) {
            (void)rj_test_stomp_ask(peer, "SEND", "transaction:%d\ndestination:/topic/t\n\n%*d", i,
                                    bytes, 0);
        }
    }
    assert_in_range(rj_test_broker_pool_bytes(broker), 1,
                    broker->settings.io_pool_bytes / 2 + RJ_MIB);
    assert_served(peer, "COMMIT", "transaction:0\n\n");
    assert_refused("aborted", peer, "COMMIT", "transaction:7\n\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deliveries_end_in_any_order_and_keep_theirs),
        ON_EACH_PLAN(a_commit_that_is_cut_off_gives_its_messages_back),
        ON_PLAN(what_a_subscriber_has_no_room_for_is_not_overtaken, "i dw"),
        ON_PLAN(a_selector_finds_its_own_behind_many_that_came_back, "id id w"),
        ON_EACH_PLAN(a_message_that_is_to_come_again_counts_against_prefetch),
        ON_PLAN(open_transactions_leave_half_of_the_memory, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
