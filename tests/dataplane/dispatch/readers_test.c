/* How consumers with a backlog share a dispatcher with everybody else. */
#include "tests/dataplane/plans.h"

#define BODY_BYTES 2000
#define BATCH 32

static void fill(struct rj_test_peer *peer, size_t count)
{
    int32_t first = post_many(peer, send_of(0, BODY_BYTES), count);
    assert_replies(peer, first, count, SUCCESS);
}

static struct rj_test_peer *reopen(struct rj_test_broker *broker)
{
    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
    return rj_test_connect(broker);
}

static struct rj_test_request pull_at(int queue_id, int64_t offset)
{
    return rj_java_pull(GROUP, TOPIC, queue_id, offset, 0);
}

static void assert_starts_at(const struct rj_command *reply, int64_t offset)
{
    struct rj_placement placement;
    assert_reply(reply, SUCCESS);
    (void)rj_test_record(reply, 0, &placement);
    assert_int_equal(placement.queue_offset, offset);
}

static void a_consumer_that_keeps_up_overtakes_those_with_a_backlog(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    fill(peer, 100);
    int32_t first = post_many(peer, pull_at(0, 0), 40);
    uint64_t posted_ns = broker->now.mono_ns;
    assert_starts_at(rj_test_ask(peer, pull_at(0, 99)), 99);
    assert_null(rj_test_reply(peer, first + 39));
    for (int32_t i = 0; i < 40; i++) {
        assert_int_equal(rj_test_record_count(rj_test_await(peer, first + i)), BATCH);
    }
    assert_int_equal(broker->now.mono_ns, posted_ns);
}

static void a_crowd_that_waits_for_the_disk_is_served_without_a_timer(void **state)
{
    struct rj_test_broker *broker = *state;
    fill(start_with_topic(broker), 1000);
    struct rj_test_peer *peer = reopen(broker);
    uint64_t posted_ns = broker->now.mono_ns;
    for (int32_t i = 0; i < 120; i++) {
        assert_int_equal(rj_test_post(peer, pull_at(0, i * 337 % 1000)), i);
    }
    for (int32_t i = 0; i < 120; i++) {
        assert_starts_at(rj_test_await(peer, i), i * 337 % 1000);
    }
    assert_int_equal(broker->now.mono_ns, posted_ns);
}

static void a_crowd_at_a_stalled_disk_holds_up_no_read_from_memory(void **state)
{
    struct rj_test_broker *broker = *state;
    fill(start_with_topic(broker), 100);
    struct rj_test_peer *peer = reopen(broker);
    fill(peer, 100);
    rj_test_disk_stall(broker->disk, true);
    int32_t first = post_many(peer, pull_at(0, 0), 60);
    rj_test_broker_settle(broker);
    assert_starts_at(ask_at_once(peer, pull_at(0, 130)), 130);
    assert_null(rj_test_reply(peer, first));
    rj_test_disk_stall(broker->disk, false);
    assert_replies(peer, first, 60, SUCCESS);
}

#define QUEUES 40
#define DEPTH 8

/* A stage is a quarter of the cache, which here holds about five messages of each queue. */
static void consumers_of_interleaved_queues_stop_abreast_only_in_a_crowd(void **state)
{
    struct rj_test_broker *broker = *state;
    broker->store_settings.cache_bytes = 16 * RJ_MIB;
    struct rj_test_peer *peer = start_with_topic(broker);
    assert_reply(rj_test_ask(peer, rj_java_create_topic(TOPIC, QUEUES)), SUCCESS);
    for (int i = 0; i < QUEUES * DEPTH; i++) {
        assert_reply(rj_test_ask(peer, send_of(i % QUEUES, 15 * RJ_KIB)), SUCCESS);
    }
    peer = reopen(broker);
    assert_int_equal(rj_test_record_count(rj_test_ask(peer, pull_at(0, 0))), DEPTH);

    peer = reopen(broker);
    rj_test_disk_stall(broker->disk, true);
    for (int i = 0; i < QUEUES; i++) {
        assert_int_equal(rj_test_post(peer, pull_at(i, 0)), i);
    }
    rj_test_broker_settle(broker);
    rj_test_disk_stall(broker->disk, false);
    for (int i = 0; i < QUEUES; i++) {
        const struct rj_command *reply = rj_test_await(peer, i);
        assert_starts_at(reply, 0);
        assert_in_range(rj_test_record_count(reply), 4, 6);
        assert_int_equal(rj_test_number(reply, "nextBeginOffset"), rj_test_record_count(reply));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_PLAN(a_consumer_that_keeps_up_overtakes_those_with_a_backlog, "idw"),
        ON_PLAN(a_crowd_that_waits_for_the_disk_is_served_without_a_timer, "idw"),
        ON_PLAN(a_crowd_that_waits_for_the_disk_is_served_without_a_timer, "i d dw"),
        ON_PLAN(a_crowd_at_a_stalled_disk_holds_up_no_read_from_memory, "idw"),
        ON_PLAN(consumers_of_interleaved_queues_stop_abreast_only_in_a_crowd, "idw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
