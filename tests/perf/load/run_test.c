#include "perf/load/run.h"

#include <jansson.h>
#include <stdlib.h>

#include "perf/load/report.h"
#include "tests/perf/load/command_line.h"
#include "tests/perf/load/fake_broker.h"
#include "tests/support/test.h"

static struct fake_broker broker;
static struct rj_load_options options;
static struct rj_run run;

static int set_up(void **state)
{
    (void)state;
    fake_broker_init(&broker);
    run = (struct rj_run){0};
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rj_run_fini(&run);
    fake_broker_fini(&broker);
    return 0;
}

/* Leaves the results in `run`, and returns whether it succeeded. */
static bool drive(const char *line)
{
    static const volatile sig_atomic_t never;
    rj_run_fini(&run);
    run = (struct rj_run){.session = {&options, &broker.net, .run_id = broker.now_ns}};
    broker.requests = 0;
    assert_true(parse_command_line(line, &options, &run.session.problem));
    if (rj_run_init(&run)) {
        rj_run_drive(&run, &never, NULL);
    }
    return rj_run_succeeded(&run);
}

static void assert_fails(const char *line, const char *problem)
{
    if (drive(line) || strstr(run.session.problem.text, problem) == NULL) {
        fail_msg("\"%s\" gave \"%s\", not \"%s\"", line, run.session.problem.text, problem);
    }
}

static uint64_t latency_us(const struct rj_flow *flow, uint32_t per_million)
{
    return rj_histogram_quantile(&flow->tally.latency_ns, per_million) / RJ_NS_PER_US;
}

static void sends_fill_the_window_and_spread_over_the_queues(void **state)
{
    (void)state;
    assert_true(drive("send -n names:1 -q 12 -c 3 -w 10 --count 1200"));
    assert_string_equal(run.session.broker_name, "fake");
    assert_int_equal(run.sender->tally.messages, 1200);
    assert_int_equal(run.ended_ns - run.started_ns, 1200 / 30 * FAKE_DELAY_NS);
    for (size_t i = 0; i < 12; i++) {
        assert_int_equal(broker.queues[i].count, 100);
    }
}

static void every_group_gets_every_message(void **state)
{
    (void)state;
    assert_true(drive("send -b broker:1 -q 3 --count 300 --properties 20 --escaped"));
    assert_true(drive("pull -b broker:1 -q 3 --groups 7 -c 4"));
    assert_int_equal(run.reader->tally.messages, 7 * 300);
    assert_true(drive("pull -b broker:1 -q 3 --groups 2 -c 5"));
    assert_int_equal(run.reader->tally.messages, 2 * 300);
}

static void streams_may_be_cut_anywhere_whatever_the_size(void **state)
{
    static const char *const lines[] = {
        "e2e -b broker:1 -s 16 -w 300 --count 700",
        "e2e -b broker:1 -s 2049 -c 2 --count 300 --binary",
        "e2e -b broker:1 -s 600K --count 3",
    };
    for (size_t i = 0; i < 2 * RJ_COUNT_OF(lines); i++) {
        broker.chunk_bytes = i % 2 ? 37 : 5000;
        assert_true(drive(lines[i / 2]));
        assert_int_equal(run.reader->tally.messages, options.count);
        assert_int_equal(run.reader->tally.body_bytes, options.count * options.body_bytes);
        tear_down(state);
        set_up(state);
    }
}

static void a_fixed_rate_sleeps_between_requests_and_leaves_out_the_warm_up(void **state)
{
    (void)state;
    assert_true(drive("send -b broker:1 -s 1 -r 1k -d 2s --warmup 1s"));
    assert_int_equal(broker.requests, 3000);
    assert_int_equal(run.sender->tally.messages, 2000);
    assert_int_equal(latency_us(run.sender, 1000000), 100);
    assert_in_range(broker.waits, 6000, 6020);
}

static void a_stall_is_charged_to_every_request_that_was_due_in_it(void **state)
{
    (void)state;
    broker.stall_from_ns = FAKE_START_NS + 500 * RJ_NS_PER_MS;
    broker.stall_to_ns = broker.stall_from_ns + 200 * RJ_NS_PER_MS;
    assert_true(drive("send -b broker:1 -s 1 -r 1k -d 1s -w 1"));
    assert_int_equal(run.sender->tally.messages, 1000);
    /* Only one request was in flight during the stall, yet the slowest tenth waited 110 ms. */
    assert_in_range(latency_us(run.sender, 900000), 109000, 112000);
    assert_int_equal(latency_us(run.sender, 500000), 100);
}

static void a_rate_that_the_broker_cannot_keep_ends_the_run(void **state)
{
    (void)state;
    assert_fails("send -b broker:1 -s 1 -r 100k -d 10s -w 1 --timeout 90ms", "behind --rate");
    assert_in_range(run.sender->tally.messages, 1000, 1002);
    assert_in_range(run.sender->tally.faults[RJ_FAULT_UNSENT], 9000, 9020);
}

static void refusals_are_counted_by_code_and_never_as_successes(void **state)
{
    (void)state;
    broker.refuse_every = 4;
    assert_false(drive("send -b broker:1 -w 1 --count 100 --warmup 2ms"));

    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    rj_report_json(stream, &run, 0);
    rj_report_text(stream, &run, 0);
    assert_int_equal(fclose(stream), 0);
    json_t *report = json_loads(text, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *expected = json_loads("[{\"code\":2,\"count\":25,\"remark\":\"busy?\"}]", 0, NULL);
    json_t *send = json_object_get(report, "send");
    assert_true(json_equal(json_object_get(send, "refusals"), expected));
    assert_int_equal(json_integer_value(json_object_get(send, "messages")), 75);
    assert_int_equal(json_integer_value(json_object_get(send, "messages_per_second")), 7500);
    assert_int_equal(json_integer_value(json_object_get(send, "errors")), 25);
    assert_int_equal(json_integer_value(json_object_get(send, "warmup_errors")), 5);
    assert_non_null(strstr(text, "25 with code 2, SYSTEM_BUSY: busy?\n"));
    json_decref(expected);
    json_decref(report);
    free(text);
}

static void a_broken_exchange_ends_the_run_and_is_named(void **state)
{
    (void)state;
    static const struct {
        enum fake_quirk quirk;
        const char *line;
        const char *problem;
    } cases[] = {
        {FAKE_SILENCE, "send -b broker:1 -w 1 --count 9", "no reply in 15 s"},
        {FAKE_CLOSE, "send -b broker:1 -w 1 --count 9", "closed the connection"},
        {FAKE_GARBAGE, "send -b broker:1 -w 1 --count 9", "not a Remoting frame"},
        {FAKE_WRONG_OPAQUE, "send -b broker:1 -w 1 --count 9", "opaque 7"},
        {FAKE_WRONG_RECORD, "pull -b broker:1 -q 1 --batch 1", "another queue or offset"},
        {FAKE_WRONG_NEXT, "pull -b broker:1 -q 1 --batch 1", "next offset"},
        {FAKE_CUT_RECORD, "pull -b broker:1 -q 1 --batch 1", "malformed record"},
    };
    assert_true(drive("send -b broker:1 --count 80"));
    broker.quirk_at = 3;
    for (size_t i = 0; i < RJ_COUNT_OF(cases); i++) {
        broker.quirk = cases[i].quirk;
        assert_fails(cases[i].line, cases[i].problem);
        const struct rj_tally *tally = &(run.sender != NULL ? run.sender : run.reader)->tally;
        assert_int_equal(tally->messages, 2);
        assert_true(tally->errors > 0);
    }
}

static void a_backlog_is_read_exactly_once_however_replies_are_cut(void **state)
{
    (void)state;
    assert_true(drive("send -b broker:1 -s 100 --count 1003"));
    static const char *const lines[] = {"pull -n names:1", "pull -b broker:1 -c 3 -w 4 --binary"};
    for (size_t i = 0; i < 2 * RJ_COUNT_OF(lines); i++) {
        broker.pull_limit = i % 2 ? 32 : 5;
        assert_true(drive(lines[i / 2]));
        assert_int_equal(run.reader->tally.messages, 1003);
        assert_int_equal(run.reader->tally.body_bytes, 100300);
    }
    assert_true(drive("pull -b broker:1 --count 3009"));
    assert_int_equal(run.reader->tally.messages, 3009);
    assert_true(drive("pull -b broker:1 -r 100 -d 1s"));
    assert_int_equal(broker.requests, 100);
}

static void a_refused_pull_is_counted_and_repeated_but_not_for_ever(void **state)
{
    (void)state;
    assert_true(drive("send -b broker:1 -q 1 --count 64"));
    broker.refuse_every = 2;
    assert_false(drive("pull -b broker:1 -q 1"));
    assert_int_equal(run.reader->tally.messages, 64);
    assert_int_equal(run.reader->tally.errors, 1);
    broker.refuse_every = 1;
    assert_fails("pull -b broker:1 -q 1", "keep failing with code 2");
}

static void e2e_times_its_own_messages_and_misses_a_lost_one(void **state)
{
    (void)state;
    assert_true(drive("send -b broker:1 --count 50"));
    assert_true(drive("e2e -b broker:1 -r 100 --count 40 --warmup 50ms"));
    assert_int_equal(run.reader->tally.messages, 40);
    assert_int_equal(latency_us(run.reader, 1000000), 100);

    broker.quirk = FAKE_LOSE_MESSAGE;
    broker.quirk_at = 9; /* The first send, after a long poll for each queue. */
    assert_false(drive("e2e -b broker:1 -r 100 --count 40"));
    assert_int_equal(run.reader->tally.messages, 39);
    assert_int_equal(run.reader->tally.faults[RJ_FAULT_UNDELIVERED], 1);
}

static void the_topic_is_created_or_grown_only_when_that_is_needed_and_allowed(void **state)
{
    (void)state;
    assert_fails("send -n nowhere:1", "cannot connect to nowhere:1");
    assert_fails("pull -n names:1", "no route to topic RamjetPerf");
    assert_fails("pull -b broker:1", "has no messages");
    assert_fails("send -n names:1 --broker-name other", "knows no broker");

    broker.registered_ns = broker.now_ns + 10 * RJ_NS_PER_S;
    assert_true(drive("send -n names:1 -q 4 --count 9"));
    assert_true(drive("send -n names:1 -q 2 --count 9"));
    assert_fails("send -n names:1 -q 6 --no-create", "only 4 queues");
    assert_true(drive("send -n names:1 -q 6 --count 9"));
    assert_int_equal(broker.queue_count, 6);
}

static void timers_that_come_early_count_as_on_time(void **state)
{
    (void)state;
    assert_true(drive("e2e -b broker:1 -s 64 --count 100 --delay 5s --spread 1s"));
    assert_int_equal(run.reader->tally.messages, 100);
    assert_int_equal(latency_us(run.reader, 1000000), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(sends_fill_the_window_and_spread_over_the_queues),
        TEST(every_group_gets_every_message),
        TEST(timers_that_come_early_count_as_on_time),
        TEST(streams_may_be_cut_anywhere_whatever_the_size),
        TEST(a_fixed_rate_sleeps_between_requests_and_leaves_out_the_warm_up),
        TEST(a_stall_is_charged_to_every_request_that_was_due_in_it),
        TEST(a_rate_that_the_broker_cannot_keep_ends_the_run),
        TEST(refusals_are_counted_by_code_and_never_as_successes),
        TEST(a_broken_exchange_ends_the_run_and_is_named),
        TEST(a_backlog_is_read_exactly_once_however_replies_are_cut),
        TEST(a_refused_pull_is_counted_and_repeated_but_not_for_ever),
        TEST(e2e_times_its_own_messages_and_misses_a_lost_one),
        TEST(the_topic_is_created_or_grown_only_when_that_is_needed_and_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
