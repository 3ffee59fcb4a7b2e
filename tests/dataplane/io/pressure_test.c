/* Memory stays within its shares however many clients press on it. The shares are small,
 * and each crowd asks for several times as much. */
#include <stdio.h>

#include "dataplane/io/io.h"
#include "tests/dataplane/plans.h"

/* What one turn can take in before the role looks at its pool. */
#define TURN_BYTES (16 * RJ_MIB)

static uint64_t most_pool_bytes;

static void run_and_watch(struct rj_test_broker *broker, uint64_t ms)
{
    for (uint64_t passed = 0; passed <= ms; passed += 250) {
        while (rj_test_broker_step(broker)) {
            most_pool_bytes = rj_max(most_pool_bytes, rj_test_broker_pool_bytes(broker));
        }
        rj_test_broker_skip(broker, 250);
    }
}

static struct rj_test_peer *start_for_crowd(struct rj_test_broker *broker)
{
    most_pool_bytes = 0;
    broker->settings.admission.max_connections = 10000;
    return start_with_topic(broker);
}

static void assert_io_pool_was_bounded(const struct rj_test_broker *broker)
{
    assert_in_range(most_pool_bytes, broker->settings.io_pool_bytes,
                    2 * broker->settings.io_pool_bytes + TURN_BYTES);
}

/* Each sends the first `sent_bytes` of a message with `body_bytes`. */
static void add_crowd(struct rj_test_broker *broker, int count, size_t body_bytes,
                      size_t sent_bytes)
{
    struct rj_builder frame = rj_builder_growing();
    (void)rj_test_compose(rj_test_connect(broker), send_of(0, body_bytes), &frame);
    for (int i = 0; i < count; i++) {
        rj_test_client_send(rj_test_connect(broker)->client, rj_slice_of(frame.data, sent_bytes),
                            0);
        if (i % 64 == 0) {
            rj_test_broker_settle(broker);
            most_pool_bytes = rj_max(most_pool_bytes, rj_test_broker_pool_bytes(broker));
        }
    }
    rj_builder_fini(&frame);
}

static void half_sent_small_frames_take_turns_and_lose_them(void **state)
{
    enum {
        CROWD = 3000
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_for_crowd(broker);
    add_crowd(broker, CROWD, 60000, 100);
    peer->piece_bytes = 100;
    assert_reply(ask_at_once(peer, send_of(0, 1000)), SUCCESS);
    assert_reply(rj_test_ask(peer, send_of(0, 60000)), SUCCESS);

    assert_io_pool_was_bounded(broker);
    assert_true(closes_for(broker, "stalled_on_memory") > CROWD / 2);
    assert_int_equal(closes_for(broker, "out_of_memory"), 0);
}

static void the_input_of_paused_connections_is_bounded_in_all(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_for_crowd(broker);
    add_crowd(broker, 600, 4 * RJ_MIB, 256 * RJ_KIB);
    assert_int_equal(closes_for(broker, "out_of_memory"), 0);
    add_crowd(broker, 3000, 4 * RJ_MIB, 32 * RJ_KIB);
    assert_reply(ask_at_once(peer, send_of(0, 1000)), SUCCESS);

    assert_io_pool_was_bounded(broker);
    assert_true(closes_for(broker, "out_of_memory") > 0);
    assert_true(rj_test_ever_reported("KiB of unfinished frames and unread replies that it holds"));
}

static void senders_at_many_times_the_pool_are_slowed_and_none_is_closed(void **state)
{
    enum {
        SENDERS = 1000,
        BYTES = 60000
    };
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_for_crowd(broker);
    rj_test_disk_stall(broker->disk, true);
    struct rj_test_peer *senders[SENDERS];
    for (int i = 0; i < SENDERS; i++) {
        senders[i] = rj_test_connect(broker);
        senders[i]->piece_bytes = 4000;
        (void)rj_test_post(senders[i], send_of(0, BYTES));
    }
    run_and_watch(broker, 500);
    rj_test_disk_stall(broker->disk, false);
    run_and_watch(broker, 0);

    for (int i = 0; i < SENDERS; i++) {
        assert_reply(rj_test_await(senders[i], 0), SUCCESS);
    }
    assert_int_equal(max_offset_of(peer, 0), SENDERS);
    assert_io_pool_was_bounded(broker);
}

static void with_a_dpdk_port_a_sender_is_paused_by_what_waits_to_be_decoded(void **state)
{
    struct rj_test_broker *broker = *state;
    (void)start_with_topic(broker);
    struct rj_io *io = broker->dataplane->plant.ios[0];
    struct rj_transport *port = rj_test_transport_create(NULL, NULL);
    rj_io_use_dpdk(io, port);
    rj_test_disk_stall(broker->disk, true);
    for (int i = 0; i < 2; i++) {
        (void)post_many(rj_test_connect(broker), send_of(0, RJ_MIB), 12);
        rj_test_broker_settle(broker);
    }
    struct rj_test_peer *late = rj_test_connect(broker);
    late->piece_bytes = 64 * RJ_KIB;
    (void)rj_test_post(late, send_of(1, 2 * RJ_MIB));
    rj_test_broker_settle(broker);
    assert_true(rj_test_client_is_paused(late->client));
    assert_true(rj_test_client_unsent_bytes(late->client) > RJ_MIB);

    rj_test_disk_stall(broker->disk, false);
    assert_reply(rj_test_await(late, 0), SUCCESS);
    rj_io_use_dpdk(io, NULL);
    port->destroy(port);
}

static void a_frame_that_the_pool_could_never_hold_is_refused_by_its_size(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->settings.io_pool_bytes = 4 * RJ_MIB;
    (void)start_for_crowd(broker);
    add_crowd(broker, 1, 3 * RJ_MIB, 100);
    assert_int_equal(closes_for(broker, "oversized_frame"), 1);
    assert_true(rj_test_ever_reported("its frame is oversized (memory.budget has no room for it)"));
}

static struct rj_test_request create_numbered(int number, char name[128])
{
    (void)snprintf(name, 128, "%0100d", number);
    return rj_java_create_topic(name, 1024);
}

static void large_replies_that_nobody_reads_are_refused(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_for_crowd(broker);
    char name[128];
    for (int i = 0; i < 400; i++) {
        assert_reply(rj_test_ask(peer, create_numbered(i, name)), SUCCESS);
    }
    struct rj_test_request list = {.code = RJ_REQUEST_GET_ALL_TOPIC_CONFIG};
    struct rj_test_peer *deaf = rj_test_connect(broker);
    rj_test_client_set_window(deaf->client, 0);
    (void)post_many(deaf, list, 200);
    rj_test_broker_settle(broker);

    assert_reply(ask_at_once(peer, list), SYSTEM_BUSY);
    assert_reply(ask_at_once(peer, send_of(0, 1000)), SUCCESS);
    rj_test_broker_run_for(broker, 250);
    assert_reply(ask_at_once(peer, list), SYSTEM_BUSY);
    rj_test_broker_run_for(broker, 900);
    assert_reply(ask_at_once(peer, list), SYSTEM_BUSY);
    rj_test_broker_run_for(broker, 250);
    assert_true(rj_test_client_is_closed(deaf->client));
    assert_reply(ask_at_once(peer, list), SUCCESS);
}

static void topics_past_their_memory_are_refused(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->store_settings.catalog_bytes = 32 * RJ_KIB;
    struct rj_test_peer *peer = start_with_topic(broker);
    char name[128];
    int count = 0;
    while (count < 700 && rj_test_ask(peer, create_numbered(count, name))->code == 0) {
        count++;
    }
    assert_in_range(count, 50, 80);
    assert_true(rj_test_mentions(rj_test_ask(peer, create_numbered(count, name)), "memory.budget"));
    assert_reply(rj_test_ask(peer, rj_java_create_topic(TOPIC, 8)), SUCCESS);
    assert_reply(rj_test_ask(peer, send_of(7, 10)), SUCCESS);
}

static void queues_and_offsets_past_their_memory_are_refused_and_none_is_lost(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->store_settings.queue_bytes = 64 * RJ_KIB;
    struct rj_test_peer *peer = start_with_topic(broker);
    assert_reply(rj_test_ask(peer, rj_java_create_topic(TOPIC, 1024)), SUCCESS);
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 0)), SUCCESS);
    int count = 0;
    while (count < 1024 && rj_test_ask(peer, send_of(count, 10))->code == 0) {
        count++;
    }
    assert_in_range(count, 90, 130);
    assert_in_range(rj_test_broker_metric(broker, "ramjet_queue_memory_bytes", NULL), 48 * RJ_KIB,
                    49 * RJ_KIB);
    assert_true(rj_test_mentions(rj_test_ask(peer, send_of(count, 10)), "memory.budget"));
    assert_true(
        rj_test_mentions(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 1, 1)), "memory.budget"));
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 0, 1)), SUCCESS);

    rj_test_broker_close(broker);
    broker->store_settings.queue_bytes = RJ_KIB;
    rj_test_broker_start(broker);
    peer = rj_test_connect(broker);
    assert_stored(peer, count - 1, 0, 10);
    assert_reply(rj_test_ask(peer, send_of(count - 1, 10)), SUCCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PLAN(half_sent_small_frames_take_turns_and_lose_them, "idw"),
        ON_PLAN(the_input_of_paused_connections_is_bounded_in_all, "i dw"),
        ON_PLAN(senders_at_many_times_the_pool_are_slowed_and_none_is_closed, "idw"),
        ON_PLAN(with_a_dpdk_port_a_sender_is_paused_by_what_waits_to_be_decoded, "idw"),
        ON_PLAN(a_frame_that_the_pool_could_never_hold_is_refused_by_its_size, "idw"),
        ON_PLAN(large_replies_that_nobody_reads_are_refused, "idw"),
        ON_PLAN(topics_past_their_memory_are_refused, "idw"),
        ON_PLAN(queues_and_offsets_past_their_memory_are_refused_and_none_is_lost, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
