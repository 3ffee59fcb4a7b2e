/* Health, the census and the series that follow from it, on a broker that is stepped by hand. */
#include <stdio.h>
#include <stdlib.h>

#include "control/metrics/exposition.h"
#include "control/metrics/health.h"
#include "control/metrics/rocketmq.h"
#include "tests/dataplane/plans.h"

#define PATIENCE 3

static struct rj_health health;

static const char *judge_for(struct rj_test_broker *broker, unsigned readings)
{
    static struct rj_vitals earlier;
    static struct rj_vitals later;
    rj_vitals_read(broker->dataplane, broker->now, &earlier);
    for (unsigned i = 0; i < readings; i++, earlier = later) {
        rj_test_broker_run_for(broker, 1000);
        rj_vitals_read(broker->dataplane, broker->now, &later);
        rj_health_judge(&health, &earlier, &later, PATIENCE);
    }
    return health.problem;
}

static void a_core_that_hangs_is_told_from_one_that_is_idle(void **state)
{
    struct rj_test_broker *broker = *state;
    (void)start_with_topic(broker);
    assert_string_equal(judge_for(broker, 2 * PATIENCE), "");
    broker->cores[0].paused = true;
    assert_string_equal(judge_for(broker, PATIENCE - 1), "");
    assert_string_equal(judge_for(broker, 1), "core 0 does not run");
    broker->cores[0].paused = false;
    assert_string_equal(judge_for(broker, 1), "");
}

static void a_disk_that_hangs_is_named(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    rj_test_disk_stall(broker->disk, true);
    int32_t send = rj_test_post(peer, send_of(0, 10));
    rj_test_broker_settle(broker);
    assert_string_equal(judge_for(broker, PATIENCE), "the disk does not finish a write of the log");
    rj_test_disk_stall(broker->disk, false);
    assert_reply(rj_test_await(peer, send), SUCCESS);
    assert_string_equal(judge_for(broker, 1), "");
}

static bool has_ended(void *errand)
{
    return rj_errand_wait(errand, 0);
}

static struct rj_ledger ledger;
static struct rj_builder text;

static void scrape(struct rj_test_broker *broker)
{
    struct rj_errand *errand = rj_census_start(&broker->dataplane->plant);
    assert_true(rj_test_broker_run_until(broker, has_ended, errand, 1000));
    rj_ledger_enter(&ledger, rj_census_finish(errand), broker->now.mono_ns);

    struct rj_exposition exposition;
    rj_builder_fini(&text);
    text = rj_builder_growing();
    rj_exposition_init(&exposition, &text);
    struct rj_sums sums = rj_sums_before(&exposition.sink);
    rj_dataplane_collect(broker->dataplane, &sums.sink);
    rj_rocketmq_metrics_put(&ledger, &sums, broker->now.wall_ms, &exposition.sink);
    rj_builder_u8(&text, '\0');
}

static void begin_ledger(struct rj_test_broker *broker, uint64_t max_named)
{
    rj_ledger_init(&ledger, max_named, broker->now.mono_ns);
}

static int end_ledger(void **state)
{
    rj_ledger_fini(&ledger);
    rj_builder_fini(&text);
    return plan_teardown(state);
}

/* Of the first series that starts so, or -1. */
static int64_t value_of(const char *start)
{
    char line[256];
    (void)snprintf(line, sizeof line, "\n%s", start);
    const char *found = strstr((const char *)text.data, line);
    return found != NULL ? strtoll(strchr(found, ' '), NULL, 10) : -1;
}

#define OF_TOPIC(name, topic) value_of("rocketmq_" name "{topic=\"" topic "\"")

static void send_many(struct rj_test_peer *peer, struct rj_test_request send, size_t count)
{
    int32_t first = post_many(peer, send, count);
    assert_replies(peer, first, count, SUCCESS);
}

static void lag_follows_sends_pulls_and_commits(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    begin_ledger(broker, 100);
    send_many(peer, send_of(1, 10), 20);
    rj_test_broker_run_for(broker, 5000);
    /* So many that the first ones are in a page of the index. */
    send_many(peer, send_of(1, 2000), 280);
    send_many(peer, send_of(2, 10), 7);
    assert_reply(rj_test_ask(peer, rj_java_pull(GROUP, TOPIC, 1, 0, 0)), SUCCESS);
    assert_reply(rj_test_ask(peer, rj_java_commit(GROUP, TOPIC, 1, 12)), SUCCESS);
    rj_test_broker_run_for(broker, 2000);

    scrape(broker);
    assert_int_equal(OF_TOPIC("messages_in_total", TOPIC), 307);
    assert_int_equal(OF_TOPIC("throughput_in_total", TOPIC),
                     rj_test_broker_metric(broker, "ramjet_message_bytes_stored_total", NULL));
    assert_int_equal(OF_TOPIC("message_size_bucket", TOPIC), 27);
    assert_int_equal(OF_TOPIC("messages_out_total", TOPIC), 32);
    assert_int_equal(OF_TOPIC("consumer_lag_messages", TOPIC), 288 + 7);
    assert_int_equal(OF_TOPIC("consumer_inflight_messages", TOPIC), 20);
    assert_int_equal(OF_TOPIC("consumer_ready_messages", TOPIC), 268 + 7);
    assert_in_range(OF_TOPIC("consumer_lag_latency_milliseconds", TOPIC), 7000, 7100);
    assert_in_range(OF_TOPIC("consumer_queueing_latency_milliseconds", TOPIC), 2000, 2100);
    assert_in_range(value_of("rocketmq_storage_message_reserve_time"), 7000, 7100);

    rj_test_broker_close(broker);
    rj_test_broker_start(broker);
    scrape(broker);
    assert_int_equal(OF_TOPIC("messages_in_total", TOPIC), 0);
    assert_int_equal(OF_TOPIC("consumer_lag_messages", TOPIC), 288 + 7);
    assert_in_range(OF_TOPIC("consumer_lag_latency_milliseconds", TOPIC), 7000, 60000);
}

static void the_busiest_topics_have_names_and_the_rest_never_falls(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    begin_ledger(broker, 1);
    struct rj_test_request to_other = rj_java_send("Other", 0, body_of(10), "");
    send_many(peer, send_of(0, 10), 30);
    send_many(peer, to_other, 5);
    rj_test_broker_run_for(broker, 1000);
    scrape(broker);
    assert_int_equal(OF_TOPIC("messages_in_total", TOPIC), 30);
    assert_int_equal(OF_TOPIC("messages_in_total", "Other"), -1);
    assert_int_equal(OF_TOPIC("messages_in_total", RJ_UNNAMED), 5);

    send_many(peer, send_of(0, 10), 1);
    send_many(peer, to_other, 40);
    rj_test_broker_run_for(broker, 1000);
    scrape(broker);
    assert_int_equal(OF_TOPIC("messages_in_total", TOPIC), -1);
    assert_int_equal(OF_TOPIC("messages_in_total", "Other"), 45);
    assert_int_equal(OF_TOPIC("messages_in_total", RJ_UNNAMED), 6);
}

static void a_large_census_lets_requests_pass_and_can_be_abandoned(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    for (int i = 0; i < 64; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "Wide%d", i);
        assert_reply(rj_test_ask(peer, rj_java_create_topic(name, 1024)), SUCCESS);
    }
    struct rj_errand *errand = rj_census_start(&broker->dataplane->plant);
    int32_t asked = rj_test_post(peer, ping());
    while (rj_test_reply(peer, asked) == NULL) {
        assert_true(rj_test_broker_step(broker));
    }
    assert_false(has_ended(errand));
    rj_errand_release(errand);
    rj_test_broker_settle(broker);
    assert_int_equal(broker->dataplane->plant.errands.count, 0);
}

static void sampled_latencies_count_for_every_request(void **state)
{
    struct rj_test_broker *broker = *state;
    struct rj_test_peer *peer = start_with_topic(broker);
    begin_ledger(broker, 100);
    send_many(peer, send_of(0, 10), 2000);
    assert_reply(rj_test_ask(peer, rj_java_pull(GROUP, "Missing", 0, 0, 0)), TOPIC_NOT_EXIST);
    scrape(broker);
#define RPC "rocketmq_rpc_latency_milliseconds_count{protocol_type=\"remoting\",request_code="
    assert_in_range(value_of(RPC "\"send_message_v2\",response_code=\"success\""), 2000 - 256,
                    2000);
    assert_int_equal(value_of(RPC "\"pull_message\",response_code=\"topic_not_exist\""), 1);
    assert_in_range(value_of("ramjet_stage_seconds_count{stage=\"commit\""), 2000 - 256, 2010);
    assert_int_equal(value_of("ramjet_stage_seconds_count{stage=\"waiting\""), 0);
}

#define WITH_LEDGER(test, plan)                                 \
    {                                                           \
#test " [" plan "]", test, plan_setup, end_ledger, plan \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_PLAN(a_core_that_hangs_is_told_from_one_that_is_idle),
        ON_EACH_PLAN(a_disk_that_hangs_is_named),
        WITH_LEDGER(lag_follows_sends_pulls_and_commits, "idw"),
        WITH_LEDGER(lag_follows_sends_pulls_and_commits, "i i d d dw"),
        WITH_LEDGER(the_busiest_topics_have_names_and_the_rest_never_falls, "id id w"),
        ON_PLAN(a_large_census_lets_requests_pass_and_can_be_abandoned, "idw"),
        WITH_LEDGER(sampled_latencies_count_for_every_request, "i i d d dw"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
