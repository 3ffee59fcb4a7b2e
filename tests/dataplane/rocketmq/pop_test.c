#include "codec/rocketmq/pop.h"

#include <inttypes.h>
#include <stdio.h>

#include "tests/support/test.h"
#include "tests/support/test_peer.h"

#define YEAR_MS (RJ_TEST_MS_PER_HOUR * 24 * 365)
#define QUEUES 6

static struct rj_test_broker *broker;
static struct rj_test_peer *peer;

/* One message that a pop has lent. */
struct loan {
    int queue_id;
    uint64_t offset;
    int64_t pop_ms;
    int64_t revive_queue;
};

static void start(void)
{
    rj_test_broker_start(broker);
    peer = rj_test_connect(broker);
}

static int set_up(void **state)
{
    static uint64_t seed;
    (void)state;
    broker = rj_test_broker_create(++seed, "i i d d dw");
    start();
    assert_reply(rj_test_ask(peer, rj_java_create_topic("T", QUEUES)), SUCCESS);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rj_test_broker_destroy(broker);
    return 0;
}

static void crash_and_start(const char *plan)
{
    rj_test_disk_power_cut(broker->disk);
    rj_test_broker_close(broker);
    rj_test_broker_set_plan(broker, plan);
    start();
}

static void store(int queue_id, int count, const char *properties)
{
    int32_t last = 0;
    for (int i = 0; i < count; i++) {
        last = rj_test_post(peer, rj_java_send("T", queue_id, RJ_LITERAL("body"), properties));
    }
    assert_reply(rj_test_await(peer, last), SUCCESS);
}

static struct rj_test_request pop(const char *fields)
{
    return rj_test_with(rj_test_request(RJ_REQUEST_POP_MESSAGE,
                                        "consumerGroup=G topic=T queueId=-1 maxMsgNums=32 "
                                        "invisibleTime=5000 pollTime=0 bornTime=0 initMode=0"),
                        "%s", fields);
}

static const struct rj_command *take(const char *fields)
{
    return rj_test_ask(peer, pop(fields));
}

static struct loan loan_of(const struct rj_command *reply, size_t index)
{
    struct rj_placement placement;
    assert_reply(reply, SUCCESS);
    int queue_id = rj_test_record(reply, index, &placement).queue_id;
    return (struct loan){queue_id, placement.queue_offset, rj_test_number(reply, "popTime"),
                         rj_test_number(reply, "reviveQid")};
}

static struct rj_test_request about(int32_t code, struct loan loan)
{
    return rj_test_request(code,
                           "consumerGroup=G topic=T queueId=%d offset=%" PRIu64
                           " extraInfo=0~%" PRId64 "~5000~%" PRId64 "~0~broker~0~0",
                           loan.queue_id, loan.offset, loan.pop_ms, loan.revive_queue);
}

static void ack(struct loan loan)
{
    assert_reply(rj_test_ask(peer, about(RJ_REQUEST_ACK_MESSAGE, loan)), SUCCESS);
}

static struct loan renew(struct loan loan, const char *fields)
{
    const struct rj_command *reply = rj_test_ask(
        peer, rj_test_with(about(RJ_REQUEST_CHANGE_MESSAGE_INVISIBLETIME, loan), "%s", fields));
    assert_reply(reply, SUCCESS);
    loan.pop_ms = rj_test_number(reply, "popTime");
    return loan;
}

/* A pop that waits from now is answered in `ms`, and not before. */
static const struct rj_command *take_in(uint64_t ms, const char *fields)
{
    int32_t waiting = rj_test_post(peer, rj_test_with(pop(fields), "pollTime=100000"));
    rj_test_broker_run_for(broker, ms - 1);
    assert_null(rj_test_reply(peer, waiting));
    rj_test_broker_run_for(broker, 4);
    assert_reply(rj_test_reply(peer, waiting), SUCCESS);
    return rj_test_reply(peer, waiting);
}

static int64_t group_offset(int queue_id)
{
    return rj_test_number(rj_test_ask(peer, rj_java_query_offset("G", "T", queue_id)), "offset");
}

/* The clock stands still, so only a wake-up can bring the answer. */
static void a_waiting_pop_misses_no_message_however_they_race(void **state)
{
    (void)state;
    assert_reply(take(""), POLLING_TIMEOUT);
    for (int round = 0; round < 300; round++) {
        int32_t waiting = rj_test_post(peer, pop("pollTime=60000"));
        for (uint64_t steps = rj_random_below(&broker->random, 12); steps > 0; steps--) {
            (void)rj_test_broker_step(broker);
        }
        rj_test_post(peer, rj_java_send("T", round % QUEUES, RJ_LITERAL("body"), ""));
        rj_test_broker_settle(broker);
        assert_int_equal(loan_of(rj_test_reply(peer, waiting), 0).queue_id, round % QUEUES);
    }
}

static void a_waiting_pop_ends_on_time_and_takes_nothing_for_a_peer_that_left(void **state)
{
    (void)state;
    struct rj_test_peer *leaver = rj_test_connect(broker);
    rj_test_post(leaver, pop("pollTime=60000"));
    int32_t waiting = rj_test_post(peer, pop("pollTime=3000 bornTime=1"));
    rj_test_broker_run_for(broker, 2990);
    assert_null(rj_test_reply(peer, waiting));
    rj_test_broker_run_for(broker, 20);
    assert_reply(rj_test_reply(peer, waiting), POLLING_TIMEOUT);

    rj_test_client_break(leaver->client);
    rj_test_broker_settle(broker);
    store(1, 1, "");
    assert_int_equal(rj_test_record_count(take("")), 1);
    rj_test_broker_run_for(broker, 100);
    assert_true(rj_test_broker_holds_nothing(broker));
}

static void a_lapsed_lease_comes_again_with_its_count_and_first_pop_time(void **state)
{
    (void)state;
    store(2, 2, "TAGS=A");
    const struct rj_command *first = take("");
    ack(loan_of(first, 0));
    char first_ms[32];
    (void)snprintf(first_ms, sizeof first_ms, "%" PRId64, rj_test_number(first, "popTime"));
    for (int count = 1; count <= 2; count++) {
        const struct rj_command *again = take_in(5000, "");
        struct rj_record record = rj_test_record(again, 0, NULL);
        assert_int_equal(rj_test_record_count(again), 1);
        assert_int_equal(loan_of(again, 0).offset, 1);
        assert_int_equal(record.reconsume_times, count);
        assert_true(
            rj_slice_equal(rj_properties_find(record.properties, RJ_LITERAL("1ST_POP_TIME")),
                           rj_slice_of_text(first_ms)));
        assert_true(rj_slice_equal(rj_properties_find(record.properties, RJ_LITERAL("TAGS")),
                                   RJ_LITERAL("A")));
        ack(loan_of(first, 1));
        assert_int_equal(group_offset(2), 1);
        (void)renew(loan_of(again, 0), "invisibleTime=5000");
    }
}

static void a_renewal_replaces_the_handle_and_may_spare_the_count(void **state)
{
    (void)state;
    store(0, 1, "");
    struct loan old = loan_of(take(""), 0);
    rj_test_broker_run_for(broker, 4000);
    struct loan renewed = renew(old, "invisibleTime=9000 suspend=true");
    ack(old);
    assert_reply(rj_test_ask(peer, rj_test_with(about(RJ_REQUEST_CHANGE_MESSAGE_INVISIBLETIME, old),
                                                "invisibleTime=1")),
                 NO_MESSAGE);
    (void)renew(renewed, "invisibleTime=2000 suspend=true");
    const struct rj_command *again = take_in(2000, "");
    assert_int_equal(rj_test_record(again, 0, NULL).reconsume_times, 0);
    ack(renew(loan_of(again, 0), "invisibleTime=1000"));
    assert_int_equal(group_offset(0), 1);
    assert_reply(take("pollTime=60000"), POLLING_TIMEOUT);
}

static void a_step_of_the_clock_ends_no_lease(void **state)
{
    (void)state;
    store(3, 5, "");
    assert_int_equal(rj_test_record_count(take("")), 5);
    broker->now.wall_ms += 3 * YEAR_MS;
    assert_reply(take(""), POLLING_TIMEOUT);
    broker->now.wall_ms -= 9 * YEAR_MS;
    assert_int_equal(rj_test_record_count(take_in(5000, "")), 5);
}

static void nothing_overtakes_an_unacknowledged_message_across_a_lapse_and_a_crash(void **state)
{
    (void)state;
    store(4, 10, "");
    for (uint64_t offset = 0; offset < 10; offset++) {
        struct loan loan = loan_of(take("order=true maxMsgNums=1 attemptId=a"), 0);
        assert_int_equal(loan.offset, offset);
        if (offset == 6) {
            crash_and_start("id dw");
        }
        assert_reply(take("order=true attemptId=b"), POLLING_TIMEOUT);
        if (offset == 3 || offset == 6) {
            const struct rj_command *again = take("order=true maxMsgNums=1 pollTime=6000");
            assert_true(rj_test_mentions(again, offset == 3 ? "0 qo4%3 1" : "0 qo4%6 1"));
            ack(loan);
            assert_int_equal(group_offset(4), offset);
            loan = loan_of(again, 0);
        }
        ack(loan);
    }
    assert_int_equal(group_offset(4), 10);
}

static void an_orderly_acknowledgement_wakes_the_next_pop(void **state)
{
    (void)state;
    store(5, 2, "");
    struct loan loan = loan_of(take("order=true maxMsgNums=1"), 0);
    int32_t waiting = rj_test_post(peer, pop("order=true pollTime=60000"));
    rj_test_broker_settle(broker);
    assert_null(rj_test_reply(peer, waiting));
    ack(loan);
    rj_test_broker_settle(broker);
    assert_int_equal(loan_of(rj_test_reply(peer, waiting), 0).offset, 1);
}

static void an_unordered_group_on_a_fifo_topic_draws_a_warning(void **state)
{
    (void)state;
    assert_reply(rj_test_ask(peer, rj_test_with(rj_java_create_topic("F", 2),
                                                "attributes=+message.type=FIFO")),
                 SUCCESS);
    assert_reply(take("topic=F consumerGroup=Tidy order=true"), POLLING_TIMEOUT);
    assert_string_equal(rj_test_reports.first_complaint, "");
    assert_reply(take("topic=F"), POLLING_TIMEOUT);
    assert_non_null(strstr(rj_test_reports.first_complaint, "\"G\" pops the FIFO topic \"F\""));
}

static void no_message_is_lent_before_its_lease_is_on_the_disk(void **state)
{
    (void)state;
    assert_reply(take(""), POLLING_TIMEOUT);
    store(0, 1, "");
    rj_test_disk_stall(broker->disk, true);
    int32_t opaque = rj_test_post(peer, pop(""));
    rj_test_broker_run_for(broker, 100);
    assert_null(rj_test_reply(peer, opaque));
    rj_test_disk_stall(broker->disk, false);
    assert_int_equal(rj_test_record_count(rj_test_await(peer, opaque)), 1);
}

static void from_last_skips_only_what_came_before_the_first_pop(void **state)
{
    (void)state;
    store(0, 3, "");
    store(1, 3, "");
    rj_test_broker_skip(broker, broker->settings.broker.young_queue_ms + 1);
    assert_reply(take("initMode=1 queueId=0"), POLLING_TIMEOUT);
    store(1, 1, "");
    const struct rj_command *reply = take("initMode=1");
    assert_int_equal(rj_test_record_count(reply), 1);
    assert_int_equal(loan_of(reply, 0).offset, 3);
}

static void committing_an_offset_lends_again_from_there(void **state)
{
    (void)state;
    store(0, 4, "");
    assert_int_equal(rj_test_record_count(take("")), 4);
    int32_t waiting = rj_test_post(peer, pop("pollTime=60000"));
    rj_test_broker_settle(broker);
    assert_reply(rj_test_ask(peer, rj_java_commit("G", "T", 0, 1)), SUCCESS);
    rj_test_broker_settle(broker);
    assert_int_equal(rj_test_record_count(rj_test_reply(peer, waiting)), 3);
    assert_int_equal(rj_test_broker_metric(broker, "ramjet_open_leases", NULL), 3);
}

static void a_filter_moves_the_group_past_what_it_does_not_want(void **state)
{
    (void)state;
    store(0, 50, "TAGS=B");
    assert_reply(take("exp=A expType=TAG"), POLLING_TIMEOUT);
    assert_int_equal(group_offset(0), 50);
}

static void a_group_that_may_not_consume_may_not_pop(void **state)
{
    (void)state;
    struct rj_test_request update = {
        .code = RJ_REQUEST_UPDATE_AND_CREATE_SUBSCRIPTIONGROUP,
        .text = "{\"groupName\":\"G\",\"consumeEnable\":false}",
    };
    assert_reply(rj_test_ask(peer, update), SUCCESS);
    assert_reply(take(""), NO_PERMISSION);
}

static void lapsed_messages_that_overfill_the_cache_come_a_few_at_a_time(void **state)
{
    (void)state;
    static const uint8_t body[64 * RJ_KIB];
    for (int i = 0; i < 64; i++) {
        struct rj_slice part = rj_slice_of(body, i % 2 == 0 ? 9 * RJ_KIB : sizeof body);
        assert_reply(rj_test_ask(peer, rj_java_send("T", i % 2, part, "")), SUCCESS);
    }
    assert_int_equal(loan_of(take("queueId=0"), 31).offset, 31);
    broker->store_settings.cache_bytes = RJ_MIB;
    crash_and_start("idw");
    rj_test_broker_run_for(broker, 6000);
    for (int i = 0; i < 32 && group_offset(0) < 32; i++) {
        const struct rj_command *reply = take("queueId=0");
        assert_reply(reply, SUCCESS);
        for (size_t j = 0; j < rj_test_record_count(reply); j++) {
            rj_test_post(peer, about(RJ_REQUEST_ACK_MESSAGE, loan_of(reply, j)));
        }
        rj_test_broker_settle(broker);
    }
    assert_int_equal(group_offset(0), 32);
}

#define pop_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        pop_test(a_waiting_pop_misses_no_message_however_they_race),
        pop_test(a_waiting_pop_ends_on_time_and_takes_nothing_for_a_peer_that_left),
        pop_test(a_lapsed_lease_comes_again_with_its_count_and_first_pop_time),
        pop_test(lapsed_messages_that_overfill_the_cache_come_a_few_at_a_time),
        pop_test(a_renewal_replaces_the_handle_and_may_spare_the_count),
        pop_test(a_step_of_the_clock_ends_no_lease),
        pop_test(nothing_overtakes_an_unacknowledged_message_across_a_lapse_and_a_crash),
        pop_test(an_orderly_acknowledgement_wakes_the_next_pop),
        pop_test(an_unordered_group_on_a_fifo_topic_draws_a_warning),
        pop_test(no_message_is_lent_before_its_lease_is_on_the_disk),
        pop_test(from_last_skips_only_what_came_before_the_first_pop),
        pop_test(committing_an_offset_lends_again_from_there),
        pop_test(a_filter_moves_the_group_past_what_it_does_not_want),
        pop_test(a_group_that_may_not_consume_may_not_pop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
