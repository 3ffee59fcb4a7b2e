#include "codec/base/siphash.h"
#include "store/shard/ladder.h"
#include "store/shard/timers.h"
#include "tests/store/support.h"

#define DAY_MS (24 * RJ_TEST_MS_PER_HOUR)

static uint64_t key;

/* The store's clocks agree to the millisecond here, and a timer waits for one more. */
#define LATEST_MS (1 + RJ_CHUTE_TOLERANCE_MS)

struct recall {
    struct rj_test_job job;
    struct rj_test_send send;
    struct rj_ticket ticket;
    uint64_t topic_id;
};

static enum rj_err run_ticket(struct rj_test_job *job, struct rj_shard *shard)
{
    struct recall *recall = RJ_CONTAINER_OF(job, struct recall, job);
    recall->ticket =
        rj_shard_ticket(shard, &recall->send.draft, recall->send.queue->node.key,
                        recall->send.receipt.offset, rj_shard_due_ms(shard, &recall->send.draft));
    return RJ_OK;
}

static enum rj_err run_recall(struct rj_test_job *job, struct rj_shard *shard)
{
    struct recall *recall = RJ_CONTAINER_OF(job, struct recall, job);
    enum rj_err err =
        rj_shard_recall(shard, &recall->ticket, recall->topic_id, recall->send.draft.delay_ms);
    if (err == RJ_OK) {
        rj_shard_stage(shard, &job->append);
    }
    return err;
}

static struct recall set_timer(uint32_t id, uint32_t payload_bytes, uint64_t wait_ms)
{
    struct recall recall = {.send = rj_test_send(key, id, payload_bytes),
                            .topic_id = rj_key_topic(key)};
    recall.send.draft.delay_ms = rig->now.wall_ms + wait_ms;
    recall.send.draft.on_the_clock = true;
    assert_ok(run_for_queue(key, &recall.send.job));
    recall.job.run = run_ticket;
    assert_ok(run_for_queue(key, &recall.job));
    return recall;
}

static enum rj_err try_recall(struct recall recall)
{
    recall.job = (struct rj_test_job){.run = run_recall};
    return run_for_queue(rj_ticket_key(&recall.ticket), &recall.job);
}

static void open_with_queue(void)
{
    open_store();
    key = new_queue("t");
    (void)send_one(key, 10);
}

static void every_wait_gets_down_the_ladder_in_eight_moves_with_time_to_spare(void **state)
{
    (void)state;
    for (uint64_t wait_ms = 1; wait_ms <= RJ_MAX_DELAY_MS; wait_ms += 1 + wait_ms / 4096) {
        unsigned moves = 0;
        for (uint64_t left_ms = wait_ms; left_ms >= RJ_GROUND_MS; moves++) {
            unsigned rung = rj_rung_for(left_ms);
            assert_in_range(rj_rung_level(rung), 1, RJ_LADDER_LEVELS - 1);
            assert_in_range(rj_rung_wait_ms(rung), 1, left_ms - 3 * RJ_MOVE_WINDOW_MS);
            left_ms -= rj_rung_wait_ms(rung);
            assert_true(rj_rung_level(rj_rung_for(left_ms)) < rj_rung_level(rung));
        }
        assert_true(moves <= 8 || wait_ms > 366 * DAY_MS);
    }
}

static void timers_in_any_order_arrive_on_their_millisecond_across_crashes(void **state)
{
    (void)state;
    enum {
        COUNT = 1500
    };
    static uint64_t due_ms[COUNT + 1];
    open_with_queue();
    for (uint32_t id = 1; id <= COUNT; id++) {
        uint64_t wait_ms = 1 + rj_random_below(&rig->random, id % 2 ? 60000 : 2000);
        due_ms[id] = set_timer(id, 100, wait_ms).send.draft.delay_ms;
    }
    assert_int_equal(metric("ramjet_timers_pending"), COUNT);
    for (unsigned crashes = 0; crashes < 4; crashes++) {
        rj_test_store_run_for(rig, 15001);
        crash_and_open();
        rj_test_store_settle(rig);
        assert_int_equal(metric("ramjet_timers_pending"), COUNT + 1 - queue_at(key)->max_offset);
    }
    assert_int_equal(queue_at(key)->max_offset, COUNT + 1);
    for (uint64_t offset = 1; offset <= COUNT; offset++) {
        const struct rj_item *item = &read_from(key, offset, 1)->items[0];
        assert_in_range(item->time_ms, due_ms[item->tag], due_ms[item->tag] + LATEST_MS);
        due_ms[item->tag] = 0;
    }
}

static void timers_with_one_delay_never_move(void **state)
{
    (void)state;
    open_with_queue();
    for (uint32_t id = 1; id <= 50; id++) {
        (void)set_timer(id, 100, 30000);
        rj_test_store_run_for(rig, 7);
    }
    rj_test_store_run_for(rig, 30000);
    assert_holds(key, 0, 51);
    assert_int_equal(metric("ramjet_timer_moves_total"), 0);
}

static void a_year_long_timer_outlasts_retention_and_outages(void **state)
{
    (void)state;
    open_with_queue();
    struct recall later = set_timer(9, 100, 366 * DAY_MS);
    uint64_t due_ms = set_timer(1, 50000, 365 * DAY_MS).send.draft.delay_ms;
    assert_ok(try_recall(later));
    for (unsigned round = 0; round < 2; round++) {
        push_out_of_buffer();
        rj_test_store_skip(rig, 100 * DAY_MS);
        rj_test_store_run_for(rig, 60000);
        crash();
        remove_checkpoints();
        rj_test_store_skip(rig, 50 * DAY_MS);
        rig->settings.shard_count = 3 - round;
        open_store();
        assert_int_equal(metric("ramjet_timers_pending"), 1);
    }
    while (rig->now.wall_ms + 2000 < due_ms) {
        rj_test_store_skip(rig, (due_ms - rig->now.wall_ms) / 2);
        rj_test_store_settle(rig);
    }
    rj_test_store_run_for(rig, due_ms - rig->now.wall_ms - 1);
    assert_int_equal(queue_at(key)->max_offset, 1);
    rj_test_store_run_for(rig, 1 + LATEST_MS);
    assert_int_equal(read_from(key, 1, 1)->items[0].payload_bytes, 50000);
    rj_test_store_skip(rig, 2 * DAY_MS);
    rj_test_store_settle(rig);
    assert_int_equal(queue_at(key)->max_offset, 2);
    assert_int_equal(metric("ramjet_timers_pending"), 0);
}

static void a_clock_that_went_far_ahead_and_back_holds_up_no_later_timer(void **state)
{
    (void)state;
    open_with_queue();
    rig->now.wall_ms += 3650 * DAY_MS;
    (void)set_timer(1, 10, 5000);
    rig->now.wall_ms -= 3650 * DAY_MS;
    (void)set_timer(2, 10, 5000);
    restart();
    rj_test_store_run_for(rig, 4999);
    assert_holds(key, 0, 1);
    rj_test_store_run_for(rig, 1 + LATEST_MS);
    assert_holds(key, 0, 3);
}

static void a_recalled_timer_is_never_delivered_and_its_neighbours_are(void **state)
{
    (void)state;
    open_with_queue();
    struct recall in_chute = set_timer(7, 100, 20000);
    struct recall on_rung = set_timer(8, 100, 19000);
    struct recall kept = set_timer(1, 100, 19000);
    assert_ok(try_recall(in_chute));
    restart();
    assert_ok(try_recall(on_rung));
    assert_ok(try_recall(on_rung));
    crash_and_open();
    assert_int_equal(metric("ramjet_timers_pending"), 1);
    rj_test_store_run_for(rig, 21000);
    assert_holds(key, 0, 2);
    assert_int_equal(try_recall(kept), RJ_ERR_TIMEOUT);
    crash_and_open();
    rj_test_store_run_for(rig, 1000);
    assert_holds(key, 0, 2);
    assert_int_equal(metric("ramjet_timers_pending"), 0);
}

static void a_timer_that_a_wrong_clock_at_the_start_made_due_cannot_be_recalled(void **state)
{
    (void)state;
    open_with_queue();
    struct recall fired = set_timer(1, 100, 60000);
    rig->now.wall_ms += DAY_MS;
    restart();
    rj_test_store_run_for(rig, 100);
    assert_holds(key, 0, 2);
    rig->now.wall_ms -= DAY_MS;
    assert_int_equal(try_recall(fired), RJ_ERR_TIMEOUT);
    assert_ok(try_recall(set_timer(2, 100, 60000)));
    assert_int_equal(metric("ramjet_timers_pending"), 0);
}

static void a_ticket_works_only_as_it_was_given(void **state)
{
    (void)state;
    open_with_queue();
    const struct recall given = set_timer(1, 100, 1000);
    struct recall changed[] = {given, given, given, given};
    changed[0].ticket.id++;
    changed[1].ticket.due_ms++;
    changed[2].topic_id++;
    changed[3].send.draft.delay_ms++;
    for (size_t i = 0; i < RJ_COUNT_OF(changed); i++) {
        assert_int_equal(try_recall(changed[i]), RJ_ERR_INVALID);
    }
    rj_test_store_run_for(rig, 1000 + LATEST_MS);
    assert_holds(key, 0, 2);
}

static void the_seal_is_siphash(void **state)
{
    (void)state;
    const uint64_t counting[] = {UINT64_C(0x0706050403020100), UINT64_C(0x0f0e0d0c0b0a0908)};
    assert_int_equal(rj_siphash(counting[0], counting[1], counting, 0),
                     UINT64_C(0x726fdb47dd0e0e31));
    assert_int_equal(rj_siphash(counting[0], counting[1], counting, 1),
                     UINT64_C(0x93f5f5799a932462));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_wait_gets_down_the_ladder_in_eight_moves_with_time_to_spare),
        cmocka_unit_test(the_seal_is_siphash),
        rig_test(timers_in_any_order_arrive_on_their_millisecond_across_crashes),
        rig_test(timers_with_one_delay_never_move),
        rig_test(a_year_long_timer_outlasts_retention_and_outages),
        rig_test(a_clock_that_went_far_ahead_and_back_holds_up_no_later_timer),
        rig_test(a_recalled_timer_is_never_delivered_and_its_neighbours_are),
        rig_test(a_timer_that_a_wrong_clock_at_the_start_made_due_cannot_be_recalled),
        rig_test(a_ticket_works_only_as_it_was_given),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
